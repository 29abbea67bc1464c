//! Holds the gate's stretches of sound until they have been cut into overlapping windows.
//!
//! ```text
//! step n      lead | chunk (committed) | right (provisional) |
//! step n + 1                      lead | chunk (committed) | right (provisional) |
//! ```
//!
//! The model moves its spikes near a window's right edge, so frames there are committed only when
//! the utterance ends.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Utterance, Window};
use crate::capture::SoundSink;
use crate::config::WindowConfig;
use crate::support::units::SAMPLES_PER_FRAME;

/// The first live window has this many frames of the sound that opened the gate, which is enough for
/// the first piece of a word.
const ONSET_FRAMES: usize = 4;

#[derive(Serialize, Deserialize)]
pub(crate) struct Windower {
    pub config: WindowConfig,
    /// Whether the first window of a stretch comes as soon as possible, rather than when it is full.
    partials: bool,
    /// The one that windows are cut from.
    utterance: Utterance,
    /// The stretches that have come while the stream was waiting for the engine. There are none when
    /// a snapshot is taken.
    #[serde(skip)]
    later: VecDeque<Utterance>,
}

impl Windower {
    pub(super) fn new(config: WindowConfig, partials: bool) -> Self {
        Self { config, partials, utterance: Utterance::default(), later: VecDeque::new() }
    }

    pub fn utterance(&self) -> Option<&Utterance> {
        self.utterance.is_open().then_some(&self.utterance)
    }

    pub fn utterance_mut(&mut self) -> Option<&mut Utterance> {
        self.utterance.is_open().then_some(&mut self.utterance)
    }

    pub fn has_later_stretch(&self) -> bool {
        !self.later.is_empty()
    }

    /// Is done with the utterance, whose sound must have ended, and takes up the next stretch.
    pub fn next_stretch(&mut self) {
        self.utterance.give_way_to(self.later.pop_front());
    }

    /// Cuts the next window of a stream that ends its utterances only where the gate does.
    pub fn next_window(&mut self) -> Option<Window> {
        loop {
            let (config, utterance) = (self.config, self.utterance_mut()?);
            if utterance.has_samples_for(utterance.next_end()) {
                return Some(utterance.step(config, utterance.next_end(), u64::MAX));
            }
            utterance.ended_at()?;
            let last = utterance.close(true);
            self.next_stretch();
            if last.is_some() {
                return last;
            }
        }
    }

    /// Returns the number of samples that it holds beyond the next window.
    pub fn backlog(&self) -> u64 {
        let own = self.utterance().map_or(0, |own| own.end().saturating_sub(own.next_end()));
        own + self.later.iter().map(|later| later.end() - later.start()).sum::<u64>()
    }

    /// Returns the number of frames that all the windows so far have committed.
    pub fn committed_frames(&self) -> u64 {
        self.utterance.channel_frames()
    }

    pub(super) fn is_valid(&self, max_frames: usize) -> bool {
        self.config.validate("window").is_ok() && self.utterance.is_valid(max_frames)
    }

    fn newest(&mut self) -> &mut Utterance {
        self.later.back_mut().unwrap_or(&mut self.utterance)
    }
}

impl SoundSink for Windower {
    fn begin(&mut self, start: u64, now: u64) {
        let lead_in = (now - start) as usize / SAMPLES_PER_FRAME;
        let first_end_frame = match self.partials {
            true => (lead_in + ONSET_FRAMES).clamp(self.config.chunk_frames, self.config.frames()),
            false => self.config.frames(),
        };
        self.later.push_back(Utterance::new(start, first_end_frame));
        if !self.utterance.is_open() {
            self.next_stretch();
        }
    }

    fn start_afresh(&mut self, afresh: bool) {
        self.newest().note_level(afresh);
    }

    fn extend(&mut self, samples: &[f32]) {
        self.newest().extend(samples);
    }

    fn end(&mut self, now: u64) {
        self.newest().ended_at = Some(now);
    }
}
