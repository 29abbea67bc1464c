//! Compiles the kernels for the card and the model at hand, and caches the result on disk.

use std::fs;
use std::io::Write;
use std::sync::Arc;

use cudarc::driver::CudaModule;
use cudarc::nvrtc::Ptx;
use tracing::{debug, info};

use super::Gpu;
use super::error::OrDevice;
use super::launch::{Kernel, KernelArguments};
use super::nvrtc;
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
    "first_product.cu",
    "hashmap.cuh",
    "histogram.cuh",
    "history.cuh",
    "layer.cu",
    "pack.cu",
    "phases.cuh",
    "rank.cuh",
    "round.cuh",
    "row.cuh",
    "sample.cu",
    "saved_keys.cuh",
    "search.cu",
    "shortlist.cu",
    "space.cuh",
    "state.cu",
    "subsampling.cu",
    "tensor_core.cuh",
    "token.cuh",
    "top_k.cu",
    "transducer.cu",
    "transducer_beam.cuh",
    "transducer_launch.cuh",
    "transducer_networks.cuh",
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
        let options =
            [&format!("--gpu-architecture={architecture}"), "--std=c++17", "--generate-line-info"];
        nvrtc::compile(&self.source, SOURCES, &options).map_err(|why| {
            let remedy = "install a CUDA version that knows this card, or use --device cpu";
            Error::Device(format!(
                "the kernels do not compile for {architecture} ({why}); {remedy}"
            ))
        })
    }
}
