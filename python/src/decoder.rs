//! The search alone, on the scores of any CTC model.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use sayso::{CtcDecoder, Labels};

use crate::config::Config;
use crate::convert::{OrRaise, floats, to_json};
use crate::engine::phrase_list;
use crate::process::{Threaded, interruptibly};

#[pyclass(frozen, module = "sayso._native")]
pub struct Decoder {
    decoder: Threaded<Arc<Mutex<CtcDecoder>>>,
    resources: Arc<sayso::Resources>,
    #[pyo3(get)]
    columns: usize,
}

#[derive(FromPyObject)]
enum LabelSource {
    File(PathBuf),
    Names(Vec<String>),
}

#[pymethods]
impl Decoder {
    #[new]
    fn new(
        py: Python,
        config: &Config,
        labels: LabelSource,
        blank: Option<u32>,
        frame_ms: u16,
    ) -> PyResult<Self> {
        let config = config.0.clone();
        let (decoder, columns) = interruptibly(py, move |_| {
            let labels = match labels {
                LabelSource::File(path) => Labels::from_file(path, blank),
                LabelSource::Names(names) => Labels::new(&names, blank),
            }
            .or_raise()?;
            Ok((CtcDecoder::new(&config, &labels, frame_ms).or_raise()?, labels.columns()))
        })?;
        let resources = decoder.resources().clone();
        Ok(Self { decoder: Threaded::new(Arc::new(Mutex::new(decoder))), resources, columns })
    }

    /// Each utterance is its scores as f32le.
    fn decode(
        &self,
        py: Python,
        utterances: Vec<PyBackedBytes>,
        phrases: Vec<String>,
    ) -> PyResult<String> {
        let phrases = py.detach(|| phrase_list(&self.resources, &phrases))?;
        let decoder = self.decoder.clone();
        interruptibly(py, move |_| {
            let utterances = utterances.iter().map(|bytes| floats(bytes)).collect();
            let mut decoder = decoder.lock().unwrap_or_else(PoisonError::into_inner);
            decoder.decode(utterances, phrases.as_ref()).map(|all| to_json(&all)).or_raise()
        })
    }
}
