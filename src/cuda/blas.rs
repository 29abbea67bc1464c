//! Dense layers through cuBLASLt: bf16 or FP8 operands, f32 sums, and the bias in the epilogue.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use cudarc::cublaslt::sys::{self, cublasComputeType_t, cublasLtEpilogue_t, cudaDataType};

use super::dense::{Dense, Gains, Operands};
use super::loader::{CUBLAS, call};
use super::{Buffer, Ptr, Queue};
use crate::{Error, Result};

/// This is the size that NVIDIA recommends for Hopper.
const WORKSPACE_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Epilogue {
    Bf16,
    Bf16Relu,
    /// Adds the result to what the output holds.
    Bf16Added,
    F32,
}

pub(super) struct Blas {
    handle: Owned,
    pub queue: Queue,
    workspace: Buffer<u8>,
    /// The chosen algorithms, keyed by rounded rows, outputs, inputs, FP8 and epilogue. They are
    /// cached because choosing one takes longer than a small product.
    algorithms: HashMap<([usize; 3], bool, Epilogue), sys::cublasLtMatmulAlgo_t>,
}

// SAFETY: a cuBLASLt handle is tied to a device, not to a thread.
unsafe impl Send for Blas {}

type Object = *mut c_void;

/// One of cuBLASLt's objects, and the function that destroys it.
struct Owned(Object, fn(Object) -> Result<(), String>);

/// Makes an [`Owned`] with a function whose first argument gets the object.
macro_rules! create {
    ($create:ident($($argument:expr => $type:ty),*), $destroy:ident) => {{
        let mut object = ptr::null_mut();
        call!(CUBLAS, $create(&mut object => *mut Object $(, $argument => $type)*))
            .map(|()| Owned(object, |object| call!(CUBLAS, $destroy(object => Object))))
    }};
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.1(self.0).ok();
    }
}

impl Blas {
    pub fn new(queue: &Queue) -> Result<Self> {
        // Allocating first makes the device current, which the handle needs.
        let workspace = queue.allocate::<u8>(WORKSPACE_BYTES)?;
        // SAFETY: here and below, the types are those of cublasLt.h.
        let handle = unsafe { create!(cublasLtCreate(), cublasLtDestroy) }.map_err(failed)?;
        Ok(Self { handle, queue: queue.clone(), workspace, algorithms: HashMap::new() })
    }

    /// The input must have the type of the layer's weights, and the output that of the epilogue.
    ///
    /// # Safety
    /// `input` must hold `[rows, inputs]`, and `out` have room for `[rows, outputs]`.
    pub unsafe fn apply<I, O>(
        &mut self,
        dense: &Dense,
        rows: usize,
        input: Ptr<I>,
        out: Ptr<O>,
        output: Epilogue,
    ) -> Result<()> {
        assert!(!matches!(dense.operands, Operands::Int8(_)));
        assert_eq!(size_of::<I>(), if dense.fp8().is_some() { 1 } else { 2 });
        assert_eq!(size_of::<O>(), if output == Epilogue::F32 { 4 } else { 2 });
        let (input, out) = (input.address(), out.address());
        let product = Product::new(dense, rows, output).map_err(failed)?;
        // Sizes within an eighth of each other share an algorithm.
        let rounded_rows = rows.next_multiple_of(rows.next_power_of_two().div_ceil(16));
        let algorithm = match self.algorithms.entry((
            [rounded_rows, dense.outputs, dense.inputs],
            dense.fp8().is_some(),
            output,
        )) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let largest = Product::new(dense, rounded_rows, output).map_err(failed)?;
                entry.insert(largest.choose_algorithm(self.handle.0).map_err(failed)?)
            }
        };
        let (scale, beta) = (
            dense.fp8().map_or(1.0, Gains::output_scale),
            f32::from(output == Epilogue::Bf16Added),
        );
        let Product { operation, weights, input: input_layout, out: out_layout } = &product;
        // SAFETY: the layouts describe the dense layer's own buffers and those of the caller.
        unsafe {
            call!(CUBLAS, cublasLtMatmul(
                self.handle.0 => Object,
                operation.0 => Object,
                &scale => &f32,
                dense.weights.ptr().address() => u64,
                weights.0 => Object,
                input => u64,
                input_layout.0 => Object,
                &beta => &f32,
                out => u64,
                out_layout.0 => Object,
                out => u64,
                out_layout.0 => Object,
                algorithm => &sys::cublasLtMatmulAlgo_t,
                self.workspace.ptr().address() => u64,
                WORKSPACE_BYTES => usize,
                self.queue.raw().cast() => Object,
            ))
        }
        .map_err(failed)
    }
}

