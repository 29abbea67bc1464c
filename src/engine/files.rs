//! Many recordings at once, so that their windows share batches.

use std::thread;

use crossbeam_channel::{Sender, bounded};

use super::{Engine, Stream};
use crate::capture::AudioFile;
use crate::{Error, Mode, Result, Transcript};

/// How far the readers may run ahead of the oldest unfinished input. Enough clips of a second
/// each to keep a GPU's batches full.
pub(crate) const MOST_OPEN: usize = 4096;

impl Engine {
    /// The threads that it takes to decode files as fast as the devices transcribe them.
    pub(crate) fn readers(&self) -> usize {
        let wanted: usize = self.0.pipelines.iter().map(|pipeline| pipeline.readers).sum();
        wanted.min(thread::available_parallelism().map_or(1, usize::from))
    }

    /// Sends all of a file on its way, and returns without waiting for the result.
    pub(crate) fn feed(&self, mut file: AudioFile) -> Result<Stream> {
        let mut stream = self.named_stream(file.name(), Mode::File, file.sample_rate())?;
        while let Some(samples) = file.read()? {
            stream.push(samples)?;
        }
        stream.close()?;
        Ok(stream)
    }

    /// Calls `feed` for several inputs at once, and `take` for each in their order. An input that
    /// fails goes to `take`, and the rest go on; any other error ends the work.
    pub(crate) fn transcribe_each<T: Sync>(
        &self,
        inputs: &[T],
        feed: impl Fn(&T) -> Result<Stream> + Sync,
        mut take: impl FnMut(&T, Result<Transcript>) -> Result<()>,
    ) -> Result<()> {
        thread::scope(|scope| {
            let readers = self.readers().min(inputs.len());
            let (to_readers, tasks) = bounded(readers);
            let (to_taker, turns) = bounded(MOST_OPEN);
            scope.spawn(move || {
                for input in inputs {
                    let (done, turn) = bounded(1);
                    if to_taker.send(turn).is_err() || to_readers.send((input, done)).is_err() {
                        return;
                    }
                }
            });
            // Writing hypotheses is too much for one thread, and a reader must not wait for them.
            let (to_finishers, streams) = bounded::<(Result<Stream>, Sender<_>)>(MOST_OPEN);
            for (tasks, fed) in std::iter::repeat_n((tasks, to_finishers), readers) {
                let feed = &feed;
                scope.spawn(move || {
                    tasks.iter().try_for_each(|(input, done)| fed.send((feed(input), done)).ok())
                });
            }
            for streams in std::iter::repeat_n(streams, readers) {
                scope.spawn(move || {
                    streams.iter().try_for_each(|(stream, done)| {
                        done.send(stream.and_then(Stream::finish)).ok()
                    })
                });
            }
            // A turn closes unanswered only if a thread panicked, which the scope passes on.
            for (input, result) in
                inputs.iter().zip(turns.into_iter().map_while(|turn| turn.recv().ok()))
            {
                match result {
                    result @ (Ok(_) | Err(Error::Input { .. })) => take(input, result)?,
                    Err(fatal) => return Err(fatal),
                }
            }
            Ok(())
        })
    }
}
