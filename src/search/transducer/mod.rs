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
mod launches;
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
use launches::Launches;
use rescue::BeamSpan;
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
    beam: Beam,
    outcomes: Vec<Outcome>,
}

impl UtteranceChunks<'_> {
    async fn search(&mut self, launches: &Launches) {
        let (space, beam) = (&self.lane.space, &mut self.beam);
        for chunk in self.chunks {
            beam.begin(space, chunk);
            let span = BeamSpan {
                is_whole_utterance: beam.trail.frames == 0 && chunk.then == Then::Finish,
                beam,
                space,
                rows: chunk.rows.clone(),
                width: space.transducer_settings().widths[usize::from(chunk.phrases.is_some())],
            };
            span.search_with_rescue(launches).await;
            let mut outcome = beam.take_outcome(space, chunk.then == Then::Finish);
            if let Then::Peek { end_row } = chunk.then {
                let (beam, rows) = (&mut beam.best_only(), chunk.rows.end..end_row);
                let span = BeamSpan { beam, space, rows, width: 1, is_whole_utterance: false };
                span.search_with_rescue(launches).await;
                outcome.tentative = beam.take_outcome(space, false).settled;
            }
            self.outcomes.push(outcome);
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
        run_tasks: impl FnMut(&mut [Task]) -> Result<()>,
    ) -> Result<Vec<Outcome>> {
        let (mut runs, mut outcomes, launches) = (Vec::new(), Vec::new(), Launches::default());
        for lane in lanes {
            for chunks in lane.chunks.split_inclusive(|chunk| chunk.then == Then::Finish) {
                let beam = self.0.remove(&lane.channel).unwrap_or_default();
                runs.push(UtteranceChunks { lane, chunks, beam, outcomes: Vec::new() });
            }
        }
        launches.drive(runs.iter_mut().map(|run| run.search(&launches)), run_tasks)?;
        for run in runs {
            self.load(run.lane.channel, run.beam);
            outcomes.extend(run.outcomes);
        }
        Ok(outcomes)
    }
}
