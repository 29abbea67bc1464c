//! The host's side of `kernels/transducer.cu`. Rounds are queued in bursts, and the host waits only
//! between bursts, to learn which tasks have ended.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use half::bf16;

use super::blas::{Blas, Epilogue};
use super::compile::Program;
use super::dense::Dense;
use super::error::OrDevice;
use super::launch::{Kernel, device_struct};
use super::operations::TopKLaunch;
use super::spaces::{DevicePhrases, DeviceSpace, Resident};
use super::{Buffer, CudaWeights, Geometry, Gpu, Logits, Ptr, Queue, WARP};
use crate::Result;
use crate::model::{Transducer, TransducerSize};
use crate::search::ngrams::MAX_WORD_COST;
use crate::search::transducer::{BEAM_TOP_K, BeamMove, Hypothesis, MAX_HYPOTHESES, Task};
use crate::search::{COST_PER_NAT, MAX_COST, PhraseTrie, Space};

const SLOT_THREADS: usize = 256;
const TOP_K_THREADS: usize = 512;
/// The most rounds in a burst. It is even, so that the two swapped buffers of states are back in
/// their places after a burst.
const LONGEST_BURST: usize = 32;

pub(super) fn program(size: &TransducerSize, labels: usize) -> Program {
    let constants = [
        ("SLOT_THREADS", SLOT_THREADS),
        ("JOINT_WIDTH", size.width),
        ("JOINT_OUTPUTS", size.outputs(labels)),
        ("LSTM_LAYERS", size.layers),
        ("LABELS", labels),
        ("DURATIONS", size.durations),
        ("MAX_SYMBOLS", size.most_symbols),
        ("MAX_HYPOTHESES", MAX_HYPOTHESES),
        ("BEAM_TOP_K", BEAM_TOP_K),
        ("SPACE_BYTES", size_of::<DeviceSpace>()),
        ("MAX_WORD_COST", MAX_WORD_COST as usize),
    ];
    let floats = [("COST_PER_NAT", COST_PER_NAT), ("MAX_COST", MAX_COST as f32)];
    Program::new(&["transducer.cu", "top_k.cu"], &constants, &floats)
}

device_struct! {
    #[derive(Pod, Zeroable)]
    pub(super) struct DeviceTask as Task {
        space: Ptr<DeviceSpace>,
        phrases: Ptr<DevicePhrases>,
        first_slot: u32,
        width: u32,
        count: u32,
        first_row: u32,
        first_frame: u32,
        end_frame: u32,
    }
}

device_struct! {
    pub(super) struct TransducerLaunch as TransducerLaunch for inherit, update_cell, join, choose {
        tasks: Ptr<DeviceTask>,
        hypotheses: Ptr<Hypothesis>,
        slots: Ptr<[u32; 2]> as "Slot*",
        old_states: Ptr<f32>,
        states: Ptr<f32>,
        embedding: Ptr<f32>,
        frames: Ptr<f32>,
        inputs: Ptr<bf16>,
        outputs: Ptr<f32>,
        scores: Ptr<f32>,
        labels: Ptr<u32>,
        steps: Ptr<BeamMove>,
        seed: u64,
        temperature: f32,
        top_p: f32,
        label_beam: f32,
        top_k: u32,
        layer: u32,
    }
}

pub(crate) struct CudaPredictor {
    size: TransducerSize,
    queue: Queue,
    blas: Blas,
    weights: Arc<CudaWeights>,
    kernels: PredictorKernels,
    /// Which labels the latest tasks could use, and a bias of minus infinity for the others.
    mask: (Vec<bool>, Buffer<f32>),
    spaces: Resident<Space>,
    phrases: Resident<PhraseTrie>,
}

struct PredictorKernels {
    inherit: Kernel<TransducerLaunch>,
    update_cell: Kernel<TransducerLaunch>,
    join: Kernel<TransducerLaunch>,
    top_k: Kernel<TopKLaunch>,
    choose: Kernel<TransducerLaunch>,
}

/// Tasks as the device holds them.
struct SlotTable {
    tasks: Vec<DeviceTask>,
    hypotheses: Vec<Hypothesis>,
    /// Each slot's parent slot, and its row of the encoder's output.
    slots: Vec<[u32; 2]>,
    states: Vec<f32>,
}

impl CudaPredictor {
    /// Returns `None` if the model is not a transducer.
    pub fn new(gpu: &Gpu, weights: Arc<CudaWeights>) -> Result<Option<Self>> {
        let Some(size) = weights.size.transducer else { return Ok(None) };
        let (module, queue) = (program(&size, weights.size.labels).load(gpu)?, Queue::urgent(gpu)?);
        Ok(Some(Self {
            size,
            blas: Blas::new(&queue)?,
            weights,
            kernels: PredictorKernels {
                inherit: module.kernel("inherit")?,
                update_cell: module.kernel("update_cell")?,
                join: module.kernel("join")?,
                top_k: module.kernel("top_k_f32")?,
                choose: module.kernel("choose")?,
            },
            mask: (Vec::new(), queue.allocate(0)?),
            spaces: Resident::default(),
            phrases: Resident::default(),
            queue,
        }))
    }

