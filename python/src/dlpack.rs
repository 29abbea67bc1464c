//! Tensors to and from other libraries, without a copy. The layouts are those of DLPack's `dlpack.h`.

use std::any::Any;
use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::Mutex;

use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use sayso::ops::{Array, Element};

use crate::convert::{InputError, OrRaise};

/// A capsule has the first name before version 1.0 of DLPack, and the second from then on.
const LEGACY: &CStr = c"dltensor";
const VERSIONED: &CStr = c"dltensor_versioned";

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct DataType {
    pub code: u8,
    pub bits: u8,
    lanes: u16,
}

impl DataType {
    pub const INT: u8 = 0;
    pub const UNSIGNED: u8 = 1;
    pub const FLOAT: u8 = 2;
    pub const BRAIN_FLOAT: u8 = 4;
    pub const BOOL: Self = Self::new(6, 8);
    pub const I32: Self = Self::new(Self::INT, 32);
    pub const F16: Self = Self::new(Self::FLOAT, 16);
    pub const F32: Self = Self::new(Self::FLOAT, 32);

    const fn new(code: u8, bits: u8) -> Self {
        Self { code, bits, lanes: 1 }
    }
}

#[repr(C)]
struct Description {
    data: *mut c_void,
    /// The kind of device, and its number.
    device: [i32; 2],
    dimensions: i32,
    data_type: DataType,
    shape: *const i64,
    /// They count values, and may be null for a contiguous tensor.
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct LegacyTensor {
    description: Description,
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut c_void),
}

#[repr(C)]
struct VersionedTensor {
    version: [u32; 2],
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut c_void),
    flags: u64,
    description: Description,
}

/// The operations of one device and stream.
#[derive(Clone)]
pub struct Place {
    pub ops: sayso::ops::Ops,
    pub device: [i32; 2],
    /// As DLPack writes it, in which 1 is the default stream. The CPU has none.
    pub stream: Option<usize>,
    /// The Python object that keeps that stream from being destroyed.
    pub _owner: Option<std::sync::Arc<Py<PyAny>>>,
}

/// Another library's tensor, which its capsule keeps alive.
pub struct Imported<'py> {
    _capsule: Bound<'py, PyCapsule>,
    data: *const u8,
    device: [i32; 2],
    is_contiguous: bool,
    pub data_type: DataType,
    pub shape: Vec<usize>,
}

impl<'py> FromPyObject<'_, 'py> for Imported<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let capsule = object.cast::<PyCapsule>()?.to_owned();
        // SAFETY: the name of a capsule says what it holds, and that lives as long as it does. The shape and any
        // strides have a value for each dimension.
        unsafe {
            let description = if capsule.is_valid_checked(Some(VERSIONED)) {
                let tensor =
                    capsule.pointer_checked(Some(VERSIONED))?.cast::<VersionedTensor>().as_ptr();
                if (*tensor).version[0] != 1 {
                    return Err(PyBufferError::new_err("only version 1 of DLPack is known"));
                }
                &(*tensor).description
            } else {
                capsule.pointer_checked(Some(LEGACY))?.cast::<Description>().as_ref()
            };
            let list = |values: *const i64| match values.is_null() {
                true => &[][..],
                false => slice::from_raw_parts(values, description.dimensions as usize),
            };
            let (shape, strides) = (list(description.shape), list(description.strides));
            let is_packed = |(at, stride): (usize, &i64)| {
                shape[at] == 1 || *stride == shape[at + 1..].iter().product::<i64>()
            };
            Ok(Self {
                data: description.data.cast::<u8>().wrapping_add(description.byte_offset as usize),
                device: description.device,
                is_contiguous: shape.contains(&0) || strides.iter().enumerate().all(is_packed),
                data_type: description.data_type,
                shape: shape.iter().map(|&len| len as usize).collect(),
                _capsule: capsule,
            })
        }
    }
}

impl Imported<'_> {
    /// Returns its values. Errors call it by its `name`.
    ///
    /// # Safety
    /// The array must not outlive the tensor.
    pub unsafe fn borrow<T: Element>(&self, place: &Place, name: &str) -> PyResult<Array<T>> {
        let problem = if self.device != place.device {
            "it is on another device than the first tensor"
        } else if usize::from(self.data_type.bits) != 8 * size_of::<T>()
            || self.data_type.lanes != 1
        {
            "its type is not supported"
        } else if !self.is_contiguous {
            "it is not contiguous; copy it with .contiguous() or numpy.ascontiguousarray()"
        } else {
            // SAFETY: so many values of this size are there. On a GPU, their library frees them in the order of
            // the stream that the work is queued on.
            return unsafe { place.ops.borrow(self.data.cast(), self.shape.iter().product()) }
                .or_raise();
        };
        Err(InputError::new_err(format!("{name}: {problem}")))
    }
}

