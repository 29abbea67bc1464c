//! The compiled language model's file, in the container of [`crate::support::mapped`]. It holds
//! spellings, not labels, so it serves any acoustic model.

use std::fs::File;
use std::io::{self, Write};

use bytemuck::cast_slice;
use serde::{Deserialize, Serialize};

use super::compile::CompiledTables;
use crate::resources::ResourceError;
use crate::search::ngrams::*;
use crate::search::prefixes::FREE;
use crate::support::mapped::{FileFormat, MappedFile, MappedWriter, OpenError, too_new};

pub(super) const FORMAT: FileFormat = FileFormat { magic: b"SAYSONGM", version: 1 };

#[derive(Serialize, Deserialize)]
struct NgramHeader {
    /// The checksum of the four arrays, in the order that they are written.
    crc32: u32,
}

fn checksum(hashes: &[u64], prefixes: &[Prefix], ngrams: &[Ngram], backoffs: &[Backoff]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    [cast_slice(hashes), cast_slice(prefixes), cast_slice(ngrams), cast_slice(backoffs)]
        .into_iter()
        .for_each(|bytes| hasher.update(bytes));
    hasher.finalize()
}

pub(super) fn write<W: Write>(
    CompiledTables { hashes, prefixes, ngrams, backoffs }: &CompiledTables,
    out: W,
) -> io::Result<W> {
    let mut writer = MappedWriter::new(out, &FORMAT)?;
    writer.tensor("hashes", hashes)?;
    writer.tensor("prefixes", prefixes)?;
    writer.tensor("ngrams", ngrams)?;
    writer.tensor("backoffs", backoffs)?;
    writer.finish(NgramHeader { crc32: checksum(hashes, prefixes, ngrams, backoffs) })
}

pub(super) fn open(file: &File) -> Result<NgramTables, ResourceError> {
    let checked = MappedFile::open(file, &FORMAT).and_then(|(file, NgramHeader { crc32 })| {
        let is_whole =
            |t: &NgramTables| checksum(&t.hashes, &t.prefixes, &t.ngrams, &t.backoffs) == crc32;
        tables(&file).filter(is_whole).filter(is_safe_to_search).ok_or(OpenError::Damaged)
    });
    checked.map_err(|error| match error {
        OpenError::Unreadable(error) => ResourceError::new(error),
        OpenError::Newer(version) => ResourceError::new(too_new(version)),
        OpenError::Damaged => {
            ResourceError::new("it is damaged or cut short; run `sayso lm compile` again")
        }
    })
}

fn tables(file: &MappedFile) -> Option<NgramTables> {
    Some(NgramTables {
        hashes: file.tensor("hashes")?,
        prefixes: file.tensor("prefixes")?,
        ngrams: file.tensor("ngrams")?,
        backoffs: file.tensor("backoffs")?,
    })
}

/// Whether every index is in bounds, every loop ends, and no cost can overflow. The kernels check
/// none of that.
fn is_safe_to_search(NgramTables { hashes, prefixes, ngrams, backoffs }: &NgramTables) -> bool {
    let (contexts, most) = (backoffs.len(), MAX_WORD_COST as u32);
    let is_ngram = |ngram: &Ngram| ((ngram.next as usize) < contexts) & (ngram.cost as u32 <= most);
    let is_backoff = |(backoff, own): (&Backoff, u32)| {
        (backoff.context < own.max(1)) & (backoff.cost.unsigned_abs() <= most)
    };
    let is_prefix = |prefix: &Prefix| u32::from(prefix.lookahead) <= most && prefix.len <= 255;
    [hashes.len(), ngrams.len(), contexts].iter().all(|len| (2..u32::MAX as usize).contains(len))
        && hashes.len() == prefixes.len()
        && hashes.contains(&FREE)
        && ngrams.iter().any(|ngram| ngram.word == NO_WORD)
        && ngrams.iter().all(is_ngram)
        && backoffs.iter().zip(0..).all(is_backoff)
        && prefixes.iter().all(is_prefix)
}
