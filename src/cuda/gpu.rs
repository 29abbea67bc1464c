//! Finding the libraries, and opening a card.

use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute;
use cudarc::driver::{CudaContext, result, sys};
use tracing::info;

use super::error::{OrDevice, describe};
use crate::{Device, Error, Priority, Result};

/// Ampere is the first architecture with bf16 tensor cores.
const OLDEST_CAPABILITY: (i32, i32) = (8, 0);
/// Ada is the first architecture with FP8.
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
    /// Check this before any other call, because cudarc panics when it calls into a missing
    /// library.
    pub fn is_present(&self) -> bool {
        // SAFETY: this loads one of NVIDIA's libraries, whose initialisers have no preconditions.
        unsafe { (self.is_present)() }
    }
}

#[derive(Clone)]
pub(crate) struct Gpu {
    pub(super) context: Arc<CudaContext>,
    pub(super) capability: (i32, i32),
    pub name: String,
    /// The priority of the queues that are made with this handle.
    pub(super) priority: Priority,
}

impl Gpu {
    /// Opens the card that `device` asks for, or returns `None` if the CPU is to be used.
    pub fn choose(device: Device) -> Result<Option<Self>> {
        match device {
            Device::Cpu => Ok(None),
            Device::Cuda(ordinal) => Self::open(ordinal).map(Some),
            Device::Auto => {
                Ok(Self::open(0).inspect_err(|why| info!("using the CPU, as {why}")).ok())
            }
        }
    }

    /// Opens a card. An error says why it cannot be used, and what to do about it.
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
        // SAFETY: cudarc would order the uses of a buffer across streams, but only those that it
        // sees, and our kernels take raw pointers. So this module orders them itself. A buffer is
        // used on the queue that allocated it, with three exceptions. A batch's samples and tables
        // pass from the copy queue to the encoder's, and its logits from there to the decoder's,
        // each with an event. Weights are read by many queues, but only after their upload has been
        // waited for. None of these is freed until the queues that use it have finished with it.
        unsafe { context.disable_event_tracking() };
        keep_freed_memory(&context)?;
        Ok(Self { context, capability, name, priority: Priority::Normal })
    }

    /// Returns the number of cards. The caller must have checked that the driver's library is
    /// present.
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

    /// Returns a handle to the same card, whose queues have this priority.
    pub fn with_priority(&self, priority: Priority) -> Self {
        Self { priority, ..self.clone() }
    }

    pub fn ordinal(&self) -> usize {
        self.context.ordinal()
    }

    /// Returns the free and the total memory, in bytes.
    pub fn memory(&self) -> Result<(usize, usize)> {
        self.context.mem_get_info().or_device()
    }

    pub fn has_fp8(&self) -> bool {
        self.capability >= FP8_CAPABILITY
    }

    pub(super) fn is_hopper(&self) -> bool {
        self.capability == (9, 0)
    }

    pub(super) fn multiprocessors(&self) -> Result<usize> {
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
