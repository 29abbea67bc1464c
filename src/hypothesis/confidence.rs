//! Word confidence: the share of the lattice's probability on paths that have the same word at
//! about the same time, however they cut it into pieces.

use std::collections::HashMap;

use super::words::Spelled;
use crate::model::Vocabulary;
use crate::search::{COST_PER_NAT, Kind, Lattice, Link, ROOT};

/// For each of `words`, which are those of the lattice's best path.
pub(super) fn of_words(lattice: &Lattice, words: &[Spelled], vocabulary: &Vocabulary) -> Vec<f32> {
    let chain = Chain::new(lattice);
    let confidence = |index: usize| {
        let earliest = index.checked_sub(1).map_or(0, |before| words[before].frames.end);
        chain.probability_of(&words[index], earliest, vocabulary).min(1.0) as f32
    };
    (0..words.len()).map(confidence).collect()
}

/// The lattice as a Markov chain.
struct Chain<'a> {
    links: &'a [Link],
    /// For each link, the probability that the path takes it.
    posteriors: Vec<f64>,
    /// For each node, the probability that the path passes it.
    occupancies: Vec<f64>,
}

impl<'a> Chain<'a> {
    fn new(lattice: &'a Lattice) -> Self {
        let links = &lattice.links[..];
        // Of all paths to a node, relative to the best, so that nothing underflows.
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

    /// That a word spelled as `word` begins from frame `earliest` to the last frame of `word`.
    fn probability_of(&self, word: &Spelled, earliest: u32, vocabulary: &Vocabulary) -> f64 {
        // For each node, the probability of being there with so many bytes of the word spelled.
        let mut spelling: HashMap<u32, Vec<(usize, f64)>> = HashMap::new();
        let (mut total, mut last_frame_alive) = (0.0, word.frames.end);
        let first = self.links.partition_point(|link| link.frames <= earliest);
        for (link, &posterior) in self.links.iter().zip(&self.posteriors).skip(first) {
            if link.frames > last_frame_alive + 1 {
                break;
            }
            let piece = (link.kind == Kind::PIECE).then(|| vocabulary.piece(link.label.into()));
            let starts_word = piece.is_some_and(|piece| piece.starts_word);
            let chance = posterior
                / self.occupancies.get(link.from as usize).unwrap_or(&1.0).max(f64::MIN_POSITIVE);
            let mut arriving: Vec<_> = spelling
                .get(&link.from)
                .into_iter()
                .flatten()
                .map(|&(len, mass)| (len, mass * chance))
                .collect();
            if starts_word {
                total += whole(&arriving, word);
                arriving.clear();
            }
            if (starts_word || link.from == ROOT) && link.frames <= word.frames.end {
                arriving.push((0, posterior));
            }
            let text = piece.map_or("", |piece| &piece.text);
            for (len, mass) in
                arriving.into_iter().filter(|&(len, _)| word.text[len..].starts_with(text))
            {
                let (states, len) = (spelling.entry(link.to).or_default(), len + text.len());
                match states.iter_mut().find(|state| state.0 == len) {
                    Some(state) => state.1 += mass,
                    None => states.push((len, mass)),
                }
                last_frame_alive = last_frame_alive.max(link.frames);
            }
        }
        let at_end = self.links.last().and_then(|link| spelling.get(&link.to));
        total + at_end.map_or(0.0, |states| whole(states, word))
    }
}

fn whole(states: &[(usize, f64)], word: &Spelled) -> f64 {
    states.iter().filter(|state| state.0 == word.text.len()).map(|state| state.1).sum()
}
