//! Transcribes a set of items on many threads.
//!
//! ```text
//! recordings ─► readers ─► the engine
//!                  └─► items whose audio has ended ─► finishers
//! ```
//!
//! A reader waits while the engine's queue is full, so memory does not depend on the lengths of
//! recordings. Items finish in any order, so a long one holds up no other.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use crossbeam_channel::bounded;

use super::cutter::Cutter;
use super::listener::Listener;
use super::{Heard, Item};
use crate::align::Spellings;
use crate::config::Channels;
use crate::engine::MOST_OPEN;
use crate::output::WordTable;
use crate::{Engine, Error, Mode, Result};

/// They spend most of their time waiting for the disk.
const FINISHERS_PER_READER: usize = 4;

pub(crate) struct Transcriber<'a> {
    pub engine: &'a Engine,
    pub mode: Mode,
    pub folder: &'a Path,
    pub channels: &'a Channels,
    /// If lattices are wanted.
    pub lattice_words: Option<WordTable>,
    /// If the fit of references is wanted.
    pub spellings: Option<Spellings>,
}

/// Work is counted in bytes of files, which are known before any is opened.
pub(crate) trait Progress: Sync {
    fn begin(&self, total_bytes: u64);
    fn advance(&self, bytes: u64, audio_seconds: f64);
}

impl Transcriber<'_> {
    /// Calls `take` with each item's index and result. An item that fails goes there too, and the
    /// rest go on; any other error, and any from `take`, ends the work.
    pub fn run(
        &self,
        items: &[&Item],
        progress: &impl Progress,
        take: impl Fn(usize, Result<Heard>) -> Result<()> + Sync,
    ) -> Result<()> {
        let recordings = by_source(items.iter().copied());
        let sizes = self.sizes(items, &recordings);
        progress.begin(sizes.iter().sum());

        let (next, failure) = (AtomicUsize::new(0), OnceLock::new());
        let goes_on = || failure.get().is_none();
        let read = |hand_on: &dyn Fn(usize, Result<Listener>)| {
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            for number in numbers.take_while(|&number| number < recordings.len() && goes_on()) {
                let (size, mut counted) = (sizes[number], 0);
                let mut report = |position: u64, seconds| {
                    let more = position.clamp(counted, size) - counted;
                    counted += more;
                    progress.advance(more, seconds);
                    goes_on()
                };
                let mut waiting = VecDeque::from(recordings[number].clone());
                let by_time =
                    |&a: &usize, &b: &usize| items[a].offset().total_cmp(&items[b].offset());
                waiting.make_contiguous().sort_by(by_time);
                while !waiting.is_empty() && goes_on() {
                    waiting = Cutter::new(self, items, waiting, hand_on).run(&mut report);
                }
                report(size, 0.0);
            }
        };
        let finish = |(index, listener): (usize, Result<Listener>)| {
            let taken = match listener.and_then(|it| it.finish(self, items[index])) {
                result @ (Ok(_) | Err(Error::Input { .. })) => take(index, result),
                Err(fatal) => Err(fatal),
            };
            taken.map_err(|error| failure.get_or_init(|| error)).is_ok()
        };

        thread::scope(|scope| {
            // With two, one slow file or command does not leave the engine idle.
            let (readers, (sender, ended)) = (self.engine.readers().max(2), bounded(MOST_OPEN));
            for sender in std::iter::repeat_n(sender, readers.min(recordings.len())) {
                scope.spawn(move || read(&|index, listener| drop(sender.send((index, listener)))));
            }
            for ended in std::iter::repeat_n(ended, FINISHERS_PER_READER * readers) {
                scope.spawn(move || ended.into_iter().take_while(|_| goes_on()).all(finish));
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// A command counts as much as the average file.
    fn sizes(&self, items: &[&Item], recordings: &[Vec<usize>]) -> Vec<u64> {
        use rayon::prelude::*;
        let size =
            |indices: &Vec<usize>| Some(items[indices[0]].source.metadata(self.folder)?.len());
        let sizes: Vec<_> = recordings.par_iter().map(size).collect();
        let known = sizes.iter().flatten();
        let mean = known.clone().sum::<u64>().checked_div(known.count() as u64).unwrap_or(1);
        sizes.into_iter().map(|size| size.unwrap_or(mean)).collect()
    }
}

/// The indices of the items of each recording, in the order that the recordings first appear.
pub(crate) fn by_source<'a>(items: impl Iterator<Item = &'a Item>) -> Vec<Vec<usize>> {
    let (mut recordings, mut numbers) = (Vec::<Vec<usize>>::new(), HashMap::new());
    for (index, item) in items.enumerate() {
        let number = *numbers.entry(&item.source).or_insert(recordings.len());
        recordings.resize_with(recordings.len().max(number + 1), Vec::new);
        recordings[number].push(index);
    }
    recordings
}
