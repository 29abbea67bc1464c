//! Values on a device.

use std::fmt::{self, Debug};
use std::sync::Arc;
use std::{mem, ptr, slice};

use half::f16;

use super::{MAX_LEN, Ops, Ragged, require};
use crate::cuda::{Buffer, Operations, Ptr};
use crate::{Error, Result};

/// The kernels load this many bytes at a time.
const GPU_ALIGNMENT: usize = 16;

mod sealed {
    pub trait Element: bytemuck::Pod + Send + Sync {}

    pub trait Float: Into<f32> {
        /// The index of this type's kernel, in a pair of kernels for f32 and f16.
        #[doc(hidden)]
        const KERNEL_INDEX: usize;
    }
}

/// What an [`Array`] can hold: an integer of 8 to 64 bits, or a float of 16 to 64. It is sealed.
pub trait Element: sealed::Element {}

/// What logits can be: `f32` or [`f16`](struct@f16). It is sealed.
pub trait Float: Element + sealed::Float {}

macro_rules! elements {
    ($($type:ty),*) => { $(impl sealed::Element for $type {} impl Element for $type {})* };
}
elements!(u8, i8, u16, i16, u32, i32, u64, i64, f16, f32, f64);

impl Float for f32 {}
impl sealed::Float for f32 {
    const KERNEL_INDEX: usize = 0;
}

impl Float for f16 {}
impl sealed::Float for f16 {
    const KERNEL_INDEX: usize = 1;
}

/// Values on the device of the [`Ops`] that made them.
pub struct Array<T>(Storage<T>);

enum Storage<T> {
    Host(Vec<T>),
    Cuda {
        buffer: Buffer<T>,
        len: usize,
        owner: Arc<Operations>,
    },
    /// Another library's memory, which is on the host if there is no `owner`. It is only read.
    Borrowed {
        address: usize,
        len: usize,
        owner: Option<Arc<Operations>>,
    },
}

impl Ops {
    /// Copies values to the device.
    pub fn upload<T: Element>(&self, values: &[T]) -> Result<Array<T>> {
        let mut array = self.allocate("the array", values.len())?;
        match &mut array.0 {
            Storage::Cuda { buffer, owner, .. } => owner.queue.write(buffer, values)?,
            _ => array.host_mut().copy_from_slice(values),
        }
        Ok(array)
    }

    /// Uses `len` values that are on the device already, without a copy. On a GPU, they must begin at a
    /// multiple of 16 bytes.
    ///
    /// # Safety
    /// The values must be in this device's memory. They must stay there unchanged while the array lives, and
    /// until the work that was queued with it has run.
    pub unsafe fn borrow<T: Element>(&self, values: *const T, len: usize) -> Result<Array<T>> {
        if len == 0 {
            return self.upload(&[]);
        }
        let address = values.expose_provenance();
        let alignment = if self.cuda.is_some() { GPU_ALIGNMENT } else { align_of::<T>() };
        let rule = format_args!("it must begin at a multiple of {alignment} bytes; copy it first");
        require(address.is_multiple_of(alignment), "the array", rule)?;
        Ok(Array(Storage::Borrowed { address, len, owner: self.cuda.clone() }))
    }

    /// Copies rows to the device.
    pub fn upload_ragged<T: Element>(&self, rows: &Ragged<T>) -> Result<Ragged<T, Array<T>>> {
        Ok(Ragged::from_parts(self.upload(rows.values())?, rows.offsets().into()))
    }

    /// Allocates an array whose values the caller must write. `name` goes into the error message.
    pub(super) fn allocate<T: Element>(&self, name: &str, len: usize) -> Result<Array<T>> {
        let too_large = |room: String| {
            let needed = gigabytes(len.saturating_mul(size_of::<T>()));
            Error::input(name, format!("it needs {needed}, {room}; take a smaller batch"))
        };
        let Some(owner) = self.cuda.clone() else {
            let mut values = Vec::new();
            values.try_reserve_exact(len).map_err(|_| too_large("which is not free".into()))?;
            values.resize(len, T::zeroed());
            return Ok(Array(Storage::Host(values)));
        };
        match owner.queue.try_allocate(len)? {
            Some(buffer) => Ok(Array(Storage::Cuda { buffer, len, owner })),
            None => {
                Err(too_large(format!("and the GPU has {} free", gigabytes(owner.gpu.memory()?.0))))
            }
        }
    }

    pub(super) fn owns<T>(&self, array: &Array<T>) -> bool {
        match (&array.0, &self.cuda) {
            (Storage::Host(_) | Storage::Borrowed { owner: None, .. }, None) => true,
            (
                Storage::Cuda { owner, .. } | Storage::Borrowed { owner: Some(owner), .. },
                Some(cuda),
            ) => Arc::ptr_eq(owner, cuda),
            _ => false,
        }
    }

