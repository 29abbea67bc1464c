//! Reading the text files that users write.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

/// This is more than any file of settings or phrases, or any grammar, tokenizer or book, should
/// take.
const MAX_BYTES: u64 = 32 << 20;
/// The limit for a manifest, or for a graph's table of words.
const MAX_LIST_BYTES: u64 = 1 << 30;

/// Reads a file that is in UTF-8, or in the encoding that its byte order mark names.
pub(crate) fn read(path: &Path) -> io::Result<String> {
    read_up_to(path, MAX_BYTES)
}

pub(crate) fn read_list(path: &Path) -> io::Result<String> {
    read_up_to(path, MAX_LIST_BYTES)
}

fn read_up_to(path: &Path, most: u64) -> io::Result<String> {
    let file = File::open(path)?;
    // A pipe has no length.
    let len = file.metadata()?.len();
    read_all(file, len, most)
}

pub(crate) fn read_standard_input() -> io::Result<String> {
    read_all(io::stdin(), 0, MAX_LIST_BYTES)
}

fn read_all(file: impl Read, len: u64, most: u64) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(len.min(most) as usize);
    if len > most || file.take(most + 1).read_to_end(&mut bytes)? as u64 > most {
        return Err(io::Error::other(format!("it is past the limit of {} MiB", most >> 20)));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, _, true) => Err(io::Error::other("it is not UTF-8 text; save it as UTF-8")),
    }
}

/// Like [`str::lines`], but a lone carriage return also ends a line.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

/// Opens a text file that may be too large to hold in memory, and decompresses it if it is gzipped.
pub(crate) fn open_large(path: &Path) -> io::Result<impl BufRead + use<>> {
    decode_large(BufReader::new(File::open(path)?))
}

pub(crate) fn decode_large(mut file: BufReader<File>) -> io::Result<impl BufRead> {
    let is_gzip = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read> =
        if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    Ok(BufReader::new(
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes),
    ))
}
