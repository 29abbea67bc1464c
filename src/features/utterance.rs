//! The samples of one utterance, and the windows that can be cut from them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Signal, Window};
use crate::config::WindowConfig;
use crate::support::sealed;
use crate::support::units::{
    ANALYSIS_SAMPLES, HOPS_PER_FRAME, LATEST_POSITION, SAMPLES_PER_FRAME, SAMPLES_PER_HOP,
};

const PREEMPHASIS: f32 = 0.97;

/// Audio that the encoder takes as one, so that each frame has those before it as context. It begins as
/// a stretch of sound from the gate, and may be [restarted](Self::restart) with the rest of that.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Utterance {
    /// Where it begins in the stream, in samples.
    position: u64,
    /// The frames of earlier utterances.
    past_frames: u64,
    /// How many of those are context, unless it starts afresh.
    context_frames: u64,
    starts_afresh: bool,
    /// Until it commits a frame, the samples of the stream from which the gate says otherwise. The gate
    /// may be far ahead of the windows, which must not depend on that.
    #[serde(default)]
    level_changes: Vec<(u64, bool)>,
    /// Whether it has been restarted, after which the gate has no say.
    #[serde(default)]
    is_restarted: bool,
    len: usize,
    last_sample: f32,
    /// The pre-emphasised samples, from half an analysis window before `first_hop`. It is empty
    /// once the utterance is done with.
    #[serde(with = "sealed::plain")]
    samples: Vec<f32>,
    first_hop: usize,
    committed_frames: usize,
    /// The frame at which the search has last started. It starts again after each endpoint.
    #[serde(default)]
    search_frame: usize,
    /// The frame at which the next regular window ends.
    next_end_frame: usize,
    /// The stream's position when the gate ended its sound. No snapshot is taken until such an
    /// utterance is done with.
    #[serde(skip)]
    pub(super) ended_at: Option<u64>,
    /// The frames that its last window has committed, beyond `committed_frames`.
    #[serde(skip)]
    closing_frames: usize,
}

/// Taking samples.
impl Utterance {
    pub(super) fn new(position: u64, first_end_frame: usize) -> Self {
        let samples = vec![0.0; ANALYSIS_SAMPLES / 2];
        Self { position, samples, next_end_frame: first_end_frame, ..Self::default() }
    }

    pub(super) fn extend(&mut self, samples: &[f32]) {
        let (Some(first), Some(last)) = (samples.first(), samples.last()) else { return };
        self.samples.push(first - PREEMPHASIS * self.last_sample);
        self.samples
            .extend(samples[1..].iter().zip(samples).map(|(x, before)| x - PREEMPHASIS * before));
        self.last_sample = *last;
        self.len += samples.len();
    }

    /// Takes the gate's word on whether it should start afresh, as of its latest sample.
    pub(super) fn note_level(&mut self, afresh: bool) {
        if self.committed_frames == 0
            && !self.is_restarted
            && afresh != self.starts_afresh_at(u64::MAX)
        {
            self.level_changes.push((self.end(), afresh));
        }
    }

    /// Frees the samples, and gives way to the `next` utterance if there is one.
    pub(super) fn give_way_to(&mut self, next: Option<Self>) {
        let (past_frames, context_frames) = (self.channel_frames(), self.channel_context());
        *self = Self { past_frames, context_frames, ..next.unwrap_or_default() };
    }

    pub(super) fn is_open(&self) -> bool {
        !self.samples.is_empty()
    }

    /// Returns the number of frames that the channel has committed.
    pub(super) fn channel_frames(&self) -> u64 {
        self.past_frames
            + if self.is_open() { (self.committed_frames + self.closing_frames) as u64 } else { 0 }
    }

    /// Whether the windows to come will have at most `max_frames`, and look back only on frames that
    /// exist.
    pub(super) fn is_valid(&self, max_frames: usize) -> bool {
        let Self { len, first_hop, committed_frames, next_end_frame, .. } = *self;
        let ahead = next_end_frame.checked_sub(committed_frames);
        let is_consistent = || {
            next_end_frame < u32::MAX as usize
                && ahead.is_some_and(|ahead| (1..=max_frames).contains(&ahead))
                && len / SAMPLES_PER_FRAME >= committed_frames + committed_frames.min(1)
                && self.search_frame
                    <= (len / SAMPLES_PER_FRAME).min(next_end_frame.saturating_sub(1))
                && first_hop == committed_frames.saturating_sub(1) * HOPS_PER_FRAME
                && len
                    == (self.samples.len() + first_hop * SAMPLES_PER_HOP)
                        .wrapping_sub(ANALYSIS_SAMPLES / 2)
                && !self.has_samples_for(self.next_end())
                && self.samples.iter().all(|sample| sample.is_finite())
        };
        self.position.max(self.past_frames) <= LATEST_POSITION
            && self.context_frames <= self.past_frames
            && (!self.is_open() || is_consistent())
    }
}

