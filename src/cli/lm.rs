//! `sayso lm`

use std::path::PathBuf;

use super::options::check_output_path;
use super::status::Status;
use crate::Result;
use crate::resources::ngram;

#[derive(clap::Subcommand)]
pub(super) enum LmCommand {
    /// Estimate a modified Kneser-Ney model from text, and write it as ARPA
    Train {
        /// Plain or gzip text, such as transcripts or documents of your field
        #[arg(required = true)]
        text: Vec<PathBuf>,
        /// The file to write, compressed if its name ends in .gz
        #[arg(long, short, value_name = "FILE")]
        output: PathBuf,
        /// The longest n-grams
        #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=6))]
        order: u8,
    },
    /// Turn an ARPA model into a file that --lm opens at once
    Compile {
        /// The ARPA file, plain or gzip
        arpa: PathBuf,
        /// The file to write
        #[arg(long, short, value_name = "FILE")]
        output: PathBuf,
    },
}

pub(super) fn run(command: LmCommand) -> Result<Status> {
    match command {
        LmCommand::Train { text, output, order } => {
            check_output_path(&output, &text)?;
            ngram::train(&text, order.into(), &output)?;
        }
        LmCommand::Compile { arpa, output } => {
            check_output_path(&output, [&arpa])?;
            ngram::compile(&arpa, &output)?;
        }
    }
    Ok(Status::Success)
}
