//! The converted model's file, in the container of [`crate::support::mapped`].

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use bytemuck::Pod;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{Decoding, Dimensions, Precision, Profile, Vocabulary};
use crate::support::mapped::{FileFormat, MappedFile, MappedWriter, OpenError, Tensor, too_new};
use crate::support::{digest, whole_file};
use crate::{Error, Result};

const FORMAT: FileFormat = FileFormat { magic: b"SAYSOMDL", version: 1 };

#[derive(Serialize, Deserialize)]
struct ModelHeader {
    precision: Precision,
    dimensions: Dimensions,
    pieces: Vec<String>,
}

/// Tells a model's file from any other, and from one that has since replaced it.
#[derive(Clone, PartialEq)]
pub(crate) struct FileIdentity(PathBuf, digest::FileStamp);

pub(crate) struct ModelFile {
    path: PathBuf,
    identity: FileIdentity,
    file: MappedFile,
    header: ModelHeader,
}

impl ModelFile {
    pub fn open(path: &Path) -> Result<Self> {
        let opened = File::open(path)
            .and_then(|file| {
                Ok((
                    FileIdentity(std::path::absolute(path)?, digest::stamp(&file.metadata()?)),
                    file,
                ))
            })
            .map_err(OpenError::Unreadable)
            .and_then(|(identity, file)| {
                Ok((identity, MappedFile::open::<ModelHeader>(&file, &FORMAT)?))
            });
        let (identity, (file, header)) = opened.map_err(|error| match error {
            OpenError::Unreadable(error) => {
                Error::model(path.display(), format!("{error}; check the path"))
            }
            OpenError::Newer(version) => Error::model(path.display(), too_new(version)),
            OpenError::Damaged => damaged(path),
        })?;
        if header.dimensions.validate().is_err()
            || header.pieces.len() + 1 != header.dimensions.labels
        {
            return Err(damaged(path));
        }
        Ok(Self { path: path.into(), identity, file, header })
    }

    /// Opens it, and also reads all of it to check it.
    pub fn verify(path: &Path) -> Result<Self> {
        Some(Self::open(path)?).filter(|model| model.file.is_intact()).ok_or_else(|| damaged(path))
    }

    pub fn identity(&self) -> &FileIdentity {
        &self.identity
    }

    pub fn precision(&self) -> Precision {
        self.header.precision
    }

    pub fn dimensions(&self) -> Dimensions {
        self.header.dimensions
    }

    pub fn describe(&self) -> (Vocabulary, Profile) {
        describe(&self.header.pieces, &self.header.dimensions)
    }

    /// Returns a checksum that is the same for every precision of a checkpoint, and changes if the
    /// checkpoint is trained further.
    pub fn checksum(&self) -> Result<u32> {
        let bias = self.tensor::<f32>("head.bias", self.header.dimensions.output_width())?;
        Ok(crc32fast::hash(bytemuck::cast_slice(&bias)))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.file.tensor::<u8>(name).is_some()
    }

    pub fn tensor<T: Pod>(&self, name: &str, len: usize) -> Result<Tensor<T>> {
        self.file
            .tensor(name)
            .filter(|tensor| tensor.len() == len)
            .ok_or_else(|| damaged(&self.path))
    }
}

pub(super) fn describe(pieces: &[String], size: &Dimensions) -> (Vocabulary, Profile) {
    let vocabulary = Vocabulary::new(pieces, size.blank());
    let profile =
        Profile::new(&vocabulary, size.transducer.map_or(Decoding::Ctc, Decoding::Transducer));
    (vocabulary, profile)
}

fn damaged(path: &Path) -> Error {
    let problem = "it is damaged or cut short; run `sayso model pull`, or copy the model again";
    Error::model(path.display(), problem)
}

pub(super) fn unwritable(path: &Path, error: io::Error) -> Error {
    let remedy = "free space, or choose another folder (for the cache, with SAYSO_CACHE_DIR)";
    Error::model(path.display(), format!("it cannot be written ({error}); {remedy}"))
}

pub(crate) struct ModelWriter {
    target: PathBuf,
    file: MappedWriter<NamedTempFile>,
    header: ModelHeader,
}

impl ModelWriter {
    pub fn create(
        target: &Path,
        precision: Precision,
        dimensions: Dimensions,
        pieces: Vec<String>,
    ) -> Result<Self> {
        let file = whole_file::begin(target).and_then(|file| MappedWriter::new(file, &FORMAT));
        let file = file.map_err(|error| unwritable(target, error))?;
        Ok(Self {
            target: target.into(),
            file,
            header: ModelHeader { precision, dimensions, pieces },
        })
    }

    pub fn tensor<T: Pod>(&mut self, name: &str, values: &[T]) -> Result<()> {
        self.file.tensor(name, values).map_err(|error| unwritable(&self.target, error))
    }

    pub fn finish(self) -> Result<()> {
        let finished =
            self.file.finish(self.header).and_then(|file| whole_file::finish(file, &self.target));
        finished.map_err(|error| unwritable(&self.target, error))
    }
}