/// Where it stands. Positions are samples of the stream.
impl Utterance {
    pub fn start(&self) -> u64 {
        self.position
    }

    pub fn search_start(&self) -> u64 {
        self.sample_at(self.search_frame)
    }

    /// The number of frames that the search has taken since it last started.
    pub fn searched_frames(&self) -> usize {
        self.committed_frames.saturating_sub(self.search_frame)
    }

    pub fn committed_until(&self) -> u64 {
        self.sample_at(self.committed_frames)
    }

    /// Where its next regular window ends.
    pub fn next_end(&self) -> u64 {
        self.sample_at(self.next_end_frame)
    }

    /// Where its samples end so far.
    pub fn end(&self) -> u64 {
        self.position + self.len as u64
    }

    /// The stream's position when its sound ended, if that has.
    pub fn ended_at(&self) -> Option<u64> {
        self.ended_at
    }

    /// Returns the first boundary of a frame that is not before `position`, and lies after the
    /// committed frames and the search's start.
    pub fn boundary_from(&self, position: u64) -> u64 {
        self.sample_at(
            self.frame_at(position).max(self.committed_frames.max(self.search_frame) + 1),
        )
    }

    /// Whether a window that ends at this boundary of a frame can be cut.
    pub fn has_samples_for(&self, end: u64) -> bool {
        self.samples.len() >= self.samples_up_to(self.frame_at(end) * HOPS_PER_FRAME)
    }

    /// Whether a window that ends at this sample has neither saved frames nor feature statistics.
    pub fn is_without_context(&self, end: u64) -> bool {
        self.committed_frames == 0 && (self.context_frames == 0 || self.starts_afresh_at(end))
    }

    /// Returns the pre-emphasised samples of a `span`, as far as it is not committed yet.
    pub fn samples_in(&self, span: Range<u64>) -> &[f32] {
        let first = self.position + (self.first_hop * SAMPLES_PER_HOP) as u64;
        let index = |position: u64| {
            (position.saturating_sub(first) as usize + ANALYSIS_SAMPLES / 2).min(self.samples.len())
        };
        &self.samples[index(span.start)..index(span.end.max(span.start))]
    }

    fn sample_at(&self, frame: usize) -> u64 {
        self.position + (frame * SAMPLES_PER_FRAME) as u64
    }

    fn frame_at(&self, position: u64) -> usize {
        position.saturating_sub(self.position).div_ceil(SAMPLES_PER_FRAME as u64) as usize
    }

    fn starts_afresh_at(&self, end: u64) -> bool {
        let change = self.level_changes.iter().rfind(|change| change.0 <= end);
        change.map_or(self.starts_afresh, |change| change.1)
    }

    /// Returns how many of the channel's latest frames belong together. Windows that commit nothing
    /// leave the saved context as it is, even if they do not use it.
    fn channel_context(&self) -> u64 {
        let own = self.channel_frames() - self.past_frames;
        own + if own > 0 && self.starts_afresh { 0 } else { self.context_frames }
    }

    fn settle_context(&mut self, end: u64) {
        self.starts_afresh = self.starts_afresh_at(end);
        self.level_changes.clear();
    }

    /// How many of `samples` the hops before `end_hop` read.
    fn samples_up_to(&self, end_hop: usize) -> usize {
        (end_hop - self.first_hop - 1) * SAMPLES_PER_HOP + ANALYSIS_SAMPLES
    }
}

