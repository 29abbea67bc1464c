//! The search of a token-and-duration transducer. The CUDA twin is `kernels/transducer.cu`.
//!
//! The network gives each hypothesis a label and a duration. The hypothesis skips that many frames,
//! and is then **due** again. A **round** takes the earliest frame at which any hypothesis is due,
//! expands those that are, and keeps the best of the new and the waiting hypotheses. Greedy
//! decoding is a beam of one.
//!
//! A back end runs all the rounds of a [`Task`] by itself, and returns their moves. For both back
//! ends, this module builds the lattice on the host and keeps each channel's state between steps.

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
use rescue::{BeamSpan, search_with_rescue};
pub(crate) use round::run_on_cpu;
pub(crate) use settings::{
    BEAM_TOP_K, LabelSampling, MAX_HYPOTHESES, MAX_TOP_K, TransducerSettings,
};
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
    fn begin(&mut self, index: usize) -> BeamSpan<'_> {
        let (space, chunk) = (&self.lane.space, &self.chunks[index]);
        self.beam.begin(space, chunk);
        BeamSpan {
            is_whole_utterance: self.beam.trail.frames == 0 && chunk.then == Then::Finish,
            beam: &mut self.beam,
            space,
            rows: chunk.rows.clone(),
            width: space.transducer_settings().widths[usize::from(chunk.phrases.is_some())],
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

    /// Returns an outcome for each chunk of each lane, in order. `run_tasks` is the back end, which
    /// runs each task to its last frame.
    pub fn advance(
        &mut self,
        lanes: &[SearchLane],
        mut run_tasks: impl FnMut(&mut [Task]) -> Result<()>,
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
            search_with_rescue(
                due.iter_mut().map(|run| run.begin(pass)).collect(),
                &mut run_tasks,
            )?;

            let mut peeks = Vec::new();
            for run in due {
                let (chunk, index, space) =
                    (&run.chunks[pass], run.first_outcome + pass, &run.lane.space);
                outcomes[index] = run.beam.take_outcome(space, chunk.then == Then::Finish);
                if let Then::Peek { end_row } = chunk.then {
                    peeks.push((run.beam.best_only(), space, chunk.rows.end..end_row, index));
                }
            }
            let spans = peeks.iter_mut().map(|(beam, space, rows, _)| BeamSpan {
                beam,
                space,
                rows: rows.clone(),
                width: 1,
                is_whole_utterance: false,
            });
            search_with_rescue(spans.collect(), &mut run_tasks)?;
            for (mut beam, space, _, index) in peeks {
                outcomes[index].tentative = beam.take_outcome(space, false).settled;
            }
        }
        runs.into_iter().for_each(|run| self.load(run.lane.channel, run.beam));
        Ok(outcomes)
    }
}
