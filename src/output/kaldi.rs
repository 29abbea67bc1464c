//! Writes lattices as a Kaldi text archive, with a table of their words.

use std::collections::HashMap;
use std::fmt::{self, Display, Write as _};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::SpooledTempFile;

use crate::hypothesis::WordLattice;
use crate::resources::{Resources, Words};
use crate::search::COST_PER_NAT;
use crate::{Error, Result, Segment};

/// A spool that outgrows this many bytes moves from memory to a temporary file.
const SPOOL_BYTES: usize = 1 << 18;

/// The words of some lattices, with their numbers. It prints as a symbol table.
#[derive(Clone)]
pub(crate) struct WordTable {
    /// A graph's words keep their numbers. Others get theirs as they first appear.
    given: Arc<HashMap<String, usize>>,
    used: HashMap<String, usize>,
    next_number: usize,
}

/// An archive that is written as its lattices come.
pub(crate) struct LatticeArchive {
    path: PathBuf,
    file: File,
    words: WordTable,
}

/// One recording's archive, which is buffered until its output file can be written.
pub(crate) struct LatticeSpool {
    id: String,
    /// The seconds to add to the segments' times to get times within the recording.
    offset: f64,
    spool: SpooledTempFile,
    words: WordTable,
}

impl WordTable {
    pub fn of(resources: &Resources) -> Self {
        let names = if let Words::Listed(names) = &resources.words { &names[..] } else { &[] };
        let given = Arc::new(names.iter().cloned().zip(0..).skip(1).collect());
        Self { given, used: HashMap::new(), next_number: names.len().max(1) }
    }

    /// Formats one entry of an archive, and numbers any new words in it.
    fn entry(&mut self, key: &str, lattice: &WordLattice) -> String {
        let mut text = format!("{key} \n");
        for arc in &lattice.arcs {
            let input = arc.label.map_or(0, |label| u32::from(label) + 1);
            let word = self.number(&lattice.words[arc.word as usize]);
            let [graph, acoustic] =
                [arc.weight, arc.acoustic].map(|cost| cost as f32 / COST_PER_NAT);
            writeln!(text, "{}\t{}\t{input}\t{word}\t{graph:.3},{acoustic:.3}", arc.from, arc.to)
                .expect("a string takes any text");
        }
        text + &format!("{}\n\n", lattice.states - 1)
    }

    fn number(&mut self, word: &str) -> usize {
        if word.is_empty() {
            return 0;
        }
        *self.used.entry(word.into()).or_insert_with(|| {
            self.given.get(word).copied().unwrap_or_else(|| {
                self.next_number += 1;
                self.next_number - 1
            })
        })
    }
}

impl Display for WordTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words: Vec<_> = self.used.iter().map(|(word, number)| (number, word)).collect();
        words.sort_unstable();
        writeln!(f, "<eps> 0")?;
        words.iter().try_for_each(|(number, word)| writeln!(f, "{word} {number}"))
    }
}

impl LatticeArchive {
    pub fn create(path: &Path, words: WordTable) -> Result<Self> {
        let file = File::create(path).map_err(|error| Error::unwritable(path, error))?;
        Ok(Self { path: path.into(), file, words })
    }

    /// Writes each segment's lattice. Its key is `id`, followed by its times if `is_timed`.
    pub fn add(&mut self, id: &str, segments: &[Segment], is_timed: bool) -> Result<()> {
        for segment in segments {
            let Some(lattice) = &segment.lattice else { continue };
            let key = if is_timed { timed_key(id, segment, 0.0) } else { id.into() };
            let entry = self.words.entry(&key, lattice);
            self.file
                .write_all(entry.as_bytes())
                .map_err(|error| Error::unwritable(&self.path, error))?;
        }
        Ok(())
    }

    /// Writes the words, to the archive's path with `.words.txt` added.
    pub fn finish(mut self) -> Result<()> {
        self.path.as_mut_os_string().push(".words.txt");
        let table = self.words.to_string();
        std::fs::write(&self.path, table).map_err(|error| Error::unwritable(&self.path, error))
    }
}

impl LatticeSpool {
    pub fn new(id: String, offset: f64, words: WordTable) -> Self {
        Self { id, offset, spool: SpooledTempFile::new(SPOOL_BYTES), words }
    }

    pub fn add(&mut self, segment: &Segment) -> Result<()> {
        let Some(lattice) = &segment.lattice else { return Ok(()) };
        let entry = self.words.entry(&timed_key(&self.id, segment, self.offset), lattice);
        self.spool.write_all(entry.as_bytes()).map_err(|error| {
            let problem =
                format!("its lattices cannot be kept ({error}); free space or set TMPDIR");
            Error::input(&self.id, problem)
        })
    }

    pub fn copy_to(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.spool.rewind()?;
        io::copy(&mut self.spool, out).map(drop)
    }

    pub fn words(&self) -> &WordTable {
        &self.words
    }
}

/// Returns `id` followed by the segment's start and end in milliseconds.
fn timed_key(id: &str, segment: &Segment, offset: f64) -> String {
    let [start, end] = [segment.start, segment.end].map(|seconds| (seconds + offset) * 1e3);
    format!("{id}-{start:08.0}-{end:08.0}")
}
