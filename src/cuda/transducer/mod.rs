//! The host's side of `kernels/transducer.cu`. One launch takes many tasks through all their rounds.

mod launch;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use bytemuck::{Pod, cast_slice};

use super::error::OrDevice;
use super::launch::Kernel;
use super::spaces::Resident;
use super::staging::{Staging, UploadBuffer};
use super::{Buffer, CudaWeights, Geometry, Gpu, Logits, Ptr, Queue};
use crate::Result;
use crate::model::TransducerSize;
use crate::search::transducer::{BeamMove, Hypothesis, Task};
use crate::search::{PhraseTrie, Space};
use launch::{DenseLayer, DeviceTask, LATER_PHASES, Phase, SHARED_BYTES, THREADS, TILE_SIZE};
pub(super) use launch::{TransducerLaunch, program};

pub(crate) struct CudaPredictor {
    size: TransducerSize,
    queue: Queue,
    weights: Arc<CudaWeights>,
    kernel: Kernel<TransducerLaunch>,
    blocks: usize,
    /// Which labels the latest tasks could use, and a bias of minus infinity for all other outputs.
    mask: (Vec<bool>, Buffer<f32>),
    spaces: Resident<Space>,
    phrases: Resident<PhraseTrie>,
    /// The tasks, hypotheses and states, which go to the device and come back, and then the phases.
    exchange: UploadBuffer,
    /// Where those come back to, and the moves.
    downloads: [Staging; 2],
}

/// Tasks as the device holds them.
#[derive(Default)]
struct SlotTable {
    tasks: Vec<DeviceTask>,
    /// There is one for each slot.
    hypotheses: Vec<Hypothesis>,
    move_count: usize,
}

/// The buffers that only one launch uses.
struct LaunchScratch<'a>(&'a Queue, Vec<Buffer<u8>>);

impl CudaPredictor {
    /// Returns `None` if the model is not a transducer.
    pub fn new(gpu: &Gpu, weights: Arc<CudaWeights>) -> Result<Option<Self>> {
        let Some(size) = weights.size.transducer else { return Ok(None) };
        let (module, queue) = (program(&size, weights.size.labels).load(gpu)?, Queue::urgent(gpu)?);
        Ok(Some(Self {
            size,
            weights,
            kernel: module.kernel("transducer_search")?.with_shared_bytes(SHARED_BYTES)?,
            blocks: gpu.multiprocessors()?,
            mask: (Vec::new(), queue.allocate(0)?),
            spaces: Resident::default(),
            phrases: Resident::default(),
            exchange: UploadBuffer::default(),
            downloads: Default::default(),
            queue,
        }))
    }

    /// Runs each task to its end, and waits for the results. The tasks' rows must lie within
    /// `frames`.
    pub fn run(&mut self, tasks: &mut [Task], frames: &Logits) -> Result<()> {
        assert!(tasks.iter().all(|task| task.rows.end <= frames.rows));
        // A launch has one way of choosing labels, and room for the usual number of rounds. Nearly
        // always, one launch is enough.
        loop {
            let mut left = tasks.iter_mut().filter(|task| task.next_row().is_some()).peekable();
            let Some(space) = left.peek().map(|task| task.space.clone()) else { return Ok(()) };
            let alike = left.filter(|task| choose_alike(&task.space, &space)).collect();
            self.run_alike(alike, &space, frames)?;
        }
    }

    /// Advances tasks that all choose labels as those of `space` do.
    fn run_alike(&mut self, tasks: Vec<&mut Task>, space: &Space, frames: &Logits) -> Result<()> {
        let (table, state_len) = (self.assign_slots(&tasks)?, self.size.state_len());
        self.use_labels(&space.shortlist.usable)?;
        let rounds = table.tasks.iter().map(|task| task.rounds as usize).max().unwrap_or(0);
        let phases = vec![Phase::default(); rounds * (self.size.layers + LATER_PHASES) + 2];
        let absent = vec![0.0_f32; state_len];

        let mut parts: Vec<&[u8]> = vec![cast_slice(&table.tasks), cast_slice(&table.hypotheses)];
        for task in &tasks {
            parts.push(cast_slice(&task.states));
            parts.extend((task.hypotheses.len()..task.width).map(|_| cast_slice(&absent)));
        }
        let [hypotheses_at, states_at, phases_at] = [1, 2, parts.len()]
            .map(|end| parts[..end].iter().map(|part| part.len()).sum::<usize>());
        parts.push(cast_slice(&phases));

        let queue = self.queue.clone();
        let (moves, mut scratch) =
            (queue.scratch(table.move_count)?, LaunchScratch(&queue, Vec::new()));
        let unplaced = self.describe(&table, space, &mut scratch)?;
        let exchange = self.exchange.fill(&queue, &queue, &parts)?;
        let launch = TransducerLaunch {
            tasks: exchange.ptr().cast(),
            hypotheses: exchange.ptr().offset(hypotheses_at).cast(),
            saved_states: exchange.ptr().offset(states_at).cast(),
            phases: exchange.ptr().offset(phases_at).cast(),
            moves: moves.ptr(),
            frames: frames.buffer.ptr(),
            ..unplaced
        };
        let geometry =
            Geometry { grid: [self.blocks, 1, 1], threads: THREADS, shared_bytes: SHARED_BYTES };
        queue.wait_for(&frames.ready)?;
        // SAFETY: every buffer is sized for all the slots and rounds, and the hypotheses hold only what
        // this search made or a snapshot's check has passed.
        unsafe { queue.launch(&self.kernel, geometry, &launch)? };
        queue.mark()?.synchronize().or_device()?;

        let [for_exchange, for_moves] = &mut self.downloads;
        let bytes = for_exchange.download(&queue, exchange, phases_at)?;
        take_results(
            tasks,
            cast_slice(&bytes[..hypotheses_at]),
            cast_slice(&bytes[hypotheses_at..states_at]),
            cast_slice(&bytes[states_at..]),
            for_moves.download(&queue, &moves, table.move_count)?,
        );
        Ok(())
    }