/// cuBLASLt is column-major, so it computes the transpose: `weightsᵀ × input`.
struct Product {
    operation: Owned,
    weights: Owned,
    input: Owned,
    out: Owned,
}

impl Product {
    fn new(dense: &Dense, rows: usize, output: Epilogue) -> Result<Self, String> {
        use cublasComputeType_t::CUBLAS_COMPUTE_32F;
        use cublasLtEpilogue_t::{CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU_BIAS};
        use cudaDataType::{CUDA_R_8F_E4M3, CUDA_R_16BF, CUDA_R_32F};
        use sys::cublasLtMatmulDescAttributes_t::*;

        // The bias must have the output's type.
        let (out_type, bias, epilogue) = match output {
            Epilogue::Bf16 | Epilogue::Bf16Added => {
                (CUDA_R_16BF, dense.bias_bf16.ptr().address(), CUBLASLT_EPILOGUE_BIAS)
            }
            Epilogue::Bf16Relu => {
                (CUDA_R_16BF, dense.bias_bf16.ptr().address(), CUBLASLT_EPILOGUE_RELU_BIAS)
            }
            Epilogue::F32 => (CUDA_R_32F, dense.bias_f32.ptr().address(), CUBLASLT_EPILOGUE_BIAS),
        };
        // SAFETY: the call only makes an object.
        let operation = unsafe {
            create!(
                cublasLtMatmulDescCreate(CUBLAS_COMPUTE_32F => cublasComputeType_t, CUDA_R_32F => cudaDataType),
                cublasLtMatmulDescDestroy
            )?
        };
        // SAFETY: the descriptor is live, and cuBLASLt checks the value's size.
        let set = |attribute, value: &[u8]| unsafe {
            call!(CUBLAS, cublasLtMatmulDescSetAttribute(
                operation.0 => Object,
                attribute => sys::cublasLtMatmulDescAttributes_t,
                value.as_ptr() => *const u8,
                value.len() => usize,
            ))
        };
        const TRANSPOSE: i32 = 1;
        set(CUBLASLT_MATMUL_DESC_TRANSA, &TRANSPOSE.to_ne_bytes())?;
        set(CUBLASLT_MATMUL_DESC_EPILOGUE, &(epilogue as u32).to_ne_bytes())?;
        set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias.to_ne_bytes())?;
        set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, &[dense.fp8().is_some().into()])?;

        let operands = if dense.fp8().is_some() { CUDA_R_8F_E4M3 } else { CUDA_R_16BF };
        // SAFETY: the call only makes an object.
        let layout = |kind, width: usize, rows: usize| unsafe {
            create!(
                cublasLtMatrixLayoutCreate(kind => cudaDataType, width => usize, rows => usize, width => usize),
                cublasLtMatrixLayoutDestroy
            )
        };
        Ok(Self {
            operation,
            weights: layout(operands, dense.inputs, dense.outputs)?,
            input: layout(operands, dense.inputs, rows)?,
            out: layout(out_type, dense.outputs, rows)?,
        })
    }

    fn choose_algorithm(&self, handle: Object) -> Result<sys::cublasLtMatmulAlgo_t, String> {
        use sys::cublasLtMatmulPreferenceAttributes_t as Preference;
        let Self { operation, weights, input, out } = self;
        let (mut choice, mut count) = (MaybeUninit::uninit(), 0);
        // SAFETY: all the objects are live, the attribute is a u64, and a choice that is counted is written.
        unsafe {
            let preference =
                create!(cublasLtMatmulPreferenceCreate(), cublasLtMatmulPreferenceDestroy)?;
            call!(CUBLAS, cublasLtMatmulPreferenceSetAttribute(
                preference.0 => Object,
                Preference::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES => Preference,
                &(WORKSPACE_BYTES as u64) => &u64,
                size_of::<u64>() => usize,
            ))?;
            call!(CUBLAS, cublasLtMatmulAlgoGetHeuristic(
                handle => Object,
                operation.0 => Object,
                weights.0 => Object,
                input.0 => Object,
                out.0 => Object,
                out.0 => Object,
                preference.0 => Object,
                1 => c_int,
                choice.as_mut_ptr() => *mut sys::cublasLtMatmulHeuristicResult_t,
                &mut count => &mut c_int,
            ))?;
            (count > 0).then(|| (*choice.as_ptr()).algo).ok_or("it has no such product".into())
        }
    }
}

fn failed(why: String) -> Error {
    let remedy = "check its CUDA version against the driver's, set fp8: false, or use --device cpu";
    Error::Device(format!("cuBLASLt failed ({why}); {remedy}"))
}
