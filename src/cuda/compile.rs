//! Compiles the kernels for the card and the model at hand, and caches the result on disk.

use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::io::Write;
use std::sync::Arc;
use std::{fs, ptr};

use cudarc::driver::CudaModule;
use cudarc::nvrtc::{Ptx, result, sys};
use tracing::{debug, info};

use super::Gpu;
use super::error::OrDevice;
use super::launch::{Kernel, KernelArguments};
use crate::support::{cache, digest, whole_file};
use crate::{Error, Result};

macro_rules! sources {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../kernels/", $name)))),*] };
}

pub(super) const SOURCES: &[(&str, &str)] = sources![
    "attention.cu",
    "batch.cuh",
    "best_cost.cuh",
    "block.cuh",
    "common.cuh",
    "ctc.cu",
    "expand_arcs.cuh",
    "features.cu",
    "feed_forward.cu",
    "hashmap.cuh",
    "histogram.cuh",
    "history.cuh",
    "layer.cu",
    "pack.cu",
    "rank.cuh",
    "round.cuh",
    "sample.cu",
    "search.cu",
    "shortlist.cu",
    "space.cuh",
    "subsampling.cu",
    "token.cuh",
    "top_k.cu",
    "transducer.cu",
    "weights.cu",
    "words.cuh",
];

/// Some kernel files, and the constants that they share with the host.
pub(super) struct Program {
    pub source: String,
}

pub(super) struct Module(Arc<CudaModule>);

impl Module {
    pub fn kernel<A: KernelArguments>(&self, name: &str) -> Result<Kernel<A>> {
        assert!(A::KERNELS.contains(&name), "{name} takes other arguments");
        self.0.load_function(name).map(Kernel::new).or_device()
    }
}

impl Program {
    pub fn new(files: &[&str], integers: &[(&str, usize)], floats: &[(&str, f32)]) -> Self {
        let integers = integers.iter().map(|(name, value)| format!("#define {name} {value}\n"));
        let floats = floats.iter().map(|(name, value)| format!("#define {name} {value:e}f\n"));
        let includes = files.iter().map(|file| format!("#include \"{file}\"\n"));
        Self { source: integers.chain(floats).chain(includes).collect() }
    }

    pub fn load(&self, gpu: &Gpu) -> Result<Module> {
        // The suffix "a" enables Hopper's own instructions, which later cards lack.
        let ((major, minor), suffix) = (gpu.capability, if gpu.is_hopper() { "a" } else { "" });
        let architecture = format!("sm_{major}{minor}{suffix}");
        let key = digest::key(&format!("{}{SOURCES:?}", self.source));
        let path = cache::folder().join("kernels").join(format!("{key}.{architecture}.cubin"));
        let load = |cubin| gpu.context.load_module(Ptx::from_binary(cubin)).map(Module);
        if let Some(module) = fs::read(&path).ok().and_then(|cubin| load(cubin).ok()) {
            return Ok(module);
        }

        info!("compiling kernels for the {}", gpu.name);
        let cubin = self.compile(&architecture)?;
        if let Err(error) = whole_file::write(&path, |file| file.write_all(&cubin)) {
            debug!("{} is not cached: {error}", path.display());
        }
        load(cubin).or_device()
    }

    /// Returns the cubin. The caller must have checked that NVRTC is present.
    pub fn compile(&self, architecture: &str) -> Result<Vec<u8>> {
        let failed = |why: &dyn Display| {
            let remedy = "install a CUDA version that knows this card, or use --device cpu";
            Error::Device(format!(
                "the kernels do not compile for {architecture} ({why}); {remedy}"
            ))
        };
        let c_string = |text: &str| CString::new(text).expect("the sources hold no NUL");
        let (names, texts): (Vec<_>, Vec<_>) =
            SOURCES.iter().map(|(name, text)| (c_string(name), c_string(text))).unzip();
        let pointers = |strings: &[CString]| -> Vec<*const c_char> {
            strings.iter().map(|s| s.as_ptr()).collect()
        };
        let source = c_string(&self.source);
        let options =
            [&format!("--gpu-architecture={architecture}"), "--std=c++17", "--generate-line-info"];

        // SAFETY: the strings and the arrays of pointers outlive the calls that take them, the
        // buffer has the size that NVRTC asked for, and the program is destroyed once, at the end.
        unsafe {
            let mut program = ptr::null_mut();
            let (texts, names) = (pointers(&texts), pointers(&names));
            sys::nvrtcCreateProgram(
                &mut program,
                source.as_ptr(),
                ptr::null(),
                names.len() as i32,
                texts.as_ptr(),
                names.as_ptr(),
            )
            .result()
            .map_err(|error| failed(&error))?;
            let cubin = result::compile_program(program, &options).and_then(|()| {
                let mut len = 0;
                sys::nvrtcGetCUBINSize(program, &mut len).result()?;
                let mut cubin = vec![0_u8; len];
                sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result().map(|()| cubin)
            });
            let log = result::get_program_log(program).unwrap_or_default();
            result::destroy_program(program).map_err(|error| failed(&error))?;
            let log = String::from_utf8_lossy(bytemuck::cast_slice(&log));
            cubin.map_err(|_| failed(&log.trim_matches(['\0', '\n'])))
        }
    }
}
