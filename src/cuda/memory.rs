//! Device memory, with the type of what it holds.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use cudarc::driver::CudaSlice;

/// A value in FP8's e4m3 format.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Fp8(u8);

/// A pointer to values on a device, as a kernel takes it. Like a raw pointer, it owns nothing, and
/// only its use in a launch is unsafe.
#[repr(transparent)]
pub(crate) struct Ptr<T>(u64, PhantomData<fn() -> T>);

/// A device allocation. It is freed in stream order on the queue that allocated it.
pub(crate) struct Buffer<T> {
    pub(super) bytes: CudaSlice<u8>,
    ptr: Ptr<T>,
}

impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

impl<T> Default for Ptr<T> {
    fn default() -> Self {
        Self::NULL
    }
}

// SAFETY: it is a `u64` and nothing else.
unsafe impl<T> Zeroable for Ptr<T> {}
// SAFETY: as above.
unsafe impl<T: 'static> Pod for Ptr<T> {}

impl<T> Ptr<T> {
    pub const NULL: Self = Self(0, PhantomData);

    pub fn at(address: u64) -> Self {
        Self(address, PhantomData)
    }

    /// Points `count` values further on.
    pub fn offset(self, count: usize) -> Self {
        Self(self.0 + (count * size_of::<T>()) as u64, PhantomData)
    }

    /// Reinterprets the same memory as values of another type.
    pub fn cast<U>(self) -> Ptr<U> {
        Ptr(self.0, PhantomData)
    }

    /// Returns the raw address, which NVIDIA's libraries take.
    pub fn address(self) -> u64 {
        self.0
    }
}

impl<T> Buffer<T> {
    pub(super) fn new(bytes: CudaSlice<u8>, address: u64) -> Self {
        Self { bytes, ptr: Ptr(address, PhantomData) }
    }

    pub fn ptr(&self) -> Ptr<T> {
        self.ptr
    }

    pub(super) fn into_bytes(self) -> Buffer<u8> {
        Buffer { bytes: self.bytes, ptr: self.ptr.cast() }
    }
}
