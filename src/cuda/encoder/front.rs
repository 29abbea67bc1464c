//! The launches that turn a batch's samples into the first layer's input frames.

use half::bf16;

use super::model::DeviceModel;
use crate::Result;
use crate::cuda::blas::{Blas, Epilogue};
use crate::cuda::encoder_kernels::{
    HOP_GROUPS, HOPS_PER_BLOCK, LogMel, NormaliseFeatures, SUBSAMPLING_POINTS, SUBSAMPLING_THREADS,
    SubsampleLast, SubsampleTwice,
};
use crate::cuda::tables::{TablePointers, Tables};
use crate::cuda::{Buffer, CudaWeights, Geometry, Ptr, WARP};

/// Computes the features, and subsamples them to frames.
///
/// # Safety
/// The `tables` and their samples must be on the device at `pointers`, and `out` must have room for
/// `[frames, width]`.
pub(super) unsafe fn subsample(
    model: &DeviceModel,
    blas: &mut Blas,
    tables: &Tables,
    pointers: &TablePointers,
    out: Ptr<bf16>,
) -> Result<()> {
    // SAFETY: the caller guarantees that the pointers are valid.
    let features = unsafe { features(model, tables, pointers)? };
    let (queue, CudaWeights { kernels, size, network, .. }) = (&model.queue, &*model.weights);
    let (module, channels) = (&network.subsampling, size.subsampling_channels);
    let (rows, windows) = (tables.totals.frames, tables.window_count());
    let points = [tables.totals.quarters * size.mel_bins / 4, rows * size.mel_bins / 8];
    let planes = [
        queue.scratch::<bf16>(points[0] * channels)?,
        queue.scratch::<bf16>(points[0] * channels)?,
    ];
    let [filtered, mixed] = planes.each_ref().map(Buffer::ptr);
    let twice = SubsampleTwice {
        windows: pointers.windows,
        features: features.ptr(),
        first_weights: module.first.weights.ptr(),
        first_bias: module.first.bias.ptr(),
        weights: module.depthwise[0].weights.ptr(),
        bias: module.depthwise[0].bias.ptr(),
        out: filtered,
    };
    let last = SubsampleLast {
        windows: pointers.windows,
        input: mixed,
        weights: module.depthwise[1].weights.ptr(),
        bias: module.depthwise[1].bias.ptr(),
        out: filtered,
    };
    let groups = (tables.longest.quarters * size.mel_bins / 4).div_ceil(SUBSAMPLING_POINTS);
    let for_points = Geometry::new([windows, groups, 1], SUBSAMPLING_THREADS);
    let for_frames = Geometry::new([windows, tables.longest.frames, 1], channels / 2);
    // SAFETY: both planes have room for the output of the first step, which is the largest, and the
    // caller guarantees the rest.
    unsafe {
        queue.launch(&kernels.subsample_twice, for_points, &twice)?;
        blas.apply(&module.pointwise[0], points[0], filtered, mixed, Epilogue::Bf16Relu)?;
        queue.launch(&kernels.subsample_last, for_frames, &last)?;
        blas.apply(&module.pointwise[1], points[1], filtered, mixed, Epilogue::Bf16Relu)?;
        blas.apply(&module.projection, rows, mixed, out, Epilogue::Bf16)
    }
}

/// # Safety
/// The `tables` and their samples must be on the device at `pointers`.
unsafe fn features(
    model: &DeviceModel,
    tables: &Tables,
    pointers: &TablePointers,
) -> Result<Buffer<f32>> {
    let (queue, CudaWeights { kernels, size, mel, .. }) = (&model.queue, &*model.weights);
    let features = queue.scratch(tables.totals.hops * size.mel_bins)?;
    let log_mel = LogMel {
        windows: pointers.windows,
        samples: pointers.samples,
        hann: mel.hann.ptr(),
        twiddles: mel.twiddles.ptr(),
        filter_starts: mel.filter_starts.ptr(),
        filter_offsets: mel.filter_offsets.ptr(),
        filter_weights: mel.filter_weights.ptr(),
        features: features.ptr(),
    };
    let normalise = NormaliseFeatures {
        lanes: pointers.lanes,
        windows: pointers.windows,
        features: features.ptr(),
    };
    let blocks = [tables.window_count(), tables.longest.hops.div_ceil(HOPS_PER_BLOCK), 1];
    let for_hops = Geometry::new(blocks, HOPS_PER_BLOCK / 2 * WARP);
    let for_lanes = Geometry::new([tables.lane_count(), 1, 1], HOP_GROUPS * size.mel_bins);
    // SAFETY: the features have room for every hop in the tables, and the caller guarantees that
    // the tables are on the device.
    unsafe {
        queue.launch(&kernels.log_mel, for_hops, &log_mel)?;
        queue.launch(&kernels.normalise_features, for_lanes, &normalise)?;
    }
    Ok(features)
}
