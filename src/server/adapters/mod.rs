//! Other services' protocols, over the server's own streams.
//!
//! Each adapter only translates. Live audio goes to a [`call::Call`], and a file to an
//! [`upload::Upload`], which keep to the server's limits.

mod call;
mod decoder;
mod deepgram;
mod openai;
mod upload;
mod vosk;
pub(super) mod wyoming;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::HeaderMap;
use axum::routing::{get, post};

use super::protocol::{Code, Refusal};
use super::{Server, access};
use crate::Mode;
use crate::engine::Setup;
use crate::language::{self, LONGEST_PHRASE_BYTES, Phrases};

const MOST_ALTERNATIVES: usize = 100;
/// A heavier phrase is heard where it is not said.
const MOST_WEIGHT: f32 = 2.0;

pub(super) fn router() -> Router<Arc<Server>> {
    Router::new()
        .route("/v1/audio/transcriptions", post(openai::transcribe))
        .route("/v1/models", get(openai::models))
        .route("/v1/models/{*name}", get(openai::model))
        .route("/v1/listen", get(deepgram::live).post(deepgram::file))
        .route("/vosk", get(vosk::connect))
        // Uploads have a limit of their own.
        .layer(DefaultBodyLimit::disable())
}

/// What a client asks of the engine, in any protocol.
#[derive(Default)]
struct Wishes {
    model: String,
    /// From [`phrase`].
    phrases: Vec<String>,
    alternatives: usize,
    endpoint_ms: Option<u32>,
}

/// Wishes that can be met.
#[derive(Clone)]
struct Terms {
    setup: Setup,
    phrases: Option<Arc<Phrases>>,
}

impl Wishes {
    async fn grant(&self, server: &Server, mode: Mode) -> Result<Terms, Refusal> {
        if self.alternatives > MOST_ALTERNATIVES {
            return Err(Code::BadRequest
                .because(format_args!("there can be at most {MOST_ALTERNATIVES} alternatives")));
        }
        let (own, language) = (server.engine.setup(mode), server.resources.of_model(&self.model));
        // None of these protocols has a place for a warning.
        let phrases = server.phrases(&language, &self.phrases, &mut Vec::new()).await?;
        let endpoint_ms = self.endpoint_ms.unwrap_or(own.endpoint_ms);
        let setup = Setup { language, endpoint_ms, nbest: self.alternatives, ..own };
        Ok(Terms { setup, phrases })
    }
}

impl Server {
    fn admit(&self, protocol: &'static str, headers: &HeaderMap) -> Result<(), Refusal> {
        self.count_request(protocol);
        if self.is_stopping() {
            return Err(Refusal::shutting_down());
        }
        access::check_origin(&self.config, headers)?;
        access::check_key(&self.config, headers)
    }

    fn count_request(&self, protocol: &'static str) {
        self.metrics.requests.get_or_create(&[("protocol", protocol)]).inc();
    }

    fn languages(&self) -> Vec<&'static str> {
        language::codes(&self.engine.language().vocabulary)
    }

    /// A model finds the language by itself, but makes nonsense of one that it lacks. Returns the
    /// code, if the tag names a language.
    fn check_language(&self, tag: &str) -> Result<Option<&'static str>, Refusal> {
        let (code, known) = (language::code_of(tag.trim()), self.languages());
        let found = known.iter().copied().find(|&known| known == code);
        if found.is_some() || ["", "auto", "multi"].contains(&&code[..]) {
            return Ok(found);
        }
        Err(Code::BadRequest.because(format_args!(
            "language is {tag}, but this server's model has only {}",
            known.join(", ")
        )))
    }
}

/// A key term as a line of a phrase list. It is only a hint, so one that is unfit is left out.
fn phrase(term: &str, weight: f32) -> Option<String> {
    let line = format!("{}:{:.1}", term.trim(), weight.min(MOST_WEIGHT));
    (weight > 0.0 && line.len() <= LONGEST_PHRASE_BYTES && !term.trim().is_empty()).then_some(line)
}

fn phrases(terms: impl IntoIterator<Item = impl AsRef<str>>) -> impl Iterator<Item = String> {
    terms.into_iter().filter_map(|term| phrase(term.as_ref(), 1.0))
}

/// As JSON should show it: a wider float would add digits.
fn rounded(value: impl Into<f64>) -> f64 {
    (value.into() * 1e4).round() / 1e4
}
