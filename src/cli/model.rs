//! `sayso model`

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::status::Status;
use super::stdout::print_report;
use crate::cuda::Gpu;
use crate::device::precision_for;
use crate::model::{Precision, Source, catalogue};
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
        ModelCommand::Pull { name, force } => {
            let (source, mut precisions) = (source(name)?, Vec::new());
            for &device in config.all_devices() {
                precisions.push(precision_for(Gpu::choose(device)?.as_ref()));
            }
            precisions.dedup();
            for precision in precisions {
                if force {
                    source.refresh(precision)?;
                }
                source.open(precision)?;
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

fn print_path(config: &Config, path: &Path) -> Result<()> {
    print_report(config, &WrittenPath { path: path.display().to_string() })
}

fn list(config: &Config) -> Result<()> {
    for entry in catalogue::ENTRIES.iter() {
        let ready = Source::find(&entry.name)?.ready_precisions()?;
        print_report(config, &ListedModel { entry, ready })?;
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
}

impl fmt::Display for ListedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let catalogue::CatalogueEntry { name, short_name, description, licence, publisher, .. } =
            self.entry;
        match Vec::from_iter(self.ready.iter().map(Precision::to_string)).join(", ") {
            none if none.is_empty() => writeln!(f, "{name} (not pulled)")?,
            precisions => writeln!(f, "{name} (ready in {precisions})")?,
        }
        writeln!(f, "    {short_name}: {description}. By {publisher}, {licence}.")
    }
}