    fn assign_slots(&mut self, tasks: &[&mut Task]) -> Result<SlotTable> {
        self.spaces.evict();
        self.phrases.evict();
        let mut table = SlotTable::default();
        for task in tasks {
            let (first_slot, phrases) = (table.hypotheses.len(), task.phrases.as_ref());
            let own = DeviceTask {
                space: self.spaces.ptr(&self.queue, &task.space)?,
                phrases: phrases.map_or(Ok(Ptr::NULL), |it| self.phrases.ptr(&self.queue, it))?,
                first_slot: first_slot as u32,
                width: task.width as u32,
                first_row: task.rows.start as u32,
                first_frame: task.first_frame,
                end_frame: task.end_frame(),
                top_k: if task.weighs_labels() { task.space.shortlist.len as u32 } else { 1 },
                first_move: table.move_count as u32,
                // Speech takes about one round for every two frames, and a wide beam one for each.
                rounds: (task.rows.len() * 5 / 4 + 4) as u32,
            };
            table.tasks.push(own);
            table.move_count += own.move_count();
            table.hypotheses.extend(&task.hypotheses);
            table.hypotheses.resize(first_slot + task.width, Hypothesis::ABSENT);
        }
        Ok(table)
    }

    /// Returns a launch that still lacks the frames, and all that passes to or from the host.
    fn describe(
        &self,
        table: &SlotTable,
        space: &Space,
        scratch: &mut LaunchScratch,
    ) -> Result<TransducerLaunch> {
        let network = self.weights.transducer.as_ref().expect("the model is a transducer");
        let (size, slots, top_k) = (self.size, table.hypotheses.len(), space.shortlist.len);
        let (outputs, sampling) =
            (size.outputs(self.weights.size.labels), space.transducer_settings().sampling);
        let layer = |index| network.layers.get(index).map(DenseLayer::of).unwrap_or_default();
        Ok(TransducerLaunch {
            tasks: Ptr::NULL,
            hypotheses: Ptr::NULL,
            saved_states: Ptr::NULL,
            moves: Ptr::NULL,
            phases: Ptr::NULL,
            frames: Ptr::NULL,
            embedding: network.embedding.ptr(),
            layers: std::array::from_fn(layer),
            prediction: DenseLayer::of(&network.prediction),
            joint: DenseLayer::of(&network.joint),
            mask: self.mask.1.ptr(),
            states: scratch.take(2 * slots * size.state_len())?,
            layer_outputs: scratch.take(2 * slots * size.layers * size.width)?,
            state_numbers: scratch.take(slots)?,
            embedded: scratch.take(slots * size.width)?,
            durations: scratch.take(slots)?,
            scores: scratch.take(slots * top_k)?,
            labels: scratch.take(slots * top_k)?,
            queries: scratch.take(2 * slots)?,
            joined: scratch.take(slots * size.width)?,
            logits: scratch.take(slots * outputs)?,
            summaries: scratch.take(slots * outputs / TILE_SIZE)?,
            seed: sampling.seed,
            temperature: sampling.temperature,
            top_p: sampling.top_p,
            label_beam: space.shortlist.beam,
            top_k: top_k as u32,
            task_count: table.tasks.len() as u32,
            slot_count: slots as u32,
        })
    }

    fn use_labels(&mut self, usable: &[bool]) -> Result<()> {
        if self.mask.0 != usable {
            let bias =
                |output| if usable.get(output) == Some(&true) { 0.0 } else { f32::NEG_INFINITY };
            let mask = Vec::from_iter((0..self.size.outputs(self.weights.size.labels)).map(bias));
            self.mask = (usable.into(), self.queue.upload(&mask)?);
        }
        Ok(())
    }
}

impl LaunchScratch<'_> {
    fn take<T: Pod>(&mut self, len: usize) -> Result<Ptr<T>> {
        let buffer = self.0.scratch::<T>(len)?;
        let ptr = buffer.ptr();
        self.1.push(buffer.into_bytes());
        Ok(ptr)
    }
}

/// The `hypotheses` and the `states` have an entry for each slot.
fn take_results(
    tasks: Vec<&mut Task>,
    finished: &[DeviceTask],
    hypotheses: &[Hypothesis],
    states: &[f32],
    moves: &[BeamMove],
) {
    let state_len = states.len() / hypotheses.len();
    for (task, own) in tasks.into_iter().zip(finished) {
        let (first_slot, moves) = (own.first_slot as usize, &moves[own.first_move as usize..]);
        task.moves.extend(moves[..own.move_count()].iter().filter(|it| !it.is_empty()));
        let slots = hypotheses[first_slot..][..task.width].iter();
        task.hypotheses = slots.copied().take_while(Hypothesis::exists).collect();
        task.states.clear();
        task.states.extend(&states[first_slot * state_len..][..task.hypotheses.len() * state_len]);
    }
}

/// Whether the two spaces have the same shortlist and the same sampling.
fn choose_alike(a: &Space, b: &Space) -> bool {
    std::ptr::eq(a, b)
        || (a.shortlist == b.shortlist
            && a.transducer_settings().sampling == b.transducer_settings().sampling)
}
