//! Text options and output formats, which need no engine.

use std::path::Path;

use pyo3::prelude::*;
use sayso::Transcript;

use crate::config::Config;
use crate::convert::{ConfigError, from_json, to_json};

/// CTM and RTTM name the recording in each line, by the stem of the path `audio`.
#[pyfunction]
pub fn render(
    py: Python,
    transcript: &str,
    format: &str,
    audio: &str,
    config: &Config,
) -> PyResult<String> {
    py.detach(|| {
        let (transcript, layout) = (from_json::<Transcript>(transcript)?, &config.0.layout);
        let recording = &Path::new(audio).file_stem().unwrap_or_default().to_string_lossy();
        Ok(match format {
            "text" => transcript.to_text(layout),
            "srt" => transcript.to_srt_with(layout),
            "vtt" => transcript.to_vtt_with(layout),
            "markdown" => transcript.to_markdown(layout),
            "tsv" => transcript.to_tsv(),
            "ctm" => transcript.to_ctm(recording),
            "rttm" => transcript.to_rttm(recording),
            _ => {
                let formats = "text, json, srt, vtt, markdown, tsv, ctm or rttm";
                return Err(ConfigError::new_err(format!(
                    "unknown format `{format}`, expected {formats}"
                )));
            }
        })
    })
}

#[pyfunction]
pub fn rewrite(
    py: Python,
    transcript: &str,
    from_spoken: bool,
    config: &Config,
) -> PyResult<String> {
    py.detach(|| {
        let transcript: Transcript = from_json(transcript)?;
        let transcript = if from_spoken { transcript.as_spoken() } else { transcript };
        Ok(to_json(&transcript.rewritten(&config.0.text)))
    })
}

#[pyfunction]
pub fn rewrite_text(py: Python, text: &str, config: &Config) -> String {
    py.detach(|| config.0.text.rewrite_text(text))
}
