//! A CUDA stream, with its allocations, copies and launches. It is called a queue here, because a
//! stream elsewhere in the crate is a stream of audio.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use bytemuck::{NoUninit, Pod, cast_slice};
use cudarc::driver::{
    CudaEvent, CudaGraph, CudaSlice, CudaStream, DevicePtr, DriverError, result, sys,
};

use super::error::OrDevice;
use super::launch::{Kernel, KernelArguments};
use super::{Buffer, Geometry, Gpu, Ptr};
use crate::{Priority, Result};

/// Work on one queue runs in order, so a buffer may be dropped as soon as its last use is queued.
#[derive(Clone)]
pub(crate) struct Queue {
    pub(super) stream: Arc<CudaStream>,
}

/// A CUDA graph, which queues many launches for the host's cost of one.
pub(super) struct CapturedGraph(CudaGraph);

// SAFETY: a graph is tied to a device. It must not be used from two threads at once, and is not
// `Sync`.
unsafe impl Send for CapturedGraph {}

impl Queue {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Self::with_priority(gpu, 0)
    }

    /// Makes a high-priority queue, whose blocks start before those that wait on other queues.
    pub fn urgent(gpu: &Gpu) -> Result<Self> {
        Self::with_priority(gpu, -1)
    }

    /// In CUDA a lower number is a higher priority, and 0 is the lowest priority.
    fn with_priority(gpu: &Gpu, priority: i32) -> Result<Self> {
        let priority = if gpu.priority == Priority::Background { priority } else { priority - 2 };
        Ok(Self { stream: gpu.context.new_stream_with_priority(priority).or_device()? })
    }

    /// # Safety
    /// The `stream` must be one of this card's primary context, and must outlive the queue and its buffers.
    pub unsafe fn borrowed(gpu: &Gpu, stream: *mut c_void) -> Self {
        // SAFETY: the caller guarantees that.
        Self { stream: unsafe { gpu.context.wrap_borrowed_stream(stream.cast()) } }
    }

    pub fn raw(&self) -> sys::CUstream {
        self.stream.cu_stream()
    }

    /// Allocates `len` values, uninitialised.
    pub fn allocate<T>(&self, len: usize) -> Result<Buffer<T>> {
        self.allocate_bytes(len * size_of::<T>()).or_device()
    }

    /// Like [`Self::allocate`], but returns `None` if the device is out of memory. The device stays
    /// usable.
    pub fn try_allocate<T>(&self, len: usize) -> Result<Option<Buffer<T>>> {
        match len.checked_mul(size_of::<T>()).map(|bytes| self.allocate_bytes(bytes)) {
            Some(Err(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY))) => Ok(None),
            other => other.transpose().or_device(),
        }
    }

    fn allocate_bytes<T>(&self, len: usize) -> Result<Buffer<T>, DriverError> {
        // SAFETY: any bytes are valid, and kernels write what they later read.
        let bytes = unsafe { self.stream.alloc::<u8>(len.max(1)) }?;
        let address = bytes.device_ptr(&self.stream).0;
        Ok(Buffer::new(bytes, address))
    }

    /// Allocates a buffer for one step. Its size is rounded up to a power of two, because the
    /// memory pool can reuse freed buffers when there are few distinct sizes.
    pub fn scratch<T>(&self, len: usize) -> Result<Buffer<T>> {
        self.allocate(len.next_power_of_two())
    }

    pub fn upload<T: NoUninit>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.allocate(values.len())?;
        self.write(&mut buffer, values)?;
        Ok(buffer)
    }

    /// Overwrites the first values of the buffer.
    pub fn write<T: NoUninit>(&self, buffer: &mut Buffer<T>, values: &[T]) -> Result<()> {
        self.copy_in(&mut buffer.bytes, 0, cast_slice(values))
    }

    /// Writes into a buffer of mixed content, from the byte `start` on.
    pub(super) fn write_at<T: Pod>(
        &self,
        buffer: &mut Buffer<u8>,
        start: usize,
        values: &[T],
    ) -> Result<()> {
        self.copy_in(&mut buffer.bytes, start, cast_slice(values))
    }

    /// Waits for the queue, and returns the first `len` values of the buffer.
    pub fn download<T: Pod>(&self, buffer: &Buffer<T>, len: usize) -> Result<Vec<T>> {
        self.copy_out(&buffer.bytes, 0, len)
    }

    /// Like [`Self::download`], for memory that another library has allocated.
    ///
    /// # Safety
    /// The `source` must point to `len` values on this card.
    pub unsafe fn download_from<T: Pod>(&self, source: Ptr<T>, len: usize) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); len];
        self.stream.context().bind_to_thread().or_device()?;
        // SAFETY: the caller guarantees the source, and the target is not used before the copy has ended.
        unsafe { result::memcpy_dtoh_async(&mut values, source.address(), self.raw()) }
            .or_device()?;
        self.synchronize().map(|()| values)
    }

    /// Like [`Self::download`], but reads a buffer of mixed content, from the byte `start` on.
    pub(super) fn read_at<T: Pod>(
        &self,
        buffer: &Buffer<u8>,
        start: usize,
        len: usize,
    ) -> Result<Vec<T>> {
        self.copy_out(&buffer.bytes, start, len)
    }

    fn copy_in(&self, target: &mut CudaSlice<u8>, start: usize, bytes: &[u8]) -> Result<()> {
        self.stream
            .memcpy_htod(bytes, &mut target.slice_mut(start..start + bytes.len()))
            .or_device()
    }

    fn copy_out<T: Pod>(&self, source: &CudaSlice<u8>, start: usize, len: usize) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); len];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
        self.stream.memcpy_dtoh(&source.slice(start..start + bytes.len()), bytes).or_device()?;
        self.synchronize().map(|()| values)
    }

    /// Copies the first `len` values of one buffer to another.
    pub(super) fn copy<T>(&self, from: &Buffer<T>, to: &mut Buffer<T>, len: usize) -> Result<()> {
        let bytes = len * size_of::<T>();
        self.stream
            .memcpy_dtod(&from.bytes.slice(..bytes), &mut to.bytes.slice_mut(..bytes))
            .or_device()
    }

    /// Captures the launches that `work` queues, without running them. `work` must launch
    /// something, and must not allocate. No other thread may have this queue, because whatever it
    /// queued or freed meanwhile would be captured too.
    pub(super) fn capture(&self, work: impl FnOnce() -> Result<()>) -> Result<CapturedGraph> {
        self.stream.context().bind_to_thread().or_device()?;
        self.stream
            .begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)
            .or_device()?;
        let worked = work();
        let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
        let graph = self.stream.end_capture(flags).or_device();
        worked.and(graph).map(|graph| CapturedGraph(graph.expect("something was launched")))
    }

    /// # Safety
    /// The buffers of the captured launches must still be allocated.
    pub(super) unsafe fn launch_graph(&self, graph: &CapturedGraph) -> Result<()> {
        self.stream.context().bind_to_thread().or_device()?;
        // SAFETY: both handles are live.
        unsafe { result::graph::launch(graph.0.cu_graph_exec(), self.raw()) }.or_device()
    }

    pub fn synchronize(&self) -> Result<()> {
        self.stream.synchronize().or_device()
    }

    /// Records an event for the work that is queued so far. A thread that waits for it sleeps.
    pub fn mark(&self) -> Result<CudaEvent> {
        self.stream.record_event(Some(sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC)).or_device()
    }

    pub fn wait_for(&self, event: &CudaEvent) -> Result<()> {
        self.stream.wait(event).or_device()
    }

    /// # Safety
    /// Each pointer among the arguments must lead to as much memory as the kernel's comment says,
    /// with the indices in it in bounds, until the kernel has run.
    pub unsafe fn launch<A: KernelArguments>(
        &self,
        kernel: &Kernel<A>,
        geometry: Geometry,
        arguments: &A,
    ) -> Result<()> {
        let Geometry { grid: [x, y, z], threads, shared_bytes } = geometry;
        if x * y * z == 0 {
            return Ok(());
        }
        self.stream.context().bind_to_thread().or_device()?;
        let mut early_start = sys::CUlaunchAttribute {
            id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
        };
        let config = sys::CUlaunchConfig {
            gridDimX: x as u32,
            gridDimY: y as u32,
            gridDimZ: z as u32,
            blockDimX: threads as u32,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: shared_bytes as u32,
            hStream: self.raw(),
            attrs: &raw mut early_start,
            numAttrs: kernel.starts_early.into(),
        };
        let (function, mut addresses) = (kernel.function.cu_function(), arguments.addresses());
        // SAFETY: the arguments have the types that the kernel declares, the driver only reads
        // them, and the caller guarantees the memory that they point to.
        unsafe { sys::cuLaunchKernelEx(&config, function, addresses.as_mut_ptr(), null_mut()) }
            .result()
            .or_device()
    }
}