/// A result, which one other library can take over.
#[pyclass(frozen, module = "sayso._native")]
pub struct Tensor {
    contents: Mutex<Option<Box<Contents>>>,
    place: Place,
}

struct Contents {
    address: usize,
    data_type: DataType,
    shape: Vec<i64>,
    strides: Vec<i64>,
    /// The array is freed on its stream, so it is dropped before that.
    _array: Box<dyn Any + Send>,
    _place: Place,
}

/// What a capsule points to.
#[repr(C)]
struct Exported<Header>(Header, Box<Contents>);

impl Tensor {
    pub fn new<T: Element>(
        place: &Place,
        mut array: Array<T>,
        data_type: DataType,
        shape: &[usize],
    ) -> Self {
        assert!(
            array.len() == shape.iter().product::<usize>()
                && usize::from(data_type.bits) == 8 * size_of::<T>()
        );
        let shape = Vec::from_iter(shape.iter().map(|&len| len as i64));
        let contents = Contents {
            address: array.as_mut_ptr().expose_provenance(),
            data_type,
            strides: (1..=shape.len()).map(|next| shape[next..].iter().product()).collect(),
            shape,
            _array: Box::new(array),
            _place: place.clone(),
        };
        Self { contents: Mutex::new(Some(Box::new(contents))), place: place.clone() }
    }
}

#[pymethods]
impl Tensor {
    fn __dlpack_device__(&self) -> (i32, i32) {
        self.place.device.into()
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        if copy == Some(true) || dl_device.is_some_and(|device| device != self.__dlpack_device__())
        {
            return Err(PyBufferError::new_err("sayso's results cannot be copied on the way"));
        }
        if self.place.stream.is_some_and(|own| own as isize != stream.unwrap_or(1)) {
            py.detach(|| self.place.ops.synchronize()).or_raise()?;
        }
        let contents = self.contents.lock().expect("no holder panics").take();
        let contents =
            contents.ok_or_else(|| PyBufferError::new_err("it has been taken already"))?;
        let description = Description {
            data: ptr::with_exposed_provenance_mut(contents.address),
            device: self.place.device,
            dimensions: contents.shape.len() as i32,
            data_type: contents.data_type,
            shape: contents.shape.as_ptr(),
            strides: contents.strides.as_ptr(),
            byte_offset: 0,
        };
        let context = ptr::null_mut();
        if max_version.is_some_and(|(major, _)| major >= 1) {
            let deleter = delete::<VersionedTensor>;
            let header =
                VersionedTensor { version: [1, 0], context, deleter, flags: 0, description };
            return capsule(py, VERSIONED, Exported(header, contents));
        }
        let header = LegacyTensor { description, context, deleter: delete::<LegacyTensor> };
        capsule(py, LEGACY, Exported(header, contents))
    }
}

fn capsule<'py, Header>(
    py: Python<'py>,
    name: &'static CStr,
    tensor: Exported<Header>,
) -> PyResult<Bound<'py, PyCapsule>> {
    let pointer = NonNull::from(Box::leak(Box::new(tensor))).cast();
    // SAFETY: the pointer is valid until it is deleted, by its consumer or else by the destructor.
    unsafe {
        PyCapsule::new_with_pointer_and_destructor(
            py,
            pointer,
            name,
            Some(delete_if_unused::<Header>),
        )
    }
}

/// # Safety
/// The `tensor` must be an [`Exported`] with this header, which is not used again.
unsafe extern "C" fn delete<Header>(tensor: *mut c_void) {
    // SAFETY: it was made from a box.
    drop(unsafe { Box::from_raw(tensor.cast::<Exported<Header>>()) });
}

/// # Safety
/// The `capsule` must have been made for this header. A consumer renames it when it takes the tensor over.
unsafe extern "C" fn delete_if_unused<Header>(capsule: *mut ffi::PyObject) {
    for name in [LEGACY, VERSIONED] {
        // SAFETY: Python calls this once, with the interpreter's lock.
        unsafe {
            if ffi::PyCapsule_IsValid(capsule, name.as_ptr()) == 1 {
                delete::<Header>(ffi::PyCapsule_GetPointer(capsule, name.as_ptr()));
            }
        }
    }
}
