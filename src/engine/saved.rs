//! Snapshots of streams.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::transfer::ChannelState;
use super::{Engine, Setup, Stream};
use crate::acoustic::Fill;
use crate::capture::{Capture, Recall};
use crate::hypothesis::{PhraseLists, SavedWriter};
use crate::language::{Form, Language};
use crate::mapped::Format;
use crate::snapshot::{self, DAMAGED};
use crate::{Error, Mode, Result};

const FORMAT: Format = Format { magic: b"SAYSOSNP", version: 1 };

/// It borrows its large parts when it is written, and owns them when it is read.
#[derive(Serialize, Deserialize)]
struct Saved<C, R, S> {
    model_checksum: u32,
    language_checksum: u32,
    is_live: bool,
    capture: C,
    recall: R,
    channel: S,
    writer: SavedWriter,
    phrase_lists: Vec<Vec<Form>>,
    /// The list for the windows to come.
    phrases: Option<usize>,
}

impl Stream {
    /// Waits for the work in flight, and returns the stream's whole state, with the events that have
    /// not been taken. [`Engine::restore`] goes on from it, in any process and on any device. This
    /// stream can go on as well.
    ///
    /// With the default model it takes up to 13 MB from a GPU and 26 MB from a CPU. It holds the last
    /// seconds of audio and text, so keep it as you would keep those.
    ///
    /// ```
    /// # let config = sayso::Config::from_file("tests/fixtures/formats/ctc.yaml")?;
    /// # let (engine, other_engine) = (sayso::Engine::new(&config)?, sayso::Engine::new(&config)?);
    /// let mut stream = engine.stream(sayso::Mode::Live, 16_000)?;
    /// stream.push(&[0.0; 16_000])?;
    /// let mut moved = other_engine.restore(&stream.snapshot()?)?;
    /// moved.push(&[0.0; 8_000])?;
    /// assert_eq!(moved.finish()?.duration, 1.5);
    /// # Ok::<(), sayso::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Device`] if the engine has failed.
    pub fn snapshot(&mut self) -> Result<Vec<u8>> {
        self.settle()?;
        self.channel.park()?;
        self.settle()?;
        let mut lists = PhraseLists::default();
        let saved = Saved {
            model_checksum: self.engine.model_checksum,
            language_checksum: self.language.checksum(),
            is_live: self.mode == Mode::Live,
            capture: &self.capture,
            recall: &self.recall,
            channel: self.channel.parked().expect("the state has arrived"),
            writer: self.writer.save(&mut lists),
            phrases: lists.place(&self.phrases),
            phrase_lists: lists.forms(),
        };
        Ok(snapshot::seal(&FORMAT, &saved))
    }
}

impl Engine {
    /// Opens a stream that goes on from a [`Stream::snapshot`], with the sample rate, windows and
    /// phrases that it had.
    ///
    /// # Errors
    /// [`Error::Input`] if the snapshot is damaged, or was taken with another model, language model,
    /// grammar or graph, or with wider windows or a wider search than this engine has.
    pub fn restore(&self, snapshot: &[u8]) -> Result<Stream> {
        self.restore_in(self.0.language.clone(), "the stream", snapshot)
    }

    pub(crate) fn restore_in(
        &self,
        language: Arc<Language>,
        name: &str,
        snapshot: &[u8],
    ) -> Result<Stream> {
        let restored = snapshot::open(&FORMAT, snapshot)
            .and_then(|saved| Ok(self.rebuild(language, name, saved)?));
        restored.map_err(|problem| Error::input("the snapshot", problem))
    }

    fn rebuild(
        &self,
        language: Arc<Language>,
        name: &str,
        saved: Saved<Capture, Recall, Box<ChannelState>>,
    ) -> Result<Stream, &'static str> {
        let require = |holds: bool, or_else| if holds { Ok(()) } else { Err(or_else) };
        let Saved { capture, channel: mut state, .. } = saved;
        let (shared, window) = (&self.0, capture.window());
        require(
            saved.model_checksum == shared.model_checksum,
            "it was taken with another model; restore it with that one",
        )?;
        require(
            saved.language_checksum == language.checksum(),
            "it was taken with another language model, grammar or graph; restore it with that one",
        )?;
        require(capture.is_valid() && saved.recall.is_valid(), DAMAGED)?;
        require(
            window.frames() <= shared.positions.most_frames(window.left_frames)
                && state.frontier.fits(&language.space),
            "it was taken with wider windows or a wider search; restore it with those settings",
        )?;

        let committed_frames = capture.committed_frames();
        let fill = Fill { left_frames: window.left_frames, committed_frames };
        let lists = PhraseLists::restore(saved.phrase_lists, &language).ok_or(DAMAGED)?;
        let (start, own_frames) = capture.utterance().unzip();
        let mode = if saved.is_live { Mode::Live } else { Mode::File };
        let mut stream =
            Stream::new(shared.clone(), Setup { language, ..self.setup(mode) }, name, capture);
        require(stream.writer.restore(saved.writer, &lists), DAMAGED)?;
        state.frontier.phrases = stream.writer.latest_phrases().map(|list| list.trie.clone());
        state.beam.trail.phrases = state.frontier.phrases.clone();
        let is_transducer = stream.language.vocabulary.is_transducer();
        let frontier = if is_transducer { &state.beam.trail } else { &state.frontier };
        require(
            frontier.frames as usize <= own_frames.unwrap_or(0)
                && stream.writer.is_in_step(start, frontier)
                && state.statistics.is_valid(shared.size.mel_bins, committed_frames)
                && state.context.is_valid(&shared.size, fill)
                && state.frontier.is_valid(&stream.language.space)
                && state.beam.is_valid(&stream.language.space)
                && stream.writer.can_name(&state.frontier.history.links),
            DAMAGED,
        )?;
        (stream.phrases, stream.recall) = (lists.get(saved.phrases), saved.recall);
        stream.channel.resume(state, committed_frames);
        Ok(stream)
    }
}
