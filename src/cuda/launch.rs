//! Kernels, and the structs that hold their arguments.
//!
//! Each kernel has a Rust struct with a typed field for each of its parameters, and a [`Kernel`]
//! can be launched only with that struct. The macros here also describe the structs in CUDA C++,
//! and a test compiles that description against the kernels. So a field whose name, type or place
//! differs from the kernel's fails on any machine that has NVRTC, with or without a GPU.
//!
//! A field's C++ type follows from its Rust type. Where a kernel reads values several at a time,
//! the field names the kernel's type itself: `gain: Ptr<f32> as "float4*"`.

use std::ffi::c_void;
use std::marker::PhantomData;

use cudarc::driver::CudaFunction;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;

use super::Gpu;
use super::error::OrDevice;
use super::libraries::driver_version;
use crate::Result;

pub(crate) const WARP: usize = 32;
/// The threads of a block, in kernels that have a thread for each element.
pub(super) const FLAT_THREADS: usize = 256;
/// The rows of a block, in kernels that have a warp for each row.
pub(super) const ROWS_PER_BLOCK: usize = 4;

/// A launch's blocks in x, y and z, its threads for each block, and its dynamic shared memory.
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

    /// Launches one thread for each element.
    pub(super) fn flat(elements: usize) -> Self {
        Self::new([elements.div_ceil(FLAT_THREADS), 1, 1], FLAT_THREADS)
    }

    /// Launches one warp for each row.
    pub(super) fn by_rows(rows: usize) -> Self {
        Self::new([rows.div_ceil(ROWS_PER_BLOCK), 1, 1], ROWS_PER_BLOCK * WARP)
    }
}

/// A loaded kernel whose arguments are an `A`.
pub(crate) struct Kernel<A> {
    pub(super) function: CudaFunction,
    pub(super) starts_early: bool,
    arguments: PhantomData<fn(A)>,
}

impl<A> Clone for Kernel<A> {
    fn clone(&self) -> Self {
        Self { function: self.function.clone(), ..*self }
    }
}

impl<A> Kernel<A> {
    pub(super) fn new(function: CudaFunction) -> Self {
        Self { function, starts_early: false, arguments: PhantomData }
    }

    /// Lets it start while the kernel before it still runs, which CUDA calls a programmatic dependent
    /// launch. That is done only on Hopper, and with a driver that can capture it in a graph.
    ///
    /// # Safety
    /// The kernel must call `wait_for_kernel_before` before it uses memory that the other one may use.
    pub(super) unsafe fn starting_early(self, gpu: &Gpu) -> Self {
        Self { starts_early: gpu.is_hopper() && driver_version() >= (12, 3), ..self }
    }

    /// Lets its launches ask for this much dynamic shared memory.
    pub(super) fn with_shared_bytes(self, bytes: usize) -> Result<Self> {
        let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        self.function.set_attribute(attribute, bytes as i32).or_device().map(|()| self)
    }
}

/// The arguments of a kernel. Only the macros below implement this trait.
pub(crate) trait KernelArguments {
    /// The names of the kernels that take these arguments.
    const KERNELS: &[&str];

    /// Returns the address of each argument, as the driver takes them.
    fn addresses(&self) -> Vec<*mut c_void>;

    #[cfg(test)]
    fn signature() -> super::signatures::Signature;
}

/// Declares a struct with a field for each parameter of a kernel, in their order.
macro_rules! kernel_arguments {
    ($(#[$meta:meta])* $vis:vis struct $name:ident for $kernel:ident {
        $($(#[$field_meta:meta])* $field:ident: $type:ty $(as $c_type:literal)?,)*
    }) => {
        $(#[$meta])*
        $vis struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl $crate::cuda::launch::KernelArguments for $name {
            const KERNELS: &[&str] = &[stringify!($kernel)];

            fn addresses(&self) -> Vec<*mut std::ffi::c_void> {
                vec![$((&raw const self.$field).cast_mut().cast()),*]
            }

            #[cfg(test)]
            fn signature() -> $crate::cuda::signatures::Signature {
                let parameters = vec![$(
                    (stringify!($field), $crate::cuda::signatures::c_type!($type $(, $c_type)?))
                ),*];
                $crate::cuda::signatures::Signature::of_parameters(stringify!($kernel), parameters)
            }
        }
    };
}

/// Declares the twin of a struct in the kernels. With `for`, it is the only parameter of those
/// kernels.
macro_rules! device_struct {
    ($(#[$meta:meta])* $vis:vis struct $name:ident as $c_name:ident $(for $($kernel:ident),+)? {
        $($(#[$field_meta:meta])* $field:ident: $type:ty $(as $c_type:literal)?,)*
    }) => {
        #[derive(Clone, Copy)]
        #[repr(C)]
        $(#[$meta])*
        $vis struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        #[cfg(test)]
        impl $crate::cuda::signatures::CType for $name {
            fn describe() -> $crate::cuda::signatures::Description {
                let fields = vec![$((
                    stringify!($field),
                    std::mem::offset_of!($name, $field),
                    $crate::cuda::signatures::c_type!($type $(, $c_type)?),
                )),*];
                $crate::cuda::signatures::Description::of_struct::<$name>(stringify!($c_name), fields)
            }
        }

        $(impl $crate::cuda::launch::KernelArguments for $name {
            const KERNELS: &[&str] = &[$(stringify!($kernel)),+];

            fn addresses(&self) -> Vec<*mut std::ffi::c_void> {
                vec![std::ptr::from_ref(self).cast_mut().cast()]
            }

            #[cfg(test)]
            fn signature() -> $crate::cuda::signatures::Signature {
                $crate::cuda::signatures::Signature::of_struct::<Self>(Self::KERNELS)
            }
        })?
    };
}

pub(super) use {device_struct, kernel_arguments};
