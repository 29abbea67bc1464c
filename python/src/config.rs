//! Settings.

use std::path::PathBuf;

use pyo3::prelude::*;
use serde_json::Value;

use crate::convert::{ConfigError, OrRaise, to_json};

#[pyclass(frozen, module = "sayso._native")]
pub struct Config(pub sayso::Config);

#[pymethods]
impl Config {
    #[new]
    fn new(file: Option<PathBuf>) -> PyResult<Self> {
        file.map_or(Ok(sayso::Config::default()), sayso::Config::from_file).map(Self).or_raise()
    }

    fn with_settings(&self, settings: &str) -> PyResult<Self> {
        let wrong = |error: serde_json::Error| ConfigError::new_err(error.to_string());
        let settings: Value = serde_json::from_str(settings).map_err(wrong)?;
        self.0.with_settings(settings).map(Self).or_raise()
    }

    #[getter]
    fn model(&self) -> &str {
        &self.0.model
    }

    #[getter]
    fn uses_only_cpu(&self) -> bool {
        let sayso::Config { device, devices, .. } = &self.0;
        let all = if devices.is_empty() { std::slice::from_ref(device) } else { devices };
        all.iter().all(|device| *device == sayso::Device::Cpu)
    }

    #[getter]
    fn layout(&self) -> String {
        to_json(&self.0.layout)
    }
}
