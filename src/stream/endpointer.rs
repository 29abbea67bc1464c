//! Cuts a live stream's windows by what the decoder has found in the last one.
//!
//! Frames are committed only up to the last word, so what follows can still be searched anew, or be
//! dropped:
//!
//! - After a long enough time without words, the search ends, and a new one takes the words after the
//!   last. The encoder goes on as if nothing had happened, so an endpoint costs no audio and no context.
//! - After 2 s without words, the context is set aside, and the window slides along the audio without
//!   committing any. So speech that the context had drowned is heard by itself, and noise never enters
//!   the feature statistics.
//!
//! Each window waits for the outcome of the one before, and depends on nothing else. So the finals
//! depend on the samples alone, however fast those arrive.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Endpointing;
use crate::features::{
    LEVEL_FRAMES, Utterance, WORD_TAIL_FRAMES, Window, Windower, loud_length, peak_power,
    quiet_offset,
};
use crate::hypothesis::Speech;
use crate::support::units::{LATEST_POSITION, samples_in_frames, samples_in_ms};

/// The context is set aside after this long without words.
const CONTEXT_LIFETIME: u64 = samples_in_frames(25);
/// A window without words then keeps this much of its audio for the next step.
const KEPT_WITHOUT_WORDS: u64 = samples_in_frames(32);
/// Without context, nothing is committed until this many times the right context is due, which is 4.8 s
/// by default. The features of less are normalised by too little, which loses words in noise.
const FIRST_COMMIT: f32 = 2.4;
/// A step that ends this long after its last word may have seen a pause begin, so the endpoint gets a
/// step of its own. The second is for a window with an open edge, whose last words are held back.
const PAUSE_ONSET: [u64; 2] = [samples_in_frames(3), samples_in_frames(4)];
/// The endpoint comes this much later after words that sound unfinished. What looks like a pause is
/// then often a word that the model cannot tell yet.
const UNFINISHED_GRACE: u64 = samples_in_frames(5);
/// A word's last piece may move by a few frames when it is encoded again, and must not be found twice.
/// So the next search starts in the middle of the pause, but at most this long after the word.
const MAX_SKIPPED: u64 = samples_in_frames(4);

/// Positions are samples of the stream.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Endpointer {
    /// Where the search's last word ends.
    spoken_until: Option<u64>,
    /// Where the last endpoint has left off, unless the window has slid past it since.
    resumed_at: Option<u64>,
    /// Whether the latest step has lost words that the one before it had.
    has_lapsed: bool,
    /// Where a pause that has begun will be long enough.
    check_at: Option<u64>,
    /// Where the search must end. That is done at once, so no snapshot has it.
    #[serde(skip)]
    endpoint: Option<u64>,
    /// Whether the window in flight has an open edge.
    #[serde(skip)]
    has_open_edge: bool,
}

/// What a window is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cut {
    /// The search goes on after this sample.
    Step(u64),
    /// The decoder has found an endpoint, and the search ends at this sample.
    Endpoint(u64),
    /// The stretch of sound has ended.
    EndOfSound,
}

impl Endpointer {
    pub fn is_valid(&self) -> bool {
        [self.spoken_until, self.resumed_at, self.check_at]
            .iter()
            .flatten()
            .all(|&at| at <= LATEST_POSITION)
    }

    /// Whether the search has found words since it last started.
    pub fn has_words(&self) -> bool {
        self.spoken_until.is_some()
    }

    /// Returns the sample from which words are new, if an endpoint has ended earlier ones.
    pub fn resumed_at(&self) -> Option<u64> {
        self.resumed_at
    }

    pub fn is_in_pause(&self) -> bool {
        self.check_at.is_some()
    }

    /// Returns the next cut, if its audio has come.
    pub fn due(&self, utterance: &Utterance) -> Option<Cut> {
        if let Some(end) = self.endpoint {
            return Some(Cut::Endpoint(end));
        }
        let check = self.check_at.map_or(u64::MAX, |at| utterance.boundary_from(at));
        let end = utterance.next_end().min(check);
        match utterance.has_samples_for(end) {
            true => Some(Cut::Step(end)),
            false => utterance.ended_at().map(|_| Cut::EndOfSound),
        }
    }

    /// Returns the window of a `cut`, or `None` if nothing is left to encode in this stretch. No later
    /// window will have more than `max_frames`.
    pub fn window(
        &mut self,
        cut: Cut,
        windower: &mut Windower,
        settings: &Endpointing,
        max_frames: usize,
    ) -> Option<Window> {
        let config = windower.config;
        let utterance = windower.utterance_mut().expect("a cut is of an utterance");
        let is_check = self.check_at.take().is_some() || self.has_lapsed;
        self.endpoint = None;
        let window = match cut {
            Cut::Step(end) => {
                let room = samples_in_frames(max_frames - config.chunk_frames);
                let spoken_until = self.spoken_until.unwrap_or(utterance.search_start());
                let due =
                    spoken_until.min(end.saturating_sub(samples_in_frames(config.right_frames)));
                let first_frames = (FIRST_COMMIT * config.right_frames as f32).round() as usize;
                let first_commit =
                    samples_in_frames(first_frames).min(samples_in_ms(settings.max_segment_ms));
                let is_too_soon =
                    utterance.is_without_context(end) && due < utterance.start() + first_commit;
                let commit_limit = if end - utterance.committed_until() > room {
                    u64::MAX
                } else if is_check || is_too_soon {
                    0
                } else {
                    spoken_until
                };
                Some(utterance.step(config, end, commit_limit))
            }
            Cut::Endpoint(end) => Some(utterance.endpoint(end)),
            // Sound without words is kept out of the context.
            Cut::EndOfSound => {
                let had_words = self.resumed_at.is_some_and(|at| at > utterance.start());
                utterance.close(self.has_words() || had_words)
            }
        };
        self.has_open_edge = window.as_ref().is_some_and(Window::has_open_edge);
        if window.is_none() {
            self.next_stretch(windower);
        }
        window
    }

