//! Reads a decoding graph in OpenFst's binary form, with its words.
//!
//! An input label is a column of the scores plus one, and 0 is epsilon.

use std::fs::File;
use std::path::Path;

use bytemuck::{Pod, Zeroable};

use super::ResourceError;
use crate::Result;
use crate::model::Vocabulary;
use crate::search::graph::{Arc, EPSILON, NOT_FINAL, State};
use crate::search::{Cost, Graph, Topology, cost};
use crate::support::text_file;

const MAGIC: i32 = 2_125_659_606;
const HAS_INPUT_SYMBOLS: i32 = 1;
const HAS_OUTPUT_SYMBOLS: i32 = 2;
const IS_ALIGNED: i32 = 4;
const ALIGNMENT: usize = 16;
/// This limit keeps the number of arcs within 32 bits.
const MAX_BYTES: u64 = 16 << 32;
const MAX_WORDS: usize = 1 << 24;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct StoredArc {
    input: u32,
    output: u32,
    weight: f32,
    next: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ConstState {
    final_weight: f32,
    first_arc: u32,
    arcs: u32,
    epsilon_counts: [u32; 2],
}

/// A final weight, and the bytes of some [`StoredArc`]s.
type StoredState<'a> = (f32, &'a [u8]);

/// Without a words file, it takes the graph's own output symbols, or else `words.txt` beside it.
/// Weights are multiplied by `scale`.
pub(super) fn read(
    path: &Path,
    words: Option<&Path>,
    vocabulary: &Vocabulary,
    scale: f32,
) -> Result<(Graph, Vec<String>)> {
    let in_graph = |problem: String| ResourceError::new(problem).in_file(path);
    // SAFETY: the map is read only, and is dropped once the graph is copied out of it.
    let map = File::open(path).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
    let map = map.map_err(|error| in_graph(error.to_string()))?;
    let StoredFst { start, states, output_symbols } = StoredFst::parse(&map).map_err(in_graph)?;
    let names = match (words, output_symbols) {
        (None, Some(names)) => names,
        (words, _) => read_words(words.unwrap_or(&path.with_file_name("words.txt")))?,
    };

    let converter = FstConverter { labels: vocabulary.pieces.len() as u32, names: &names, scale };
    let mut failure = None;
    let converted = states.iter().enumerate().map_while(|(index, &state)| {
        converter
            .state(state)
            .map_err(|problem| failure = Some(format!("state {index} has {problem}")))
            .ok()
    });
    let graph = Graph::new(Topology::Explicit, start, converted);
    let graph = failure.map_or(graph, Err).map_err(in_graph)?;
    if !graph.labels().any(|label| label == vocabulary.blank) {
        let blank = vocabulary.blank + 1;
        return Err(in_graph(format!(
            "no arc has the blank's label, {blank}; compose it with T for this model's tokenizer"
        )));
    }
    Ok((graph, names))
}

fn read_words(path: &Path) -> Result<Vec<String>> {
    let unreadable = |error| {
        ResourceError::new(format!("{error}; name the graph's words file with --words"))
            .in_file(path)
    };
    let (text, mut names) = (text_file::read_list(path).map_err(unreadable)?, Vec::new());
    for (entry, line) in text_file::lines(&text).zip(1..) {
        let added = match entry.split_ascii_whitespace().collect::<Vec<_>>()[..] {
            [] => Some(()),
            [name, number] => {
                number.parse().ok().and_then(|number| add_name(&mut names, name, number))
            }
            _ => None,
        };
        added.ok_or_else(|| {
            ResourceError::at_line(line, format!("expected a word and a number below {MAX_WORDS}"))
                .in_file(path)
        })?;
    }
    Ok(names)
}

fn add_name(names: &mut Vec<String>, name: &str, number: i64) -> Option<()> {
    let number = usize::try_from(number).ok().filter(|&number| number < MAX_WORDS)?;
    names.resize(names.len().max(number + 1), String::new());
    names[number] = name.into();
    Some(())
}

struct FstConverter<'a> {
    labels: u32,
    names: &'a [String],
    scale: f32,
}

impl FstConverter<'_> {
    fn state(&self, (final_weight, bytes): StoredState) -> Result<State, String> {
        let mut arcs = Vec::with_capacity(bytes.len() / size_of::<StoredArc>());
        for StoredArc { input, output, weight, next } in
            bytes.chunks_exact(size_of::<StoredArc>()).map(bytemuck::pod_read_unaligned)
        {
            if input > self.labels {
                return Err(format!(
                    "the input label {input}, but the model has {}; it is for another tokenizer",
                    self.labels
                ));
            }
            if output != 0 && self.names.get(output as usize).is_none_or(String::is_empty) {
                return Err(format!("the output label {output}, which the words file lacks"));
            }
            let label = input.checked_sub(1).unwrap_or(EPSILON);
            arcs.extend(self.weight(weight)?.map(|weight| Arc { label, next, weight, output }));
        }
        Ok(State { arcs, final_weight: self.weight(final_weight)?.unwrap_or(NOT_FINAL) })
    }

    /// Returns `None` for an infinite weight, which marks what is impossible.
    fn weight(&self, weight: f32) -> Result<Option<Cost>, String> {
        match weight {
            f32::INFINITY => Ok(None),
            _ if weight.is_finite() => Ok(Some(cost(weight * self.scale))),
            _ => Err(format!("the weight {weight}")),
        }
    }
}

