//! The converted model's file.
//!
//! ```text
//! "SAYSOMDL", version: u32 | tensors, each at a multiple of 64 | index: JSON | its offset: u64
//! ```
//!
//! Numbers are little-endian. The index comes last, so that tensors are written as they are
//! converted, and so that a file that is cut short does not open.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::Pod;
use memmap2::Mmap;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{Dimensions, Precision, Vocabulary};
use crate::{Error, Result, cache};

const MAGIC: &[u8; 8] = b"SAYSOMDL";
const VERSION: u32 = 1;
/// A cache line, and the widest vector load.
const ALIGNMENT: usize = 64;

#[derive(Serialize, Deserialize)]
struct Index {
    precision: Precision,
    dimensions: Dimensions,
    pieces: Vec<String>,
    /// Byte ranges in the file.
    tensors: BTreeMap<String, Range<usize>>,
}

pub(crate) struct ModelFile {
    path: PathBuf,
    map: Arc<Mmap>,
    index: Index,
}

/// A slice of a mapped file, which keeps the file mapped.
pub(crate) struct Tensor<T> {
    map: Arc<Mmap>,
    bytes: Range<usize>,
    element: PhantomData<T>,
}

impl<T: Pod> Deref for Tensor<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.map[self.bytes.clone()])
    }
}

impl ModelFile {
    pub fn open(path: &Path) -> Result<Self> {
        let map = File::open(path)
            // SAFETY: the map is read only, and we replace model files by renaming, never in place.
            .and_then(|file| unsafe { Mmap::map(&file) })
            .map_err(|error| Error::model(path.display(), format!("{error}; check the path")))?;
        let version = map.strip_prefix(MAGIC).and_then(<[u8]>::first_chunk);
        match version.map(|&bytes| u32::from_le_bytes(bytes)) {
            Some(VERSION) => {}
            Some(newer) if newer > VERSION => {
                let problem = format!("it has format {newer}, from a later sayso; upgrade sayso");
                return Err(Error::model(path.display(), problem));
            }
            _ => return Err(damaged(path)),
        }
        let index = read_index(&map).ok_or_else(|| damaged(path))?;
        Ok(Self { path: path.into(), map: Arc::new(map), index })
    }

    pub fn precision(&self) -> Precision {
        self.index.precision
    }

    pub fn dimensions(&self) -> Dimensions {
        self.index.dimensions
    }

    pub fn vocabulary(&self) -> Vocabulary {
        Vocabulary::new(&self.index.pieces)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.index.tensors.contains_key(name)
    }

    pub fn tensor<T: Pod>(&self, name: &str, len: usize) -> Result<Tensor<T>> {
        let fits = |bytes: &&Range<usize>| {
            bytes.len() == len * size_of::<T>()
                && bytes.start.is_multiple_of(ALIGNMENT)
                && bytes.end <= self.map.len()
        };
        let bytes = self.index.tensors.get(name).filter(fits).ok_or_else(|| damaged(&self.path))?;
        Ok(Tensor { map: self.map.clone(), bytes: bytes.clone(), element: PhantomData })
    }
}

fn read_index(file: &[u8]) -> Option<Index> {
    let (body, &offset) = file.split_last_chunk()?;
    let json = body.get(usize::try_from(u64::from_le_bytes(offset)).ok()?..)?;
    let index: Index = serde_json::from_slice(json).ok()?;
    index.dimensions.validate().ok()?;
    (index.pieces.len() + 1 == index.dimensions.labels).then_some(index)
}

fn damaged(path: &Path) -> Error {
    let problem = "it is damaged or cut short; delete it, and convert or copy the model again";
    Error::model(path.display(), problem)
}

pub(super) fn unwritable(path: &Path, error: io::Error) -> Error {
    let remedy = "free space, or choose another folder (for the cache, with SAYSO_CACHE_DIR)";
    Error::model(path.display(), format!("it cannot be written ({error}); {remedy}"))
}

pub(crate) struct ModelWriter {
    target: PathBuf,
    file: NamedTempFile,
    len: usize,
    index: Index,
}

impl ModelWriter {
    pub fn create(
        target: &Path,
        precision: Precision,
        dimensions: Dimensions,
        pieces: Vec<String>,
    ) -> Result<Self> {
        let file = cache::begin(target).map_err(|error| unwritable(target, error))?;
        let index = Index { precision, dimensions, pieces, tensors: BTreeMap::new() };
        let mut writer = Self { target: target.into(), file, len: 0, index };
        writer.write(MAGIC)?;
        writer.write(&VERSION.to_le_bytes())?;
        Ok(writer)
    }

    pub fn tensor<T: Pod>(&mut self, name: &str, values: &[T]) -> Result<()> {
        let start = self.len.next_multiple_of(ALIGNMENT);
        self.write(&[0; ALIGNMENT][..start - self.len])?;
        self.write(bytemuck::cast_slice(values))?;
        self.index.tensors.insert(name.into(), start..self.len);
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        let offset = self.len as u64;
        self.write(&serde_json::to_vec(&self.index).expect("the index has only string keys"))?;
        self.write(&offset.to_le_bytes())?;
        cache::finish(self.file, &self.target).map_err(|error| unwritable(&self.target, error))
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.len += bytes.len();
        self.file.as_file().write_all(bytes).map_err(|error| unwritable(&self.target, error))
    }
}
