//! The container of the files that are mapped into memory: converted models and compiled language
//! models.
//!
//! ```text
//! magic: 8 bytes, version: u32 | arrays, each at a multiple of 64 | index: JSON | its offset: u64
//! ```
//!
//! Numbers are little-endian. The index comes last, so that arrays are written as they are made,
//! and so that a file that is cut short does not open.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::sync::Arc;

use bytemuck::Pod;
use memmap2::Mmap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Arrays are aligned to a cache line, which is also the widest vector load.
const ALIGNMENT: usize = 64;

pub(crate) struct FileFormat {
    pub magic: &'static [u8; 8],
    pub version: u32,
}

/// Why a stored file of this `version` is refused.
pub(crate) fn too_new(version: u32) -> String {
    format!("it has format {version}, from a later sayso; upgrade sayso")
}

#[derive(Serialize, Deserialize)]
struct Index<H> {
    #[serde(flatten)]
    header: H,
    /// The byte range of each array in the file.
    tensors: BTreeMap<String, Range<usize>>,
    /// The CRC-32 of the arrays, in the order in which they lie. Files of release 0.1.0 have none.
    #[serde(default)]
    arrays_crc: Option<u32>,
}

pub(crate) enum OpenError {
    Unreadable(io::Error),
    /// It has this version, which is later than ours.
    Newer(u32),
    Damaged,
}

pub(crate) struct MappedFile {
    map: Arc<Mmap>,
    tensors: BTreeMap<String, Range<usize>>,
    arrays_crc: Option<u32>,
}

/// A slice of a mapped file, which keeps the file mapped.
pub(crate) struct Tensor<T> {
    map: Arc<Mmap>,
    bytes: Range<usize>,
    element: PhantomData<T>,
}

impl<T: Pod> Deref for Tensor<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.map[self.bytes.clone()])
    }
}

impl MappedFile {
    /// Maps the file. Also returns the header that was given to [`MappedWriter::finish`].
    pub fn open<H: DeserializeOwned>(
        file: &File,
        format: &FileFormat,
    ) -> Result<(Self, H), OpenError> {
        // SAFETY: the map is read only, and we replace these files by renaming, never in place.
        let map = unsafe { Mmap::map(file) }.map_err(OpenError::Unreadable)?;
        let version = map.strip_prefix(format.magic).and_then(<[u8]>::first_chunk);
        match version.map(|&bytes| u32::from_le_bytes(bytes)) {
            Some(version) if version == format.version => {}
            Some(version) if version > format.version => return Err(OpenError::Newer(version)),
            _ => return Err(OpenError::Damaged),
        }
        let Index { header, tensors, arrays_crc } = read_index(&map).ok_or(OpenError::Damaged)?;
        Ok((Self { map: Arc::new(map), tensors, arrays_crc }, header))
    }

    /// Reads every array, and returns whether they are as they were written.
    pub fn is_intact(&self) -> bool {
        let (mut ranges, mut crc) =
            (Vec::from_iter(self.tensors.values()), crc32fast::Hasher::new());
        ranges.sort_by_key(|bytes| bytes.start);
        ranges
            .into_iter()
            .filter_map(|bytes| self.map.get(bytes.clone()))
            .for_each(|it| crc.update(it));
        self.arrays_crc.is_none_or(|expected| expected == crc.finalize())
    }

    /// Returns `None` if there is no such array of `T`.
    pub fn tensor<T: Pod>(&self, name: &str) -> Option<Tensor<T>> {
        let bytes = self.tensors.get(name)?.clone();
        bytemuck::try_cast_slice::<u8, T>(self.map.get(bytes.clone())?).ok()?;
        Some(Tensor { map: self.map.clone(), bytes, element: PhantomData })
    }
}

fn read_index<H: DeserializeOwned>(file: &[u8]) -> Option<Index<H>> {
    let (body, &offset) = file.split_last_chunk()?;
    serde_json::from_slice(body.get(usize::try_from(u64::from_le_bytes(offset)).ok()?..)?).ok()
}

pub(crate) struct MappedWriter<W> {
    out: W,
    len: usize,
    tensors: BTreeMap<String, Range<usize>>,
    arrays_crc: crc32fast::Hasher,
}

impl<W: Write> MappedWriter<W> {
    pub fn new(out: W, format: &FileFormat) -> io::Result<Self> {
        let mut writer =
            Self { out, len: 0, tensors: BTreeMap::new(), arrays_crc: Default::default() };
        writer.write(format.magic)?;
        writer.write(&format.version.to_le_bytes())?;
        Ok(writer)
    }

    pub fn tensor<T: Pod>(&mut self, name: &str, values: &[T]) -> io::Result<()> {
        let start = self.len.next_multiple_of(ALIGNMENT);
        self.write(&[0; ALIGNMENT][..start - self.len])?;
        self.write(bytemuck::cast_slice(values))?;
        self.arrays_crc.update(bytemuck::cast_slice(values));
        self.tensors.insert(name.into(), start..self.len);
        Ok(())
    }

    pub fn finish(mut self, header: impl Serialize) -> io::Result<W> {
        let index =
            Index { header, tensors: self.tensors, arrays_crc: Some(self.arrays_crc.finalize()) };
        self.out.write_all(&serde_json::to_vec(&index)?)?;
        self.out.write_all(&(self.len as u64).to_le_bytes())?;
        Ok(self.out)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.len += bytes.len();
        self.out.write_all(bytes)
    }
}
