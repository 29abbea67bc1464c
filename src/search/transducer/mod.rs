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
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::space::Key;
use super::{Chunk, Cost, Outcome, PhraseTrie, SearchLane, Space, Then};
use crate::Result;
use crate::model::TransducerSize;
use crate::support::units::ChannelId;
pub(crate) use beam::Beam;
use rescue::{Leg, travel};
pub(crate) use round::run_on_cpu;

pub(crate) const MOST_HYPOTHESES: usize = 16;
/// The labels that one hypothesis offers: to a beam, and to sampling.
pub(crate) const BEAM_OFFERS: usize = 16;
pub(crate) const MOST_OFFERS: usize = 64;
const NONE: u32 = u32::MAX;

/// What a space adds for a transducer.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Rules {
    /// The hypotheses of a channel without phrases, and with them.
    pub widths: [usize; 2],
    pub sampling: LabelSampling,
    pub size: TransducerSize,
    /// Its label, if the model has one.
    pub comma: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct LabelSampling {
    pub seed: u64,
    /// 0 for none.
    pub temperature: f32,
    pub top_p: f32,
}

/// Those with the same key and `wake` are taken to have the same future.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Hypothesis {
    /// Its `label` holds the last two.
    key: Key,
    cost: Cost,
    /// The frame of the utterance that it looks at next.
    pub wake: u32,
    /// The pieces that it has emitted at that frame.
    symbols: u32,
    /// The label that its state has yet to take in, or `NONE`.
    pending: u32,
}

/// One hypothesis's way into the next round. A round's winners come first, in their new order.
#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct BeamMove {
    frame: u32,
    weight: Cost,
    acoustic: Cost,
    /// Over the target's winner, or `WINS`.
    slack: Cost,
    /// `SLEEPS` if it does nothing.
    label: u16,
    source: u8,
    target: u8,
}

const WINS: Cost = -1;
const SLEEPS: u16 = u16::MAX;

impl Hypothesis {
    /// What fills an unused slot on a GPU.
    pub const ABSENT: Self = Self {
        key: Key { state: 0, context: 0, phrase: 0, label: 0 },
        cost: 0,
        wake: NONE,
        symbols: 0,
        pending: NONE,
    };

    pub fn exists(&self) -> bool {
        self.wake != NONE
    }
}

impl BeamMove {
    /// A GPU leaves these where a round has fewer moves than there is room for.
    pub fn is_empty(&self) -> bool {
        self.frame == NONE
    }
}

/// Some hypotheses, to be taken through some frames.
pub(crate) struct Task {
    pub space: Arc<Space>,
    pub phrases: Option<Arc<PhraseTrie>>,
    /// Of the encoder's output. The first is this frame of the utterance.
    pub rows: Range<usize>,
    pub first_frame: u32,
    /// The most hypotheses.
    pub width: usize,
    pub hypotheses: Vec<Hypothesis>,
    /// The prediction network's, for each.
    pub states: Vec<f32>,
    pub moves: Vec<BeamMove>,
}

impl Task {
    pub fn end_frame(&self) -> u32 {
        self.first_frame + self.rows.len() as u32
    }

    /// That of the next round, if there is one.
    fn next_frame(&self) -> Option<u32> {
        self.hypotheses.iter().map(|it| it.wake).min().filter(|&frame| frame < self.end_frame())
    }

    pub fn next_row(&self) -> Option<usize> {
        Some(self.rows.start + (self.next_frame()? - self.first_frame) as usize)
    }
}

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
