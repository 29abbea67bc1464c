//! `sayso._native`, over which `python/sayso` builds the package's interface.
//!
//! It uses only the public interface of the `sayso` crate. Settings and results cross the border as JSON, so
//! they have the names of the YAML file and of `--format json`. `_native.pyi` declares what is here.

mod audio;
mod config;
mod convert;
mod decoder;
mod dlpack;
mod engine;
mod exit;
mod jobs;
mod logging;
mod ops;
mod process;
mod stream;
mod text;

use pyo3::prelude::*;

/// Results are made on one thread and freed on another, which the system's allocator does under a lock.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    use crate::process::before_exit;
    #[pymodule_export]
    use crate::{
        audio::{Audio, PcmDecoder},
        config::Config,
        decoder::Decoder,
        dlpack::Tensor,
        engine::{Engine, Options, Resources, Voice},
        jobs::Jobs,
        ops::Ops,
        stream::Stream,
        text::{render, rewrite, rewrite_text},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn start(module: &Bound<PyModule>) -> PyResult<()> {
        let handler = wrap_pyfunction!(before_exit, module)?;
        module.py().import("atexit")?.call_method1("register", (handler,)).map(drop)
    }

    #[pyfunction]
    fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| sayso::cli::exit_status(arguments))
    }
}
