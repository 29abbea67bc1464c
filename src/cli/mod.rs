//! The command line. It is public only so that the binary and the Python package can call it.

mod align;
mod batch;
mod bench;
mod decode;
mod doctor;
mod eval;
mod help;
mod interrupt;
mod labels;
#[cfg(feature = "mic")]
mod listen;
mod live;
mod lm;
mod log;
mod model;
mod options;
mod outputs;
mod progress;
mod render;
mod serve;
mod speaker_options;
mod status;
mod stdout;
mod text_options;
mod transcribe;
mod watcher;

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;
use tracing::error;

use crate::{Error, Result};
use options::CommonOptions;
use status::Status;
use stdout::print;

const AFTER_HELP: &str = "\
`sayso COMMAND --help` lists a command's options.

Examples:
  sayso transcribe talk.mp3 --readable
  sayso transcribe videos --readable --format srt,text --output-dir subtitles
  sayso listen --phrases names.txt
  sayso serve

Environment:
  SAYSO_CACHE_DIR  Where converted models and compiled kernels go
  SAYSO_LOG        Which messages to print, such as error or sayso=debug
  HF_TOKEN         For a private model on the hub

Exit status: 0 on success, 1 if an input failed, 2 for wrong usage or configuration, or a model or \
device that cannot be used.";

/// Speech to text, live or from files, on a GPU or a CPU.
#[derive(Parser)]
#[command(name = "sayso", version, max_term_width = 100)]
#[command(after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: CommonOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Transcribe files, folders and addresses
    Transcribe(transcribe::TranscribeArguments),
    /// Transcribe the microphone, or what the computer plays
    #[cfg(feature = "mic")]
    Listen(listen::ListenArguments),
    /// Not in this build, which lacks the `mic` feature
    #[cfg(not(feature = "mic"))]
    Listen {
        #[arg(hide = true, allow_hyphen_values = true)]
        _arguments: Vec<String>,
    },
    /// Serve live captions over websockets, with a page for them
    Serve(serve::ServeArguments),
    /// Transcribe an archive, in a job that can be stopped and run again
    Batch(batch::BatchArguments),
    /// Write stored results again in another style or format, without a model
    Render(render::RenderArguments),
    /// Measure the word error rate on a manifest
    Eval(eval::EvalArguments),
    /// Find the times of the words of a known text
    Align(align::AlignArguments),
    /// Run the search alone, on the stored scores of any CTC model
    Decode(decode::DecodeArguments),
    /// Train and compile language models
    #[command(subcommand)]
    Lm(lm::LmCommand),
    /// Measure speed
    Bench(bench::BenchArguments),
    /// List, download and convert models
    #[command(subcommand)]
    Model(model::ModelCommand),
    /// Show what this machine has, what is missing, and how to fix it
    Doctor,
    /// Print the script that completes sayso's commands in a shell
    #[command(
        after_help = "Add `source <(sayso completions bash)` to ~/.bashrc, or the like for zsh."
    )]
    Completions {
        /// The shell to write it for
        #[arg(ignore_case = true)]
        shell: Shell,
    },
}

impl Command {
    fn needs_ctc(&self) -> bool {
        match self {
            Self::Align(_) | Self::Decode(_) => true,
            Self::Transcribe(arguments) => arguments.lattices.is_given(),
            Self::Eval(arguments) => arguments.scores.is_some(),
            Self::Bench(arguments) => arguments.scores.is_some(),
            _ => false,
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    exit_status(env::args_os()).into()
}

/// Runs the command that the `arguments` name, of which the first is the program. A process can do so once.
pub fn exit_status(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let matches = help::for_each_command(Arguments::command()).get_matches_from(arguments);
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    log::start();
    match run(arguments) {
        Ok(Status::Success) => 0,
        Ok(Status::Failure) => 1,
        Err(error) => {
            error!("{error}");
            if matches!(error, Error::Input { .. }) { 1 } else { 2 }
        }
    }
}

fn run(Arguments { command, options }: Arguments) -> Result<Status> {
    let job = if let Command::Batch(arguments) = &command { Some(&*arguments.job) } else { None };
    job.into_iter().try_for_each(batch::check_job_path)?;
    let writes_rttm =
        matches!(&command, Command::Transcribe(arguments) if arguments.outputs.names_rttm());
    let config = options.into_config(job, command.needs_ctc(), writes_rttm)?;
    if config.commands.asked_formats.len() > 1
        && !matches!(command, Command::Transcribe(_) | Command::Render(_))
    {
        return Err(Error::Config(
            "only `sayso transcribe` and `sayso render` write several formats; give one".into(),
        ));
    }
    match command {
        Command::Transcribe(arguments) => transcribe::run(&config, &arguments),
        #[cfg(feature = "mic")]
        Command::Listen(arguments) => listen::run(&config, &arguments),
        #[cfg(not(feature = "mic"))]
        Command::Listen { .. } => Err(Error::Config(
            "this build has no microphone support; use one that has the `mic` feature, as the default build does".into(),
        )),
        Command::Serve(arguments) => serve::run(config, arguments),
        Command::Batch(arguments) => batch::run(&config, &arguments),
        Command::Render(arguments) => render::run(&config, &arguments),
        Command::Eval(arguments) => eval::run(&config, &arguments),
        Command::Align(arguments) => align::run(&config, &arguments),
        Command::Decode(arguments) => decode::run(&config, &arguments),
        Command::Lm(command) => lm::run(command),
        Command::Bench(arguments) => bench::run(&config, &arguments),
        Command::Model(command) => model::run(&config, command),
        Command::Doctor => doctor::run(&config),
        Command::Completions { shell } => print_completions(shell),
    }
}

fn print_completions(shell: Shell) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "sayso", &mut script);
    print(&String::from_utf8_lossy(&script)).map(|()| Status::Success)
}
