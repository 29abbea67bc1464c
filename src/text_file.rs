//! Reading the text files that users write.

use std::io;
use std::path::Path;

/// The text of a file in UTF-8, or in the encoding that its byte order mark names.
pub(crate) fn read(path: &Path) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(&std::fs::read(path)?) {
        (text, _, false) => Ok(text.into_owned()),
        (_, _, true) => Err(io::Error::other("it is not UTF-8 text; save it as UTF-8")),
    }
}
