//! What the adapters share: admitting a request, the rules for voice agents, and reading key terms.

use std::ops::RangeInclusive;
use std::time::Duration;

use axum::extract::Query;
use axum::http::HeaderMap;

use crate::Endpointing;
use crate::resources::LONGEST_PHRASE_BYTES;
use crate::server::access::{Caller, Purpose};
use crate::server::protocol::{ProtocolRules, StallRule};
use crate::server::refusal::Refusal;
use crate::server::{Server, access};

/// The endpoints that a client may choose. A shorter silence is often within a word or a phrase.
pub(super) const ENDPOINTS_MS: RangeInclusive<u32> = 300..=10_000;
/// It names the model that was used.
pub(super) const MODEL_HEADER: &str = "sayso-model";
/// A phrase with a higher weight is recognised where it was not said.
const MAX_WEIGHT: f32 = 2.0;
/// Audio that is this much overdue has stopped, which ends the speech as silence would.
const OVERDUE: Duration = Duration::from_millis(1500);
const LONGEST_PACKET: Duration = Duration::from_secs(30);

pub(in crate::server) type QueryPairs = Query<Vec<(String, String)>>;

impl Server {
    pub(in crate::server) fn admit(
        &self,
        protocol: &'static str,
        headers: &HeaderMap,
    ) -> Result<Caller, Refusal> {
        self.admit_keyless(protocol, headers)?;
        self.access.check(headers, Purpose::Transcribe)
    }

    /// The same without the check of the key.
    pub(super) fn admit_keyless(
        &self,
        protocol: &'static str,
        headers: &HeaderMap,
    ) -> Result<(), Refusal> {
        self.count_request(protocol);
        if self.is_stopping() {
            return Err(Refusal::shutting_down());
        }
        access::check_origin(&self.config, headers)
    }

    pub(super) fn count_request(&self, protocol: &'static str) {
        self.metrics.requests.get_or_create(&[("protocol", protocol)]).inc();
    }
}

/// The rules of a protocol for voice agents, whose clients send nothing while nobody is on the line.
pub(super) fn agent_rules(endpointing: Endpointing) -> ProtocolRules {
    let silence = Duration::from_millis(endpointing.endpoint_ms.into()).max(OVERDUE);
    ProtocolRules {
        idle_remedy: "answer pings to stay",
        pongs_keep_alive: true,
        stall: Some(StallRule {
            longest_packet: LONGEST_PACKET,
            silence,
            counts_any_message: false,
        }),
        is_resumable: false,
        reads_after_end: false,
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
