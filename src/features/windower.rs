//! Pre-emphasises an utterance, and cuts it into overlapping windows.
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

use super::{Signal, Window};
use crate::capture::UtteranceSink;
use crate::config::WindowConfig;
use crate::support::sealed;
use crate::support::units::{
    ANALYSIS_SAMPLES, HOPS_PER_FRAME, LATEST_POSITION, SAMPLES_PER_FRAME, SAMPLES_PER_HOP,
};

const PREEMPHASIS: f32 = 0.97;

#[derive(Serialize, Deserialize)]
pub(super) struct Windower {
    pub config: WindowConfig,
    partials: bool,
    utterance: Utterance,
    #[serde(skip)]
    ready: VecDeque<Window>,
}

#[derive(Default, Serialize, Deserialize)]
struct Utterance {
    /// Where it begins in the stream, in samples.
    position: u64,
    /// The frames of earlier utterances.
    past_frames: u64,
    /// How many of those are context, unless it starts afresh.
    context_frames: u64,
    starts_afresh: bool,
    len: usize,
    last_sample: f32,
    /// The pre-emphasised samples, from half an analysis window before `first_hop`. It is empty
    /// once the utterance has ended.
    #[serde(with = "sealed::plain")]
    samples: Vec<f32>,
    first_hop: usize,
    committed_frames: usize,
    /// The frame at which the next window ends.
    next_end_frame: usize,
}

impl Windower {
    pub fn new(config: WindowConfig, partials: bool) -> Self {
        Self { config, partials, utterance: Utterance::default(), ready: VecDeque::new() }
    }

    pub fn next_window(&mut self) -> Option<Window> {
        self.ready.pop_front()
    }

    /// Returns an extra window between two regular ones. The chunk is divided into `parts` equal
    /// steps, and the window ends at the latest step whose audio has arrived, if that is past
    /// sample `after` of the stream. It commits nothing, so it gives a partial and changes no
    /// final.
    pub fn partial_only_window(&self, after: u64, parts: usize) -> Option<Window> {
        let utterance = &self.utterance;
        let end_frames = (1..parts).filter_map(|part| {
            utterance.next_end_frame.checked_sub(self.config.chunk_frames * part / parts)
        });
        let is_new =
            |end_hop: &usize| utterance.position + (end_hop * SAMPLES_PER_HOP) as u64 > after;
        let has_samples = |&end_hop: &usize| {
            self.is_open() && utterance.samples.len() >= utterance.samples_up_to(end_hop)
        };
        let end_hop =
            end_frames.map(|frame| frame * HOPS_PER_FRAME).take_while(is_new).find(has_samples)?;
        Some(utterance.window(end_hop, utterance.committed_frames, false))
    }

    /// Returns the number of frames that all the windows so far have committed.
    pub fn committed_frames(&self) -> u64 {
        let own = if self.is_open() { self.utterance.committed_frames } else { 0 };
        self.utterance.past_frames + own as u64
    }

    /// The sample at which the utterance in progress begins, and its committed frames.
    pub fn utterance(&self) -> Option<(u64, usize)> {
        self.is_open().then_some((self.utterance.position, self.utterance.committed_frames))
    }

    pub fn is_open(&self) -> bool {
        !self.utterance.samples.is_empty()
    }

    /// Whether the windows to come will be no longer than configured, and look back only on frames
    /// that exist.
    pub fn is_valid(&self) -> bool {
        let Utterance { len, first_hop, committed_frames, next_end_frame, .. } = self.utterance;
        let (utterance, ahead) = (&self.utterance, next_end_frame.checked_sub(committed_frames));
        let is_consistent = || {
            next_end_frame < u32::MAX as usize
                && ahead.is_some_and(|ahead| {
                    (self.config.chunk_frames..=self.config.frames()).contains(&ahead)
                })
                && (committed_frames == 0
                    || ahead >= Some(self.config.chunk_frames + self.config.right_frames))
                && len / SAMPLES_PER_FRAME >= committed_frames + committed_frames.min(1)
                && first_hop == committed_frames.saturating_sub(1) * HOPS_PER_FRAME
                && len
                    == (utterance.samples.len() + first_hop * SAMPLES_PER_HOP)
                        .wrapping_sub(ANALYSIS_SAMPLES / 2)
                && utterance.samples.len() < utterance.samples_up_to(utterance.next_end_hop())
                && utterance.samples.iter().all(|sample| sample.is_finite())
        };
        self.config.validate("window").is_ok()
            && utterance.position.max(utterance.past_frames) <= LATEST_POSITION
            && utterance.context_frames <= utterance.past_frames
            && (!self.is_open() || is_consistent())
    }
}

