//! The twin of `kernels/transducer_launch.cuh`, which describes the fields.

use bytemuck::{Pod, Zeroable};
use half::bf16;

use crate::cuda::Ptr;
use crate::cuda::compile::Program;
use crate::cuda::dense::Dense;
use crate::cuda::launch::device_struct;
use crate::cuda::spaces::{DevicePhrases, DeviceSpace};
use crate::model::{PANEL_WIDTH, TransducerSize};
use crate::search::ngrams::MAX_WORD_COST;
use crate::search::transducer::{BEAM_TOP_K, BeamMove, Hypothesis, MAX_HYPOTHESES};
use crate::search::{COST_PER_NAT, MAX_COST};

pub(super) const THREADS: usize = 256;
/// A model's widths are multiples of this.
pub(super) const TILE_SIZE: usize = PANEL_WIDTH;
/// The size of `Workspace` in `kernels/transducer.cu`, which asserts it.
pub(super) const SHARED_BYTES: usize = 90 << 10;
/// A round has one phase for each LSTM layer, and then these.
pub(super) const LATER_PHASES: usize = 4;

/// Only the kernel reads these three.
pub(super) type Phase = [u32; 4];
pub(super) type DeviceQuery = [u32; 8];
pub(super) type TileSummary = [u32; 4];

pub(in crate::cuda) fn program(size: &TransducerSize, labels: usize) -> Program {
    let constants = [
        ("TRANSDUCER_THREADS", THREADS),
        ("TRANSDUCER_SHARED_BYTES", SHARED_BYTES),
        ("TILE_SIZE", TILE_SIZE),
        ("JOINT_WIDTH", size.width),
        ("JOINT_OUTPUTS", size.outputs(labels)),
        ("LSTM_LAYERS", size.layers),
        ("MAX_LSTM_LAYERS", TransducerSize::MAX_LAYERS),
        ("LABELS", labels),
        ("DURATIONS", size.durations),
        ("MAX_SYMBOLS", size.most_symbols),
        ("MAX_HYPOTHESES", MAX_HYPOTHESES),
        ("BEAM_TOP_K", BEAM_TOP_K),
        ("SPACE_BYTES", size_of::<DeviceSpace>()),
        ("MAX_WORD_COST", MAX_WORD_COST as usize),
    ];
    let floats = [("COST_PER_NAT", COST_PER_NAT), ("MAX_COST", MAX_COST as f32)];
    Program::new(&["transducer.cu"], &constants, &floats)
}

device_struct! {
    #[derive(Pod, Zeroable)]
    pub(in crate::cuda) struct DeviceTask as Task {
        space: Ptr<DeviceSpace>,
        phrases: Ptr<DevicePhrases>,
        first_slot: u32,
        width: u32,
        first_row: u32,
        first_frame: u32,
        end_frame: u32,
        top_k: u32,
        first_move: u32,
        rounds: u32,
    }
}

device_struct! {
    #[derive(Default)]
    pub(in crate::cuda) struct DenseLayer as DenseLayer {
        weights: Ptr<bf16>,
        bias: Ptr<f32>,
    }
}

device_struct! {
    pub(in crate::cuda) struct TransducerLaunch as TransducerLaunch for transducer_search {
        tasks: Ptr<DeviceTask>,
        hypotheses: Ptr<Hypothesis>,
        saved_states: Ptr<f32>,
        moves: Ptr<BeamMove>,
        phases: Ptr<Phase> as "Phase*",
        embedding: Ptr<f32>,
        frames: Ptr<f32>,
        layers: [DenseLayer; TransducerSize::MAX_LAYERS],
        prediction: DenseLayer,
        joint: DenseLayer,
        mask: Ptr<f32>,
        states: Ptr<f32>,
        layer_outputs: Ptr<bf16>,
        state_numbers: Ptr<u32>,
        embedded: Ptr<bf16>,
        durations: Ptr<u32>,
        scores: Ptr<f32>,
        labels: Ptr<u32>,
        queries: Ptr<DeviceQuery> as "Query*",
        joined: Ptr<bf16>,
        logits: Ptr<f32>,
        summaries: Ptr<TileSummary> as "TileSummary*",
        seed: u64,
        temperature: f32,
        top_p: f32,
        label_beam: f32,
        top_k: u32,
        task_count: u32,
        slot_count: u32,
    }
}

impl DeviceTask {
    /// A round has a move for each hypothesis that it keeps, and for one fewer that recombine with those.
    pub(super) fn move_count(&self) -> usize {
        (self.rounds * (2 * self.width - 1)) as usize
    }
}

impl DenseLayer {
    pub(super) fn of(dense: &Dense) -> Self {
        assert!(dense.fp8().is_none(), "a transducer's networks are bf16");
        Self { weights: dense.weights.ptr().cast(), bias: dense.bias_f32.ptr() }
    }
}
