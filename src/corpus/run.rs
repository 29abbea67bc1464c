//! Transcribes a set of items on many threads. Items finish in any order, so a long one holds up no
//! other.

use std::collections::{HashMap, VecDeque};

use super::item_streams::ItemStreams;
use super::pass::RecordingPass;
use super::{Item, ItemResult, Transcriber};
use crate::engine::ReaderPool;
use crate::{Error, Result};

/// There are more finisher threads than readers, because they mostly wait for the disk.
const FINISHERS_PER_READER: usize = 4;

/// Receives progress reports. Work is counted in bytes of files, because their sizes are known
/// before any is opened.
pub(crate) trait Progress: Sync {
    fn begin(&self, total_bytes: u64);
    fn advance(&self, bytes: u64, audio_seconds: f64);
}

impl<P: Progress> Progress for Option<P> {
    fn begin(&self, total_bytes: u64) {
        self.iter().for_each(|progress| progress.begin(total_bytes));
    }

    fn advance(&self, bytes: u64, audio_seconds: f64) {
        self.iter().for_each(|progress| progress.advance(bytes, audio_seconds));
    }
}

impl Transcriber<'_> {
    /// Calls `take` with each item's index and result. An input that fails is passed to `take` too,
    /// and the others continue. Any other error, including one from `take`, stops the work.
    pub fn run(
        &self,
        items: &[&Item],
        progress: &impl Progress,
        take: impl Fn(usize, Result<ItemResult>) -> Result<()> + Sync,
    ) -> Result<()> {
        let recordings = by_source(items.iter().copied());
        let sizes = self.sizes(items, &recordings);
        progress.begin(sizes.iter().sum());

        // With two readers, one slow file or command does not leave the engine idle.
        let readers = self.engine.reader_threads().max(2);
        let pool = ReaderPool::new(readers, FINISHERS_PER_READER * readers);
        let read = |(indices, size): (Vec<usize>, u64), emit: &dyn Fn(_)| {
            let mut counted = 0;
            let mut report = |position: u64, seconds| {
                let more = position.clamp(counted, size) - counted;
                counted += more;
                progress.advance(more, seconds);
                pool.goes_on()
            };
            let mut waiting = VecDeque::from(indices);
            waiting
                .make_contiguous()
                .sort_by(|&a, &b| items[a].offset().total_cmp(&items[b].offset()));
            let emit = |index, streams| emit((index, streams));
            while !waiting.is_empty() && pool.goes_on() {
                waiting = RecordingPass::new(self, items, waiting, &emit).run(&mut report);
            }
            report(size, 0.0);
        };
        let finish = async |(index, streams): (usize, Result<ItemStreams>)| {
            let _permit = pool.admit(streams.as_ref().is_ok_and(ItemStreams::is_stepped)).await;
            match async { streams?.finish(items[index]).await }.await {
                result @ (Ok(_) | Err(Error::Input { .. })) => take(index, result),
                Err(fatal) => Err(fatal),
            }
        };
        pool.run(recordings.into_iter().zip(sizes), read, finish)
    }

    /// Returns each recording's size in bytes. A command counts as much as the average file.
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

/// Groups the items' indices by recording, in the order in which the recordings first appear.
pub(crate) fn by_source<'a>(items: impl Iterator<Item = &'a Item>) -> Vec<Vec<usize>> {
    let (mut recordings, mut numbers) = (Vec::<Vec<usize>>::new(), HashMap::new());
    for (index, item) in items.enumerate() {
        let number = *numbers.entry(&item.source).or_insert(recordings.len());
        recordings.resize_with(recordings.len().max(number + 1), Vec::new);
        recordings[number].push(index);
    }
    recordings
}
