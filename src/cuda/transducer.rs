//! The host's side of `kernels/transducer.cu`. Rounds are queued in bursts, and the host waits only
//! between two of those, to learn which tasks have ended.

use bytemuck::{Pod, Zeroable};
use cudarc::driver::{CudaEvent, CudaFunction};

use super::blas::{Blas, Output};
use super::compile::Program;
use super::encoder::{Encoder, Logits};
use super::operations::TopK;
use super::queue::{Address, Buffer, Geometry, Queue};
use super::spaces::{DeviceSpace, Resident};
use super::weights::Dense;
use super::{Gpu, OrDevice, WARP};
use crate::Result;
use crate::model::{ModelFile, Transducer, TransducerSize};
use crate::search::ngrams::MOST_WORD_COST;
use crate::search::transducer::{BEAM_OFFERS, Hypothesis, MOST_HYPOTHESES, Move, Task};
use crate::search::{COST_PER_NAT, MAX_COST, PhraseTrie, Space};

const SLOT_THREADS: usize = 256;
const TOP_K_THREADS: usize = 512;
/// Even, so that the two buffers of states are back in their places after a burst.
const LONGEST_BURST: usize = 32;

pub(super) fn program(size: &TransducerSize, labels: usize) -> Program {
    let constants = [
        ("SLOT_THREADS", SLOT_THREADS),
        ("JOINT_WIDTH", size.width),
        ("JOINT_OUTPUTS", size.outputs(labels)),
        ("LSTM_LAYERS", size.layers),
        ("LABELS", labels),
        ("DURATIONS", size.durations),
        ("MOST_SYMBOLS", size.most_symbols),
        ("MOST_HYPOTHESES", MOST_HYPOTHESES),
        ("BEAM_OFFERS", BEAM_OFFERS),
        ("SPACE_BYTES", size_of::<DeviceSpace>()),
        ("MOST_WORD_COST", MOST_WORD_COST as usize),
    ];
    let floats = [("COST_PER_NAT", COST_PER_NAT), ("MAX_COST", MAX_COST as f32)];
    Program::new(&["transducer.cu", "top_k.cu"], &constants, &floats)
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DeviceTask {
    space: Address,
    phrases: Address,
    first_slot: u32,
    width: u32,
    count: u32,
    first_row: u32,
    first_frame: u32,
    end_frame: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Launch {
    tasks: Address,
    hypotheses: Address,
    slots: Address,
    old_states: Address,
    states: Address,
    embedding: Address,
    frames: Address,
    inputs: Address,
    outputs: Address,
    scores: Address,
    labels: Address,
    steps: Address,
    seed: u64,
    temperature: f32,
    top_p: f32,
    label_beam: f32,
    offers: u32,
    layer: u32,
    padding: u32,
}

pub(crate) struct Predictor {
    size: TransducerSize,
    labels: usize,
    queue: Queue,
    blas: Blas,
    network: Transducer<Dense, Buffer>,
    kernels: Kernels,
    /// Minus infinity for the labels that are not usable. All spaces of an engine have the same.
    mask: Buffer,
    spaces: Resident<Space>,
    phrases: Resident<PhraseTrie>,
}

struct Kernels {
    inherit: CudaFunction,
    update_cell: CudaFunction,
    join: CudaFunction,
    top_k: CudaFunction,
    choose: CudaFunction,
}

/// Tasks as the device holds them.
struct Seating {
    tasks: Vec<DeviceTask>,
    hypotheses: Vec<Hypothesis>,
    /// Each one's parent and row.
    slots: Vec<[u32; 2]>,
    states: Vec<f32>,
}

impl Predictor {
    /// `None` if the model is no transducer.
    pub fn new(
        gpu: &Gpu,
        model: &ModelFile,
        encoder: &Encoder,
        space: &Space,
    ) -> Result<Option<Self>> {
        let Some(size) = model.dimensions().transducer else { return Ok(None) };
        let (labels, queue) = (model.dimensions().labels, Queue::urgent(gpu)?);
        let module = program(&size, labels).load(gpu)?;
        let mask =
            space.shortlist.usable.iter().map(|&is| if is { 0.0 } else { f32::NEG_INFINITY });
        Ok(Some(Self {
            size,
            labels,
            blas: Blas::new(&queue)?,
            network: Transducer::load(&size, labels, &encoder.uploader(model, &queue))?,
            kernels: Kernels {
                inherit: module.kernel("inherit")?,
                update_cell: module.kernel("update_cell")?,
                join: module.kernel("join")?,
                top_k: module.kernel("top_k_f32")?,
                choose: module.kernel("choose")?,
            },
            mask: queue.upload(&Vec::from_iter(mask))?,
            spaces: Resident::default(),
            phrases: Resident::default(),
            queue,
        }))
    }

    /// Makes the work to come wait for the encoder's.
    pub fn wait_for(&self, ready: &CudaEvent) -> Result<()> {
        self.queue.wait_for(ready)
    }

    /// Takes each task to its end. Their rows must lie within `frames`.
    pub fn finish(&mut self, tasks: &mut [Task], frames: &Logits) -> Result<()> {
        // The longest first, so that those that have ended can be left out of the products.
        let mut tasks = Vec::from_iter(tasks.iter_mut().filter(|task| !task.rows.is_empty()));
        tasks.sort_by_key(|task| std::cmp::Reverse(task.rows.len()));
        let Some(space) = tasks.first().map(|task| task.space.clone()) else { return Ok(()) };
        assert!(tasks.iter().all(|task| task.rows.end <= frames.rows));
        let mut seating = self.seat(&tasks)?;

        let (queue, slots, sampling) =
            (self.queue.clone(), seating.slots.len(), space.rules().sampling);
        let (width, offers) = (self.size.width, space.shortlist.len);
        let buffers = [
            queue.upload(&seating.tasks)?,
            queue.upload(&seating.hypotheses)?,
            queue.upload(&seating.slots)?,
            queue.scratch::<f32>(seating.states.len())?,
            queue.upload(&seating.states)?,
            queue.scratch::<u16>(slots * 2 * width)?,
            queue.scratch::<f32>(slots * self.size.outputs(self.labels).max(4 * width))?,
            queue.scratch::<f32>(slots * offers)?,
            queue.scratch::<u32>(slots * offers)?,
            queue.scratch::<Move>(LONGEST_BURST * 2 * slots)?,
        ];
        let [
            device_tasks,
            hypotheses,
            slot_table,
            states,
            old_states,
            inputs,
            outputs,
            scores,
            labels,
            steps,
        ] = &buffers;
        let mut launch = Launch {
            tasks: device_tasks.address,
            hypotheses: hypotheses.address,
            slots: slot_table.address,
            old_states: old_states.address,
            states: states.address,
            embedding: self.network.embedding.address,
            frames: frames.buffer.address,
            inputs: inputs.address,
            outputs: outputs.address,
            scores: scores.address,
            labels: labels.address,
            steps: 0,
            seed: sampling.seed,
            temperature: sampling.temperature,
            top_p: sampling.top_p,
            label_beam: space.shortlist.beam,
            offers: offers as u32,
            layer: 0,
            padding: 0,
        };
        // SAFETY: here and below, every buffer is sized for all the slots, and the hypotheses hold
        // only what this search made or a snapshot's check has passed.
        unsafe { self.launch(&self.kernels.inherit, slots, SLOT_THREADS, &launch)? };
        while let Some((active, rounds)) = seating.next_burst() {
            let slots = seating.slots_of(active - 1).end;
            for round in 0..rounds {
                launch.steps = steps.address + (round * 2 * slots * size_of::<Move>()) as Address;
                // SAFETY: as above.
                unsafe { self.queue_round(&mut launch, active, slots)? };
            }
            queue.mark()?.synchronize().or_device()?;
            for round in queue.download::<Move>(steps, rounds * 2 * slots)?.chunks(2 * slots) {
                for (index, task) in tasks[..active].iter_mut().enumerate() {
                    let own = seating.slots_of(index);
                    task.moves.extend(
                        round[2 * own.start..2 * own.end].iter().filter(|it| !it.is_empty()),
                    );
                }
            }
            seating.hypotheses = queue.download(hypotheses, seating.slots.len())?;
        }

        let (len, states) =
            (self.size.state_len(), queue.download::<f32>(states, seating.states.len())?);
        for (index, task) in tasks.into_iter().enumerate() {
            let own = seating.slots_of(index);
            task.hypotheses = seating.hypotheses[own.clone()]
                .iter()
                .copied()
                .take_while(Hypothesis::exists)
                .collect();
            task.states = states[own.start * len..][..task.hypotheses.len() * len].into();
        }
        Ok(())
    }

    fn seat(&mut self, tasks: &[&mut Task]) -> Result<Seating> {
        self.spaces.evict();
        self.phrases.evict();
        let mut seating =
            Seating { tasks: vec![], hypotheses: vec![], slots: vec![], states: vec![] };
        for task in tasks {
            let (first_slot, phrases) = (seating.slots.len(), task.phrases.as_ref());
            seating.tasks.push(DeviceTask {
                space: self.spaces.address(&self.queue, &task.space)?,
                phrases: phrases.map_or(Ok(0), |it| self.phrases.address(&self.queue, it))?,
                first_slot: first_slot as u32,
                width: task.width as u32,
                count: task.hypotheses.len() as u32,
                first_row: task.rows.start as u32,
                first_frame: task.first_frame,
                end_frame: task.end_frame(),
            });
            let (end, row) = (first_slot + task.width, task.next_row().unwrap_or(task.rows.start));
            seating.slots.extend((first_slot..end).map(|slot| [slot as u32, row as u32]));
            seating.hypotheses.extend(&task.hypotheses);
            seating.hypotheses.resize(end, Hypothesis::ABSENT);
            seating.states.extend(&task.states);
            seating.states.resize(end * self.size.state_len(), 0.0);
        }
        Ok(seating)
    }

    /// # Safety
    /// The launch's buffers must hold that many tasks and slots.
    unsafe fn queue_round(
        &mut self,
        launch: &mut Launch,
        tasks: usize,
        slots: usize,
    ) -> Result<()> {
        let (inputs, outputs) = (launch.inputs, launch.outputs);
        let top_k = TopK {
            logits: outputs,
            bias: self.mask.address,
            scores: launch.scores,
            labels: launch.labels,
            classes: self.labels as u32,
            k: launch.offers,
            row_stride: self.size.outputs(self.labels) as u32,
            ..TopK::zeroed()
        };
        // SAFETY: the caller vouches for the buffers, and each kernel writes what the next reads.
        unsafe {
            for layer in 0..self.size.layers {
                self.blas.apply(
                    &self.network.layers[layer],
                    slots,
                    inputs,
                    outputs,
                    Output::F32,
                )?;
                self.launch(
                    &self.kernels.update_cell,
                    slots,
                    SLOT_THREADS,
                    &Launch { layer: layer as u32, ..*launch },
                )?;
            }
            self.blas.apply(&self.network.prediction, slots, inputs, outputs, Output::F32)?;
            self.launch(&self.kernels.join, slots, SLOT_THREADS, launch)?;
            self.blas.apply(&self.network.joint, slots, inputs, outputs, Output::F32)?;
            self.launch(&self.kernels.top_k, slots, TOP_K_THREADS, &top_k)?;
            self.launch(&self.kernels.choose, tasks, WARP, launch)?;
            std::mem::swap(&mut launch.states, &mut launch.old_states);
            self.launch(&self.kernels.inherit, slots, SLOT_THREADS, launch)
        }
    }

    /// # Safety
    /// As for [`Queue::launch`].
    unsafe fn launch(
        &self,
        kernel: &CudaFunction,
        blocks: usize,
        threads: usize,
        arguments: &impl Pod,
    ) -> Result<()> {
        let arguments = bytemuck::cast_slice(std::slice::from_ref(arguments));
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.queue.launch(kernel, Geometry::new([blocks, 1, 1], threads), arguments) }
    }
}

impl Seating {
    fn slots_of(&self, task: usize) -> std::ops::Range<usize> {
        let DeviceTask { first_slot, width, .. } = self.tasks[task];
        first_slot as usize..(first_slot + width) as usize
    }

    /// How many of the tasks to run, and for how many rounds. Speech takes a round for every two
    /// frames.
    fn next_burst(&self) -> Option<(usize, usize)> {
        let frames_left = |task: usize| {
            let wake = self.hypotheses[self.slots_of(task)].iter().map(|own| own.wake).min();
            self.tasks[task].end_frame.saturating_sub(wake.unwrap_or(u32::MAX)) as usize
        };
        let left = Vec::from_iter((0..self.tasks.len()).map(frames_left));
        let (last, most) = (left.iter().rposition(|&frames| frames > 0)?, left.iter().max()?);
        Some((last + 1, (most * 2 / 3 + 1).next_multiple_of(2).min(LONGEST_BURST)))
    }
}
