//! The host's side of `kernels/feed_forward.cu`.

use std::mem::MaybeUninit;

use cudarc::driver::sys;

use super::compile::Program;
use super::dense::{Dense, Gains};
use super::error::OrDevice;
use super::launch::{Kernel, device_struct};
use super::memory::Fp8;
use super::{Geometry, Gpu, Ptr, Queue, WARP};
use crate::Result;
use crate::model::Dimensions;

const TILE_ROWS: usize = 128;
const TILE_OUTPUTS: usize = 256;
const TILE_DEPTH: usize = 128;
const CLUSTER: usize = 2;
const THREADS: usize = 9 * WARP;
/// The shared memory for four pipeline stages, with two barriers for each.
const RING_BYTES: usize = 4 * ((TILE_ROWS + TILE_OUTPUTS) * TILE_DEPTH + 16);
/// The kernel is used from this many rows on. Fewer would leave most multiprocessors without a
/// tile.
pub(super) const MIN_ROWS: usize = 512;

type TensorMap = [u64; 16];

device_struct! {
    #[repr(align(128))]
    pub(super) struct FeedForwardLaunch as FeedForwardLaunch for feed_forward_silu {
        inputs: TensorMap as "TensorMap",
        weights: TensorMap as "TensorMap",
        bias: Ptr<f32> as "float4*",
        out: Ptr<Fp8>,
        rows: u32,
        outputs: u32,
        depth: u32,
        scale: f32,
        gain: f32,
    }
}

pub(super) struct FeedForwardKernel {
    kernel: Kernel<FeedForwardLaunch>,
    blocks: usize,
}

pub(super) fn program() -> Program {
    let constants = [
        ("TILE_ROWS", TILE_ROWS),
        ("TILE_OUTPUTS", TILE_OUTPUTS),
        ("TILE_DEPTH", TILE_DEPTH),
        ("CLUSTER", CLUSTER),
        ("RING_BYTES", RING_BYTES),
    ];
    Program::new(&["feed_forward.cu"], &constants, &[])
}

impl FeedForwardKernel {
    /// Returns `None` unless the card is a Hopper, and the model's widths divide into tiles.
    pub fn new(gpu: &Gpu, size: &Dimensions) -> Result<Option<Self>> {
        let divides = size.width.is_multiple_of(TILE_DEPTH)
            && size.feed_forward_width.is_multiple_of(TILE_OUTPUTS);
        if !gpu.is_hopper() || !divides {
            return Ok(None);
        }
        let kernel =
            program().load(gpu)?.kernel("feed_forward_silu")?.with_shared_bytes(RING_BYTES)?;
        Ok(Some(Self { kernel, blocks: gpu.multiprocessors()? / CLUSTER * CLUSTER }))
    }

    /// `gains` has this layer's gains, and then those of the layer that reads its output.
    ///
    /// # Safety
    /// `input` must hold `[rows, inputs]` of FP8, and `out` have room for `[rows, outputs]`.
    pub unsafe fn apply(
        &self,
        queue: &Queue,
        layer: &Dense,
        gains: [Gains; 2],
        rows: usize,
        [input, out]: [Ptr<Fp8>; 2],
    ) -> Result<()> {
        let (outputs, depth) = (layer.outputs, layer.inputs);
        // A tile's row 8j + 2q + e is the layer's row 16q + 2j + e.
        let shuffled =
            [(2, 2, 1), (4, 4, 16), (8, 8, 2), (outputs / 64, TILE_OUTPUTS / 64 / CLUSTER, 64)];
        let launch = FeedForwardLaunch {
            inputs: tensor_map(input, depth, &[(rows, TILE_ROWS, 1)])?,
            weights: tensor_map(layer.weights.ptr().cast(), depth, &shuffled)?,
            bias: layer.bias_f32.ptr(),
            out,
            rows: rows as u32,
            outputs: outputs as u32,
            depth: depth as u32,
            scale: gains[0].output_scale(),
            gain: gains[1].input,
        };
        let geometry =
            Geometry { grid: [self.blocks, 1, 1], threads: THREADS, shared_bytes: RING_BYTES };
        // SAFETY: the maps and the bias are the layer's own, and the caller guarantees the rest.
        unsafe { queue.launch(&self.kernel, geometry, &launch) }
    }
}

/// Makes the TMA descriptor of a matrix whose rows have `depth` bytes. Each of the `axes` gives its
/// length, a tile's length along it, and its stride in rows.
fn tensor_map(matrix: Ptr<Fp8>, depth: usize, axes: &[(usize, usize, usize)]) -> Result<TensorMap> {
    let (mut lengths, mut tile, mut strides) =
        (vec![depth as u64], vec![TILE_DEPTH as u32], Vec::new());
    for &(length, tile_length, step) in axes {
        lengths.push(length as u64);
        tile.push(tile_length as u32);
        strides.push((step * depth) as u64);
    }
    let (mut map, steps) = (MaybeUninit::<sys::CUtensorMap>::uninit(), vec![1; lengths.len()]);
    // SAFETY: the arrays are as long as the rank asks for, and on success the map is written.
    unsafe {
        sys::cuTensorMapEncodeTiled(
            map.as_mut_ptr(),
            sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT8,
            lengths.len() as u32,
            matrix.address() as *mut _,
            lengths.as_ptr(),
            strides.as_ptr(),
            tile.as_ptr(),
            steps.as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B,
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
        .result()
        .or_device()?;
        Ok(map.assume_init().opaque)
    }
}
