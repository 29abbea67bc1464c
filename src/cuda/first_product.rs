//! The host's side of `kernels/first_product.cu`.

use std::mem::MaybeUninit;

use cudarc::driver::sys;

use super::compile::Program;
use super::dense::Dense;
use super::error::OrDevice;
use super::launch::{Kernel, device_struct};
use super::{Buffer, Geometry, Gpu, Ptr, Queue, WARP};
use crate::Result;
use crate::model::Dimensions;

const TILE_ROWS: usize = 128;
const TILE_DEPTH: usize = 128;
const CLUSTER: usize = 2;
const THREADS: usize = 12 * WARP;

/// One of the two sizes that the kernel is compiled in.
#[derive(Clone, Copy)]
pub(super) struct TileSize {
    outputs: usize,
    /// How many slices of a tile fit in shared memory.
    stages: usize,
    /// The time that a tile takes, in relation to the other size.
    cost: usize,
}

pub(super) const WIDE: TileSize = TileSize { outputs: 256, stages: 4, cost: 5 };
/// These are less efficient, but give all multiprocessors work when there are few rows.
pub(super) const NARROW: TileSize = TileSize { outputs: 64, stages: 8, cost: 2 };

type TensorMap = [u64; 16];

device_struct! {
    #[repr(align(128))]
    pub(super) struct FirstProductLaunch as FirstProductLaunch for first_product {
        inputs: TensorMap as "TensorMap",
        weights: TensorMap as "TensorMap",
        input_scales: Ptr<f32>,
        weight_scales: Ptr<f32>,
        bias: Ptr<f32>,
        out: Ptr<()> as "void*",
        rows: u32,
        outputs: u32,
        epilogue: u32 as "Epilogue",
        fp8_gain: f32,
    }
}

/// What the kernel makes of its sums.
#[derive(Clone, Copy)]
pub(super) enum Int8Epilogue {
    Bf16,
    /// Their SiLU in FP8, with this gain.
    Silu(f32),
    /// The first half of each row in bf16, gated by the second, whose place is not written.
    Gate,
}

pub(super) struct FirstProduct {
    kernels: [(TileSize, Kernel<FirstProductLaunch>); 2],
    clusters: usize,
}

/// A matrix in int8, with the scale of each of its rows.
pub(super) struct Int8Rows {
    pub levels: Ptr<i8>,
    pub scales: Ptr<f32>,
    pub rows: usize,
}

impl TileSize {
    /// For how many tiles the ring holds the scales and the biases.
    fn constant_slots(self, depth: usize) -> usize {
        2 + self.stages.div_ceil(depth / TILE_DEPTH)
    }

    /// Each stage also has two barriers.
    fn ring_bytes(self, depth: usize) -> usize {
        self.stages * ((TILE_ROWS + self.outputs) * TILE_DEPTH + 16)
            + self.constant_slots(depth) * self.outputs * size_of::<[f32; 2]>()
    }
}

pub(super) fn program(tile: TileSize, depth: usize) -> Program {
    let constants = [
        ("DEPTH", depth),
        ("TILE_ROWS", TILE_ROWS),
        ("TILE_OUTPUTS", tile.outputs),
        ("TILE_DEPTH", TILE_DEPTH),
        ("STAGES", tile.stages),
        ("CLUSTER", CLUSTER),
        ("CONSTANT_SLOTS", tile.constant_slots(depth)),
        ("RING_BYTES", tile.ring_bytes(depth)),
    ];
    Program::new(&["first_product.cu"], &constants, &[])
}

impl FirstProduct {
    /// Returns `None` unless the card is a Hopper, and the model's widths divide into tiles.
    pub fn new(gpu: &Gpu, size: &Dimensions) -> Result<Option<Self>> {
        let divides = |width: usize| width.is_multiple_of(WIDE.outputs);
        if !(gpu.is_hopper() && divides(size.width) && divides(size.feed_forward_width)) {
            return Ok(None);
        }
        let load = |tile| -> Result<_> {
            let kernel = program(tile, size.width).load(gpu)?.kernel("first_product")?;
            let kernel = kernel.with_shared_bytes(tile.ring_bytes(size.width))?;
            // SAFETY: it touches only the layer's weights until it has waited.
            Ok((tile, unsafe { kernel.starting_early(gpu) }))
        };
        let clusters = gpu.multiprocessors()? / CLUSTER;
        Ok(Some(Self { kernels: [load(WIDE)?, load(NARROW)?], clusters }))
    }

    /// # Safety
    /// The `layer` must be in int8 with these `weight_scales`, and have as many inputs as the model's width.
    /// `input` must hold `[rows, inputs]`, and `out` have room for `[rows, outputs]`.
    pub unsafe fn apply(
        &self,
        queue: &Queue,
        (layer, weight_scales): (&Dense, &Buffer<f32>),
        Int8Rows { levels, scales, rows }: Int8Rows,
        epilogue: Int8Epilogue,
        out: Ptr<()>,
    ) -> Result<()> {
        let (outputs, depth) = (layer.outputs, layer.inputs);
        let tiles = |size: &TileSize| rows.div_ceil(CLUSTER * TILE_ROWS) * (outputs / size.outputs);
        let time = |(size, _): &&(TileSize, _)| tiles(size).div_ceil(self.clusters) * size.cost;
        let (size, kernel) = self.kernels.iter().min_by_key(time).expect("there are two");
        // A strip's row 8j + 2q + e is the layer's row 8q + 2j + e.
        let shuffled =
            [(2, 2, 1), (4, 4, 8), (4, 4, 2), (outputs / 32, size.outputs / 32 / CLUSTER, 32)];
        let (epilogue, fp8_gain) = match epilogue {
            Int8Epilogue::Bf16 => (0, 0.0),
            Int8Epilogue::Silu(gain) => (1, gain),
            Int8Epilogue::Gate => (2, 0.0),
        };
        let launch = FirstProductLaunch {
            inputs: tensor_map(levels, depth, &[(rows, TILE_ROWS, 1)])?,
            weights: tensor_map(layer.weights.ptr().cast(), depth, &shuffled)?,
            input_scales: scales,
            weight_scales: weight_scales.ptr(),
            bias: layer.bias_f32.ptr(),
            out,
            rows: rows as u32,
            outputs: outputs as u32,
            epilogue,
            fp8_gain,
        };
        let grid = [tiles(size).min(self.clusters) * CLUSTER, 1, 1];
        let geometry = Geometry { grid, threads: THREADS, shared_bytes: size.ring_bytes(depth) };
        // SAFETY: the maps and the bias are the layer's own, and the caller guarantees the rest.
        unsafe { queue.launch(kernel, geometry, &launch) }
    }
}

/// Makes the TMA descriptor of a matrix whose rows have `depth` bytes. Each of the `axes` gives its
/// length, a tile's length along it, and its stride in rows.
fn tensor_map(matrix: Ptr<i8>, depth: usize, axes: &[(usize, usize, usize)]) -> Result<TensorMap> {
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
