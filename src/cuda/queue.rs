//! A stream, its memory, and launches on it.

use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{
    CudaEvent, CudaFunction, CudaGraph, CudaSlice, CudaStream, DevicePtr, DriverError, result, sys,
};

use super::{Gpu, OrDevice};
use crate::Result;

/// A place in device memory. 0 is null.
pub(crate) type Address = u64;

/// Work on one queue runs in order, so a buffer may be dropped as soon as its last use is queued.
#[derive(Clone)]
pub(crate) struct Queue {
    pub(super) stream: Arc<CudaStream>,
}

pub(crate) struct Buffer {
    pub(super) bytes: CudaSlice<u8>,
    pub address: Address,
}

/// Launches that are queued again as one, without the host's time for each.
pub(super) struct Recording(CudaGraph);

// SAFETY: a graph is tied to a device. It must not be used from two threads at once, and is not `Sync`.
unsafe impl Send for Recording {}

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

    /// The first `bytes`.
    pub(super) fn copy(&self, from: &Buffer, to: &mut Buffer, bytes: usize) -> Result<()> {
        self.stream
            .memcpy_dtod(&from.bytes.slice(..bytes), &mut to.bytes.slice_mut(..bytes))
            .or_device()
    }

    /// Records what `work` queues, without running it. It must launch something, and not allocate.
    /// What other threads queue or free meanwhile would be recorded too, so they must not know this queue.
    pub(super) fn record(&self, work: impl FnOnce() -> Result<()>) -> Result<Recording> {
        self.stream.context().bind_to_thread().or_device()?;
        self.stream
            .begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)
            .or_device()?;
        let worked = work();
        let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
        let graph = self.stream.end_capture(flags).or_device();
        worked.and(graph).map(|graph| Recording(graph.expect("something was launched")))
    }

    /// # Safety
    /// The buffers of the recorded launches must still be there.
    pub(super) unsafe fn replay(&self, recording: &Recording) -> Result<()> {
        self.stream.context().bind_to_thread().or_device()?;
        // SAFETY: both handles are live.
        unsafe { result::graph::launch(recording.0.cu_graph_exec(), self.raw()) }.or_device()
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
