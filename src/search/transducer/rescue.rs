//! Notices speech that has yielded no pieces, and decodes it again.
//!
//! At the start and after a full stop, the prediction network waits for a sentence to begin. If the
//! encoder's output marks no such beginning, it emits blanks through any amount of speech. So each
//! long run of blanks is probed by a hypothesis that has just seen a comma. If the probe finds
//! words with confidence, the search goes back to the start of the run and continues from the state
//! after a comma.

use std::ops::Range;
use std::sync::Arc;

use super::Beam;
use super::launches::Launches;
use super::task::{BeamMove, NO_LABEL, Task, WINNER};
use crate::search::{COST_PER_NAT, Cost, Space};

/// The shortest run of blanks that is probed. A shorter run holds two words at most.
const MIN_GAP_FRAMES: u32 = 8;
/// Each piece that a probe finds adds this much to its credit, less the piece's cost.
const PIECE_CREDIT: Cost = COST_PER_NAT as Cost;
/// It takes two confident pieces to overrule the model, or one if the utterance has no other.
const NEEDED_CREDIT: [Cost; 2] = [PIECE_CREDIT * 3 / 2, PIECE_CREDIT / 3];

/// A beam, and the rows that it must be advanced through.
pub(super) struct BeamSpan<'a> {
    pub beam: &'a mut Beam,
    pub space: &'a Arc<Space>,
    pub rows: Range<usize>,
    pub width: usize,
    /// Whether the rows cover the whole utterance.
    pub is_whole_utterance: bool,
}

impl BeamSpan<'_> {
    /// Advances the beam to the end of the span.
    pub async fn search_with_rescue(mut self, launches: &Launches) {
        let mut is_reset = false;
        loop {
            let task = launches.run(self.task(self.rows.clone())).await;
            let is_untried = |gap: &Range<usize>| !(is_reset && gap.start == self.rows.start);
            let gaps = self.gaps(&task).into_iter().filter(is_untried);
            let probes = launches.run_all(gaps.filter_map(|gap| task.probe(gap)).collect()).await;
            let has_words = |probe: &&Task| {
                let is_alone = self.is_whole_utterance && probe.rows == self.rows;
                probe.credit() >= NEEDED_CREDIT[usize::from(is_alone)]
            };
            let Some(lost_from) = probes.iter().find(has_words).map(|probe| probe.rows.start)
            else {
                return self.beam.take(task);
            };
            let mut head = launches.run(self.task(self.rows.start..lost_from)).await;
            head.reset_to_comma();
            self.beam.take(head);
            (self.rows.start, self.is_whole_utterance, is_reset) = (lost_from, false, true);
        }
    }

    fn task(&self, rows: Range<usize>) -> Task {
        self.beam.task(self.space, rows, self.width)
    }

    /// Returns the runs of rows in which the best move of each round is a blank.
    fn gaps(&self, task: &Task) -> Vec<Range<usize>> {
        let row = |frame: u32| self.rows.start + (frame - task.first_frame) as usize;
        let (mut gaps, mut start) = (Vec::new(), None);
        let best =
            task.best_moves().map(|it| (it.frame, u32::from(it.label) == self.space.blank()));
        for (frame, is_blank) in best.chain([(task.end_frame(), false)]) {
            if is_blank {
                start.get_or_insert(frame);
            } else if let Some(start) = start.take() {
                let gap = row(start)..row(frame);
                gaps.extend(
                    (frame - start >= MIN_GAP_FRAMES
                        || (self.is_whole_utterance && gap == self.rows))
                        .then_some(gap),
                );
            }
        }
        gaps
    }
}

impl Task {
    pub fn best_moves(&self) -> impl Iterator<Item = &BeamMove> {
        self.moves.iter().filter(|it| (it.slack, it.target) == (WINNER, 0) && it.label != NO_LABEL)
    }

    /// Returns a greedy task over `rows` that starts after a comma, or `None` if the model has no
    /// comma.
    fn probe(&self, rows: Range<usize>) -> Option<Self> {
        self.space.transducer_settings().comma?;
        let mut probe = Beam::start(&self.space).task(&self.space, rows, 1);
        probe.reset_to_comma();
        Some(probe)
    }

    /// Resets each hypothesis's prediction network, as if it had seen only a comma.
    fn reset_to_comma(&mut self) {
        let comma = self.space.transducer_settings().comma.expect("only such a model is probed");
        self.states.fill(0.0);
        self.hypotheses.iter_mut().for_each(|hypothesis| hypothesis.pending = comma);
    }

    /// Scores a probe's evidence of speech. Text that the model invents from noise has many pieces
    /// in one frame, so such pieces count against the probe.
    fn credit(&self) -> Cost {
        let mut last_frame = None;
        let credit = |piece: &BeamMove| match last_frame.replace(piece.frame) == Some(piece.frame) {
            true => -PIECE_CREDIT,
            false => (PIECE_CREDIT - piece.acoustic).max(-PIECE_CREDIT),
        };
        let has_letters = |step: &&BeamMove| self.space.letters[usize::from(step.label)].len > 0;
        self.best_moves().filter(has_letters).map(credit).sum()
    }
}
