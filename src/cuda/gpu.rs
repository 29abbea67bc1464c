//! Opening a card.

use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute;
use cudarc::driver::{CudaContext, result, sys};
use tracing::info;

use super::error::{OrDevice, describe};
use super::libraries::{ADA, LIBRARIES, Library, LibraryVersions, driver_version, has_nvidia_card};
use crate::{Device, Error, Priority, Result};

/// Ampere is the first architecture with bf16 tensor cores.
const OLDEST_CAPABILITY: (i32, i32) = (8, 0);
const OLDEST_DRIVER: i32 = 12;

#[derive(Clone)]
pub(crate) struct Gpu {
    pub(super) context: Arc<CudaContext>,
    pub(super) capability: (i32, i32),
    pub name: String,
    has_fp8: bool,
    /// The priority of the queues that are made with this handle.
    pub(super) priority: Priority,
}

impl Gpu {
    /// Opens the card that `device` asks for, or returns `None` if the CPU is to be used.
    pub fn choose(device: Device) -> Result<Option<Self>> {
        match device {
            Device::Cpu => Ok(None),
            Device::Cuda(ordinal) => Self::open(ordinal).map(Some),
            Device::Auto if !has_nvidia_card() => Ok(None),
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
        let versions = LibraryVersions::find();
        versions.check(capability).map_err(unusable)?;
        let has_fp8 = versions.has_fp8(capability);
        if capability == ADA && !has_fp8 {
            info!(
                "the {name} would be faster in FP8, which needs the cuBLASLt of CUDA 12.1 Update 1 or later"
            );
        }
        // SAFETY: cudarc would order the uses of a buffer across streams, but only those that it
        // sees, and our kernels take raw pointers. So this module orders them itself. A buffer is
        // used on the queue that allocated it, with three exceptions. A batch's samples and tables
        // pass from the copy queue to the encoder's, and its logits from there to the decoder's,
        // each with an event. Weights are read by many queues, but only after their upload has been
        // waited for. None of these is freed until the queues that use it have finished with it.
        unsafe { context.disable_event_tracking() };
        keep_freed_memory(&context)?;
        Ok(Self { context, capability, name, has_fp8, priority: Priority::Normal })
    }

    /// Returns the number of cards. The caller must have checked that the driver's library is
    /// present.
    pub fn count() -> Result<usize, String> {
        let (version, _) = driver_version();
        let count = CudaContext::device_count().map_err(|error| {
            format!("the driver does not start ({}); check `nvidia-smi`", describe(error))
        })?;
        if version < OLDEST_DRIVER {
            return Err(format!("the driver is for CUDA {version}; install one for 12 or later"));
        }
        Ok(count as usize)
    }

    /// Returns a handle to the same card, whose queues have this priority.
    pub fn with_priority(&self, priority: Priority) -> Self {
        Self { priority, ..self.clone() }
    }

    /// Makes this card's context the thread's for the `work`, and then gives the thread back the one that it had.
    /// Another library may have left it with none, or with that of another card.
    pub fn in_context(&self, work: impl FnOnce()) {
        // SAFETY: the context is live, and is taken off the thread's stack only if it was put there.
        unsafe {
            let pushed = sys::cuCtxPushCurrent_v2(self.context.cu_ctx()).result();
            work();
            pushed.and_then(|()| sys::cuCtxPopCurrent_v2(&mut std::ptr::null_mut()).result()).ok();
        }
    }

    pub fn ordinal(&self) -> usize {
        self.context.ordinal()
    }

    /// Returns the free and the total memory, in bytes.
    pub fn memory(&self) -> Result<(usize, usize)> {
        self.context.mem_get_info().or_device()
    }

    pub fn has_fp8(&self) -> bool {
        self.has_fp8
    }

    pub(super) fn is_hopper(&self) -> bool {
        self.capability == (9, 0)
    }

    pub fn multiprocessors(&self) -> Result<usize> {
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
