//! A stream, its memory, and launches on it.

use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{
    CudaEvent, CudaFunction, CudaSlice, CudaStream, DevicePtr, DriverError, PinnedHostSlice,
    result, sys,
};

use super::{Gpu, OrDevice};
use crate::Result;

/// A place in device memory. 0 is null.
pub(crate) type Address = u64;

/// Work on one queue runs in order, so a buffer may be dropped as soon as its last use is queued.
#[derive(Clone)]
pub(crate) struct Queue {
    stream: Arc<CudaStream>,
}

pub(crate) struct Buffer {
    bytes: CudaSlice<u8>,
    pub address: Address,
}

/// Blocks in x, y and z; threads in a block; bytes of dynamic shared memory.
#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    pub grid: [usize; 3],
    pub threads: usize,
    pub shared_bytes: usize,
}

impl Geometry {
    pub fn new(grid: [usize; 3], threads: usize) -> Self {
        Self { grid, threads, shared_bytes: 0 }
    }
}

impl Queue {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Self::with_priority(gpu, 0)
    }

    /// Its blocks start before those that wait on other queues.
    pub fn urgent(gpu: &Gpu) -> Result<Self> {
        Self::with_priority(gpu, -1)
    }

    /// CUDA's lowest priority is 0.
    fn with_priority(gpu: &Gpu, priority: i32) -> Result<Self> {
        let priority = if gpu.gives_way { priority } else { priority - 2 };
        Ok(Self { stream: gpu.context.new_stream_with_priority(priority).or_device()? })
    }

    pub fn raw(&self) -> sys::CUstream {
        self.stream.cu_stream()
    }

    /// Room for `len` values, uninitialised.
    pub fn allocate<T>(&self, len: usize) -> Result<Buffer> {
        self.bytes(len * size_of::<T>()).or_device()
    }

    /// `None` if the device has no room, which leaves it usable.
    pub fn try_allocate(&self, bytes: usize) -> Result<Option<Buffer>> {
        match self.bytes(bytes) {
            Err(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Ok(None),
            other => other.map(Some).or_device(),
        }
    }

    fn bytes(&self, len: usize) -> Result<Buffer, DriverError> {
        // SAFETY: any bytes are valid, and kernels write what they later read.
        let bytes = unsafe { self.stream.alloc::<u8>(len.max(1)) }?;
        let address = bytes.device_ptr(&self.stream).0;
        Ok(Buffer { bytes, address })
    }

    /// For what each step allocates. With few distinct sizes, the pool can reuse what is freed.
    pub fn scratch<T>(&self, len: usize) -> Result<Buffer> {
        self.allocate::<T>(len.next_power_of_two())
    }

    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer> {
        let mut buffer = self.allocate::<T>(values.len())?;
        self.write(&mut buffer, 0, values)?;
        Ok(buffer)
    }

    /// To a byte of the buffer.
    pub fn write<T: Pod>(&self, buffer: &mut Buffer, start: usize, values: &[T]) -> Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let mut target = buffer.bytes.slice_mut(start..start + bytes.len());
        self.stream.memcpy_htod(bytes, &mut target).or_device()
    }

    /// Waits for the queue, and returns the first `len` values of the buffer.
    pub fn download<T: Pod>(&self, buffer: &Buffer, len: usize) -> Result<Vec<T>> {
        self.read(buffer, 0, len)
    }

    /// The same from a byte of the buffer.
    pub fn read<T: Pod>(&self, buffer: &Buffer, start: usize, len: usize) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); len];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
        self.stream
            .memcpy_dtoh(&buffer.bytes.slice(start..start + bytes.len()), bytes)
            .or_device()?;
        self.synchronize().map(|()| values)
    }

    pub fn synchronize(&self) -> Result<()> {
        self.stream.synchronize().or_device()
    }

    /// An event for the work that is queued so far. A thread that waits for it sleeps.
    pub fn mark(&self) -> Result<CudaEvent> {
        self.stream.record_event(Some(sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC)).or_device()
    }

    pub fn wait_for(&self, event: &CudaEvent) -> Result<()> {
        self.stream.wait(event).or_device()
    }

    /// Each argument is an address, a count, or a float's bits; a narrower parameter takes the low
    /// bytes. A struct takes as many as it is long, and so must be the only parameter.
    ///
    /// # Safety
    /// The arguments must be those that the kernel declares, and each address must lead to as much
    /// memory as the kernel's comment says.
    pub unsafe fn launch(
        &self,
        kernel: &CudaFunction,
        geometry: Geometry,
        arguments: &[u64],
    ) -> Result<()> {
        let Geometry { grid: [x, y, z], threads, shared_bytes } = geometry;
        if x * y * z == 0 {
            return Ok(());
        }
        self.stream.context().bind_to_thread().or_device()?;
        let first = arguments.as_ptr().cast_mut();
        let mut pointers: Vec<_> =
            (0..arguments.len()).map(|index| first.wrapping_add(index).cast()).collect();
        let (grid, block) = ((x as u32, y as u32, z as u32), (threads as u32, 1, 1));
        // SAFETY: the driver only reads the arguments, and the caller vouches for them.
        unsafe {
            result::launch_kernel(
                kernel.cu_function(),
                grid,
                block,
                shared_bytes as u32,
                self.raw(),
                &mut pointers,
            )
        }
        .or_device()
    }
}