/// Cutting windows.
impl Utterance {
    /// Cuts the window up to `end`. It commits the frames that have their right context, up to the
    /// sample `commit_limit`. The next regular window ends one chunk later.
    pub fn step(&mut self, config: WindowConfig, end: u64, commit_limit: u64) -> Window {
        let end_frame = self.frame_at(end);
        let due = end_frame.saturating_sub(config.right_frames).min(self.frame_at(commit_limit));
        let is_enough = due >= self.committed_frames + config.commit_frames.unwrap_or(1);
        let commit_to = if is_enough { due } else { self.committed_frames };
        if commit_to > 0 {
            self.settle_context(end);
        }
        let window = self.window(end_frame * HOPS_PER_FRAME, commit_to, false);
        // The last committed frame stays, since subsampling needs it as context.
        self.drop_hops_before(commit_to.saturating_sub(1) * HOPS_PER_FRAME);
        (self.committed_frames, self.next_end_frame) = (commit_to, end_frame + config.chunk_frames);
        window
    }

    /// Returns a window up to `end` that commits nothing, and so changes no later window.
    pub fn peek(&self, end: u64) -> Window {
        self.window(self.frame_at(end) * HOPS_PER_FRAME, self.committed_frames, false)
    }

    /// Returns a window up to `end` that ends the search, but commits nothing. So the encoder can go on
    /// as if there had been no endpoint.
    pub fn endpoint(&self, end: u64) -> Window {
        self.window(self.frame_at(end) * HOPS_PER_FRAME, self.committed_frames, true)
    }

    /// Starts the search again, after an endpoint.
    pub fn search_from(&mut self, start: u64) {
        self.search_frame = self.frame_at(start).max(self.committed_frames);
        self.next_end_frame = self.next_end_frame.max(self.search_frame + 1);
    }

    /// Cuts the last window. If it `commits` the rest, that becomes context for the next stretch.
    pub fn close(&mut self, commits: bool) -> Option<Window> {
        let end_hop = self.len / SAMPLES_PER_HOP;
        // A single hop has no standard deviation to be normalised by, and is too short for a word.
        if end_hop < self.search_frame * HOPS_PER_FRAME + 2 {
            return None;
        }
        let frames = if commits { end_hop.div_ceil(HOPS_PER_FRAME) } else { self.committed_frames };
        self.settle_context(u64::MAX);
        let window = self.window(end_hop, frames, true);
        self.closing_frames = frames - self.committed_frames;
        Some(window)
    }

    /// Begins anew, without context, with the samples from `start` on. The search must have ended, or
    /// have taken no frame.
    pub fn restart(&mut self, start: u64) {
        let frame = self
            .frame_at(start)
            .min(self.len / SAMPLES_PER_FRAME)
            .max(self.committed_frames)
            .max(self.search_frame);
        self.drop_hops_before(frame * HOPS_PER_FRAME);
        (self.position, self.len) = (self.sample_at(frame), self.len - frame * SAMPLES_PER_FRAME);
        self.next_end_frame = self.next_end_frame.saturating_sub(frame).max(1);
        (self.past_frames, self.context_frames) = (self.channel_frames(), self.channel_context());
        self.level_changes.clear();
        (self.starts_afresh, self.is_restarted) = (true, true);
        (self.first_hop, self.committed_frames, self.search_frame) = (0, 0, 0);
    }

    fn window(&self, end_hop: usize, commit_to: usize, is_last: bool) -> Window {
        let until = self.position + (end_hop * SAMPLES_PER_HOP) as u64;
        let inherited = if self.starts_afresh_at(until) { 0 } else { self.context_frames };
        let context_frames = inherited + self.committed_frames as u64;
        let len = self.samples_up_to(end_hop);
        let mut samples = Vec::with_capacity(len);
        samples.extend_from_slice(&self.samples[..len.min(self.samples.len())]);
        samples.resize(len, 0.0);
        let first = self.committed_frames.max(self.search_frame);
        let end = if is_last { end_hop.div_ceil(HOPS_PER_FRAME) } else { commit_to.max(first) };
        Window {
            searched: first - self.committed_frames..end - self.committed_frames,
            is_first: self.searched_frames() == 0,
            signal: Signal {
                samples,
                lead_frames: self.committed_frames.min(1),
                committed_frames: commit_to - self.committed_frames,
                starts_afresh: context_frames == 0,
            },
            context_frames,
            span: self.sample_at(first)..until,
            past_frames: self.past_frames + self.committed_frames as u64,
            is_last,
        }
    }

    fn drop_hops_before(&mut self, hop: usize) {
        self.samples.drain(..(hop - self.first_hop) * SAMPLES_PER_HOP);
        self.first_hop = hop;
    }
}
