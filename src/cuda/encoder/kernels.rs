//! The encoder's kernels, and the constants that they are compiled with.

use cudarc::driver::CudaFunction;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;

use crate::Result;
use crate::cuda::OrDevice;
use crate::cuda::compile::{Module, Program};
use crate::features::{DEVIATION_GUARD, FFT_LEN, LOG_GUARD, PAST_HOPS};
use crate::model::{Dimensions, NORM_EPSILON, PANEL_WIDTH};
use crate::units::{ANALYSIS_SAMPLES, HOPS_PER_FRAME, SAMPLES_PER_HOP};

/// For kernels with a thread for each element.
pub const FLAT_THREADS: usize = 256;
/// For kernels with a warp for each row.
pub const ROWS_PER_BLOCK: usize = 4;
pub const HOPS_PER_BLOCK: usize = 8;
pub const HOP_GROUPS: usize = 8;
pub const CONV_FRAMES: usize = 16;
pub const CONV_THREADS: usize = 128;
pub const QUERY_TILE: usize = 64;

pub struct Kernels {
    pub log_mel: CudaFunction,
    pub normalise_features: CudaFunction,
    pub subsample_twice: CudaFunction,
    pub subsample_last: CudaFunction,
    pub normalise: CudaFunction,
    pub silu: CudaFunction,
    pub attend: CudaFunction,
    pub convolve: CudaFunction,
}

/// The size of `Tiles` in `kernels/attention.cu`, which asserts it.
pub fn attention_shared_bytes(size: &Dimensions) -> usize {
    160 * (size.head_width() + 8) * 2 + (96 + QUERY_TILE * 56) * 4
}

pub fn program(size: &Dimensions) -> Program {
    Program::new(
        &["features.cu", "subsampling.cu", "layer.cu", "attention.cu", "weights.cu"],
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
            ("CONV_FRAMES", CONV_FRAMES),
            ("CONV_THREADS", CONV_THREADS),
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

impl Kernels {
    pub fn new(module: &Module, size: &Dimensions) -> Result<Self> {
        let attend = module.kernel("attend")?;
        attend
            .set_attribute(
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                attention_shared_bytes(size) as i32,
            )
            .or_device()?;
        Ok(Self {
            log_mel: module.kernel("log_mel")?,
            normalise_features: module.kernel("normalise_features")?,
            subsample_twice: module.kernel("subsample_twice")?,
            subsample_last: module.kernel("subsample_last")?,
            normalise: module.kernel("normalise")?,
            silu: module.kernel("silu")?,
            attend,
            convolve: module.kernel("convolve")?,
        })
    }
}