impl UtteranceSink for Windower {
    fn begin(&mut self, position: u64) {
        self.utterance = Utterance {
            position,
            past_frames: self.utterance.past_frames,
            context_frames: self.utterance.context_frames,
            samples: vec![0.0; ANALYSIS_SAMPLES / 2],
            next_end_frame: if self.partials {
                self.config.chunk_frames
            } else {
                self.config.frames()
            },
            ..Utterance::default()
        };
    }

    fn start_afresh(&mut self, afresh: bool) {
        if self.utterance.committed_frames == 0 {
            self.utterance.starts_afresh = afresh;
        }
    }

    fn extend(&mut self, samples: &[f32]) {
        let utterance = &mut self.utterance;
        utterance.preemphasise(samples);
        while utterance.samples.len() >= utterance.samples_up_to(utterance.next_end_hop()) {
            let due = utterance.next_end_frame.saturating_sub(self.config.right_frames);
            let is_enough =
                due >= utterance.committed_frames + self.config.commit_frames.unwrap_or(1);
            let commit_to = if is_enough { due } else { utterance.committed_frames };
            self.ready.push_back(utterance.window(utterance.next_end_hop(), commit_to, false));
            utterance.commit(commit_to);
            utterance.next_end_frame += self.config.chunk_frames;
        }
    }

    fn end(&mut self) {
        let utterance = &mut self.utterance;
        let end_hop = utterance.len / SAMPLES_PER_HOP;
        // A single hop has no standard deviation to be normalised by, and is too short for a word.
        if end_hop >= 2 {
            utterance.samples.resize(utterance.samples_up_to(end_hop), 0.0);
            let frames = end_hop.div_ceil(HOPS_PER_FRAME);
            self.ready.push_back(utterance.window(end_hop, frames, true));
            utterance.past_frames += frames as u64;
            utterance.context_frames = utterance.inherited_frames() + frames as u64;
        }
        utterance.samples = Vec::new();
    }
}

impl Utterance {
    fn preemphasise(&mut self, samples: &[f32]) {
        let (Some(first), Some(last)) = (samples.first(), samples.last()) else { return };
        self.samples.push(first - PREEMPHASIS * self.last_sample);
        self.samples
            .extend(samples[1..].iter().zip(samples).map(|(x, before)| x - PREEMPHASIS * before));
        self.last_sample = *last;
        self.len += samples.len();
    }

    fn inherited_frames(&self) -> u64 {
        if self.starts_afresh { 0 } else { self.context_frames }
    }

    fn next_end_hop(&self) -> usize {
        self.next_end_frame * HOPS_PER_FRAME
    }

    /// How many of `samples` the hops before `end_hop` read.
    fn samples_up_to(&self, end_hop: usize) -> usize {
        (end_hop - self.first_hop - 1) * SAMPLES_PER_HOP + ANALYSIS_SAMPLES
    }

    fn window(&self, end_hop: usize, commit_to: usize, is_last: bool) -> Window {
        let start = self.position + (self.committed_frames * SAMPLES_PER_FRAME) as u64;
        let context_frames = self.inherited_frames() + self.committed_frames as u64;
        Window {
            signal: Signal {
                samples: self.samples[..self.samples_up_to(end_hop)].to_vec(),
                lead_frames: self.committed_frames.min(1),
                committed_frames: commit_to - self.committed_frames,
                starts_afresh: context_frames == 0,
            },
            context_frames,
            span: start..self.position + (end_hop * SAMPLES_PER_HOP) as u64,
            past_frames: self.past_frames + self.committed_frames as u64,
            is_last,
        }
    }

    /// Drops the samples of committed frames, except for the lead frame that subsampling needs as
    /// context.
    fn commit(&mut self, frames: usize) {
        let first_hop = frames.saturating_sub(1) * HOPS_PER_FRAME;
        self.samples.drain(..(first_hop - self.first_hop) * SAMPLES_PER_HOP);
        (self.first_hop, self.committed_frames) = (first_hop, frames);
    }
}
