//! Runs the search alone, on the stored scores of any CTC model.

mod ctc_decoder;
mod decoder;
mod kaldi;
mod npz;
mod scores;
mod tokens;

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use crate::{Error, Result};
pub use ctc_decoder::CtcDecoder;
pub(crate) use decoder::{StoredDecoder, StoredUtterance};
pub(crate) use scores::StoredScores;
pub use tokens::Labels;

/// Reads an npz file or a Kaldi archive, a matrix at a time. Each must have `labels` columns.
pub(crate) fn read(
    path: &Path,
    labels: usize,
) -> Result<impl Iterator<Item = Result<StoredScores>> + use<>> {
    let name = path.display().to_string();
    let open = || -> io::Result<Box<dyn Iterator<Item = io::Result<StoredScores>>>> {
        let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
        Ok(match file.fill_buf()? {
            [] => return Err(io::Error::other("it is empty")),
            [b'P', b'K', 1..=8, ..] => Box::new(npz::read(file)?),
            _ => Box::new(kaldi::read(file)),
        })
    };
    let unreadable = |name: &str, error| {
        Error::input(name, format!("{error}; expected an npz file or a Kaldi archive of matrices"))
    };
    let matrices = open().map_err(|error| unreadable(&name, error))?;
    Ok(matrices.map(move |scores| {
        let scores = scores.map_err(|error| unreadable(&name, error))?;
        scores.check(labels).map_err(|problem| {
            Error::input(format_args!("{name}: {}", scores.key.escape_debug()), problem)
        })?;
        Ok(scores)
    }))
}