struct StoredFst<'a> {
    start: u32,
    states: Vec<StoredState<'a>>,
    output_symbols: Option<Vec<String>>,
}

impl<'a> StoredFst<'a> {
    fn parse(file: &'a [u8]) -> Result<Self, String> {
        let mut bytes = FstReader { file, at: 0 };
        if bytes.number() != Ok(MAGIC) {
            return Err("it is not a binary OpenFst file; compile it with fstcompile".into());
        }
        if file.len() as u64 >= MAX_BYTES {
            return Err(format!(
                "it is past the limit of {} GiB; prune its language model",
                MAX_BYTES >> 30
            ));
        }
        let (kind, arc_type) = (bytes.text()?, bytes.text()?);
        if !matches!((&kind[..], &arc_type[..]), ("vector" | "const", "standard")) {
            return Err(format!(
                "it is of type {kind:?} with {arc_type:?} arcs; convert it to vector or const with standard arcs"
            ));
        }
        let [version, flags]: [i32; 2] = bytes.number()?;
        let [_properties, start, state_count, arc_count]: [i64; 4] = bytes.number()?;
        let mut symbols = |flag: i32| (flags & flag != 0).then(|| bytes.symbols()).transpose();
        let (_, output_symbols) = (symbols(HAS_INPUT_SYMBOLS)?, symbols(HAS_OUTPUT_SYMBOLS)?);
        let states = match &kind[..] {
            "vector" => bytes.vector_states(state_count)?,
            _ => bytes.const_states(
                state_count,
                arc_count,
                version == 1 || flags & IS_ALIGNED != 0,
            )?,
        };
        Ok(Self { start: start.try_into().unwrap_or(u32::MAX), states, output_symbols })
    }
}

struct FstReader<'a> {
    file: &'a [u8],
    at: usize,
}

impl<'a> FstReader<'a> {
    /// A count of -1 means that the states run to the end of the file.
    fn vector_states(&mut self, count: i64) -> Result<Vec<StoredState<'a>>, String> {
        let mut states = Vec::new();
        while if count == -1 { self.at < self.file.len() } else { (states.len() as i64) < count } {
            let (final_weight, arcs) = (self.number()?, self.number()?);
            states.push((final_weight, self.array::<StoredArc>(arcs)?));
        }
        Ok(states)
    }

    fn const_states(
        &mut self,
        count: i64,
        arc_count: i64,
        is_aligned: bool,
    ) -> Result<Vec<StoredState<'a>>, String> {
        let alignment = if is_aligned { ALIGNMENT } else { 1 };
        self.at = self.at.next_multiple_of(alignment);
        let states = self.array::<ConstState>(count)?.chunks_exact(size_of::<ConstState>());
        self.at = self.at.next_multiple_of(alignment);
        let arcs = self.array::<StoredArc>(arc_count)?;
        let states = states.map(bytemuck::pod_read_unaligned::<ConstState>);
        // If states could share arcs, a small file could expand to any amount of memory.
        if states.clone().map(|state| i64::from(state.arcs)).sum::<i64>() > arc_count {
            return Err("its states have arcs that do not exist".into());
        }
        let with_arcs = |(index, state): (usize, ConstState)| {
            let [first, len] =
                [state.first_arc, state.arcs].map(|count| count as usize * size_of::<StoredArc>());
            Ok((
                state.final_weight,
                arcs.get(first..first + len)
                    .ok_or_else(|| format!("state {index} has arcs that do not exist"))?,
            ))
        };
        states.enumerate().map(with_arcs).collect()
    }

    fn symbols(&mut self) -> Result<Vec<String>, String> {
        let (_magic, _name, [_next_number, count]) =
            (self.number::<i32>()?, self.text()?, self.number::<[i64; 2]>()?);
        let mut names = Vec::new();
        for _ in 0..count {
            let (name, number) = (self.text()?, self.number()?);
            add_name(&mut names, &name, number)
                .ok_or_else(|| format!("the symbol {name:?} has the number {number}"))?;
        }
        Ok(names)
    }

    fn text(&mut self) -> Result<String, String> {
        let len = self.number::<i32>()?;
        Ok(String::from_utf8_lossy(self.array::<u8>(len.into())?).into())
    }

    fn number<T: Pod>(&mut self) -> Result<T, String> {
        self.array::<T>(1).map(bytemuck::pod_read_unaligned)
    }

    fn array<T>(&mut self, count: i64) -> Result<&'a [u8], String> {
        let len = usize::try_from(count).ok().and_then(|count| count.checked_mul(size_of::<T>()));
        let bytes = len.and_then(|len| self.file.get(self.at..)?.get(..len));
        let bytes = bytes.ok_or_else(|| {
            format!("it is damaged or cut short after byte {}; copy it again", self.at)
        })?;
        self.at += bytes.len();
        Ok(bytes)
    }
}
