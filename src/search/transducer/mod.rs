//! The search of a token-and-duration transducer. The CUDA twin is `kernels/transducer.cu`.
//!
//! The network gives each hypothesis a label and a duration, for which it then sleeps. A **round**
//! takes the earliest frame at which any is awake, expands those, and keeps the best of them and of
//! the sleepers. Greedy decoding is a beam of one.
//!
//! A back end runs all the rounds of a [`Task`] by itself, and returns their moves. The rest is here
//! on the host for both: the lattice, and each channel's state between steps.

mod beam;
mod rescue;
mod round;
mod settings;
mod task;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use super::{Chunk, Outcome, SearchLane, Then};
use crate::Result;
use crate::support::units::ChannelId;
pub(crate) use beam::Beam;
use rescue::{Leg, travel};
pub(crate) use round::run_on_cpu;
pub(crate) use settings::{BEAM_OFFERS, LabelSampling, MOST_HYPOTHESES, MOST_OFFERS, Rules};
pub(crate) use task::{BeamMove, Hypothesis, Task};

/// The beams of the channels that are in an utterance.
#[derive(Default)]
pub(crate) struct BeamSearch(HashMap<ChannelId, Beam>);

/// The chunks of one utterance, which must be searched in turn.
struct UtteranceChunks<'a> {
    lane: &'a SearchLane,
    chunks: &'a [Chunk],
    first_outcome: usize,
    beam: Beam,
}

impl UtteranceChunks<'_> {
    fn begin(&mut self, index: usize) -> Leg<'_> {
        let (space, chunk) = (&self.lane.space, &self.chunks[index]);
        self.beam.begin(space, chunk);
        Leg {
            is_whole: self.beam.trail.frames == 0 && chunk.then == Then::Finish,
            beam: &mut self.beam,
            space,
            rows: chunk.rows.clone(),
            width: space.rules().widths[usize::from(chunk.phrases.is_some())],
        }
    }
}

impl BeamSearch {
    pub fn save(&self, channel: ChannelId) -> Beam {
        self.0.get(&channel).cloned().unwrap_or_default()
    }

    pub fn load(&mut self, channel: ChannelId, beam: Beam) {
        if beam.is_open() {
            self.0.insert(channel, beam);
        }
    }

    pub fn close(&mut self, channel: ChannelId) {
        self.0.remove(&channel);
    }

    /// Returns an outcome for each chunk of each lane, in order. `finish` is the back end.
    pub fn advance(
        &mut self,
        lanes: &[SearchLane],
        mut finish: impl FnMut(&mut [Task]) -> Result<()>,
    ) -> Result<Vec<Outcome>> {
        let (mut runs, mut outcomes) = (Vec::new(), Vec::new());
        for lane in lanes {
            for chunks in lane.chunks.split_inclusive(|chunk| chunk.then == Then::Finish) {
                let beam = self.0.remove(&lane.channel).unwrap_or_default();
                runs.push(UtteranceChunks { lane, chunks, first_outcome: outcomes.len(), beam });
                outcomes.resize_with(outcomes.len() + chunks.len(), Outcome::default);
            }
        }
        for pass in 0..runs.iter().map(|run| run.chunks.len()).max().unwrap_or(0) {
            let mut due = Vec::from_iter(runs.iter_mut().filter(|run| pass < run.chunks.len()));
            travel(due.iter_mut().map(|run| run.begin(pass)).collect(), &mut finish)?;

            let mut peeks = Vec::new();
            for run in due {
                let (chunk, index, space) =
                    (&run.chunks[pass], run.first_outcome + pass, &run.lane.space);
                outcomes[index] = run.beam.settle(space, chunk.then == Then::Finish);
                if let Then::Peek { end_row } = chunk.then {
                    peeks.push((run.beam.best_alone(), space, chunk.rows.end..end_row, index));
                }
            }
            let legs = peeks.iter_mut().map(|(beam, space, rows, _)| Leg {
                beam,
                space,
                rows: rows.clone(),
                width: 1,
                is_whole: false,
            });
            travel(legs.collect(), &mut finish)?;
            for (mut beam, space, _, index) in peeks {
                outcomes[index].tentative = beam.settle(space, false).settled;
            }
        }
        runs.into_iter().for_each(|run| self.load(run.lane.channel, run.beam));
        Ok(outcomes)
    }
}
