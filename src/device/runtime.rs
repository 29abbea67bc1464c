//! A device's actors, and how engines come to share them.

use std::sync::{Arc, Mutex, Weak};
use std::thread::available_parallelism;

use super::Backend;
use super::cpu::{self, CpuBackend};
use super::cuda::{self, CudaBackend};
use crate::cuda::Gpu;
use crate::model::Precision;
use crate::pipeline::Pipeline;
use crate::{Device, Priority, Result};

/// The frames that a live window encodes by default.
const LIVE_WINDOW_FRAMES: usize = 32;

/// The runtimes that are in use. Each ends with the last engine or stream that has it.
static RUNTIMES: Mutex<Vec<(RuntimeKey, Weak<Runtime>)>> = Mutex::new(Vec::new());

/// Engines that ask for different numbers of threads cannot share them, so each number has a runtime.
/// An engine that lists the CPU several times gets a set of threads for each `entry`.
#[derive(Clone, Copy, PartialEq)]
enum RuntimeKey {
    Cpu { threads: usize, entry: usize },
    Cuda { ordinal: usize },
}

pub(crate) struct Runtime {
    /// For each set of threads, from its first use on. A step that has begun cannot be interrupted, so
    /// background jobs have actors of their own, which the system and the GPU schedule last.
    pipelines: Mutex<[Option<Arc<Pipeline>>; 2]>,
    backend: Box<dyn Backend>,
}

impl Runtime {
    /// Returns the device's runtime, and starts it if it is not in use. On the CPU the network gets
    /// so many `threads`, or one for each core if that is 0. `entry` is its place in an engine's list
    /// of devices.
    pub fn of(device: Device, threads: usize, entry: usize) -> Result<Arc<Self>> {
        let gpu = Gpu::choose(device)?;
        let threads =
            if threads == 0 { available_parallelism().map_or(1, usize::from) } else { threads };
        let key = match &gpu {
            Some(gpu) => RuntimeKey::Cuda { ordinal: gpu.ordinal() },
            None => RuntimeKey::Cpu { threads, entry },
        };
        let mut runtimes = RUNTIMES.lock().expect("no holder panics");
        runtimes.retain(|(_, runtime)| runtime.strong_count() > 0);
        let in_use = runtimes.iter().find(|(own, _)| *own == key);
        if let Some(runtime) = in_use.and_then(|(_, runtime)| runtime.upgrade()) {
            return Ok(runtime);
        }
        let runtime = match gpu {
            Some(gpu) => Self::new(CudaBackend::new(gpu)?),
            None => Self::new(CpuBackend::new(threads)),
        };
        runtimes.push((key, Arc::downgrade(&runtime)));
        Ok(runtime)
    }

    pub fn new(backend: impl Backend + 'static) -> Arc<Self> {
        Arc::new(Self { pipelines: Mutex::default(), backend: Box::new(backend) })
    }

    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    pub fn pipeline(&self, priority: Priority) -> Result<Arc<Pipeline>> {
        let pipeline = &mut self.pipelines.lock().expect("no holder panics")[priority.threads()];
        if let Some(pipeline) = pipeline {
            return Ok(pipeline.clone());
        }
        let traits = self.backend.traits();
        let spare_frames = match priority {
            Priority::Background => usize::MAX,
            _ => traits.windows_per_step * LIVE_WINDOW_FRAMES,
        };
        let started = Pipeline::start(priority, traits.queued_jobs, spare_frames)?;
        Ok(pipeline.insert(Arc::new(started)).clone())
    }
}

/// The precision that checkpoints are converted to for a GPU, or for the CPU if there is none.
pub(crate) fn precision_for(gpu: Option<&Gpu>) -> Precision {
    if gpu.is_some() { cuda::PRECISION } else { cpu::PRECISION }
}
