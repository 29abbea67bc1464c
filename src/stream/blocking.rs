//! A stream whose calls block while they wait.

use std::fmt::{self, Debug};
use std::time::Duration;

use pollster::block_on;

use super::{AsyncStream, StreamMachine};
use crate::{Alignment, AudioFile, Endpointing, Error, Event, PhraseList, Result, Transcript};

/// One speaker's audio on its way through an [`Engine`](crate::Engine).
///
/// Results depend on the samples alone, not on how they are cut into packets or when they come.
/// Dropping a stream stops its work and frees its state in the engine.
///
/// # Errors
/// Any method may give [`Error::Device`] if the engine has failed, and [`Error::Cancelled`] once the
/// stream's [`Cancellation`](crate::Cancellation) has been used. Other errors are named below.
pub struct Stream(AsyncStream);

impl Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("duration", &self.duration()).finish_non_exhaustive()
    }
}

impl Stream {
    pub(crate) fn new(machine: StreamMachine) -> Self {
        Self(AsyncStream::new(machine))
    }

    /// Returns the same stream for async code, or for an event loop.
    pub fn into_async(self) -> AsyncStream {
        self.0
    }

    /// Takes mono samples from -1 to 1. It waits only if the engine is behind. Finals stay in
    /// memory until they are taken.
    ///
    /// # Errors
    /// [`Error::Input`] for samples that are NaN or beyond ±100,000; the packet is then left out,
    /// and the stream can go on. The same error comes for audio after [`Self::end`].
    pub fn push(&mut self, samples: &[f32]) -> Result<()> {
        block_on(self.0.push(samples))
    }

    /// Pushes the rest of a recording, with its channels mixed.
    ///
    /// # Errors
    /// [`Error::Input`] if it cannot be decoded, or if its sample rate is not that of the stream.
    pub fn push_file(&mut self, audio: &mut AudioFile) -> Result<()> {
        let (found, expected) = (audio.sample_rate(), self.0.sample_rate());
        if found != expected {
            let problem =
                format!("its sample rate is {found} Hz, but the stream's is {expected} Hz");
            return Err(Error::input(audio.name(), problem));
        }
        audio.allow_long_blocks();
        block_on(async {
            while let Some(samples) = audio.read()? {
                self.0.push(samples).await?;
            }
            Ok(())
        })
    }

    /// Replaces this stream's own phrases, which it listens for beside those of the configuration.
    /// Each is like a line of a phrases file. They apply to all speech that has not settled yet.
    /// One that the model cannot spell is left out with a warning.
    ///
    /// ```
    /// # let config = sayso::Config::from_file("tests/fixtures/formats/ctc.yaml")?;
    /// # let mut stream = sayso::Engine::new(&config)?.stream(sayso::Mode::Live, 16_000)?;
    /// stream.set_phrases(&["Kubernetes", "O'Neill:2", "C++ = c plus plus"])?;
    /// stream.set_phrases(&[] as &[&str])?;
    /// # Ok::<(), sayso::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Input`] for more than 20,000 phrases, one of over 200 bytes, or a weight that is not
    /// from 0 to 10. [`Error::Config`] if the stream has a graph. The old phrases then stay.
    pub fn set_phrases(&mut self, phrases: &[impl AsRef<str>]) -> Result<()> {
        self.0.set_phrases(phrases)
    }

    /// The same with a list that is prepared already, which takes no time.
    ///
    /// # Errors
    /// [`Error::Config`] if the list was made for other resources than those of the stream.
    pub fn use_phrases(&mut self, list: &PhraseList) -> Result<()> {
        self.0.use_phrases(list)
    }

    /// When its segments and turns end.
    pub fn endpointing(&self) -> Endpointing {
        self.0.endpointing()
    }

    /// Changes when its segments and turns end, for the audio that follows.
    ///
    /// ```
    /// # let config = sayso::Config::from_file("tests/fixtures/formats/ctc.yaml")?;
    /// # let mut stream = sayso::Engine::new(&config)?.stream(sayso::Mode::Live, 16_000)?;
    /// let mut for_a_card_number = stream.endpointing();
    /// for_a_card_number.endpoint_ms = 1500;
    /// stream.set_endpointing(for_a_card_number)?;
    /// # Ok::<(), sayso::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Config`] for a value that is out of range. The old ones then stay.
    pub fn set_endpointing(&mut self, endpointing: Endpointing) -> Result<()> {
        self.0.set_endpointing(endpointing)
    }

    /// Ends the segment and the turn in progress, so that the final follows at once.
    pub fn flush(&mut self) -> Result<()> {
        self.0.flush()?;
        block_on(self.0.wait_for_room())
    }

    /// Says that so much audio was lost. The segment in progress ends, an [`Event::Gap`] with the
    /// `reason` follows its final, and later times count the lost audio.
    ///
    /// # Errors
    /// [`Error::Input`] after [`Self::end`].
    pub fn skip(&mut self, length: Duration, reason: impl Into<String>) -> Result<()> {
        self.0.skip(length, reason)?;
        block_on(self.0.wait_for_room())
    }

    /// Ends the audio, without waiting for its results. The remaining events can still be read.
    pub fn end(&mut self) -> Result<()> {
        self.0.end()?;
        block_on(self.0.wait_for_room())
    }

    /// Returns the next event, if one is ready.
    pub fn try_next(&mut self) -> Result<Option<Event>> {
        self.0.try_next()
    }

    /// Waits for the next event. `None` means that no more can come without more audio.
    pub fn wait_next(&mut self) -> Result<Option<Event>> {
        block_on(self.0.next_event_or_settle())
    }

    /// Ends the audio, and waits for the finals that have not been taken as events.
    pub fn finish(self) -> Result<Transcript> {
        block_on(self.0.finish())
    }

    /// Ends the audio, and lays a known `text` over all of it. The stream's own events can still be
    /// read. For a file, [`Engine::align`](crate::Engine::align) is shorter.
    ///
    /// # Errors
    /// [`Error::Config`] unless the stream is [alignable](crate::StreamOptions::alignable), and
    /// [`Error::Input`] for a text of over 500,000 words.
    pub fn align(&mut self, text: &str) -> Result<Alignment> {
        block_on(self.0.align(text))
    }

    /// Waits for the work in flight, and returns the stream's whole state, with the events that have
    /// not been taken. [`Engine::restore`](crate::Engine::restore) goes on from it, in any process and
    /// on any device. This stream can go on as well.
    ///
    /// With the default model it takes up to 13 MB from a GPU and 26 MB from a CPU. It holds the last
    /// seconds of audio and text, and its speakers' voices if it tells them apart, so keep it as you would keep those.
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
    pub fn snapshot(&mut self) -> Result<Vec<u8>> {
        block_on(self.0.snapshot())
    }

    /// The length of the audio so far, in seconds.
    pub fn duration(&self) -> f64 {
        self.0.duration()
    }
}
