//! Downloads checkpoints into the Hugging Face cache, which Python's libraries share.

use std::path::{Path, PathBuf};
use std::{env, fs};

use tracing::{info, warn};

use super::catalogue;
use super::checkpoint::{self, Checkpoint};
use super::download::{Download, DownloadError};
use super::hub_cache::{self, HubCache, sha256};
use crate::{Error, Result};

const ENDPOINT: &str = "https://huggingface.co";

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
        let mut weights = self.fetch(checkpoint::WEIGHTS, force)?;
        if !self.is_intact(&weights) {
            warn!("{} of {} is damaged", checkpoint::WEIGHTS, self.name);
            weights = self.fetch(checkpoint::WEIGHTS, true)?;
            if !self.is_intact(&weights) {
                return Err(checkpoint::damaged(&self.name, checkpoint::WEIGHTS, "wrong checksum"));
            }
        }
        Checkpoint::open(&weights.with_file_name(""), &self.name)
    }

    /// Compares the `weights` with the catalogue's hash, or else with the one that the cache names them by.
    fn is_intact(&self, weights: &Path) -> bool {
        let blob = fs::read_link(weights).ok();
        let named =
            blob.as_ref().and_then(|blob| blob.file_name()?.to_str()).filter(|it| it.len() == 64);
        let expected = catalogue::find(&self.name).map(|entry| &entry.weights_sha256[..]).or(named);
        expected.is_none_or(|expected| sha256(weights).is_ok_and(|found| found == expected))
    }

    fn fetch(&self, name: &str, force: bool) -> Result<PathBuf> {
        let cache = HubCache::new(&self.name, &self.revision);
        if let Some(path) = cache.find(name).filter(|_| !force) {
            return Ok(path);
        }
        if hub_cache::is_offline() {
            let problem = format!(
                "{name} must be downloaded, but HF_HUB_OFFLINE is set; unset it, or give --model a folder"
            );
            return Err(Error::model(&self.name, problem));
        }
        // The download runs on its own thread, because the caller may be inside a tokio runtime
        // already.
        let outcome = std::thread::scope(|scope| {
            let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
            scope.spawn(move || runtime()?.block_on(self.fetch_into(&cache, name, force))).join()
        });
        let outcome = outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        outcome.map_err(|error| Error::model(&self.name, explain(name, error)))
    }

    async fn fetch_into(
        &self,
        cache: &HubCache<'_>,
        name: &str,
        force: bool,
    ) -> Result<PathBuf, DownloadError> {
        let endpoint = env::var("HF_ENDPOINT").unwrap_or(ENDPOINT.into());
        let url = format!(
            "{}/{}/resolve/{}/{name}",
            endpoint.trim_end_matches('/'),
            self.name,
            self.revision
        );
        let download = Download::new(&url, hub_cache::token())?;
        let file = download.describe().await?;
        let (_lock, blob) = (cache.lock(&file), cache.blob(&file)?);
        if force || !blob.exists() {
            info!("downloading {name} of {}", self.name);
            let partial = blob.with_added_extension("incomplete");
            download.complete(&partial).await?;
            fs::rename(partial, blob)?;
        }
        Ok(cache.link(&file, name)?)
    }
}

fn explain(file: &str, error: DownloadError) -> String {
    match error {
        DownloadError::Refused => "it is neither a folder nor a public model on the hub; \
             check the name with `sayso model list`, or set HF_TOKEN"
            .into(),
        DownloadError::NotFound => {
            format!("the hub has no {file} for it; {}", checkpoint::SUPPORTED)
        }
        DownloadError::Unsaved(error) => {
            format!("{file} cannot be saved ({error}); free space or set HF_HOME")
        }
        DownloadError::Passing(cause, _) | DownloadError::Lasting(cause) => format!(
            "the download of {file} failed ({cause}); \
             check the network and try again, or give --model a folder"
        ),
    }
}
