//! Downloads checkpoints into the Hugging Face cache, which Python's libraries share.

use std::io;
use std::path::{Path, PathBuf};

use hf_hub::progress::{DownloadEvent, Progress, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError};
use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use tracing::info;

use super::catalogue;
use super::checkpoint::{self, Checkpoint};
use crate::support::digest;
use crate::{Error, Result};

pub(crate) struct Repository {
    pub name: String,
    pub revision: String,
}

impl Repository {
    /// Returns `None` unless `name` is in the catalogue or has the form `owner/model`.
    pub(super) fn named(name: &str) -> Option<Self> {
        let is_part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if let Some(entry) = catalogue::find(name) {
            return Some(Self { name: entry.name.clone(), revision: entry.revision.clone() });
        }
        name.split_once('/').filter(|(owner, model)| is_part(owner) && is_part(model))?;
        Some(Self { name: name.into(), revision: "main".into() })
    }

    /// Fetches the configuration and the tokenizer, but not the weights, and returns their folder.
    pub(super) fn download_description(&self, force: bool) -> Result<PathBuf> {
        checkpoint::read_config(&self.fetch(checkpoint::CONFIG, force)?, &self.name)?;
        Ok(self.fetch(checkpoint::TOKENIZER, force)?.with_file_name(""))
    }

    pub(super) fn download(&self, force: bool) -> Result<Checkpoint> {
        // The small files come first, so that an unsupported model is refused before the long
        // download.
        self.download_description(force)?;
        let weights = self.fetch(checkpoint::WEIGHTS, force)?;

        if let Some(entry) = catalogue::find(&self.name)
            && sha256(&weights).ok().as_ref() != Some(&entry.weights_sha256)
        {
            return Err(checkpoint::damaged(&self.name, checkpoint::WEIGHTS, "wrong checksum"));
        }
        Checkpoint::open(&weights.with_file_name(""), &self.name)
    }

    fn fetch(&self, file: &str, force: bool) -> Result<PathBuf> {
        let download = async {
            let (owner, model) = hf_hub::split_id(&self.name);
            let repository = HFClient::builder().retry_max_attempts(3).build()?.model(owner, model);
            let request = repository.download_file().filename(file).revision(&self.revision);
            if !force && let Ok(path) = request.clone().local_files_only(true).send().await {
                return Ok(path);
            }
            info!("downloading {file} of {}", self.name);
            request.force_download(force).progress(Progress::new(Bar::new())).send().await
        };
        // The download runs on its own thread, because the caller may be inside a tokio runtime
        // already.
        let outcome = std::thread::scope(|scope| {
            let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
            scope.spawn(move || runtime()?.block_on(download)).join()
        });
        let outcome = outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        outcome.map_err(|error| Error::model(&self.name, explain(file, &error)))
    }
}

fn explain(file: &str, error: &HFError) -> String {
    match error {
        HFError::RepoNotFound { .. } | HFError::AuthRequired { .. } | HFError::Forbidden { .. } => {
            "it is neither a folder nor a public model on the hub; \
             check the name with `sayso model list`, or set HF_TOKEN"
                .into()
        }
        HFError::EntryNotFound { .. } => {
            format!("the hub has no {file} for it; {}", checkpoint::SUPPORTED)
        }
        HFError::Io(error) => {
            format!("{file} cannot be saved ({error}); free space or set HF_HOME")
        }
        _ => {
            let cause = error.to_string();
            let cause = cause.lines().next().unwrap_or_default();
            format!(
                "the download of {file} failed ({cause}); \
                 check the network and try again, or give --model a folder"
            )
        }
    }
}

fn sha256(path: &Path) -> io::Result<String> {
    let mut hash = Sha256::new();
    digest::feed(path, |bytes| hash.update(bytes))?;
    Ok(digest::hex(&hash.finalize()))
}

/// A progress bar, which is drawn on standard error if that is a terminal.
struct Bar(ProgressBar);

impl Bar {
    fn new() -> Self {
        let template = "{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        Self(ProgressBar::no_length().with_style(style))
    }
}

impl ProgressHandler for Bar {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        match event {
            DownloadEvent::Start { total_bytes, .. } => self.0.set_length(*total_bytes),
            DownloadEvent::Progress { files } => {
                self.0.set_position(files.iter().map(|file| file.bytes_completed).sum());
            }
            DownloadEvent::AggregateProgress { bytes_completed, .. } => {
                self.0.set_position(*bytes_completed);
            }
            DownloadEvent::Complete => self.0.finish_and_clear(),
        }
    }
}
