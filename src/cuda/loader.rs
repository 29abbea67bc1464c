//! Finds NVRTC and cuBLASLt, and calls their functions.
//!
//! cudarc's loader takes a toolkit's library even if the process has another already, such as the
//! one that pip has installed. The two then disagree with each other or with the driver.

use std::sync::OnceLock;

use libloading::Library;

pub(super) static NVRTC: SharedLibrary = SharedLibrary::new(match cfg!(windows) {
    true => &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"],
    false => &["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"],
});

pub(super) static CUBLAS: SharedLibrary = SharedLibrary::new(match cfg!(windows) {
    true => &["cublasLt64_13.dll", "cublasLt64_12.dll"],
    false => &["libcublasLt.so", "libcublasLt.so.13", "libcublasLt.so.12"],
});

pub(super) struct SharedLibrary {
    file_names: &'static [&'static str],
    found: OnceLock<Library>,
}

/// Calls a library's function, whose arguments have the given types and whose status is 0 on success.
macro_rules! call {
    ($library:ident, $name:ident($($argument:expr => $type:ty),* $(,)?)) => {{
        type Function = unsafe extern "C" fn($($type),*) -> std::ffi::c_int;
        static FUNCTION: std::sync::OnceLock<Option<Function>> = std::sync::OnceLock::new();
        let name = stringify!($name);
        match FUNCTION.get_or_init(|| $library.function(name)).map(|it| it($($argument),*)) {
            Some(0) => Ok(()),
            Some(status) => Err(format!("{name} gave error {status}")),
            None => Err(format!("{name} is not found")),
        }
    }};
}

pub(super) use call;

impl SharedLibrary {
    const fn new(file_names: &'static [&'static str]) -> Self {
        Self { file_names, found: OnceLock::new() }
    }

    pub fn is_present(&self) -> bool {
        self.find().is_some()
    }

    /// # Safety
    /// `F` must be a pointer to a function with the types that the library declares.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller guarantees the type, and the library is never unloaded.
        unsafe { self.find()?.get::<F>(name) }.ok().map(|function| *function)
    }

    fn find(&self) -> Option<&Library> {
        self.found.get().or_else(|| {
            let names = || self.file_names.iter().copied();
            // SAFETY: the library's initialisers have no preconditions.
            let open = |name| unsafe { Library::new(name) }.ok();
            let library = names().find_map(already_loaded).or_else(|| names().find_map(open))?;
            Some(self.found.get_or_init(|| library))
        })
    }
}

#[cfg(unix)]
fn already_loaded(name: &str) -> Option<Library> {
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
    // SAFETY: nothing is loaded, so no initialiser runs.
    unsafe { libloading::os::unix::Library::open(Some(name), flags) }.ok().map(Library::from)
}

#[cfg(windows)]
fn already_loaded(name: &str) -> Option<Library> {
    libloading::os::windows::Library::open_already_loaded(name).ok().map(Library::from)
}
