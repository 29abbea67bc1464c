//! What a model can do, and what it needs from the rest of the engine.
//!
//! Other modules ask the profile the question that they mean, such as "is its text punctuated?",
//! and never work out the answer from the kind of network.

use super::{TransducerSize, Vocabulary, languages};
use crate::{Error, Result};

/// What a model writes and can do. [`Engine::profile`](crate::Engine::profile) returns it.
#[derive(Debug, Clone, PartialEq)]
pub struct Profile {
    languages: Vec<&'static str>,
    is_punctuated: bool,
    pub(crate) decoding: Decoding,
    /// A live step commits frames only once this many are due, unless the user sets another number.
    pub(crate) live_commit_frames: Option<usize>,
    /// After an endpoint, the search starts again this many frames earlier. From its start state a
    /// transducer expects a new sentence, and would lose the first word of one that goes on.
    pub(crate) search_overlap_frames: usize,
    pub(crate) confidence: ConfidenceSource,
    /// A transducer is surer of its own spelling than a CTC model, so its phrases need a larger bonus.
    pub(crate) phrase_bonus_scale: f32,
    /// A file's sound is encoded as one stretch across any silence shorter than this. A transducer makes up
    /// words for the short stretches of a halting speaker.
    pub(crate) min_file_silence_ms: u32,
    pub(crate) noise: NoiseLimits,
    pub(crate) remedies: Remedies,
}

/// How the encoder's output becomes labels.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Decoding {
    /// The encoder scores every label in every frame.
    Ctc,
    /// A prediction network and a joint network score the next label and its duration.
    Transducer(TransducerSize),
}

/// What a word's confidence is computed from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum ConfidenceSource {
    /// The share of the lattice's probability on paths that have the word.
    Lattice,
    /// The probabilities of the word's own pieces, for a search whose lattice is too narrow.
    Pieces,
}

/// What tells the words that a model invents for noise from those that were said.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct NoiseLimits {
    /// A segment of up to this many words is short.
    pub short_words: usize,
    /// The confidence that a short segment needs.
    pub min_short: f32,
    /// The same soon after sure speech. A transducer is seldom sure of the words that a pause has cut off
    /// from their sentence, even when they are right.
    pub min_after_speech: f32,
    /// The confidence that a longer one needs. CTC leaves out what it cannot make out, so its longer
    /// segments are speech, however doubtful. A transducer makes up whole sentences.
    pub min_long: f32,
    /// The probability that a word of a partial needs to start a turn.
    pub min_for_turn: f32,
}

/// The workarounds that a model needs for its known faults.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Remedies {
    /// Whether its encoder now and then gives nothing for clear speech. Such audio gets a second pass.
    pub falls_silent: bool,
}

impl Profile {
    pub(crate) fn new(vocabulary: &Vocabulary, decoding: Decoding) -> Self {
        let ctc = Self {
            languages: languages::spelled_by(vocabulary),
            is_punctuated: vocabulary.pieces.iter().any(|piece| piece.text == ","),
            decoding,
            live_commit_frames: None,
            search_overlap_frames: 0,
            confidence: ConfidenceSource::Lattice,
            phrase_bonus_scale: 1.0,
            min_file_silence_ms: 0,
            noise: NoiseLimits {
                short_words: 1,
                min_short: 0.55,
                min_after_speech: 0.55,
                min_long: 0.0,
                min_for_turn: 0.82,
            },
            remedies: Remedies { falls_silent: false },
        };
        match decoding {
            Decoding::Ctc => ctc,
            Decoding::Transducer(_) => Self {
                // A transducer loses speech when it commits fewer frames at a time.
                live_commit_frames: Some(25),
                search_overlap_frames: 20,
                confidence: ConfidenceSource::Pieces,
                phrase_bonus_scale: 1.5,
                min_file_silence_ms: 1000,
                noise: NoiseLimits {
                    short_words: 4,
                    min_short: 0.6,
                    min_after_speech: 0.4,
                    min_long: 0.4,
                    min_for_turn: 0.5,
                },
                remedies: Remedies { falls_silent: true },
                ..ctc
            },
        }
    }

    /// The languages that the model can write, as two-letter codes in alphabetical order. They are
    /// found from its vocabulary, among the 25 European languages that sayso knows.
    pub fn languages(&self) -> &[&'static str] {
        &self.languages
    }

    /// Whether its text has punctuation.
    pub fn is_punctuated(&self) -> bool {
        self.is_punctuated
    }

    /// Whether it can [align](crate::Engine::align) a known text, which takes a score for every
    /// label in every frame.
    pub fn can_align(&self) -> bool {
        self.decoding == Decoding::Ctc
    }

    /// Fails unless the encoder scores every label in every frame. `uses` is a plural noun for the
    /// feature that needs those scores, and begins the error message.
    pub(crate) fn require_frame_scores(&self, uses: &str) -> Result<()> {
        if self.can_align() {
            return Ok(());
        }
        Err(Error::Config(format!("{uses} need a CTC model; use --model parakeet-ctc")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JOINT: Decoding = Decoding::Transducer(TransducerSize {
        width: 64,
        layers: 1,
        durations: 5,
        most_symbols: 10,
    });

    fn profile(more_pieces: &str, decoding: Decoding) -> Profile {
        let letters = ('a'..='z').map(String::from);
        let pieces =
            Vec::from_iter(letters.chain(more_pieces.split_whitespace().map(String::from)));
        Profile::new(&Vocabulary::new(&pieces, pieces.len() as u32), decoding)
    }

    #[test]
    fn languages_and_punctuation_follow_the_vocabulary_and_not_the_network() {
        for decoding in [Decoding::Ctc, JOINT] {
            // An English tokenizer has single letters for the odd foreign name.
            let english = profile("▁the , . é è à ç ê ä ö ü ß", decoding);
            assert!(english.languages() == ["en"] && english.is_punctuated());
            let german = profile("ä ö ü ß ▁für sch ▁nicht", decoding);
            assert!(german.languages() == ["de", "en"] && !german.is_punctuated());
        }
        assert!(profile("", Decoding::Ctc).can_align() && !profile("", JOINT).can_align());
    }
}
