//! Errors and values on their way between the two languages.

use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

pyo3::import_exception!(sayso._errors, Error);
pyo3::import_exception!(sayso._errors, ConfigError);
pyo3::import_exception!(sayso._errors, InputError);
pyo3::import_exception!(sayso._errors, ModelError);
pyo3::import_exception!(sayso._errors, DeviceError);
pyo3::import_exception!(sayso._errors, ForkError);

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for sayso::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| match &error {
            sayso::Error::Config { .. } => ConfigError::new_err(error.to_string()),
            sayso::Error::Input { .. } => InputError::new_err(error.to_string()),
            sayso::Error::Model { .. } => ModelError::new_err(error.to_string()),
            sayso::Error::Device { .. } => DeviceError::new_err(error.to_string()),
            _ => Error::new_err(error.to_string()),
        })
    }
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("results have only string keys")
}

pub fn from_json<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    let wrong = |error| InputError::new_err(format!("it is not as sayso writes it ({error})"));
    serde_json::from_str(json).map_err(wrong)
}

pub fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}
