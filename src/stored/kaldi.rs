//! Reads Kaldi's archives of matrices, binary or text.

use std::io::{self, BufRead, Read};

use super::StoredScores;

const LONGEST_KEY_BYTES: u64 = 4096;

/// After an error nothing more is read, since the next matrix cannot be found.
pub(super) fn read(mut file: impl BufRead) -> impl Iterator<Item = io::Result<StoredScores>> {
    let mut has_failed = false;
    std::iter::from_fn(move || {
        let next = (!has_failed).then(|| read_entry(&mut file).transpose())??;
        has_failed = next.is_err();
        Some(next)
    })
}

fn read_entry(file: &mut impl BufRead) -> io::Result<Option<StoredScores>> {
    let mut key = Vec::new();
    while key.trim_ascii().is_empty() {
        if file.take(LONGEST_KEY_BYTES).read_until(b' ', &mut key)? == 0 {
            return Ok(None);
        }
    }
    let key =
        std::str::from_utf8(key.trim_ascii()).ok().filter(|key| !key.contains(char::is_control));
    let key = key.ok_or_else(|| io::Error::other("a key is not text"))?.to_owned();
    let matrix =
        if file.fill_buf()?.starts_with(b"\0") { binary_matrix(file) } else { text_matrix(file) };
    let (labels, values) = matrix.map_err(|error| io::Error::other(format!("{key}: {error}")))?;
    Ok(Some(StoredScores { key, labels, values }))
}

fn binary_matrix(file: &mut impl BufRead) -> io::Result<(usize, Vec<f32>)> {
    let mut take = |len: u64| {
        let mut bytes = Vec::new();
        let is_whole = file.take(len).read_to_end(&mut bytes)? as u64 == len;
        if is_whole { Ok(bytes) } else { Err(io::Error::other("it is cut short")) }
    };
    let header = take(15)?;
    let size = |at: usize| u64::from(bytemuck::pod_read_unaligned::<u32>(&header[at..at + 4]));
    let (columns, len) = (size(11) as usize, size(6) * size(11));
    let values = match &header[..5] {
        b"\0BFM " => take(len.saturating_mul(4))?
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| f32::from_le_bytes(bytes))
            .collect(),
        b"\0BDM " => take(len.saturating_mul(8))?
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| f64::from_le_bytes(bytes) as f32)
            .collect(),
        _ => {
            return Err(io::Error::other(
                "it is compressed or no matrix (copy-feats decompresses)",
            ));
        }
    };
    Ok((columns, values))
}

fn text_matrix(file: &mut impl BufRead) -> io::Result<(usize, Vec<f32>)> {
    let mut bytes = Vec::new();
    file.read_until(b']', &mut bytes)?;
    let text = std::str::from_utf8(&bytes)
        .ok()
        .and_then(|text| text.trim_start().strip_prefix('[')?.strip_suffix(']'));
    let (mut values, mut columns) = (Vec::new(), 0);
    for (row, line) in
        text.ok_or_else(|| io::Error::other("it is no whole matrix"))?.trim().lines().enumerate()
    {
        for number in line.split_whitespace() {
            values.push(
                number
                    .parse()
                    .map_err(|_| io::Error::other(format!("row {row} has `{number}`")))?,
            );
        }
        columns = if row == 0 { values.len() } else { columns };
        if values.len() != (row + 1) * columns {
            return Err(io::Error::other(format!("row {row} is not as long as the first")));
        }
    }
    Ok((columns, values))
}
