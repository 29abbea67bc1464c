//! The settings with which a set of items is transcribed.

use std::path::Path;

use crate::capture::ReadOptions;
use crate::config::Channels;
use crate::output::WordTable;
use crate::{Engine, Mode};

pub(crate) struct Transcriber<'a> {
    pub engine: &'a Engine,
    pub mode: Mode,
    pub folder: &'a Path,
    pub channels: &'a Channels,
    pub options: ReadOptions,
    /// The table that numbers the words of lattices, or `None` to leave any in their segments.
    pub lattice_words: Option<WordTable>,
    /// Whether each item's reference is aligned, to find how well it fits.
    pub measures_fit: bool,
}

impl<'a> Transcriber<'a> {
    /// It mixes the channels of the default track, and finds files from the current folder.
    pub fn new(engine: &'a Engine, mode: Mode) -> Self {
        let (folder, channels, options) = (Path::new(""), &Channels::Mix, ReadOptions::default());
        Self { engine, mode, folder, channels, options, lattice_words: None, measures_fit: false }
    }
}
