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
use super::task::{BeamMove, NO_LABEL, Task, WINNER};
use crate::Result;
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

/// Advances each beam to the end of its span. `run_tasks` is the back end.
pub(super) fn search_with_rescue(
    mut spans: Vec<BeamSpan>,
    mut run_tasks: impl FnMut(&mut [Task]) -> Result<()>,
) -> Result<()> {
    let mut is_reset = false;
    while !spans.is_empty() {
        let mut tasks = Vec::from_iter(spans.iter().map(|span| span.task(span.rows.clone())));
        run_tasks(&mut tasks)?;

        let (mut owners, mut probes) = (Vec::new(), Vec::new());
        for (index, (span, task)) in spans.iter().zip(&tasks).enumerate() {
            let gaps = span
                .gaps(task)
                .into_iter()
                .filter(|gap| !(is_reset && gap.start == span.rows.start));
            probes.extend(gaps.filter_map(|gap| task.probe(gap)));
            owners.resize(probes.len(), index);
        }
        run_tasks(&mut probes)?;
        let mut lost_from = vec![None; spans.len()];
        for (index, probe) in owners.into_iter().zip(&probes).rev() {
            let is_alone = spans[index].is_whole_utterance && probe.rows == spans[index].rows;
            if probe.credit() >= NEEDED_CREDIT[usize::from(is_alone)] {
                lost_from[index] = Some(probe.rows.start);
            }
        }

        let (mut retries, mut heads) = (Vec::new(), Vec::new());
        for ((span, task), lost_from) in spans.into_iter().zip(tasks).zip(lost_from) {
            let Some(row) = lost_from else {
                span.beam.take(task);
                continue;
            };
            heads.push(span.task(span.rows.start..row));
            retries.push(BeamSpan { rows: row..span.rows.end, is_whole_utterance: false, ..span });
        }
        run_tasks(&mut heads)?;
        for (span, mut head) in retries.iter_mut().zip(heads) {
            head.reset_to_comma();
            span.beam.take(head);
        }
        (spans, is_reset) = (retries, true);
    }
    Ok(())
}

impl BeamSpan<'_> {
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
