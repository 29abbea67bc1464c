//! The settings of the search.

use serde::{Deserialize, Serialize};

use super::limits::within;
use crate::Result;

/// The limits and weights of the search, in nats. A wider limit is slower, and less likely to miss
/// the best path. `None` takes a limit that suits what is searched.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SearchConfig {
    /// Tokens that cost this much more than the best are dropped.
    pub beam: Option<f32>,
    /// The most tokens that a channel keeps from one frame to the next.
    pub max_active: Option<usize>,
    /// Paths that cost this much more than the best are left out of the lattice, and so out of
    /// confidences and alternatives. 0 keeps only the best.
    pub lattice_beam: Option<f32>,
    /// The most labels of a frame that the search considers.
    pub shortlist: Option<usize>,
    /// Labels that cost this much more than the frame's best are not considered.
    pub label_beam: Option<f32>,
    /// The bonus for each letter of a phrase. A phrase gets it for at most ten letters, and twice
    /// more. A larger value finds phrases that are said less clearly, but also more that were not
    /// said.
    pub phrase_bonus: f32,
    /// The weight of the language model's costs relative to the acoustic costs.
    pub lm_weight: f32,
    /// The bonus for each word under a language model, which would otherwise favour fewer words.
    pub word_bonus: f32,
    /// The cost of a word that the language model lacks. A larger value keeps results closer to its
    /// vocabulary.
    pub unknown_word_cost: f32,
    /// The cost of each letter of such a word.
    pub unknown_letter_cost: f32,
    /// The weight of a graph's costs relative to the acoustic costs, which is 1 over Kaldi's
    /// acoustic scale.
    pub graph_weight: f32,
    /// Whether speech outside a grammar is reported as no match, rather than as the nearest
    /// sentence.
    pub reject: bool,
    /// A grammar's sentence is rejected if it costs this much more than the best label of every
    /// frame, with half a nat more allowed for each of its letters. A larger value rejects less.
    pub rejection_cost: f32,
    /// Above 0, a transducer samples each label at random. A larger value gives more varied
    /// results.
    pub temperature: f32,
    /// Sampling draws from this many of the likeliest labels, up to 64.
    pub top_k: usize,
    /// Among the `top_k` labels, sampling draws from the fewest that hold this share of their
    /// probability.
    pub top_p: f32,
    /// The seed for sampling. The same seed gives the same draws.
    pub seed: u64,
}

impl Default for SearchConfig {
    fn default() -> Self {
        Self {
            beam: None,
            max_active: None,
            lattice_beam: None,
            shortlist: None,
            label_beam: None,
            phrase_bonus: 1.0,
            lm_weight: 0.15,
            word_bonus: 0.8,
            unknown_word_cost: 3.0,
            unknown_letter_cost: 0.1,
            graph_weight: 0.25,
            reject: true,
            rejection_cost: 5.0,
            temperature: 0.0,
            top_k: 64,
            top_p: 1.0,
            seed: 0,
        }
    }
}

impl SearchConfig {
    pub(super) fn validate(&self) -> Result<()> {
        for (key, count, range) in [
            ("max_active", self.max_active, 1..=50_000),
            ("shortlist", self.shortlist, 1..=2048),
            ("top_k", Some(self.top_k), 1..=64),
        ] {
            count.map_or(Ok(()), |count| within(format_args!("search.{key}"), count, range))?;
        }
        for (key, nats, range) in [
            ("beam", self.beam, 0.1..=1000.0),
            ("lattice_beam", self.lattice_beam, 0.0..=1000.0),
            ("label_beam", self.label_beam, 0.1..=1000.0),
            ("phrase_bonus", Some(self.phrase_bonus), 0.0..=10.0),
            ("lm_weight", Some(self.lm_weight), 0.0..=10.0),
            ("word_bonus", Some(self.word_bonus), -100.0..=100.0),
            ("unknown_word_cost", Some(self.unknown_word_cost), 0.0..=1000.0),
            ("unknown_letter_cost", Some(self.unknown_letter_cost), 0.0..=100.0),
            ("graph_weight", Some(self.graph_weight), 0.0..=100.0),
            ("temperature", Some(self.temperature), 0.0..=100.0),
            ("top_p", Some(self.top_p), 0.01..=1.0),
            ("rejection_cost", Some(self.rejection_cost), 0.0..=1000.0),
        ] {
            nats.map_or(Ok(()), |nats| within(format_args!("search.{key}"), nats, range))?;
        }
        Ok(())
    }
}
