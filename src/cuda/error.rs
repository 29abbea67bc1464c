//! Converts the driver's errors into this crate's.

use cudarc::driver::{DriverError, sys};

use crate::{Error, Result};

pub(super) fn describe(error: DriverError) -> String {
    error
        .error_string()
        .map_or_else(|_| format!("{:?}", error.0), |text| text.to_string_lossy().into())
}

/// This is a trait and not a `From` impl, which would make cudarc's types a part of the public API.
pub(super) trait OrDevice<T> {
    fn or_device(self) -> Result<T>;
}

impl<T> OrDevice<T> for Result<T, DriverError> {
    fn or_device(self) -> Result<T> {
        self.map_err(|error| {
            let remedy = match error.0 {
                sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => "free GPU memory, or lower batch_frames",
                _ => "see `sayso doctor`, or use --device cpu",
            };
            Error::Device(format!("the GPU failed ({}); {remedy}", describe(error)))
        })
    }
}
