//! Dense layers through cuBLASLt: bf16 or FP8 operands, f32 sums, and the bias in the epilogue.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_void;

use cudarc::cublaslt::result::{self, CublasError};
use cudarc::cublaslt::sys::{self, cublasLtEpilogue_t, cudaDataType};

use super::dense::{Dense, Gains};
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
    handle: Owned<sys::cublasLtHandle_t>,
    pub queue: Queue,
    workspace: Buffer<u8>,
    /// The chosen algorithms, keyed by rounded rows, outputs, inputs, FP8 and epilogue. They are
    /// cached because choosing one takes longer than a small product.
    algorithms: HashMap<([usize; 3], bool, Epilogue), sys::cublasLtMatmulAlgo_t>,
}

// SAFETY: a cuBLASLt handle is tied to a device, not to a thread.
unsafe impl Send for Blas {}

/// One of cuBLASLt's objects, and the function that destroys it.
struct Owned<T: Copy>(T, unsafe fn(T) -> Result<(), CublasError>);

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the object was created by cuBLASLt, and is destroyed only here.
        unsafe { self.1(self.0) }.ok();
    }
}

impl Blas {
    pub fn new(queue: &Queue) -> Result<Self> {
        // Allocating first makes the device current, which the handle needs.
        let workspace = queue.allocate::<u8>(WORKSPACE_BYTES)?;
        let handle = Owned(result::create_handle().map_err(failed)?, result::destroy_handle);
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
        assert_eq!(size_of::<I>(), if dense.fp8.is_some() { 1 } else { 2 });
        assert_eq!(size_of::<O>(), if output == Epilogue::F32 { 4 } else { 2 });
        let (input, out) = (input.address(), out.address());
        let product = Product::new(dense, rows, output).map_err(failed)?;
        // Sizes within an eighth of each other share an algorithm.
        let rounded_rows = rows.next_multiple_of(rows.next_power_of_two().div_ceil(16));
        let algorithm = match self.algorithms.entry((
            [rounded_rows, dense.outputs, dense.inputs],
            dense.fp8.is_some(),
            output,
        )) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let largest = Product::new(dense, rounded_rows, output).map_err(failed)?;
                entry.insert(largest.choose_algorithm(self.handle.0).map_err(failed)?)
            }
        };
        let (scale, beta) =
            (dense.fp8.map_or(1.0, Gains::output_scale), f32::from(output == Epilogue::Bf16Added));
        let Product { operation, weights, input: input_layout, out: out_layout } = &product;
        // SAFETY: the layouts describe the dense layer's own buffers and those of the caller.
        unsafe {
            result::matmul(
                self.handle.0,
                operation.0,
                (&raw const scale).cast(),
                (&raw const beta).cast(),
                dense.weights.ptr().address() as *const c_void,
                weights.0,
                input as *const c_void,
                input_layout.0,
                out as *const c_void,
                out_layout.0,
                out as *mut c_void,
                out_layout.0,
                algorithm,
                self.workspace.ptr().address() as *mut c_void,
                WORKSPACE_BYTES,
                self.queue.raw().cast(),
            )
        }
        .map_err(failed)
    }
}

/// cuBLASLt is column-major, so it computes the transpose: `weightsᵀ × input`.
struct Product {
    operation: Owned<sys::cublasLtMatmulDesc_t>,
    weights: Owned<sys::cublasLtMatrixLayout_t>,
    input: Owned<sys::cublasLtMatrixLayout_t>,
    out: Owned<sys::cublasLtMatrixLayout_t>,
}

impl Product {
    fn new(dense: &Dense, rows: usize, output: Epilogue) -> Result<Self, CublasError> {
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
        let operation =
            result::create_matmul_desc(sys::cublasComputeType_t::CUBLAS_COMPUTE_32F, CUDA_R_32F)?;
        let operation = Owned(operation, result::destroy_matmul_desc);
        let set = |attribute, value: &[u8]| {
            // SAFETY: the descriptor is live, and cuBLASLt checks the value's size.
            unsafe {
                result::set_matmul_desc_attribute(
                    operation.0,
                    attribute,
                    value.as_ptr().cast(),
                    value.len(),
                )
            }
        };
        const TRANSPOSE: i32 = 1;
        set(CUBLASLT_MATMUL_DESC_TRANSA, &TRANSPOSE.to_ne_bytes())?;
        set(CUBLASLT_MATMUL_DESC_EPILOGUE, &(epilogue as u32).to_ne_bytes())?;
        set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias.to_ne_bytes())?;
        set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, &[dense.fp8.is_some().into()])?;

        let operands = if dense.fp8.is_some() { CUDA_R_8F_E4M3 } else { CUDA_R_16BF };
        let layout = |kind, width: usize, rows: usize| {
            let layout =
                result::create_matrix_layout(kind, width as u64, rows as u64, width as i64)?;
            Ok(Owned(layout, result::destroy_matrix_layout))
        };
        Ok(Self {
            operation,
            weights: layout(operands, dense.inputs, dense.outputs)?,
            input: layout(operands, dense.inputs, rows)?,
            out: layout(out_type, dense.outputs, rows)?,
        })
    }

    fn choose_algorithm(
        &self,
        handle: sys::cublasLtHandle_t,
    ) -> Result<sys::cublasLtMatmulAlgo_t, CublasError> {
        let preference = Owned(result::create_matmul_pref()?, result::destroy_matmul_pref);
        let attribute =
            sys::cublasLtMatmulPreferenceAttributes_t::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES;
        let bytes = (WORKSPACE_BYTES as u64).to_ne_bytes();
        let Self { operation, weights, input, out } = self;
        // SAFETY: all the objects are live, and the attribute is a u64.
        unsafe {
            result::set_matmul_pref_attribute(
                preference.0,
                attribute,
                bytes.as_ptr().cast(),
                bytes.len(),
            )?;
            result::get_matmul_algo_heuristic(
                handle,
                operation.0,
                weights.0,
                input.0,
                out.0,
                out.0,
                preference.0,
            )
            .map(|choice| choice.algo)
        }
    }
}

fn failed(error: CublasError) -> Error {
    let remedy = "check its CUDA version against the driver's, set fp8: false, or use --device cpu";
    Error::Device(format!("cuBLASLt failed ({:?}); {remedy}", error.0))
}
