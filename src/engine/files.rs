//! Whole recordings: one, many at once, or with a known text.

use std::path::Path;
use std::thread;

use crossbeam_channel::{Sender, bounded};

use super::{Engine, ReaderPool};
use crate::align::{Spellings, check_text};
use crate::stream::is_stepped;
use crate::{
    Alignment, AudioFile, Diarisation, Error, Mode, Result, Stream, StreamOptions, TextOptions,
    Transcript,
};

/// How many inputs may be begun after one that is not finished. A clip with a second pass takes several
/// trips through the engine, and the device must have work meanwhile.
const MAX_RESULTS_AHEAD: usize = 4 * ReaderPool::MAX_WAITING;

impl Engine {
    /// Transcribes an audio file, which is read as it is needed.
    ///
    /// # Errors
    /// [`Error::Input`] if the file cannot be read or decoded, and [`Error::Device`].
    pub fn transcribe_file(&self, path: impl AsRef<Path>) -> Result<Transcript> {
        self.transcribe(AudioFile::open(path)?, &StreamOptions::new(Mode::File))
    }

    /// Transcribes a recording from any source, with options of its own.
    ///
    /// # Errors
    /// Those of [`Self::submit`].
    pub fn transcribe(&self, audio: AudioFile, options: &StreamOptions) -> Result<Transcript> {
        self.submit(audio, options)?.finish()
    }

    /// Sends all of a recording on its way, and returns its ended stream without waiting for results.
    ///
    /// # Errors
    /// Those of [`Self::stream_with`] and [`Stream::push_file`].
    pub fn submit(&self, mut audio: AudioFile, options: &StreamOptions) -> Result<Stream> {
        let name = options.name.clone().or_else(|| Some(audio.name().into()));
        let mut stream =
            self.stream_with(&StreamOptions { name, ..options.clone() }, audio.sample_rate())?;
        stream.push_file(&mut audio)?;
        stream.end()?;
        Ok(stream)
    }

    /// The same with a stream for each audio channel, as for the two sides of a call. [`Transcript::of_channels`]
    /// puts their results together.
    ///
    /// # Errors
    /// Those of [`Self::submit`].
    pub fn submit_channels(
        &self,
        mut audio: AudioFile,
        options: &StreamOptions,
    ) -> Result<Vec<Stream>> {
        let name = options.name.clone().or_else(|| Some(audio.name().into()));
        let options = StreamOptions { name, ..options.clone() };
        let open = |_| self.stream_with(&options, audio.sample_rate());
        let mut streams: Vec<_> = (0..audio.channels()).map(open).collect::<Result<_>>()?;
        while let Some(channels) = audio.read_channels(false)? {
            streams.iter_mut().zip(channels).try_for_each(|(stream, own)| stream.push(own))?;
        }
        streams.iter_mut().try_for_each(Stream::end).map(|()| streams)
    }

    /// Transcribes many inputs at once, which is far faster on a GPU than one after another.
    ///
    /// `submit` is called on several threads, and returns an input's stream with all its audio pushed.
    /// `take` is called on this thread with each input's result, in the order of the inputs.
    ///
    /// ```
    /// use sayso::{AudioFile, Mode, StreamOptions};
    ///
    /// # let config = sayso::Config::from_file("tests/fixtures/formats/ctc.yaml")?;
    /// # let engine = sayso::Engine::new(&config)?;
    /// let options = StreamOptions::new(Mode::File);
    /// engine.transcribe_each(
    ///     &["samples/harbour.flac", "missing.wav"],
    ///     |path| engine.submit(AudioFile::open(path)?, &options),
    ///     |path, result| {
    ///         match result {
    ///             Ok(transcript) => println!("{path}: {}", transcript.text()),
    ///             Err(error) => eprintln!("{error}"),
    ///         }
    ///         Ok(())
    ///     },
    /// )?;
    /// # Ok::<(), sayso::Error>(())
    /// ```
    ///
    /// # Errors
    /// An [`Error::Input`] goes to `take`, and the other inputs go on. Any other error, and any that
    /// `take` returns, ends the work and is returned.
    pub fn transcribe_each<T: Sync>(
        &self,
        inputs: &[T],
        submit: impl Fn(&T) -> Result<Stream> + Sync,
        mut take: impl FnMut(&T, Result<Transcript>) -> Result<()>,
    ) -> Result<()> {
        // Each input has a slot for its result. The queue of slots keeps their order, and keeps the
        // readers from running too far ahead of an input that is slow.
        let (slots, ordered) = bounded(MAX_RESULTS_AHEAD);
        let tasks = inputs.iter().map_while(move |input| {
            let (slot, result) = bounded(1);
            slots.send(result).ok().map(|()| (input, slot))
        });
        let read = |(input, slot), hand_on: &dyn Fn(_)| {
            hand_on((submit(input).and_then(|mut stream| stream.end().map(|()| stream)), slot));
        };
        let threads = self.reader_threads();
        let pool = &ReaderPool::new(threads, threads.min(inputs.len()));
        let finish = async |(stream, slot): (Result<Stream>, Sender<_>)| {
            let stream = stream.map(Stream::into_async);
            let _permit = pool.admit(stream.as_ref().is_ok_and(is_stepped)).await;
            let transcript = async { stream?.finish().await };
            slot.send(transcript.await).map_err(|_| Error::Cancelled)
        };
        thread::scope(|scope| {
            scope.spawn(move || pool.run(tasks, read, finish));
            // A slot closes empty only if a thread has panicked, which the scope passes on.
            let results = ordered.into_iter().map_while(|slot| slot.recv().ok());
            inputs.iter().zip(results).try_for_each(|(input, result)| match result {
                Ok(_) | Err(Error::Input { .. }) => take(input, result),
                Err(fatal) => Err(fatal),
            })
        })
    }

    /// Finds the times of the words of a known `text`, and where the text and the speech differ. The
    /// engine's language model, grammar, phrases and text options play no part.
    ///
    /// # Errors
    /// [`Error::Config`] unless the model [can align](crate::Profile::can_align). [`Error::Input`] if
    /// the audio cannot be decoded, or if the text is empty, has none of the model's letters, or has
    /// over 500,000 words.
    pub fn align(&self, mut audio: AudioFile, text: &str) -> Result<Alignment> {
        self.profile().require_frame_scores("alignments")?;
        check_text(text, &Spellings::new(&self.resources().vocabulary))
            .map_err(|problem| Error::input("the text", problem))?;
        let plain = self.config().for_alignment();
        let options = StreamOptions {
            name: Some(audio.name().into()),
            resources: Some(self.load_resources(&plain)?),
            nbest: Some(0),
            text: Some(TextOptions::default()),
            diarisation: Some(Diarisation::default()),
            alignable: true,
            ..StreamOptions::new(Mode::File)
        };
        let mut stream = self.stream_with(&options, audio.sample_rate())?;
        while let Some(samples) = audio.read()? {
            stream.push(samples)?;
            // The finals are not wanted, and those of many hours would take much memory.
            while stream.try_next()?.is_some() {}
        }
        stream.align(text)
    }
}
