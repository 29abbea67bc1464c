//! The names of recordings and speakers in Kaldi's and NIST's formats.

use std::path::Path;

/// Makes a name safe for Kaldi's and NIST's tools, by writing `_` for each character that would end
/// a field or start a comment.
pub(crate) fn id(name: &str) -> String {
    name.replace(|c: char| c.is_whitespace() || c.is_control() || c == ';', "_")
}

/// Makes a recording's id from the stem of its file's name.
pub(crate) fn recording_id(audio: &str) -> String {
    id(&Path::new(audio).file_stem().unwrap_or_default().to_string_lossy())
}
