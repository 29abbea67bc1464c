//! Word n-gram models: reading, compiling and estimating them.

mod arpa;
mod compile;
mod file;
mod train;

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;
use tracing::{info, warn};

use super::ResourceError;
use crate::search::ngrams::NgramTables;
use crate::support::{text_file, whole_file};
use crate::{Error, Result};

/// Compiling this many n-grams takes about a second.
const MANY_NGRAMS: usize = 1_000_000;

/// Opens a compiled model, or an ARPA file.
pub(super) fn open(path: &Path) -> Result<NgramTables> {
    let opened = || {
        // It may be a pipe, which can be opened only once.
        let mut file = BufReader::new(File::open(path).map_err(ResourceError::new)?);
        if file.fill_buf().map_err(ResourceError::new)?.starts_with(file::FORMAT.magic) {
            return file::open(file.get_ref());
        }
        let tables = read_arpa(text_file::decode_large(file))?;
        if tables.ngrams.len() > MANY_NGRAMS {
            info!("{} would open at once after `sayso lm compile`", path.display());
        }
        let temporary = tempfile::tempfile().and_then(|temporary| file::write(&tables, temporary));
        file::open(&temporary.map_err(|error| {
            ResourceError::new(format!("a temporary file cannot be written ({error})"))
        })?)
    };
    opened().map_err(|error| error.in_file(path))
}

pub(crate) fn compile(arpa: &Path, target: &Path) -> Result<()> {
    let tables = read_arpa(text_file::open_large(arpa)).map_err(|error| error.in_file(arpa))?;
    whole_file::write(target, |out| file::write(&tables, out).map(drop))
        .map_err(|error| Error::unwritable(target, error))
}

/// Writes ARPA, through gzip if the target's name ends in `.gz`.
pub(crate) fn train(texts: &[PathBuf], order: usize, target: &Path) -> Result<()> {
    let mut corpus = train::Corpus::new();
    for path in texts {
        let read = text_file::open_large(path).and_then(|text| corpus.add(text));
        read.map_err(|error| Error::input(path.display(), error))?;
    }
    if corpus.is_empty() {
        return Err(Error::input(texts[0].display(), "it has no words to learn from"));
    }
    if let Some(word) = corpus.word_with_digits() {
        warn!(
            "the text has figures such as `{word}`, which help only where the model writes them too; \
             spell numbers as they are spoken"
        );
    }
    let model = corpus.estimate(order);
    let written = whole_file::write(target, |out| {
        if target.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            let mut out = BufWriter::new(GzEncoder::new(out, flate2::Compression::fast()));
            model.write_arpa(&mut out)?;
            return out.into_inner()?.try_finish();
        }
        let mut out = BufWriter::new(out);
        model.write_arpa(&mut out).and_then(|()| out.flush())
    });
    written.map_err(|error| Error::unwritable(target, error))
}

fn read_arpa(text: io::Result<impl BufRead>) -> Result<compile::CompiledTables, ResourceError> {
    let mut builder = compile::NgramCompiler::new();
    arpa::read(text.map_err(ResourceError::new)?, |entry| builder.add(entry))?;
    Ok(builder.finish())
}
