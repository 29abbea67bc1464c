//! Finding, converting and mapping models.
//!
//! A checkpoint from the hub or a folder is converted once into a file of our own, which is cached
//! and then mapped. A folder that `sayso model convert` wrote holds such a file already.

pub(crate) mod catalogue;
mod checkpoint;
mod convert;
mod dimensions;
mod download;
mod file;
mod hub;
mod hub_cache;
mod languages;
mod matrix;
mod network;
mod precision;
mod profile;
mod transducer;
mod vocabulary;
mod voice_projection;

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use tracing::info;

pub(crate) use crate::support::mapped::Tensor;
use crate::support::{cache, digest, whole_file};
use crate::{Error, Result};
use checkpoint::Checkpoint;
pub(crate) use dimensions::{Dimensions, PANEL_WIDTH, TransducerSize};
pub(crate) use file::{FileIdentity, ModelFile};
pub(crate) use languages::{Language, bare, language_code};
pub(crate) use matrix::{DEPTH_GROUP, Int8Weights, Matrix, Weights};
pub(crate) use network::*;
pub(crate) use precision::Precision;
pub use profile::Profile;
pub(crate) use profile::{ConfidenceSource, Decoding, NoiseLimits};
pub(crate) use transducer::Transducer;
pub(crate) use vocabulary::{Vocabulary, join_bytes};
pub(crate) use voice_projection::{VOICE_WIDTH, VoiceProjection};

/// The converted model's name within a folder.
const FILE_NAME: &str = "model.sayso";

/// Where a model comes from.
pub(crate) enum Source {
    Hub(hub::Repository),
    Checkpoint(PathBuf),
    Converted(PathBuf),
}

impl Source {
    pub fn find(name: &str) -> Result<Self> {
        let path = Path::new(name);
        if path.join(FILE_NAME).exists() {
            Ok(Self::Converted(path.join(FILE_NAME)))
        } else if path.is_dir() {
            Ok(Self::Checkpoint(path.into()))
        } else {
            hub::Repository::named(name).map(Self::Hub).ok_or_else(|| {
                let remedy = "give a model's folder, or a name from `sayso model list`";
                Error::model(name, format!("there is no such folder; {remedy}"))
            })
        }
    }

    /// Maps the model, after downloading and converting it if that is not done yet. A converted
    /// folder has the precision that it was written with.
    pub fn open(&self, precision: Precision) -> Result<ModelFile> {
        let path = self.converted_path(precision)?;
        if !path.exists() {
            let _lock = cache::lock(&path.with_extension("lock"));
            if !path.exists() {
                self.convert(precision, &path, false)?;
            }
        }
        ModelFile::open(&path)
    }

    /// Like [`Self::open`], but it checks every weight, and converts a damaged model again.
    pub fn pull(&self, precision: Precision) -> Result<()> {
        let path = self.converted_path(precision)?;
        if !path.exists() {
            return self.open(precision).map(drop);
        }
        match ModelFile::verify(&path) {
            Err(_) if !matches!(self, Self::Converted(_)) => {
                info!("{} is damaged", path.display());
                self.convert(precision, &path, false)
            }
            checked => checked.map(drop),
        }
    }

    /// Returns the identity that a batch job records for the model. It is the same in any precision
    /// and on any machine, and needs no network.
    pub fn identity(&self) -> Result<String> {
        match self {
            Self::Hub(repository) => Ok(format!("{}@{}", repository.name, repository.revision)),
            Self::Checkpoint(folder) => checkpoint::fingerprint(folder),
            Self::Converted(path) => Ok(format!("{:08x}", ModelFile::open(path)?.checksum()?)),
        }
    }

    /// Returns the model's vocabulary and profile, without downloading its weights.
    pub fn describe(&self) -> Result<(Vocabulary, Profile)> {
        if let Some(&precision) = self.ready_precisions()?.first() {
            return Ok(self.open(precision)?.describe());
        }
        let (pieces, size) = match self {
            Self::Hub(repository) => {
                checkpoint::read_pieces(&repository.download_description(false)?, &repository.name)?
            }
            Self::Checkpoint(folder) => {
                checkpoint::read_pieces(folder, &folder.display().to_string())?
            }
            Self::Converted(_) => unreachable!("a converted model is ready"),
        };
        Ok(file::describe(&pieces, &size))
    }

    /// Downloads and converts again, whatever is cached.
    pub fn refresh(&self, precision: Precision) -> Result<()> {
        match self {
            Self::Converted(_) => Ok(()),
            _ => self.convert(precision, &self.converted_path(precision)?, true),
        }
    }

    /// Writes a self-contained folder with the converted model.
    pub fn export(&self, precision: Precision, folder: &Path) -> Result<()> {
        if let Self::Converted(path) = self {
            return Err(Error::model(path.display(), "it is converted already; copy its folder"));
        }
        let (cached, target) = (self.converted_path(precision)?, folder.join(FILE_NAME));
        let unwritable = |error| file::unwritable(&target, error);
        if ModelFile::verify(&cached).is_ok() {
            let copy = |file: &mut NamedTempFile| fs::copy(&cached, file.path()).map(drop);
            whole_file::write(&target, copy).map_err(unwritable)?;
        } else {
            self.convert(precision, &target, false)?;
        }
        if let Self::Hub(repository) = self
            && let Some(entry) = catalogue::find(&repository.name)
        {
            fs::write(folder.join("NOTICE"), entry.notice()).map_err(unwritable)?;
        }
        Ok(())
    }

    /// Returns the precisions to which the model has been converted already.
    pub fn ready_precisions(&self) -> Result<Vec<Precision>> {
        let mut ready = Vec::new();
        for precision in [Precision::Int8, Precision::Bf16] {
            ready.extend(self.converted_path(precision)?.exists().then_some(precision));
        }
        Ok(ready)
    }

    /// Where the converted file is or will be. This needs no network.
    pub fn converted_path(&self, precision: Precision) -> Result<PathBuf> {
        let stem = match self {
            Self::Converted(path) => return Ok(path.clone()),
            Self::Hub(repository) => {
                format!("{}--{}", repository.name.replace('/', "--"), repository.revision)
            }
            Self::Checkpoint(folder) => {
                // The path is part of the key, because some file systems give every file the same
                // modification time.
                let place = digest::key(&format!("{:?}", folder.canonicalize().ok()));
                format!("folder--{place}--{}", checkpoint::fingerprint(folder)?)
            }
        };
        Ok(cache::folder().join("models").join(format!("{stem}.{precision}.sayso")))
    }

    fn convert(&self, precision: Precision, target: &Path, download_again: bool) -> Result<()> {
        let checkpoint = match self {
            Self::Hub(repository) => repository.download(download_again)?,
            Self::Checkpoint(folder) => Checkpoint::open(folder, &folder.display().to_string())?,
            Self::Converted(_) => unreachable!("a converted model is opened as it is"),
        };
        info!("converting {} to {precision} in {}", checkpoint.name, target.display());
        convert::convert(&checkpoint, precision, target)
    }
}
