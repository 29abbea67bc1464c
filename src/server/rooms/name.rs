//! What a room may be called.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::server::refusal::{Code, Refusal};

const LONGEST_NAME: usize = 64;
const SIGNS: &str = "-_ '.,&()";
/// Persian and the scripts of India need these to spell some words.
const JOINERS: [char; 2] = ['\u{200c}', '\u{200d}'];

/// Returns the one form that all spellings of a name share. The page's `roomKey` must agree with it.
pub(in crate::server) fn checked_name(name: &str) -> Result<String, Refusal> {
    let name: String = name.trim().replace('’', "'").nfc().collect();
    let is_allowed = |sign: char| {
        sign.is_alphanumeric()
            || is_combining_mark(sign)
            || SIGNS.contains(sign)
            || JOINERS.contains(&sign)
    };
    // A browser takes a name of only dots for a step in the address.
    let is_empty = name.chars().all(|sign| sign == '.');
    if is_empty || name.chars().count() > LONGEST_NAME || !name.chars().all(is_allowed) {
        return Err(Code::BadRequest.because(format_args!(
            "a room's name is 1 to {LONGEST_NAME} letters, digits, spaces or any of - _ ' . , & ( )"
        )));
    }
    Ok(name.to_lowercase().nfc().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_in_any_script_are_taken_and_their_spellings_agree() {
        for name in ["हिन्दी कक्षा", "ห้องประชุม", "தமிழ் வகுப்பு", "کلاس‌ها", "q&a (2nd)"]
        {
            assert_eq!(checked_name(name).unwrap(), name);
        }
        for (name, same) in [(" St Mary’s", "st mary's"), ("CAFE\u{301}", "café"), ("İz", "İZ")]
        {
            let checked = checked_name(name).unwrap();
            assert_eq!(checked, checked_name(same).unwrap());
            assert_eq!(checked, checked_name(&checked).unwrap());
        }
        for name in ["", " ", "..", "a/b", "<b>", "a\nb", &"a".repeat(65)] {
            assert!(checked_name(name).is_err(), "{name}");
        }
    }
}
