//! Copies a mapped model to the device on several threads. One thread spends most of its time on page
//! faults and on the driver's own copy, and reaches a tenth of the bus's speed.

use std::panic::resume_unwind;
use std::sync::Mutex;
use std::thread;

use half::bf16;

use super::staging::Staging;
use super::{Buffer, Gpu, Ptr, Queue};
use crate::Result;
use crate::support::mapped::Tensor;

const MAX_THREADS: usize = 6;
/// Each thread pins memory for this many values, which takes longer the more there are.
const PART_LEN: usize = 1 << 20;

/// Tensors that have room on the device, but are not there yet.
#[derive(Default)]
pub(super) struct BulkUpload(Vec<(Tensor<bf16>, Ptr<bf16>)>);

impl BulkUpload {
    /// Returns a buffer that [`Self::run`] will fill.
    pub fn add(&mut self, queue: &Queue, tensor: Tensor<bf16>) -> Result<Buffer<bf16>> {
        let buffer = queue.allocate(tensor.len())?;
        self.0.push((tensor, buffer.ptr()));
        Ok(buffer)
    }

    /// Returns when all the tensors are on the device.
    ///
    /// # Safety
    /// All the buffers must still be there, and have been allocated on this `queue`.
    pub unsafe fn run(self, gpu: &Gpu, queue: &Queue) -> Result<()> {
        queue.synchronize()?;
        let parts = self.0.iter().flat_map(|(tensor, target)| {
            let targets = (0..).map(|index| target.offset(index * PART_LEN));
            tensor.chunks(PART_LEN).zip(targets)
        });
        let parts = Mutex::new(parts);
        let next = || parts.lock().expect("no holder panics").next();
        let copy = || {
            let (queue, mut staging) = (Queue::new(gpu)?, Staging::default());
            // SAFETY: each target has room for its part, and nothing else uses it yet.
            std::iter::from_fn(next)
                .try_for_each(|(part, target)| unsafe { staging.upload(&queue, part, target) })
        };
        let values: usize = self.0.iter().map(|(tensor, _)| tensor.len()).sum();
        let cores = thread::available_parallelism().map_or(1, usize::from);
        thread::scope(|scope| {
            // If a helper cannot start, the others do its share.
            let helpers = (1..cores.min(MAX_THREADS).min(values / PART_LEN))
                .filter_map(|_| thread::Builder::new().spawn_scoped(scope, copy).ok());
            let helpers = Vec::from_iter(helpers);
            copy()?;
            helpers.into_iter().try_for_each(|it| it.join().unwrap_or_else(|it| resume_unwind(it)))
        })
    }
}
