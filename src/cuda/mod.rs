//! The CUDA back end: the host's side of the kernels in `kernels/`.
//!
//! The driver, NVRTC and cuBLASLt are loaded when first needed, so that one binary runs with or
//! without them.

mod blas;
mod compile;
mod encoder;
mod fp8;
pub(crate) mod operations;
mod queue;
mod scores;
mod search;
mod spaces;
mod staging;
mod state;
mod tables;
#[cfg(test)]
mod tests;
mod transducer;
mod weights;

use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute;
use cudarc::driver::{CudaContext, DriverError, result, sys};
use tracing::info;

use crate::{Device, Error, Result};
pub(crate) use encoder::{Encoder, Logits};
pub(crate) use operations::Operations;
pub(crate) use queue::{Address, Buffer, Geometry};
pub(crate) use scores::{Scores, Shortlister};
pub(crate) use search::Search;
pub(crate) use transducer::Predictor;

pub(crate) const WARP: usize = 32;

/// Ampere: the first with bf16 tensor cores.
const OLDEST_CAPABILITY: (i32, i32) = (8, 0);
/// Ada.
const FP8_CAPABILITY: (i32, i32) = (8, 9);
const OLDEST_DRIVER: i32 = 12_000;

/// A library that the back end needs.
pub(crate) struct Library {
    pub name: &'static str,
    pub remedy: &'static str,
    is_present: unsafe fn() -> bool,
}

pub(crate) const LIBRARIES: [Library; 3] = [
    Library {
        name: "the NVIDIA driver (libcuda)",
        remedy: "install it, or start the container with --gpus all",
        is_present: sys::is_culib_present,
    },
    Library {
        name: "NVRTC (libnvrtc)",
        remedy: "install CUDA 12 or 13, or add its lib folder to LD_LIBRARY_PATH",
        is_present: cudarc::nvrtc::sys::is_culib_present,
    },
    Library {
        name: "cuBLASLt (libcublasLt)",
        remedy: "install CUDA 12 or 13, or add its lib folder to LD_LIBRARY_PATH",
        is_present: cudarc::cublaslt::sys::is_culib_present,
    },
];

impl Library {
    /// cudarc panics when it calls into a missing library, so this comes first.
    pub fn is_present(&self) -> bool {
        // SAFETY: this loads one of NVIDIA's libraries, whose initialisers have no preconditions.
        unsafe { (self.is_present)() }
    }
}

#[derive(Clone)]
pub(crate) struct Gpu {
    context: Arc<CudaContext>,
    capability: (i32, i32),
    pub name: String,
    /// Whether its queues come after those of other handles to the card.
    pub gives_way: bool,
}

impl Gpu {
    /// `None` stands for the CPU.
    pub fn choose(device: Device) -> Result<Option<Self>> {
        match device {
            Device::Cpu => Ok(None),
            Device::Cuda(ordinal) => Self::open(ordinal).map(Some),
            Device::Auto => {
                Ok(Self::open(0).inspect_err(|why| info!("using the CPU, as {why}")).ok())
            }
        }
    }

    /// Fails with the reason and its remedy.
    pub fn open(ordinal: usize) -> Result<Self> {
        let unusable = |why: String| Error::Device(format!("cuda:{ordinal} cannot be used: {why}"));
        if let Some(Library { name, remedy, .. }) =
            LIBRARIES.iter().find(|library| !library.is_present())
        {
            return Err(unusable(format!("{name} is not found; {remedy}")));
        }
        let count = Self::count().map_err(unusable)?;
        if ordinal >= count {
            return Err(unusable(format!(
                "there are {count} GPUs, numbered from 0; see `sayso doctor`"
            )));
        }
        let context = CudaContext::new(ordinal).or_device()?;
        let (name, capability) =
            (context.name().or_device()?, context.compute_capability().or_device()?);
        if capability < OLDEST_CAPABILITY {
            return Err(unusable(format!("the {name} is older than Ampere; use --device cpu")));
        }
        // SAFETY: each buffer is used on one stream, but for scores, which cross with an event.
        unsafe { context.disable_event_tracking() };
        keep_freed_memory(&context)?;
        Ok(Self { context, capability, name, gives_way: false })
    }

    /// The driver's library must be present.
    pub fn count() -> Result<usize, String> {
        let mut version = 0;
        // SAFETY: the call writes one integer, and may come before the driver is initialised.
        unsafe { sys::cuDriverGetVersion(&mut version) };
        let count = CudaContext::device_count().map_err(|error| {
            format!("the driver does not start ({}); check `nvidia-smi`", describe(error))
        })?;
        if version < OLDEST_DRIVER {
            return Err(format!(
                "the driver is for CUDA {}; install one for 12 or later",
                version / 1000
            ));
        }
        Ok(count as usize)
    }

    /// Free and total, in bytes.
    pub fn memory(&self) -> Result<(usize, usize)> {
        self.context.mem_get_info().or_device()
    }

    pub fn has_fp8(&self) -> bool {
        self.capability >= FP8_CAPABILITY
    }

    fn is_hopper(&self) -> bool {
        self.capability == (9, 0)
    }

    fn multiprocessors(&self) -> Result<usize> {
        Ok(self
            .context
            .attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
            .or_device()? as usize)
    }
}

/// Makes the process's pool keep what is freed, so that allocating buffers for each step is cheap.
fn keep_freed_memory(context: &CudaContext) -> Result<()> {
    let mut threshold = u64::MAX;
    // SAFETY: the device is that of a live context, and this attribute is a u64.
    unsafe {
        let pool = result::device::get_default_mem_pool(context.cu_device()).or_device()?;
        let attribute = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        sys::cuMemPoolSetAttribute(pool, attribute, (&raw mut threshold).cast())
            .result()
            .or_device()
    }
}

fn describe(error: DriverError) -> String {
    error
        .error_string()
        .map_or_else(|_| format!("{:?}", error.0), |text| text.to_string_lossy().into())
}

/// Not a `From`, which would make cudarc's types a part of the public API.
trait OrDevice<T> {
    fn or_device(self) -> Result<T>;
}

impl<T> OrDevice<T> for Result<T, DriverError> {
    fn or_device(self) -> Result<T> {
        self.map_err(|error| {
            let remedy = match error.0 {
                sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => "free GPU memory, or lower batch_frames",
                _ => "see `sayso doctor`, or use --device cpu",
            };
            Error::Device(format!("the GPU failed ({}); {remedy}", describe(error)))
        })
    }
}