/// Pinned host memory, from which a copy does not hold up the thread that queues it.
#[derive(Default)]
pub(super) struct Staging {
    // Before the memory, so that it is dropped first.
    in_flight: Option<Copying>,
    memory: Option<PinnedHostSlice<u8>>,
}

/// Waits for a copy when it is dropped.
struct Copying(CudaEvent);

impl Drop for Copying {
    fn drop(&mut self) {
        // A failed device is reported by the next call that is made to it.
        self.0.synchronize().ok();
    }
}

impl Staging {
    /// Waits for the queue, and returns the first `len` values of the buffer.
    pub fn download<T: Pod>(&mut self, queue: &Queue, buffer: &Buffer, len: usize) -> Result<&[T]> {
        let bytes = self.room(queue, len * size_of::<T>())?;
        queue.stream.memcpy_dtoh(&buffer.bytes.slice(..bytes.len()), bytes).or_device()?;
        queue.synchronize().map(|()| bytemuck::cast_slice(bytes))
    }

    fn room(&mut self, queue: &Queue, len: usize) -> Result<&mut [u8]> {
        self.in_flight = None;
        let memory = match self.memory.take().filter(|memory| memory.len() >= len) {
            Some(memory) => memory,
            // SAFETY: any bytes are valid. Without flags the memory is cached, so it is quick to read.
            None => unsafe {
                queue.stream.context().alloc_pinned_with_flags(len.next_power_of_two(), 0)
            }
            .or_device()?,
        };
        Ok(&mut self.memory.insert(memory).as_mut_slice().or_device()?[..len])
    }

    /// Uploads `parts` end to end, after waiting for the copy before to finish.
    pub fn upload(&mut self, queue: &Queue, parts: &[&[u8]]) -> Result<Buffer> {
        let len: usize = parts.iter().map(|part| part.len()).sum();
        let bytes = self.room(queue, len)?;
        let mut rest = &mut *bytes;
        for part in parts {
            rest.split_off_mut(..part.len()).expect("the parts fit").copy_from_slice(part);
        }
        let buffer = queue.scratch::<u8>(len)?;
        // SAFETY: the buffer is long enough, and `in_flight` guards the bytes until they are copied.
        unsafe { result::memcpy_htod_async(buffer.address, bytes, queue.raw()) }.or_device()?;
        self.in_flight = Some(Copying(queue.mark()?));
        Ok(buffer)
    }
}
