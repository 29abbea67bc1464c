//! The settings with which a set of items is transcribed.

use std::path::Path;

use crate::config::Channels;
use crate::output::WordTable;
use crate::{Engine, Mode};

pub(crate) struct Transcriber<'a> {
    pub engine: &'a Engine,
    pub mode: Mode,
    pub folder: &'a Path,
    pub channels: &'a Channels,
    /// The table that numbers the words of lattices, or `None` if no lattices are wanted.
    pub lattice_words: Option<WordTable>,
    /// Whether each item's reference is aligned, to find how well it fits.
    pub measures_fit: bool,
}
