//! Small tools that belong to no stage, and that any stage may use.

pub(crate) mod cache;
pub(crate) mod digest;
pub(crate) mod edits;
pub(crate) mod mapped;
pub(crate) mod marks;
pub(crate) mod paths;
pub(crate) mod ragged;
pub(crate) mod random;
pub(crate) mod sealed;
pub(crate) mod text_file;
pub(crate) mod threads;
pub(crate) mod units;
pub(crate) mod whole_file;
