//! Patterns for JSON, which require the release's fields and allow new ones.

use serde_json::{Value, json};

/// Matches any number.
pub const NUMBER: &str = "<number>";
/// Matches any string that is not empty.
pub const TEXT: &str = "<text>";
const AND_SO_ON: &str = "<and so on>";

/// Matches a list that is not empty and whose elements all match `element`.
pub fn list_of(element: Value) -> Value {
    json!([element, AND_SO_ON])
}

/// An object matches if it has at least the pattern's fields. Other values must be equal.
pub fn matches(found: &Value, pattern: &Value) -> bool {
    match (found, pattern) {
        (Value::Number(_), _) if pattern == NUMBER => true,
        (Value::String(text), _) if pattern == TEXT => !text.is_empty(),
        (Value::Object(found), Value::Object(pattern)) => pattern
            .iter()
            .all(|(name, pattern)| found.get(name).is_some_and(|value| matches(value, pattern))),
        (Value::Array(found), Value::Array(pattern)) => match &pattern[..] {
            [element, rest] if rest == AND_SO_ON => {
                !found.is_empty() && found.iter().all(|value| matches(value, element))
            }
            _ => {
                found.len() == pattern.len()
                    && found.iter().zip(pattern).all(|(value, pattern)| matches(value, pattern))
            }
        },
        _ => found == pattern,
    }
}

#[track_caller]
pub fn assert_matches(found: &Value, pattern: Value) {
    assert!(matches(found, &pattern), "{found}\ndoes not match\n{pattern}");
}

#[track_caller]
pub fn assert_any_matches(found: &[Value], pattern: Value) {
    let is_found = found.iter().any(|value| matches(value, &pattern));
    assert!(is_found, "none of {}\nmatches\n{pattern}", json!(found));
}

pub fn word() -> Value {
    json!({"word": TEXT, "start": NUMBER, "end": NUMBER, "confidence": NUMBER})
}

/// A segment that has words and was made without `nbest`.
pub fn segment() -> Value {
    json!({
        "start": NUMBER, "end": NUMBER, "text": TEXT, "confidence": NUMBER,
        "words": list_of(word()), "alternatives": [],
    })
}

pub fn final_event() -> Value {
    let mut event = segment();
    event["type"] = "final".into();
    event
}

pub fn partial_event() -> Value {
    json!({"type": "partial", "start": NUMBER, "end": NUMBER, "text": TEXT, "stable": NUMBER})
}

#[test]
fn a_pattern_allows_new_fields_but_no_missing_or_changed_ones() {
    let pattern = json!({"name": TEXT, "times": list_of(json!(NUMBER)), "pair": [0, null]});
    let good = json!({"name": "a", "times": [1, 2.5], "pair": [0, null], "new": true});
    assert!(matches(&good, &pattern));
    for (field, value) in [
        ("name", json!("")),
        ("name", json!(1)),
        ("times", json!([])),
        ("times", json!([1, "2"])),
        ("pair", json!([0])),
        ("pair", json!([1, null])),
    ] {
        let mut bad = good.clone();
        bad[field] = value;
        assert!(!matches(&bad, &pattern), "{bad}");
    }
    assert!(!matches(&json!({}), &json!({"name": null})));
}
