//! Tells recordings from other files by their names.

use std::path::Path;

use crate::support::paths::has_extension;

/// The extensions that count as audio in a folder.
const AUDIO_EXTENSIONS: &[&str] = &[
    "3g2", "3gp", "aac", "ac3", "aif", "aifc", "aiff", "amr", "ape", "asf", "au", "avi", "awb",
    "bwf", "caf", "dss", "dts", "eac3", "ec3", "f4v", "flac", "flv", "g722", "gsm", "m2ts", "m4a",
    "m4b", "m4v", "mka", "mkv", "mov", "mp1", "mp2", "mp3", "mp4", "mpa", "mpeg", "mpg", "mts",
    "mxf", "oga", "ogg", "ogv", "opus", "ra", "rf64", "rm", "rmvb", "sln", "snd", "sph", "spx",
    "ts", "tta", "vob", "w64", "wav", "wave", "weba", "webm", "wma", "wmv", "wv",
];

pub(crate) fn is_named_like_audio(path: &Path) -> bool {
    has_extension(path, AUDIO_EXTENSIONS)
}
