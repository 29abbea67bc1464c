//! Copies through pinned host memory, which do not hold up the thread that queues them.

use std::sync::Mutex;
use std::thread;

use bytemuck::Pod;
use cudarc::driver::{CudaEvent, PinnedHostSlice, result};

use super::error::OrDevice;
use super::{Buffer, Ptr, Queue};
use crate::Result;

/// One thread copies this much in about half a millisecond, which pays for starting another.
const BYTES_PER_THREAD: usize = 3 << 20;
const MAX_COPY_THREADS: usize = 6;

#[derive(Default)]
pub(super) struct Staging(Option<PinnedHostSlice<u8>>);

/// A device buffer that a batch is copied into while other work runs on the device.
#[derive(Default)]
pub(super) struct UploadBuffer {
    // The events are declared before the memory, so that they are dropped, and waited for, first.
    copied: Option<Pending>,
    used: Option<Pending>,
    staging: Staging,
    buffer: Option<Buffer<u8>>,
}

/// An event that is waited for when it is dropped.
struct Pending(CudaEvent);

impl Drop for Pending {
    fn drop(&mut self) {
        // A failed device is reported by the next call that is made to it.
        self.0.synchronize().ok();
    }
}

impl Staging {
    /// Waits for the queue, and returns the first `len` values of the buffer.
    pub fn download<T: Pod>(
        &mut self,
        queue: &Queue,
        buffer: &Buffer<T>,
        len: usize,
    ) -> Result<&[T]> {
        let bytes = self.reserve(queue, len * size_of::<T>())?;
        queue.stream.memcpy_dtoh(&buffer.bytes.slice(..bytes.len()), bytes).or_device()?;
        queue.synchronize().map(|()| bytemuck::cast_slice(bytes))
    }

    /// Copies the `values` to the device, and waits for that.
    ///
    /// # Safety
    /// The `target` must have room for them.
    pub unsafe fn upload<T: Pod>(
        &mut self,
        queue: &Queue,
        values: &[T],
        target: Ptr<T>,
    ) -> Result<()> {
        let bytes = self.reserve(queue, size_of_val(values))?;
        bytes.copy_from_slice(bytemuck::cast_slice(values));
        // SAFETY: the caller guarantees the room, and the bytes stay as they are until the copy has ended.
        unsafe { result::memcpy_htod_async(target.address(), bytes, queue.raw()) }.or_device()?;
        queue.synchronize()
    }

    fn reserve(&mut self, queue: &Queue, len: usize) -> Result<&mut [u8]> {
        let memory = match self.0.take().filter(|memory| memory.len() >= len) {
            Some(memory) => memory,
            // SAFETY: any bytes are valid. Without flags the memory is cached, so it is quick to
            // read.
            None => unsafe {
                queue.stream.context().alloc_pinned_with_flags(len.next_power_of_two(), 0)
            }
            .or_device()?,
        };
        Ok(&mut self.0.insert(memory).as_mut_slice().or_device()?[..len])
    }
}

impl UploadBuffer {
    /// Copies `parts` end to end on the queue `copies`, and makes the queue `user` wait for the
    /// copy.
    pub fn fill(&mut self, copies: &Queue, user: &Queue, parts: &[&[u8]]) -> Result<&Buffer<u8>> {
        self.copied = None;
        let len: usize = parts.iter().map(|part| part.len()).sum();
        let bytes = self.staging.reserve(copies, len)?;
        gather(parts, bytes);
        self.used.as_ref().map_or(Ok(()), |used| copies.wait_for(&used.0))?;
        let buffer = self.buffer.take().filter(|buffer| buffer.bytes.len() >= len);
        let buffer = self.buffer.insert(buffer.map_or_else(|| copies.scratch::<u8>(len), Ok)?);
        // SAFETY: the buffer is long enough, and `copied` guards the bytes until they are copied.
        unsafe { result::memcpy_htod_async(buffer.ptr().address(), bytes, copies.raw()) }
            .or_device()?;
        user.wait_for(&self.copied.insert(Pending(copies.mark()?)).0)?;
        Ok(buffer)
    }

    /// Call this once all the work that reads the buffer is queued on `user`. The next copy waits
    /// for that work.
    pub fn release(&mut self, user: &Queue) -> Result<()> {
        self.used = Some(Pending(user.mark()?));
        Ok(())
    }
}

/// Copies `parts` end to end into `target`. One thread would take half as long for a batch's samples as
/// the GPU takes to encode them.
fn gather(parts: &[&[u8]], mut target: &mut [u8]) {
    let threads = (target.len() / BYTES_PER_THREAD).clamp(1, MAX_COPY_THREADS);
    let place = |part: &&[u8]| target.split_off_mut(..part.len()).expect("the parts fit");
    let pairs = Mutex::new(parts.iter().map(place).zip(parts));
    let next = || pairs.lock().expect("no holder panics").next();
    let copy = || std::iter::from_fn(next).for_each(|(to, from)| to.copy_from_slice(from));
    thread::scope(|scope| {
        // If a helper cannot start, the others do its share.
        (1..threads).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, copy));
        copy();
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_lie_end_to_end_however_many_threads_copy_them() {
        let rng = &mut fastrand::Rng::with_seed(0);
        for longest in [10, BYTES_PER_THREAD / 4] {
            let parts = Vec::from_iter((0..40).map(|_| vec![rng.u8(..); rng.usize(..longest)]));
            let mut found = vec![0; parts.iter().map(Vec::len).sum()];
            gather(&Vec::from_iter(parts.iter().map(Vec::as_slice)), &mut found);
            assert!(found == parts.concat());
        }
    }
}
