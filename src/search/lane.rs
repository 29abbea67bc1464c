//! What one step of the search takes and returns, on any device.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::{Cost, Lattice, PhraseTrie, Score, Space, cost};
use crate::support::ragged::Ragged;
use crate::support::units::ChannelId;

/// One channel's part of a step.
#[derive(Clone)]
pub(crate) struct SearchLane {
    pub channel: ChannelId,
    /// The space to search, which must not change within an utterance.
    pub space: Arc<Space>,
    /// The lane's rows of the batch's scores, including the provisional ones.
    pub rows: Range<usize>,
    pub chunks: Vec<Chunk>,
    /// Whether each of its outcomes gets [`Outcome::shortlists`].
    pub wants_shortlists: bool,
}

/// A run of consecutive frames that the search commits.
#[derive(Clone)]
pub(crate) struct Chunk {
    /// The rows of the batch's scores that advance the search.
    pub rows: Range<usize>,
    pub phrases: Option<Arc<PhraseTrie>>,
    pub then: Then,
}

impl Chunk {
    pub fn has_phrases(&self, phrases: &Option<Arc<PhraseTrie>>) -> bool {
        is_same_list(self.phrases.as_ref(), phrases.as_ref())
    }
}

/// Lists of phrases are told apart by their address, since tokens point into them.
pub(crate) fn is_same_list<T>(a: Option<&Arc<T>>, b: Option<&Arc<T>>) -> bool {
    a.map(Arc::as_ptr) == b.map(Arc::as_ptr)
}

/// What the search does after a chunk's last frame.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Then {
    /// The utterance goes on.
    Wait,
    /// The utterance goes on, and a throw-away copy of the search runs up to this row to give a
    /// partial.
    Peek { end_row: usize },
    /// The utterance ends. Final weights apply, the whole lattice is returned, and the search
    /// starts afresh.
    Finish,
}

/// The result of searching one chunk.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    /// The next part of the utterance's lattice. Every path that is still alive runs through it.
    pub settled: Lattice,
    /// The best path onward from the end of `settled`. Only [`Then::Peek`] fills it.
    pub tentative: Lattice,
    pub counts: Counts,
    /// The shortlists of its committed frames, if its lane asks for them.
    pub shortlists: Option<Ragged<Score>>,
    /// The pipeline adds the voice vectors of the window from the chunk's first frame on, if they are wanted.
    pub voices: Vec<half::bf16>,
}

/// Statistics of the search over a chunk.
#[derive(Debug, Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Counts {
    /// The number of rounds that had more than `max_active` tokens.
    pub crowded_rounds: u32,
    /// How often the history was full, so that alternatives and the worst tokens were dropped.
    pub history_overflows: u32,
    /// The number of frames that were skipped because no token could consume them.
    pub dead_frames: u32,
    /// This is 1 if the utterance ended with no token in a final state, so that every state was
    /// treated as final.
    pub unfinished: u32,
    /// This is 1 if the best label of any frame of the utterance so far has letters.
    pub heard_speech: u32,
    /// The least cost of such a label in the chunk, with the frames that it peeks at. CTC's links leave
    /// the cost of a frame's best label out. It is 0 if they do not, or if no frame has such a label.
    pub least_piece_cost: Cost,
}

/// Returns the shortlist of each row of the lanes. The lanes' rows are consecutive in `logits`.
pub(crate) fn select(lanes: &[SearchLane], logits: &[f32], row_stride: usize) -> Ragged<Score> {
    let (mut scores, mut chosen) = (Ragged::default(), Vec::new());
    for lane in lanes {
        let shortlist = &lane.space.shortlist;
        for row in logits[lane.rows.start * row_stride..lane.rows.end * row_stride]
            .chunks_exact(row_stride)
        {
            let row = &row[..shortlist.usable.len()];
            let (best, log_total) = shortlist.choose(row, &mut chosen);
            let normaliser = cost(log_total);
            let score =
                |&label: &u32| Score { label, cost: normaliser + cost(best - row[label as usize]) };
            scores.push(chosen.iter().map(score));
        }
    }
    scores
}

/// Copies the scores of each chunk's rows into its outcome, in the lanes that ask for them.
pub(crate) fn attach_shortlists(
    lanes: &[SearchLane],
    scores: &Ragged<Score>,
    outcomes: &mut [Outcome],
) {
    let chunks = lanes.iter().flat_map(|lane| lane.chunks.iter().map(move |chunk| (lane, chunk)));
    for ((lane, chunk), outcome) in chunks.zip(outcomes) {
        let rows = chunk.rows.clone().map(|row| scores[row].iter().copied());
        outcome.shortlists = lane.wants_shortlists.then(|| rows.collect());
    }
}
