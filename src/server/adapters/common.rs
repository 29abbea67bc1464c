//! What the adapters share: admitting a request, and reading its language and its key terms.

use axum::http::HeaderMap;

use crate::model::language_code;
use crate::resources::LONGEST_PHRASE_BYTES;
use crate::server::refusal::{Code, Refusal};
use crate::server::{Server, access};

/// A phrase with a higher weight is recognised where it was not said.
const MAX_WEIGHT: f32 = 2.0;

impl Server {
    pub(super) fn admit(&self, protocol: &'static str, headers: &HeaderMap) -> Result<(), Refusal> {
        self.count_request(protocol);
        if self.is_stopping() {
            return Err(Refusal::shutting_down());
        }
        access::check_origin(&self.config, headers)?;
        access::check_key(&self.config, headers)
    }

    pub(super) fn count_request(&self, protocol: &'static str) {
        self.metrics.requests.get_or_create(&[("protocol", protocol)]).inc();
    }

    pub(super) fn languages(&self) -> &[&'static str] {
        self.engine.profile().languages()
    }

    /// A model finds the language by itself, but makes nonsense of one that it lacks. Returns the
    /// code, if the tag names a language.
    pub(super) fn check_language(&self, tag: &str) -> Result<Option<&'static str>, Refusal> {
        let (code, known) = (language_code(tag.trim()), self.languages());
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

/// Turns a key term into a line of a phrase list. A term is only a hint, so an unusable one is
/// ignored.
pub(super) fn phrase(term: &str, weight: f32) -> Option<String> {
    let line = format!("{}:{:.1}", term.trim(), weight.min(MAX_WEIGHT));
    (weight > 0.0 && line.len() <= LONGEST_PHRASE_BYTES && !term.trim().is_empty()).then_some(line)
}

pub(super) fn phrases(
    terms: impl IntoIterator<Item = impl AsRef<str>>,
) -> impl Iterator<Item = String> {
    terms.into_iter().filter_map(|term| phrase(term.as_ref(), 1.0))
}

/// Rounds to four decimals for JSON, where an `f32` that is widened would show spurious digits.
pub(super) fn rounded(value: impl Into<f64>) -> f64 {
    (value.into() * 1e4).round() / 1e4
}
