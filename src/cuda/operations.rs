//! The kernels of [`crate::ops`], and the queue that they run on.

use super::compile::Program;
use super::launch::{Kernel, device_struct, kernel_arguments};
use super::{Gpu, Ptr, Queue};
use crate::Result;

pub(crate) const CTC_THREADS: usize = 128;
pub(crate) const MAX_STRIP_PAIRS: usize = 1024;
pub(crate) const SAMPLE_THREADS: usize = 256;
pub(crate) const PACK_THREADS: usize = 256;
pub(crate) const PACK_UNITS: usize = 8 * PACK_THREADS;

device_struct! {
    pub(crate) struct CtcLaunch as CtcLaunch for ctc_normalise, ctc_sweep, ctc_gradient {
        logits: Ptr<f32>,
        gradient: Ptr<f32>,
        items: Ptr<u8> as "Item*",
        labels: Ptr<u32>,
        totals: Ptr<f64>,
        losses: Ptr<f32>,
        rows: Ptr<f64> as "Row*",
        edges: Ptr<f64>,
        trellis: [Ptr<f64>; 2],
        item_count: u32,
        row_count: u32,
        classes: u32,
        blank: u32,
    }
}

device_struct! {
    pub(crate) struct TopKLaunch as TopKLaunch for top_k_f32, top_k_f16 {
        /// The logits are f32 or f16, as the kernel's name says.
        logits: Ptr<()> as "void*",
        bias: Ptr<f32>,
        /// Each row's log-probability before this step, or null.
        earned: Ptr<f32>,
        finished: Ptr<u8> as "bool*",
        scores: Ptr<f32>,
        labels: Ptr<u32>,
        classes: u32,
        k: u32,
        end: u32,
        row_stride: u32,
    }
}

kernel_arguments! {
    pub(crate) struct MergeBeams for merge_beams {
        candidate_scores: Ptr<f32>,
        candidate_labels: Ptr<u32>,
        beams: u32,
        k: u32,
        scores: Ptr<f32>,
        labels: Ptr<u32>,
        parents: Ptr<u32>,
    }
}

device_struct! {
    pub(crate) struct SampleLaunch as SampleLaunch for sample_f32, sample_f16 {
        /// The logits are f32 or f16, as the kernel's name says.
        logits: Ptr<()> as "void*",
        labels: Ptr<u32>,
        seed: u64,
        classes: u32,
        top_k: u32,
        top_p: f32,
        temperature: f32,
    }
}

device_struct! {
    pub(crate) struct PackLaunch as PackLaunch for pack, unpack {
        fill: [u8; 16] as "u64[2]",
        ragged: Ptr<()> as "void*",
        padded: Ptr<()> as "void*",
        offsets: Ptr<u32>,
        padded_units: u64,
        row_units: u32,
        unit_bytes: u32,
    }
}

kernel_arguments! {
    pub(crate) struct WriteMask for write_mask {
        offsets: Ptr<u32>,
        step_units: u32,
        length: u32,
        steps: u64,
        mask: Ptr<u8> as "bool*",
    }
}

#[derive(Clone)]
pub(crate) struct Operations {
    pub gpu: Gpu,
    pub queue: Queue,
    pub ctc_normalise: Kernel<CtcLaunch>,
    pub ctc_sweep: Kernel<CtcLaunch>,
    pub ctc_gradient: Kernel<CtcLaunch>,
    /// The kernel for f32 logits, and then the one for f16.
    pub top_k: [Kernel<TopKLaunch>; 2],
    pub merge_beams: Kernel<MergeBeams>,
    /// The kernel for f32 logits, and then the one for f16.
    pub sample: [Kernel<SampleLaunch>; 2],
    pub pack: Kernel<PackLaunch>,
    pub unpack: Kernel<PackLaunch>,
    pub write_mask: Kernel<WriteMask>,
}

pub(super) fn program() -> Program {
    let constants = [
        ("CTC_THREADS", CTC_THREADS),
        ("MAX_STRIP_PAIRS", MAX_STRIP_PAIRS),
        ("SAMPLE_THREADS", SAMPLE_THREADS),
        ("PACK_THREADS", PACK_THREADS),
        ("PACK_UNITS", PACK_UNITS),
    ];
    Program::new(&["ctc.cu", "top_k.cu", "sample.cu", "pack.cu"], &constants, &[])
}

impl Operations {
    pub fn new(gpu: Gpu) -> Result<Self> {
        let module = program().load(&gpu)?;
        Ok(Self {
            ctc_normalise: module.kernel("ctc_normalise")?,
            ctc_sweep: module.kernel("ctc_sweep")?,
            ctc_gradient: module.kernel("ctc_gradient")?,
            top_k: [module.kernel("top_k_f32")?, module.kernel("top_k_f16")?],
            merge_beams: module.kernel("merge_beams")?,
            sample: [module.kernel("sample_f32")?, module.kernel("sample_f16")?],
            pack: module.kernel("pack")?,
            unpack: module.kernel("unpack")?,
            write_mask: module.kernel("write_mask")?,
            queue: Queue::new(&gpu)?,
            gpu,
        })
    }
}
