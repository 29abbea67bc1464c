//! Lattices as a Kaldi text archive, with a table of their words.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::hypothesis::WordLattice;
use crate::search::COST_PER_NAT;
use crate::{Error, Result, Segment};

pub(crate) struct LatticeArchive {
    path: PathBuf,
    out: BufWriter<File>,
    /// Of the words. They are given out as words first appear.
    numbers: HashMap<String, usize>,
    next_number: usize,
}

impl LatticeArchive {
    /// `names` are those of a graph's outputs, which keep their numbers.
    pub fn create(path: &Path, names: &[String]) -> Result<Self> {
        let out = BufWriter::new(File::create(path).map_err(|error| unwritable(path, error))?);
        let numbers =
            names.iter().cloned().zip(0..).skip(1).filter(|(name, _)| !name.is_empty()).collect();
        Ok(Self { path: path.into(), out, numbers, next_number: names.len().max(1) })
    }

    /// Each segment's key is `id`, and then its times in milliseconds if `is_timed`.
    pub fn add(&mut self, id: &str, segments: &[Segment], is_timed: bool) -> Result<()> {
        for segment in segments {
            let times = format!("-{:08.0}-{:08.0}", segment.start * 1e3, segment.end * 1e3);
            if let Some(lattice) = &segment.lattice {
                let key = [id, if is_timed { &times } else { "" }].concat();
                self.write(&key, lattice).map_err(|error| unwritable(&self.path, error))?;
            }
        }
        Ok(())
    }

    /// Also writes the words, to the archive's path with `.words.txt` added.
    pub fn finish(mut self) -> Result<()> {
        self.out.flush().map_err(|error| unwritable(&self.path, error))?;
        let mut words: Vec<_> =
            self.numbers.into_iter().map(|(word, number)| (number, word)).collect();
        words.sort_unstable();
        let lines = words.iter().map(|(number, word)| format!("{word} {number}\n"));
        self.path.as_mut_os_string().push(".words.txt");
        let table: String = std::iter::once("<eps> 0\n".into()).chain(lines).collect();
        std::fs::write(&self.path, table).map_err(|error| unwritable(&self.path, error))
    }

    fn write(&mut self, key: &str, lattice: &WordLattice) -> io::Result<()> {
        writeln!(self.out, "{key} ")?;
        for arc in &lattice.arcs {
            let (input, word) = (
                arc.label.map_or(0, |label| u32::from(label) + 1),
                self.number(&lattice.words[arc.word as usize]),
            );
            let [graph, acoustic] =
                [arc.weight, arc.acoustic].map(|cost| cost as f32 / COST_PER_NAT);
            writeln!(
                self.out,
                "{}\t{}\t{input}\t{word}\t{graph:.3},{acoustic:.3}",
                arc.from, arc.to
            )?;
        }
        writeln!(self.out, "{}\n", lattice.states - 1)
    }

    fn number(&mut self, word: &str) -> usize {
        if word.is_empty() {
            return 0;
        }
        *self.numbers.entry(word.into()).or_insert_with(|| {
            self.next_number += 1;
            self.next_number - 1
        })
    }
}

fn unwritable(path: &Path, error: io::Error) -> Error {
    Error::input(path.display(), format!("it cannot be written ({error})"))
}
