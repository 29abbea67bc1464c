//! `sayso doctor`. It downloads nothing, and fails only for what would stop the configured device
//! and model from working.

use std::fmt;
use std::thread::available_parallelism;

use serde::Serialize;

use super::status::Status;
use super::stdout::print_report;
use crate::acoustic::cpu::Isa;
use crate::capture::ffmpeg_version;
use crate::cuda::{Gpu, LIBRARIES, has_nvidia_card};
use crate::device::precision_for;
use crate::model::{ModelFile, Source};
use crate::support::{cache, whole_file};
use crate::{Config, Device, Result};

enum Finding {
    Found(String),
    /// Something is absent, but sayso works without it.
    Missing(String),
    Broken(String),
}

#[derive(Serialize)]
struct Diagnosis {
    version: &'static str,
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    subject: &'static str,
    verdict: &'static str,
    message: String,
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "sayso {}", self.version)?;
        for Check { subject, verdict, message } in &self.checks {
            writeln!(f, "{verdict:8} {subject:7} {message}")?;
        }
        Ok(())
    }
}

pub(super) fn run(config: &Config) -> Result<Status> {
    let mut findings = vec![("cpu", processor())];
    // The libraries matter to whoever has a card, or asks for one.
    if has_nvidia_card() || config.all_devices().iter().any(|it| matches!(it, Device::Cuda(_))) {
        findings.extend(cuda().into_iter().map(|finding| ("cuda", finding)));
    } else {
        findings.push(("cuda", Finding::Found("not needed on this machine".into())));
    }
    let (devices, gpus): (Vec<_>, Vec<_>) =
        config.all_devices().iter().copied().map(device).unzip();
    findings.extend(devices.into_iter().map(|finding| ("device", finding)));
    findings.push(("ffmpeg", ffmpeg()));
    findings.push(("cache", cache_folder()));
    findings.push(("model", model(&config.model, gpus[0].as_ref()).unwrap_or_else(broken)));

    let (mut checks, mut status) = (Vec::new(), Status::Success);
    for (subject, finding) in findings {
        let (verdict, message) = match finding {
            Finding::Found(text) => ("ok", text),
            Finding::Missing(text) => ("missing", text),
            Finding::Broken(text) => {
                status = Status::Failure;
                ("broken", text)
            }
        };
        checks.push(Check { subject, verdict, message });
    }
    print_report(config, &Diagnosis { version: env!("CARGO_PKG_VERSION"), checks })?;
    Ok(status)
}

fn broken(error: crate::Error) -> Finding {
    Finding::Broken(error.to_string())
}

fn processor() -> Finding {
    let cores = available_parallelism().map_or(1, usize::from);
    match Isa::chosen() {
        Ok(isa) if isa.is_portable() => Finding::Missing(format!(
            "{cores} cores without AVX2 or NEON dot products are very slow; use a GPU or a newer processor"
        )),
        Ok(isa) => Finding::Found(format!("{cores} cores with {}", isa.name())),
        Err(error) => broken(error),
    }
}

fn cuda() -> Vec<Finding> {
    let library = |library: &crate::cuda::Library| match library.is_present() {
        true => Finding::Found(library.name.into()),
        false => Finding::Missing(format!("{}; for a GPU, {}", library.name, library.remedy)),
    };
    let mut findings: Vec<_> = LIBRARIES.iter().map(library).collect();
    if findings.iter().all(|finding| matches!(finding, Finding::Found(_))) {
        match Gpu::count() {
            Ok(count) => findings.extend((0..count).map(|ordinal| {
                describe_gpu(ordinal).unwrap_or_else(|error| Finding::Missing(error.to_string()))
            })),
            Err(why) => findings.push(Finding::Missing(why)),
        }
    }
    findings
}

fn describe_gpu(ordinal: usize) -> Result<Finding> {
    let gpu = Gpu::open(ordinal)?;
    let (free, total) = gpu.memory()?;
    Ok(Finding::Found(format!(
        "cuda:{ordinal} is {}, with {} of {} MiB free",
        gpu.name,
        free >> 20,
        total >> 20
    )))
}

fn device(device: Device) -> (Finding, Option<Gpu>) {
    let gpu = match device {
        Device::Cpu => None,
        Device::Auto => Gpu::open(0).ok(),
        Device::Cuda(ordinal) => match Gpu::open(ordinal) {
            Ok(gpu) => Some(gpu),
            Err(error) => return (broken(error), None),
        },
    };
    let name = gpu.as_ref().map_or("CPU", |gpu| &gpu.name);
    (Finding::Found(format!("{device} uses the {name}")), gpu)
}

fn ffmpeg() -> Finding {
    match ffmpeg_version() {
        Some(version) => Finding::Found(format!("ffmpeg {version}")),
        None => Finding::Missing(
            "for addresses and less common formats, install the ffmpeg package".into(),
        ),
    }
}

fn cache_folder() -> Finding {
    let folder = cache::folder();
    match whole_file::begin(&folder.join("probe")) {
        Ok(_) => Finding::Found(folder.display().to_string()),
        Err(error) => Finding::Missing(format!(
            "{} cannot be written ({error}); set SAYSO_CACHE_DIR",
            folder.display()
        )),
    }
}

fn model(name: &str, gpu: Option<&Gpu>) -> Result<Finding> {
    let path = Source::find(name)?.converted_path(precision_for(gpu))?;
    if !path.exists() {
        return Ok(Finding::Missing(format!(
            "{name} is prepared on first use, or now with `sayso model pull`"
        )));
    }
    Ok(Finding::Found(format!(
        "{name} in {}, at {}",
        ModelFile::verify(&path)?.precision(),
        path.display()
    )))
}