    /// Takes what the decoder has found in the window of a `cut`. Returns whether its stretch of sound
    /// has more to encode. After an endpoint, the next search takes an `overlap` of samples again.
    pub fn take(
        &mut self,
        cut: Cut,
        speech: Speech,
        windower: &mut Windower,
        settings: &Endpointing,
        overlap: u64,
    ) -> bool {
        let utterance = windower.utterance_mut().expect("a cut is of an utterance");
        match cut {
            Cut::Step(heard) if speech.has_lapsed => {
                // The words get one more step to return, unless their frames have been committed.
                self.endpoint = (self.has_lapsed || self.has_open_edge).then_some(heard);
                self.has_lapsed = true;
            }
            Cut::Step(heard) => self.look_for_endpoint(heard, speech, utterance, settings),
            Cut::Endpoint(end) => {
                let earlier = std::mem::take(self).resumed_at.unwrap_or(0);
                let start = speech.end.map_or(utterance.search_start().max(earlier), |word_end| {
                    let word_end = word_end.min(end);
                    let tail = word_end..end.min(word_end + samples_in_frames(WORD_TAIL_FRAMES));
                    match speech.has_lapsed {
                        true => word_end + quiet_offset(utterance.samples_in(tail)),
                        false => word_end.midpoint(end).min(word_end + MAX_SKIPPED),
                    }
                });
                if speech.has_lapsed {
                    utterance.restart(start);
                    // The lost words' times may have been early, so the last of them may be heard again.
                    self.resumed_at = Some(utterance.start());
                } else {
                    self.resumed_at = Some(start);
                    utterance.search_from(start.saturating_sub(overlap));
                }
            }
            Cut::EndOfSound => {
                self.next_stretch(windower);
                return false;
            }
        }
        true
    }

    fn look_for_endpoint(
        &mut self,
        heard: u64,
        speech: Speech,
        utterance: &mut Utterance,
        settings: &Endpointing,
    ) {
        // A search that has taken frames must be ended, even if their words have gone.
        let searched_until = (utterance.searched_frames() > 0).then(|| utterance.committed_until());
        (self.spoken_until, self.has_lapsed) = (speech.end.or(searched_until), false);
        let Some(spoken_until) = self.spoken_until else {
            let wordless_since = utterance.search_start().max(self.resumed_at.unwrap_or(0));
            if heard >= wordless_since + CONTEXT_LIFETIME {
                utterance.restart(heard.saturating_sub(KEPT_WITHOUT_WORDS).max(wordless_since));
                // A window that still begins at the last endpoint may hear its last words again.
                let start = utterance.start();
                let is_at_endpoint = |at: u64| start < at + samples_in_frames(1);
                self.resumed_at = self.resumed_at.is_some_and(is_at_endpoint).then_some(start);
            }
            return;
        };
        let spoken_until =
            end_of_voice(utterance, spoken_until - speech.last_duration..spoken_until, heard);
        let pause = samples_in_ms(settings.endpoint_ms);
        let endpoint =
            spoken_until + pause + if speech.is_unfinished { UNFINISHED_GRACE } else { 0 };
        if let Some(middle) = speech.inner_pause.filter(|&at| at > utterance.committed_until()) {
            self.endpoint = Some(utterance.boundary_from(middle));
        } else if heard >= endpoint && !self.has_open_edge {
            self.endpoint = Some(heard);
        } else if heard >= spoken_until + PAUSE_ONSET[usize::from(self.has_open_edge)].min(pause) {
            self.check_at = Some(endpoint.max(heard));
        }
    }

    fn next_stretch(&mut self, windower: &mut Windower) {
        *self = Self::default();
        windower.next_stretch();
    }
}

/// Returns where the sound of the `last_piece` ends, as far as it has been `heard`.
///
/// The model's times are rough. CTC's piece is one frame of a sound that may go on for long, and a
/// transducer's may reach far into the pause. The level can move the end by a few frames, but no further.
fn end_of_voice(utterance: &Utterance, last_piece: Range<u64>, heard: u64) -> u64 {
    let start = last_piece.start;
    let voice = peak_power(
        utterance.samples_in(start.saturating_sub(samples_in_frames(LEVEL_FRAMES))..start),
    );
    let latest = last_piece.end.max(start + samples_in_frames(WORD_TAIL_FRAMES));
    latest.min(start + loud_length(utterance.samples_in(start..heard), voice))
}
