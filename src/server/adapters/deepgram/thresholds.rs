//! The thresholds of `/v2/listen`, and the endpoint settings that stand for them.
//!
//! Deepgram's are bounds on a model's confidence that the turn is over. Here, each chooses how long a
//! pause must be.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::server::adapters::common::ENDPOINTS_MS;
use crate::server::refusal::{Code, Refusal};
use crate::server::request::{RequestOptions, number};

const DEFAULT_THRESHOLD: f64 = 0.7;
const DEFAULT_TIMEOUT_MS: u32 = 5000;
/// At a patience of 1, a turn waits this long beyond its endpoint after unfinished words. In the upper half
/// of the range, it waits up to the second time after a finished sentence.
const LONGEST_WAIT_MS: f64 = 3000.0;
const WAIT_IF_FINISHED_MS: f64 = 1000.0;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct TurnThresholds {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eager_eot_threshold: Option<f64>,
    eot_threshold: Option<f64>,
    eot_timeout_ms: Option<u32>,
}

impl TurnThresholds {
    pub fn from_pairs(pairs: &[(String, String)]) -> Result<Self, Refusal> {
        let mut own = Self::default();
        for (name, value) in pairs {
            match &name.to_ascii_lowercase()[..] {
                "eager_eot_threshold" => own.eager_eot_threshold = Some(number(name, value)?),
                "eot_threshold" => own.eot_threshold = Some(number(name, value)?),
                "eot_timeout_ms" => own.eot_timeout_ms = Some(number(name, value)?),
                _ => {}
            }
        }
        Self::default().changed(own)
    }

    /// Returns these with the `changes`, and with a value for each that has a default.
    pub fn changed(self, changes: Self) -> Result<Self, Refusal> {
        let threshold = changes.eot_threshold.or(self.eot_threshold).unwrap_or(DEFAULT_THRESHOLD);
        let timeout = changes.eot_timeout_ms.or(self.eot_timeout_ms).unwrap_or(DEFAULT_TIMEOUT_MS);
        let eager_eot_threshold = changes.eager_eot_threshold.or(self.eager_eot_threshold);
        check("eot_threshold", threshold, 0.5..=1.0)?;
        check("eot_timeout_ms", timeout.into(), 500.0..=60_000.0)?;
        eager_eot_threshold
            .map_or(Ok(()), |eager| check("eager_eot_threshold", eager, 0.3..=threshold))?;
        Ok(Self {
            eager_eot_threshold,
            eot_threshold: Some(threshold),
            eot_timeout_ms: Some(timeout),
        })
    }

    pub fn end_of_turn(&self) -> f64 {
        self.eot_threshold.unwrap_or(DEFAULT_THRESHOLD)
    }

    /// Sets the `request`'s endpoint and patience, where the server's endpoint is `usual_ms`.
    pub fn apply(&self, request: &mut RequestOptions, usual_ms: u32) {
        let timeout = f64::from(self.eot_timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS));
        let usual = f64::from(usual_ms).min(timeout);
        let shortest = f64::from(*ENDPOINTS_MS.start()).min(usual);
        // An eager end is an endpoint that comes early, while the turn itself ends no sooner.
        let share = self.eager_eot_threshold.map_or(1.0, |eager| ((eager - 0.3) / 0.6).min(1.0));
        let endpoint = shortest + share * (usual - shortest);
        let patience =
            (self.end_of_turn() - 0.5) / 0.4 + (usual - endpoint) / (2.0 * WAIT_IF_FINISHED_MS);
        let patience = patience.min((timeout - endpoint) / LONGEST_WAIT_MS).min(1.0);
        (request.endpoint_ms, request.turn_patience) =
            (Some(endpoint.round() as u32), Some(patience as f32));
    }
}

fn check(name: &str, value: f64, range: RangeInclusive<f64>) -> Result<(), Refusal> {
    if range.contains(&value) {
        return Ok(());
    }
    let (low, high) = range.into_inner();
    Err(Code::BadRequest
        .because(format_args!("{name} is {value}, but must be from {low} to {high}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thresholds_choose_the_endpoint_and_the_patience() {
        for (query, expected) in [
            (vec![], Some((500, 50))),
            (vec![("eot_threshold", "0.5")], Some((500, 0))),
            (vec![("eot_threshold", "0.9")], Some((500, 100))),
            (vec![("eager_eot_threshold", "0.3")], Some((300, 60))),
            (vec![("eot_timeout_ms", "1100")], Some((500, 20))),
            (vec![("eager_eot_threshold", "0.8")], None),
            (vec![("eot_threshold", "NaN")], None),
        ] {
            let pairs =
                Vec::from_iter(query.iter().map(|&(name, value)| (name.into(), value.into())));
            let found = TurnThresholds::from_pairs(&pairs).ok().map(|thresholds| {
                let mut request = RequestOptions::default();
                thresholds.apply(&mut request, 500);
                (
                    request.endpoint_ms.unwrap(),
                    (100.0 * request.turn_patience.unwrap()).round() as u32,
                )
            });
            assert_eq!(found, expected, "{query:?}");
        }
    }
}