    /// Runs each task to its end, and waits for the results. The tasks' rows must lie within
    /// `frames`.
    pub fn run(&mut self, tasks: &mut [Task], frames: &Logits) -> Result<()> {
        assert!(tasks.iter().all(|task| task.rows.end <= frames.rows));
        // The longest tasks go first, so that finished tasks can be left out of the matrix
        // products.
        let mut left = Vec::from_iter(tasks.iter_mut().filter(|task| !task.rows.is_empty()));
        left.sort_by_key(|task| std::cmp::Reverse(task.rows.len()));
        // A launch has one way of choosing labels. Nearly always, all the tasks have the same.
        while let Some(space) = left.first().map(|task| task.space.clone()) {
            let alike = left.extract_if(.., |task| choose_alike(&task.space, &space)).collect();
            self.run_alike(alike, &space, frames)?;
        }
        Ok(())
    }

    /// Runs tasks that all choose labels as those of `space` do.
    fn run_alike(
        &mut self,
        mut tasks: Vec<&mut Task>,
        space: &Space,
        frames: &Logits,
    ) -> Result<()> {
        let mut table = self.assign_slots(&tasks)?;
        self.use_labels(&space.shortlist.usable)?;
        let (queue, slots, sampling) =
            (self.queue.clone(), table.slots.len(), space.transducer_settings().sampling);
        let (width, top_k) = (self.size.width, space.shortlist.len);
        let (device_tasks, hypotheses, slot_table) = (
            queue.upload(&table.tasks)?,
            queue.upload(&table.hypotheses)?,
            queue.upload(&table.slots)?,
        );
        let (states, old_states) =
            (queue.scratch(table.states.len())?, queue.upload(&table.states)?);
        let inputs = queue.scratch(slots * 2 * width)?;
        let outputs =
            queue.scratch(slots * self.size.outputs(self.weights.size.labels).max(4 * width))?;
        let (scores, labels) = (queue.scratch(slots * top_k)?, queue.scratch(slots * top_k)?);
        let steps = queue.scratch(LONGEST_BURST * 2 * slots)?;
        let mut launch = TransducerLaunch {
            tasks: device_tasks.ptr(),
            hypotheses: hypotheses.ptr(),
            slots: slot_table.ptr(),
            old_states: old_states.ptr(),
            states: states.ptr(),
            embedding: network_of(&self.weights).embedding.ptr(),
            frames: frames.buffer.ptr(),
            inputs: inputs.ptr(),
            outputs: outputs.ptr(),
            scores: scores.ptr(),
            labels: labels.ptr(),
            steps: Ptr::NULL,
            seed: sampling.seed,
            temperature: sampling.temperature,
            top_p: sampling.top_p,
            label_beam: space.shortlist.beam,
            top_k: top_k as u32,
            layer: 0,
        };
        queue.wait_for(&frames.ready)?;
        // SAFETY: here and below, every buffer is sized for all the slots, and the hypotheses hold
        // only what this search made or a snapshot's check has passed.
        unsafe { queue.launch(&self.kernels.inherit, blocks(slots, SLOT_THREADS), &launch)? };
        while let Some((active, rounds)) = table.next_burst() {
            let slots = table.slots_of(active - 1).end;
            for round in 0..rounds {
                launch.steps = steps.ptr().offset(round * 2 * slots);
                // SAFETY: as above.
                unsafe { self.queue_round(&mut launch, active, slots)? };
            }
            queue.mark()?.synchronize().or_device()?;
            for round in queue.download(&steps, rounds * 2 * slots)?.chunks(2 * slots) {
                for (index, task) in tasks[..active].iter_mut().enumerate() {
                    let own = table.slots_of(index);
                    task.moves.extend(
                        round[2 * own.start..2 * own.end].iter().filter(|it| !it.is_empty()),
                    );
                }
            }
            table.hypotheses = queue.download(&hypotheses, table.slots.len())?;
        }

        let (len, states) = (self.size.state_len(), queue.download(&states, table.states.len())?);
        for (index, task) in tasks.into_iter().enumerate() {
            let own = table.slots_of(index);
            task.hypotheses = table.hypotheses[own.clone()]
                .iter()
                .copied()
                .take_while(Hypothesis::exists)
                .collect();
            task.states = states[own.start * len..][..task.hypotheses.len() * len].into();
        }
        Ok(())
    }