    pub(super) fn check_owns<T>(&self, name: &str, array: &Array<T>) -> Result<()> {
        require(self.owns(array), name, "it is from another Ops; upload it with this one")
    }

    /// Checks that the array is on this device and holds whole rows of `classes` values, and
    /// returns the number of rows.
    pub(super) fn rows_of<T: Element>(
        &self,
        name: &str,
        array: &Array<T>,
        classes: usize,
    ) -> Result<usize> {
        self.check_owns(name, array)?;
        require((1..=MAX_LEN).contains(&classes), name, "its width must be from 1 to 2^31 - 1")?;
        let (len, rows) = (array.len(), array.len() / classes);
        require(len % classes == 0, name, format_args!("{len} values are not rows of {classes}"))?;
        require(rows <= MAX_LEN, name, "there must be fewer than 2^31 rows")?;
        Ok(rows)
    }
}

impl<T: Element> Array<T> {
    /// Returns the number of values.
    pub fn len(&self) -> usize {
        match &self.0 {
            Storage::Host(values) => values.len(),
            Storage::Cuda { len, .. } | Storage::Borrowed { len, .. } => *len,
        }
    }

    /// Returns whether the array has no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Copies the values to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        match &self.0 {
            Storage::Cuda { buffer, len, owner } => owner.queue.download(buffer, *len),
            Storage::Borrowed { len, owner: Some(owner), .. } => {
                // SAFETY: whoever borrowed the values keeps them on the device.
                unsafe { owner.queue.download_from(self.ptr(), *len) }
            }
            _ => Ok(self.host().into()),
        }
    }

    /// Returns the address of the values in their device's memory, so that another library can use them while
    /// the array lives. On a GPU, they are ready for work that is queued on the same stream.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        match &mut self.0 {
            Storage::Host(values) => values.as_mut_ptr(),
            Storage::Cuda { buffer, .. } => {
                ptr::without_provenance_mut(buffer.ptr().address() as usize)
            }
            Storage::Borrowed { address, .. } => ptr::with_exposed_provenance_mut(*address),
        }
    }

    /// Returns the values of a CPU array, or an empty slice for a GPU array.
    pub(super) fn host(&self) -> &[T] {
        match &self.0 {
            Storage::Host(values) => values,
            &Storage::Borrowed { address, len, owner: None } => {
                // SAFETY: the values are aligned, and whoever borrowed them keeps them unchanged.
                unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(address), len) }
            }
            _ => &[],
        }
    }

    pub(super) fn host_mut(&mut self) -> &mut [T] {
        if let Storage::Host(values) = &mut self.0 { values } else { &mut [] }
    }

    /// Returns the address of a GPU array, or null for a CPU array.
    pub(super) fn ptr(&self) -> Ptr<T> {
        match &self.0 {
            Storage::Cuda { buffer, .. } => buffer.ptr(),
            Storage::Borrowed { address, owner: Some(_), .. } => Ptr::at(*address as u64),
            _ => Ptr::NULL,
        }
    }
}

impl<T: Element> Ragged<T, Array<T>> {
    /// Divides `values` into rows of these `lengths`, which must add up to all of them.
    pub fn from_lengths(values: Array<T>, lengths: &[usize]) -> Result<Self> {
        let total = lengths.iter().copied().fold(0, usize::saturating_add);
        require(total == values.len(), "lengths", "they must add up to the number of values")?;
        let offsets = offsets_of(lengths.iter().copied())?;
        Ok(Self::from_parts(values, offsets))
    }

    /// Copies the rows to the host.
    pub fn to_host(&self) -> Result<Ragged<T>> {
        Ok(Ragged::from_parts(self.values().to_vec()?, self.offsets().into()))
    }
}

/// Any thread may drop an array, and the default stream that frees it is that of the thread's context.
impl<T> Drop for Array<T> {
    fn drop(&mut self) {
        if let Storage::Cuda { buffer, owner, .. } =
            mem::replace(&mut self.0, Storage::Host(Vec::new()))
        {
            owner.gpu.in_context(|| drop(buffer));
        }
    }
}

impl<T: Element> Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Array").field("len", &self.len()).finish_non_exhaustive()
    }
}

/// Returns where each row of these `lengths` begins, and then where the last ends.
pub(super) fn offsets_of(lengths: impl Iterator<Item = usize>) -> Result<Vec<u32>> {
    let mut offsets = vec![0_u32];
    for length in lengths {
        let end = u32::try_from(offsets[offsets.len() - 1] as usize + length);
        offsets.push(end.map_err(|_| Error::input("lengths", "they must hold under 2^32 values"))?);
    }
    Ok(offsets)
}

fn gigabytes(bytes: usize) -> String {
    format!("{:.1} GB", bytes as f64 / 1e9)
}
