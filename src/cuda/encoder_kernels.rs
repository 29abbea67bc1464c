//! The encoder's kernels, their arguments, and the constants that they are compiled with.

use half::bf16;

use super::compile::{Module, Program};
use super::launch::{FLAT_THREADS, Kernel, ROWS_PER_BLOCK, kernel_arguments};
use super::memory::Fp8;
use super::state::{ConvertKeys, KEY_BLOCK, key_row_bytes};
use super::tables::{DeviceEncoderLane, DeviceWindow, Part, QUERY_TILE};
use super::{Gpu, Ptr};
use crate::Result;
use crate::features::{DEVIATION_GUARD, FFT_LEN, LOG_GUARD, PAST_HOPS};
use crate::model::{Dimensions, NORM_EPSILON, PANEL_WIDTH};
use crate::support::units::{ANALYSIS_SAMPLES, HOPS_PER_FRAME, SAMPLES_PER_HOP};

pub const HOPS_PER_BLOCK: usize = 8;
pub const HOP_GROUPS: usize = 8;
pub const SUBSAMPLING_POINTS: usize = 384;
pub const SUBSAMPLING_THREADS: usize = 256;
pub const CONV_FRAMES: usize = 16;
pub const CONV_THREADS: usize = 128;

pub(super) struct EncoderKernels {
    pub log_mel: Kernel<LogMel>,
    pub normalise_features: Kernel<NormaliseFeatures>,
    pub subsample_twice: Kernel<SubsampleTwice>,
    pub subsample_last: Kernel<SubsampleLast>,
    pub normalise: Kernel<Normalise>,
    pub silu: Kernel<Silu>,
    pub attend: Kernel<Attend>,
    pub convolve: Kernel<Convolve>,
    pub shift_positions: Kernel<ShiftPositions>,
    pub convert_keys: Kernel<ConvertKeys>,
}

kernel_arguments! {
    pub(super) struct LogMel for log_mel {
        windows: Ptr<DeviceWindow>,
        samples: Ptr<f32>,
        hann: Ptr<f32>,
        twiddles: Ptr<[f32; 2]> as "float2*",
        filter_starts: Ptr<u32>,
        filter_offsets: Ptr<u32>,
        filter_weights: Ptr<f32>,
        features: Ptr<f32>,
    }
}

kernel_arguments! {
    pub(super) struct NormaliseFeatures for normalise_features {
        lanes: Ptr<DeviceEncoderLane>,
        windows: Ptr<DeviceWindow>,
        features: Ptr<f32>,
    }
}

kernel_arguments! {
    pub(super) struct SubsampleTwice for subsample_twice {
        windows: Ptr<DeviceWindow>,
        features: Ptr<f32>,
        first_weights: Ptr<f32>,
        first_bias: Ptr<f32>,
        weights: Ptr<f32>,
        bias: Ptr<f32>,
        out: Ptr<bf16>,
    }
}

kernel_arguments! {
    pub(super) struct SubsampleLast for subsample_last {
        windows: Ptr<DeviceWindow>,
        input: Ptr<bf16> as "u32*",
        weights: Ptr<f32> as "float2*",
        bias: Ptr<f32> as "float2*",
        out: Ptr<bf16> as "u32*",
    }
}

/// What a module leaves to be saved.
#[derive(Clone, Copy, Default)]
pub(super) enum SavedRows {
    #[default]
    Keys,
    Taps,
    /// Taps whose gates have been applied.
    GatedTaps,
}

kernel_arguments! {
    pub(super) struct Normalise for normalise {
        rows: u32,
        frames: Ptr<bf16> as "uint2*",
        closing_gain: Ptr<f32> as "float4*",
        closing_bias: Ptr<f32> as "float4*",
        next_gain: Ptr<f32> as "float4*",
        next_bias: Ptr<f32> as "float4*",
        fp8_gain: f32,
        scales: Ptr<f32>,
        /// The kernel writes int8 here if there are `scales`, and FP8 if there is a gain.
        out: Ptr<bf16> as "void*",
        slots: Ptr<Ptr<u8>> as "u8**",
        layer: u32,
        saved: Ptr<bf16>,
        saved_rows: u32 as "SavedRows",
    }
}

