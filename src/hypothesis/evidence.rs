//! The acoustic scores of a recording, which are kept until a text is aligned with them.

use std::ops::Range;

use crate::search::{COST_PER_NAT, Cost, Score};
use crate::support::ragged::Ragged;
use crate::support::units::SAMPLES_PER_FRAME;

/// Beyond this, spelling the text another way costs less than the label would.
const LABEL_BEAM: Cost = 8 * COST_PER_NAT as Cost;
const MAX_LABELS: usize = 8;

/// It holds only the frames in which a piece may begin, which take about 2 MB for an hour of
/// speech.
#[derive(Default)]
pub(crate) struct Evidence {
    pub frames: Vec<Frame>,
    /// The likely pieces of each frame. Their costs are relative to that of the frame's best label.
    pub pieces: Ragged<Score>,
    /// The best label of the last frame that was added, and where that frame ends.
    last: Option<(u32, u64)>,
}

pub(crate) struct Frame {
    /// The samples of this frame, and of the frames after it that repeat its best label.
    pub samples: Range<u64>,
    /// The cost of beginning no piece in this frame.
    pub idle: Cost,
    /// Whether the first of its pieces is one that greedy decoding writes.
    pub is_said: bool,
}

impl Evidence {
    /// Takes the shortlists of consecutive frames, the first of which begins at the sample `start`.
    pub fn add(&mut self, start: u64, shortlists: &Ragged<Score>, blank: u32) {
        for (row, start) in (0..shortlists.rows()).zip((start..).step_by(SAMPLES_PER_FRAME)) {
            // A live stream searches the end of a pause twice.
            if self.last.is_some_and(|(_, end)| start + SAMPLES_PER_FRAME as u64 <= end) {
                continue;
            }
            let (best, end) = (shortlists[row][0], start + SAMPLES_PER_FRAME as u64);
            let goes_on = self.last.replace((best.label, end)) == Some((best.label, start));
            let is_said = best.label != blank && !goes_on;
            if best.label != blank && goes_on {
                let said = self.frames.iter_mut().rfind(|frame| frame.is_said);
                said.expect("a label that goes on has begun").samples.end = end;
            }

            let scores = shortlists[row]
                .iter()
                .map(|&score| Score { cost: score.cost - best.cost, ..score });
            let of_blank = scores.clone().find(|score| score.label == blank);
            let near = scores.skip(usize::from(!is_said));
            let mut pieces =
                near.filter(|score| score.label != blank && score.cost <= LABEL_BEAM).peekable();
            if pieces.peek().is_some() {
                let idle =
                    of_blank.filter(|_| is_said).map_or(0, |score| score.cost.min(4 * LABEL_BEAM));
                self.frames.push(Frame { samples: start..end, idle, is_said });
                self.pieces.push(pieces.take(MAX_LABELS));
            }
        }
    }

    /// Returns the label that greedy decoding writes in a frame, if it writes one.
    pub fn said(&self, frame: usize) -> Option<u32> {
        self.frames[frame].is_said.then(|| self.pieces[frame][0].label)
    }
}
