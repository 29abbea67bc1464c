//! The libraries that a card needs, and the versions that it needs of them.

use std::fs;

use cudarc::driver;

use super::loader::{CUBLAS, NVRTC};
use super::nvrtc;

/// A library that the back end needs.
pub(crate) struct Library {
    pub name: &'static str,
    pub remedy: &'static str,
    is_present: unsafe fn() -> bool,
}

const INSTALL_CUDA: &str = "install CUDA 12 or 13, or add its lib folder to LD_LIBRARY_PATH, \
                            or give the Python package its `cuda` extra";

pub(crate) const LIBRARIES: [Library; 3] = [
    Library {
        name: "the NVIDIA driver (libcuda)",
        remedy: "install it, or start the container with --gpus all",
        is_present: driver::sys::is_culib_present,
    },
    Library { name: "NVRTC (libnvrtc)", remedy: INSTALL_CUDA, is_present: || NVRTC.is_present() },
    Library {
        name: "cuBLASLt (libcublasLt)",
        remedy: INSTALL_CUDA,
        is_present: || CUBLAS.is_present(),
    },
];

pub(super) const ADA: (i32, i32) = (8, 9);
/// The cuBLASLt of CUDA 12.1 Update 1 is the first that has FP8 products for Ada.
const CUBLAS_FOR_ADA_FP8: usize = 120_103;
const NVIDIA_PCI_VENDOR: &str = "0x10de";

/// Each is a major and a minor version.
#[derive(Clone, Copy)]
pub(super) struct LibraryVersions {
    driver: (i32, i32),
    nvrtc: (i32, i32),
    /// Its decimal digits are pairs of major, minor and patch.
    cublas: usize,
}

impl Library {
    /// Check this before any other call, because cudarc panics when it calls into a missing
    /// library.
    pub fn is_present(&self) -> bool {
        // SAFETY: this loads one of NVIDIA's libraries, whose initialisers have no preconditions.
        unsafe { (self.is_present)() }
    }
}

/// Whether the machine has an NVIDIA card, even one that has no driver.
pub(crate) fn has_nvidia_card() -> bool {
    let is_card = |device: fs::DirEntry| {
        let read = |name| fs::read_to_string(device.path().join(name)).unwrap_or_default();
        read("vendor").trim() == NVIDIA_PCI_VENDOR && read("class").starts_with("0x03")
    };
    let is_seen_by_driver = || {
        let error = driver::CudaContext::device_count().err().map(|error| error.0);
        error != Some(driver::sys::CUresult::CUDA_ERROR_NO_DEVICE)
    };
    fs::read_dir("/sys/bus/pci/devices").into_iter().flatten().flatten().any(is_card)
        || (LIBRARIES[0].is_present() && is_seen_by_driver())
}

/// The caller must have checked that the driver's library is present.
pub(super) fn driver_version() -> (i32, i32) {
    let mut version = 0;
    // SAFETY: the call writes one integer, and may come before the driver is initialised.
    unsafe { driver::sys::cuDriverGetVersion(&mut version) };
    (version / 1000, version % 1000 / 10)
}

impl LibraryVersions {
    /// The caller must have checked that all the libraries are present.
    pub fn find() -> Self {
        type GetVersion = unsafe extern "C" fn() -> usize;
        // SAFETY: that is the function's type in cublasLt.h.
        let cublas =
            unsafe { CUBLAS.function::<GetVersion>("cublasLtGetVersion").map(|get| get()) };
        Self { driver: driver_version(), nvrtc: nvrtc::version(), cublas: cublas.unwrap_or(0) }
    }

    /// Fails with the minimum, if a library is too old for a card of this `capability`.
    pub fn check(self, capability: (i32, i32)) -> Result<(), String> {
        let least = match capability {
            (10.., _) => (12, 8),
            _ => (12, 0),
        };
        // The NVRTC before that has no FP8 conversions for Ada, which every program includes.
        let least_nvrtc = if capability == ADA { (12, 1) } else { least };
        let cublas = ((self.cublas / 10_000) as i32, (self.cublas / 100 % 100) as i32);
        for (name, found, least) in
            [("NVRTC", self.nvrtc, least_nvrtc), ("cuBLASLt", cublas, least)]
        {
            let ((major, minor), (least_major, least_minor)) = (found, least);
            if found < least {
                return Err(format!(
                    "{name} is {major}.{minor}, but this card needs {least_major}.{least_minor} or later; \
                     install a newer CUDA"
                ));
            }
            if major > self.driver.0 {
                return Err(format!(
                    "{name} is {major}.{minor}, but the driver is for CUDA {}; install a driver for \
                     {major} or later, or an older CUDA",
                    self.driver.0
                ));
            }
        }
        Ok(())
    }

    pub fn has_fp8(self, capability: (i32, i32)) -> bool {
        capability > ADA || (capability == ADA && self.cublas >= CUBLAS_FOR_ADA_FP8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_card_has_its_own_minimum() {
        let with = |nvrtc, cublas| LibraryVersions { driver: (12, 9), nvrtc, cublas };
        let first = with((12, 0), 120_001);
        assert!(
            first.check((8, 6)).is_ok() && first.check((9, 0)).is_ok() && first.has_fp8((9, 0))
        );
        assert!(first.check(ADA).unwrap_err().contains("NVRTC is 12.0, but this card needs 12.1"));
        assert!(with((12, 8), 120_604).check((12, 0)).unwrap_err().contains("cuBLASLt is 12.6"));
        assert!(with((13, 0), 130_000).check(ADA).unwrap_err().contains("driver for 13"));
        let without_fp8 = with((12, 1), 120_100);
        assert!(without_fp8.check(ADA).is_ok() && !without_fp8.has_fp8(ADA));
        assert!(with((12, 1), 120_103).has_fp8(ADA) && !with((12, 9), 120_901).has_fp8((8, 6)));
    }
}