kernel_arguments! {
    pub(super) struct Silu for silu {
        groups: u64,
        values: Ptr<bf16> as "uint4*",
        fp8_gain: f32,
        fp8: Ptr<Fp8> as "uint2*",
    }
}

kernel_arguments! {
    pub(super) struct Attend for attend {
        parts: Ptr<Part>,
        sources: Ptr<u64>,
        layer: u32,
        projected: Ptr<bf16>,
        positions: Ptr<bf16>,
        shifts: Ptr<f32>,
        position_rows: i32,
        zero_row: i32,
        fp8_gain: f32,
        out: Ptr<bf16> as "void*",
    }
}

kernel_arguments! {
    pub(super) struct Convolve for convolve {
        parts: Ptr<Part>,
        sources: Ptr<u64>,
        layer: u32,
        input: Ptr<bf16>,
        is_gated: u32,
        weights: Ptr<f32> as "float2*",
        bias: Ptr<f32> as "float2*",
        out: Ptr<bf16> as "u32*",
    }
}

kernel_arguments! {
    pub(super) struct ShiftPositions for shift_positions {
        rows: u32,
        positions: Ptr<bf16> as "u32*",
        shift: Ptr<f32> as "float2*",
        out: Ptr<f32>,
    }
}

/// The size of `Tiles` in `kernels/attention.cu`, which asserts it.
pub fn attention_shared_bytes(size: &Dimensions) -> usize {
    160 * (size.head_width() + 8) * 2 + (96 + QUERY_TILE * 56) * 4
}

pub(super) fn program(size: &Dimensions) -> Program {
    Program::new(
        &["features.cu", "subsampling.cu", "layer.cu", "attention.cu", "state.cu", "weights.cu"],
        &[
            ("MEL_BINS", size.mel_bins),
            ("CHANNELS", size.subsampling_channels),
            ("WIDTH", size.width),
            ("HEADS", size.heads),
            ("CONV_KERNEL", size.conv_kernel),
            ("SAMPLES_PER_HOP", SAMPLES_PER_HOP),
            ("HOPS_PER_FRAME", HOPS_PER_FRAME),
            ("ANALYSIS_SAMPLES", ANALYSIS_SAMPLES),
            ("FFT_LEN", FFT_LEN),
            ("PAST_HOPS", PAST_HOPS),
            ("PANEL_WIDTH", PANEL_WIDTH),
            ("FLAT_THREADS", FLAT_THREADS),
            ("ROWS_PER_BLOCK", ROWS_PER_BLOCK),
            ("HOPS_PER_BLOCK", HOPS_PER_BLOCK),
            ("HOP_GROUPS", HOP_GROUPS),
            ("SUBSAMPLING_POINTS", SUBSAMPLING_POINTS),
            ("SUBSAMPLING_THREADS", SUBSAMPLING_THREADS),
            ("CONV_FRAMES", CONV_FRAMES),
            ("CONV_THREADS", CONV_THREADS),
            ("KEY_BLOCK", KEY_BLOCK),
            ("KEY_ROW_BYTES", key_row_bytes(size)),
            ("QUERY_TILE", QUERY_TILE),
            ("ATTENTION_SHARED_BYTES", attention_shared_bytes(size)),
        ],
        &[
            ("LOG_GUARD", LOG_GUARD),
            ("DEVIATION_GUARD", DEVIATION_GUARD),
            ("NORM_EPSILON", NORM_EPSILON),
        ],
    )
}

impl EncoderKernels {
    pub fn new(gpu: &Gpu, module: &Module, size: &Dimensions) -> Result<Self> {
        // SAFETY: it waits before it does anything else.
        let normalise = unsafe { module.kernel("normalise")?.starting_early(gpu) };
        Ok(Self {
            log_mel: module.kernel("log_mel")?,
            normalise_features: module.kernel("normalise_features")?,
            subsample_twice: module.kernel("subsample_twice")?,
            subsample_last: module.kernel("subsample_last")?,
            normalise,
            silu: module.kernel("silu")?,
            attend: module.kernel("attend")?.with_shared_bytes(attention_shared_bytes(size))?,
            shift_positions: module.kernel("shift_positions")?,
            convert_keys: module.kernel("convert_keys")?,
            convolve: module.kernel("convolve")?,
        })
    }
}
