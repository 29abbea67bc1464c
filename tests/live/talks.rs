//! Talks that are in a room before its server starts.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::harness::Scratch;

/// The secret of their recording.
pub const RECORDING: &str = "a";
/// The file of the room `hall`.
pub const HALL_FILE: &str =
    "sayso-room-3cbaeb57c64020ee4df47e9274d1d0d90f3148a3c14af8190006fa680fb10ebd";
/// A talk of three hours has so many finals.
pub const THREE_HOURS: usize = 1800;

/// Each takes six seconds, and has 16 words.
pub fn sentence(number: usize) -> String {
    format!(
        "Sentence {number} tells how the ferry crossed the bay while the gulls circled above the deck."
    )
}

pub fn stored_final(number: usize, text: &str) -> Value {
    let start = 6.0 * (number - 1) as f64;
    let word = |(index, word)| {
        let start = start + 0.25 * index as f64;
        json!({"word": word, "start": start, "end": start + 0.25, "confidence": 0.5})
    };
    let words = Vec::from_iter(text.split(' ').enumerate().map(word));
    json!({
        "type": "final", "start": start, "end": words.last().unwrap()["end"], "text": text,
        "confidence": 0.5, "words": words, "alternatives": [],
        "talk": "stored", "number": number, "recording": "ca978112ca1bbdcafac231b3",
    })
}

/// Gives the room `hall` so many finals. Returns the setting with which a server finds them.
pub fn store_talk(folder: &Scratch, finals: usize) -> String {
    let mut file = String::from("sayso-room 1 stored");
    for number in 1..=finals {
        write!(file, "\n{}", stored_final(number, &sentence(number))).unwrap();
    }
    folder.write(&format!("snapshots/{HALL_FILE}"), file);
    format!("snapshot_dir: {}", folder.path("snapshots"))
}