    fn assign_slots(&mut self, tasks: &[&mut Task]) -> Result<SlotTable> {
        self.spaces.evict();
        self.phrases.evict();
        let mut table =
            SlotTable { tasks: vec![], hypotheses: vec![], slots: vec![], states: vec![] };
        for task in tasks {
            let (first_slot, phrases) = (table.slots.len(), task.phrases.as_ref());
            table.tasks.push(DeviceTask {
                space: self.spaces.ptr(&self.queue, &task.space)?,
                phrases: phrases.map_or(Ok(Ptr::NULL), |it| self.phrases.ptr(&self.queue, it))?,
                first_slot: first_slot as u32,
                width: task.width as u32,
                count: task.hypotheses.len() as u32,
                first_row: task.rows.start as u32,
                first_frame: task.first_frame,
                end_frame: task.end_frame(),
            });
            let (end, row) = (first_slot + task.width, task.next_row().unwrap_or(task.rows.start));
            table.slots.extend((first_slot..end).map(|slot| [slot as u32, row as u32]));
            table.hypotheses.extend(&task.hypotheses);
            table.hypotheses.resize(end, Hypothesis::ABSENT);
            table.states.extend(&task.states);
            table.states.resize(end * self.size.state_len(), 0.0);
        }
        Ok(table)
    }

    /// # Safety
    /// The launch's buffers must hold that many tasks and slots.
    unsafe fn queue_round(
        &mut self,
        launch: &mut TransducerLaunch,
        tasks: usize,
        slots: usize,
    ) -> Result<()> {
        let Self { queue, blas, kernels, weights, .. } = self;
        let (network, labels) = (network_of(weights), weights.size.labels);
        let (inputs, outputs, for_slots) =
            (launch.inputs, launch.outputs, blocks(slots, SLOT_THREADS));
        let top_k = TopKLaunch {
            logits: outputs.cast(),
            bias: self.mask.1.ptr(),
            earned: Ptr::NULL,
            finished: Ptr::NULL,
            scores: launch.scores,
            labels: launch.labels,
            classes: labels as u32,
            k: launch.top_k,
            end: 0,
            row_stride: self.size.outputs(labels) as u32,
        };
        // SAFETY: the caller vouches for the buffers, and each kernel writes what the next reads.
        unsafe {
            for (dense, layer) in network.layers.iter().zip(0..) {
                blas.apply(dense, slots, inputs, outputs, Epilogue::F32)?;
                queue.launch(
                    &kernels.update_cell,
                    for_slots,
                    &TransducerLaunch { layer, ..*launch },
                )?;
            }
            blas.apply(&network.prediction, slots, inputs, outputs, Epilogue::F32)?;
            queue.launch(&kernels.join, for_slots, launch)?;
            blas.apply(&network.joint, slots, inputs, outputs, Epilogue::F32)?;
            queue.launch(&kernels.top_k, blocks(slots, TOP_K_THREADS), &top_k)?;
            queue.launch(&kernels.choose, blocks(tasks, WARP), launch)?;
            std::mem::swap(&mut launch.states, &mut launch.old_states);
            queue.launch(&kernels.inherit, for_slots, launch)
        }
    }

    fn use_labels(&mut self, usable: &[bool]) -> Result<()> {
        if self.mask.0 != usable {
            let bias =
                usable.iter().map(|&is_usable| if is_usable { 0.0 } else { f32::NEG_INFINITY });
            self.mask = (usable.into(), self.queue.upload(&Vec::from_iter(bias))?);
        }
        Ok(())
    }
}

fn network_of(weights: &CudaWeights) -> &Transducer<Dense, Buffer<f32>> {
    weights.transducer.as_ref().expect("a predictor is made only for a transducer")
}

fn blocks(count: usize, threads: usize) -> Geometry {
    Geometry::new([count, 1, 1], threads)
}

/// Whether the two spaces have the same shortlist and the same sampling.
fn choose_alike(a: &Space, b: &Space) -> bool {
    std::ptr::eq(a, b)
        || (a.shortlist == b.shortlist
            && a.transducer_settings().sampling == b.transducer_settings().sampling)
}

impl SlotTable {
    fn slots_of(&self, task: usize) -> std::ops::Range<usize> {
        let DeviceTask { first_slot, width, .. } = self.tasks[task];
        first_slot as usize..(first_slot + width) as usize
    }

    /// Returns how many of the tasks to run, and for how many rounds. Speech takes about one round
    /// for every two frames.
    fn next_burst(&self) -> Option<(usize, usize)> {
        let frames_left = |task: usize| {
            let due_frame =
                self.hypotheses[self.slots_of(task)].iter().map(|own| own.due_frame).min();
            self.tasks[task].end_frame.saturating_sub(due_frame.unwrap_or(u32::MAX)) as usize
        };
        let left = Vec::from_iter((0..self.tasks.len()).map(frames_left));
        let (last, most) = (left.iter().rposition(|&frames| frames > 0)?, left.iter().max()?);
        Some((last + 1, (most * 2 / 3 + 1).next_multiple_of(2).min(LONGEST_BURST)))
    }
}
