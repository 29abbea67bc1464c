//! Tests that need a GPU or the real model.

use std::fmt::Display;
use std::io::Write;

/// Says that the running test is skipped, or fails it if `SAYSO_REQUIRE_{need}` is 1.
pub fn skip(need: &str, why: impl Display) {
    let variable = format!("SAYSO_REQUIRE_{need}");
    assert!(
        !std::env::var(&variable).is_ok_and(|value| value == "1"),
        "{variable} is set, but {why}"
    );
    // The test harness would hide `eprintln!`.
    let thread = std::thread::current();
    writeln!(std::io::stderr(), "SKIPPED {}: {why}", thread.name().unwrap_or_default()).ok();
}
