//! Word confidence: the share of the lattice's probability on paths that have the same word at
//! about the same time, however they cut it into pieces.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::words::SpelledWord;
use crate::model::{ConfidenceSource, Vocabulary};
use crate::resources::{Resources, Words};
use crate::search::{COST_PER_NAT, Kind, Lattice, Link, ROOT};

/// Sets the confidence of each of the `words`, which must be those of the lattice's best path.
pub(super) fn assign(lattice: &Lattice, words: &mut [SpelledWord], resources: &Resources) {
    if resources.profile.confidence == ConfidenceSource::Pieces {
        return from_pieces(words);
    }
    let posteriors =
        (resources.space.limits.lattice_beam >= 0).then(|| LatticePosteriors::new(lattice));
    for index in 0..words.len() {
        let (word, before, after) = (&words[index], words[..index].last(), words.get(index + 1));
        let posterior = match (&posteriors, &resources.words) {
            (None, _) => 1.0,
            (Some(posteriors), Words::Listed(_)) => {
                let frames = before.map_or(0, |word| word.output.1 + 1).min(word.output.1)
                    ..after.map_or(u32::MAX, |word| word.output.1).max(word.output.1 + 1);
                posteriors.probability_of_output(word.output.0, frames)
            }
            (Some(posteriors), _) => posteriors.probability_of(
                word,
                before.map_or(0, |word| word.frames.end),
                &resources.vocabulary,
            ),
        };
        words[index].confidence = calibrated(posterior);
    }
}

/// A lattice lacks the paths that were pruned, and the model is a little too sure of itself. This
/// line in log-odds is a logistic regression on read English, with and without a language model.
pub(super) fn calibrated(posterior: f64) -> f32 {
    along_line(posterior, 0.85, -0.15)
}

/// Sets each word's confidence from the probability of its own pieces. The line is a logistic
/// regression on a transducer's words in read speech, calls and noise.
pub(super) fn from_pieces(words: &mut [SpelledWord]) {
    for word in words {
        let probability = f64::from(-word.acoustic_cost as f32 / COST_PER_NAT).exp();
        word.confidence = along_line(probability, 0.68, 0.04);
    }
}

/// Maps a probability along a straight line in log-odds.
fn along_line(probability: f64, slope: f32, intercept: f32) -> f32 {
    let probability = probability.clamp(1e-4, 1.0 - 1e-4) as f32;
    let log_odds = slope * (probability / (1.0 - probability)).ln() + intercept;
    1.0 / (1.0 + (-log_odds).exp())
}

/// The result of the forward-backward algorithm on a lattice.
struct LatticePosteriors<'a> {
    links: &'a [Link],
    /// For each link, the probability that the path takes it.
    posteriors: Vec<f64>,
    /// For each node, the probability that the path passes it.
    occupancies: Vec<f64>,
}

impl<'a> LatticePosteriors<'a> {
    fn new(lattice: &'a Lattice) -> Self {
        let links = &lattice.links[..];
        // The probability of all paths to each node. It is relative to the best path, so that
        // nothing underflows.
        let mut forward = vec![0.0; links.len()];
        let mut posteriors = Vec::with_capacity(links.len());
        for link in links {
            let before = forward.get(link.from as usize).copied().unwrap_or(1.0);
            let mass = before * f64::from(-link.slack as f32 / COST_PER_NAT).exp();
            forward[link.to as usize] += mass;
            posteriors.push(mass);
        }
        let mut occupancies = vec![0.0; links.len()];
        if let Some(end) = occupancies.get_mut(lattice.end() as usize) {
            *end = 1.0;
        }
        for (link, posterior) in links.iter().zip(&mut posteriors).rev() {
            *posterior *= occupancies[link.to as usize] / forward[link.to as usize];
            if let Some(from) = occupancies.get_mut(link.from as usize) {
                *from += *posterior;
            }
        }
        Self { links, posteriors, occupancies }
    }

    /// Returns the probability that the path has a graph's `output` label within `frames`.
    fn probability_of_output(&self, output: u32, frames: std::ops::Range<u32>) -> f64 {
        let [first, end] = [frames.start, frames.end]
            .map(|frame| self.links.partition_point(|link| link.frames < frame));
        (first..end)
            .filter(|&index| self.links[index].output == output)
            .map(|index| self.posteriors[index])
            .sum()
    }

    /// Returns the probability that a word with the same spelling begins between the frame
    /// `earliest` and the last frame of `word`.
    fn probability_of(&self, word: &SpelledWord, earliest: u32, vocabulary: &Vocabulary) -> f64 {
        // For each node, the probability of being there with so many bytes of the word spelled.
        let mut spelling: FxHashMap<u32, SmallVec<[(usize, f64); 2]>> = FxHashMap::default();
        let mut arriving = Vec::new();
        let (mut total, mut last_frame_alive) = (0.0, word.frames.end);
        let first = self.links.partition_point(|link| link.frames <= earliest);
        for (link, &posterior) in self.links.iter().zip(&self.posteriors).skip(first) {
            if link.frames > last_frame_alive + 1 {
                break;
            }
            let piece = (link.kind == Kind::PIECE).then(|| vocabulary.piece(link.label.into()));
            let starts_word = piece.is_some_and(|piece| piece.starts_word);
            let transition = posterior
                / self.occupancies.get(link.from as usize).unwrap_or(&1.0).max(f64::MIN_POSITIVE);
            let states = spelling.get(&link.from).into_iter().flatten();
            arriving.extend(states.map(|&(len, mass)| (len, mass * transition)));
            if starts_word {
                total += complete_word_mass(&arriving, word);
                arriving.clear();
            }
            if (starts_word || link.from == ROOT) && link.frames <= word.frames.end {
                arriving.push((0, posterior));
            }
            let text = piece.map_or("", |piece| &piece.text);
            // Most links spell nothing, and comparing an empty string can cost the processor a page walk.
            let fits =
                |&(len, _): &(usize, f64)| text.is_empty() || word.text[len..].starts_with(text);
            for (len, mass) in arriving.drain(..).filter(fits) {
                let (states, len) = (spelling.entry(link.to).or_default(), len + text.len());
                match states.iter_mut().find(|state| state.0 == len) {
                    Some(state) => state.1 += mass,
                    None => states.push((len, mass)),
                }
                last_frame_alive = last_frame_alive.max(link.frames);
            }
        }
        let at_end = self.links.last().and_then(|link| spelling.get(&link.to));
        total + at_end.map_or(0.0, |states| complete_word_mass(states, word))
    }
}

fn complete_word_mass(states: &[(usize, f64)], word: &SpelledWord) -> f64 {
    states.iter().filter(|state| state.0 == word.text.len()).map(|state| state.1).sum()
}
