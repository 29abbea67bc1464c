//! The names of the files that describe the whole job.

use crate::corpus::{Item, Origin};

pub(super) const RESULTS: &str = "results.jsonl";
pub(super) const PREDICTIONS: &str = "predictions.jsonl";
pub(super) const REPORT: &str = "report.html";

/// Returns the names of the files that a job of `items` writes at its end.
pub(super) fn names(items: &[Item]) -> impl Iterator<Item = &'static str> {
    let predictions = items.iter().any(is_from_manifest).then_some(PREDICTIONS);
    let report = items.iter().any(|item| item.text.is_some()).then_some(REPORT);
    [RESULTS].into_iter().chain(predictions).chain(report)
}

pub(super) fn is_from_manifest(item: &Item) -> bool {
    matches!(item.origin, Origin::Manifest { .. })
}
