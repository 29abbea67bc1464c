//! `sayso model`

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::status::Status;
use super::stdout::print_report;
use crate::cuda::Gpu;
use crate::device::precision_for;
use crate::model::{ModelFile, Precision, Source, catalogue};
use crate::{Config, Result};

#[derive(clap::Subcommand)]
pub(super) enum ModelCommand {
    /// Show the known models, and which are ready
    List,
    /// Download a model and convert it for this machine, so that no network is needed later
    Pull {
        /// A name from `sayso model list` or the hub, or a folder [default: that of --model]
        name: Option<String>,
        /// Download and convert again, whatever is cached
        #[arg(long)]
        force: bool,
        /// Convert for other machines: int8 for a CPU, bf16 for a GPU [default: what --device needs]
        #[arg(long, ignore_case = true, value_delimiter = ',', value_parser = cached_precision, value_name = "int8|bf16")]
        precision: Vec<Precision>,
    },
    /// Write a self-contained folder that --model accepts on any device
    #[command(allow_missing_positional = true)]
    Convert {
        /// A name from `sayso model list` or the hub, or a folder [default: that of --model]
        name: Option<String>,
        /// The folder to write
        folder: PathBuf,
        /// How the weights are stored. int8 suits a CPU, and bf16 a GPU
        #[arg(long, default_value = "int8", ignore_case = true)]
        precision: Precision,
    },
}

pub(super) fn run(config: &Config, command: ModelCommand) -> Result<Status> {
    let source = |name: Option<String>| Source::find(name.as_ref().unwrap_or(&config.model));
    match command {
        ModelCommand::List => list(config)?,
        ModelCommand::Pull { name, force, precision: mut precisions } => {
            let source = source(name)?;
            for &device in if precisions.is_empty() { config.all_devices() } else { &[] } {
                precisions.push(precision_for(Gpu::choose(device)?.as_ref()));
            }
            precisions.dedup();
            for precision in precisions {
                if force {
                    source.refresh(precision)?;
                }
                source.pull(precision)?;
                print_path(config, &source.converted_path(precision)?)?;
            }
        }
        ModelCommand::Convert { name, folder, precision } => {
            source(name)?.export(precision, &folder)?;
            print_path(config, &folder)?;
        }
    }
    Ok(Status::Success)
}

/// No device looks for f32 in the cache.
fn cached_precision(text: &str) -> Result<Precision, &'static str> {
    let precision = clap::ValueEnum::from_str(text, true).ok().filter(|&it| it != Precision::F32);
    precision.ok_or("expected int8 or bf16")
}

fn print_path(config: &Config, path: &Path) -> Result<()> {
    print_report(config, &WrittenPath { path: path.display().to_string() })
}

fn list(config: &Config) -> Result<()> {
    for entry in catalogue::ENTRIES.iter() {
        let (source, mut model) = (
            Source::find(&entry.name)?,
            ListedModel { entry, ready: Vec::new(), damaged: Vec::new() },
        );
        for precision in source.ready_precisions()? {
            let is_intact = ModelFile::verify(&source.converted_path(precision)?).is_ok();
            if is_intact { &mut model.ready } else { &mut model.damaged }.push(precision);
        }
        print_report(config, &model)?;
    }
    Ok(())
}

#[derive(Serialize)]
struct WrittenPath {
    path: String,
}

impl fmt::Display for WrittenPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.path)
    }
}

#[derive(Serialize)]
struct ListedModel {
    #[serde(flatten)]
    entry: &'static catalogue::CatalogueEntry,
    ready: Vec<Precision>,
    damaged: Vec<Precision>,
}

impl fmt::Display for ListedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let catalogue::CatalogueEntry { name, short_name, description, licence, publisher, .. } =
            self.entry;
        let names =
            |all: &[Precision]| Vec::from_iter(all.iter().map(Precision::to_string)).join(", ");
        let (ready, damaged) = (names(&self.ready), names(&self.damaged));
        let mend = format!("damaged in {damaged}; `sayso model pull` mends it");
        match (ready.is_empty(), damaged.is_empty()) {
            (true, true) => writeln!(f, "{name} (not pulled)")?,
            (false, true) => writeln!(f, "{name} (ready in {ready})")?,
            (true, false) => writeln!(f, "{name} ({mend})")?,
            (false, false) => writeln!(f, "{name} (ready in {ready}, but {mend})")?,
        }
        writeln!(f, "    {short_name}: {description}. By {publisher}, {licence}.")
    }
}
