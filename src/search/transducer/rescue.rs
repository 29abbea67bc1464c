//! Notices speech that has yielded no pieces, and decodes it again.
//!
//! At the start and after a full stop, the prediction network waits for a sentence to begin. If the
//! encoder has heard none begin, it waits through any amount of speech. So each long run of blanks
//! is probed by a hypothesis that has just seen a comma. Where that finds words and is sure of them,
//! the search goes back, and on from there in the same state.

use std::ops::Range;
use std::sync::Arc;

use super::Beam;
use super::task::{BeamMove, SLEEPS, Task, WINS};
use crate::Result;
use crate::search::{COST_PER_NAT, Cost, Space};

/// A shorter run holds two words at most.
const LEAST_GAP_FRAMES: u32 = 8;
/// Each piece counts this much for a probe, less what it costs.
const PIECE_CREDIT: Cost = COST_PER_NAT as Cost;
/// It takes two sure pieces to overrule the model, or one if the utterance has no other.
const NEEDED_CREDIT: [Cost; 2] = [PIECE_CREDIT * 3 / 2, PIECE_CREDIT / 3];

/// A beam on its way through some rows.
pub(super) struct Leg<'a> {
    pub beam: &'a mut Beam,
    pub space: &'a Arc<Space>,
    pub rows: Range<usize>,
    pub width: usize,
    /// Whether they are all of their utterance.
    pub is_whole: bool,
}

/// Takes each beam to the end of its leg. `finish` is the back end.
pub(super) fn travel(
    mut legs: Vec<Leg>,
    mut finish: impl FnMut(&mut [Task]) -> Result<()>,
) -> Result<()> {
    let mut is_primed = false;
    while !legs.is_empty() {
        let mut tasks = Vec::from_iter(legs.iter().map(|leg| leg.task(leg.rows.clone())));
        finish(&mut tasks)?;

        let (mut owners, mut probes) = (Vec::new(), Vec::new());
        for (index, (leg, task)) in legs.iter().zip(&tasks).enumerate() {
            let gaps = leg
                .gaps(task)
                .into_iter()
                .filter(|gap| !(is_primed && gap.start == leg.rows.start));
            probes.extend(gaps.filter_map(|gap| task.probe(gap)));
            owners.resize(probes.len(), index);
        }
        finish(&mut probes)?;
        let mut lost_from = vec![None; legs.len()];
        for (index, probe) in owners.into_iter().zip(&probes).rev() {
            let is_alone = legs[index].is_whole && probe.rows == legs[index].rows;
            if probe.credit() >= NEEDED_CREDIT[usize::from(is_alone)] {
                lost_from[index] = Some(probe.rows.start);
            }
        }

        let (mut again, mut befores) = (Vec::new(), Vec::new());
        for ((leg, task), lost_from) in legs.into_iter().zip(tasks).zip(lost_from) {
            let Some(row) = lost_from else {
                leg.beam.take(task);
                continue;
            };
            befores.push(leg.task(leg.rows.start..row));
            again.push(Leg { rows: row..leg.rows.end, is_whole: false, ..leg });
        }
        finish(&mut befores)?;
        for (leg, mut before) in again.iter_mut().zip(befores) {
            before.prime();
            leg.beam.take(before);
        }
        (legs, is_primed) = (again, true);
    }
    Ok(())
}

impl Leg<'_> {
    fn task(&self, rows: Range<usize>) -> Task {
        self.beam.task(self.space, rows, self.width)
    }

    /// The runs of rows in which the best move of each round is a blank.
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
                    (frame - start >= LEAST_GAP_FRAMES || (self.is_whole && gap == self.rows))
                        .then_some(gap),
                );
            }
        }
        gaps
    }
}

impl Task {
    fn best_moves(&self) -> impl Iterator<Item = &BeamMove> {
        self.moves.iter().filter(|it| (it.slack, it.target) == (WINS, 0) && it.label != SLEEPS)
    }

    /// `None` if the model has no comma.
    fn probe(&self, rows: Range<usize>) -> Option<Self> {
        self.space.rules().comma?;
        let mut probe = Beam::start(&self.space).task(&self.space, rows, 1);
        probe.prime();
        Some(probe)
    }

    /// Makes each hypothesis forget all but a comma.
    fn prime(&mut self) {
        let comma = self.space.rules().comma.expect("only such a model is probed");
        self.states.fill(0.0);
        self.hypotheses.iter_mut().for_each(|hypothesis| hypothesis.pending = comma);
    }

    /// What the model makes up from noise comes many pieces to a frame, so those count against it.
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
