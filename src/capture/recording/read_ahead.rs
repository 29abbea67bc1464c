//! Reads the rest of a long file on a thread of its own, and joins its packets into blocks.

use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::codecs::ReadError;
use super::reader::{RecordingReader, SampleBlock};
use crate::capture::LONG_BLOCK_SAMPLES;

/// The blocks that wait to be taken hold up to this many samples in all, unless single packets are longer than
/// a block.
const WAITING_SAMPLES: usize = 2 * LONG_BLOCK_SAMPLES;

type BlockResult = Result<SampleBlock, ReadError>;

/// The thread ends with the file, at its first error, or when this is dropped.
pub(super) struct ReadAhead {
    blocks: Receiver<BlockResult>,
    thread: Option<JoinHandle<Option<()>>>,
}

impl ReadAhead {
    /// Each block will have `count` planes of up to `most` samples, unless one packet has more.
    pub fn start(
        reader: Box<RecordingReader>,
        count: usize,
        most: usize,
    ) -> Result<Self, ReadError> {
        let (sender, blocks) = bounded(WAITING_SAMPLES / (count * most));
        let thread = thread::Builder::new().name("sayso-reader".into());
        let thread = thread.spawn(move || send_blocks(reader, count, most, &sender));
        Ok(Self { blocks, thread: Some(thread.map_err(ReadError::no_thread)?) })
    }

    pub fn read(&mut self) -> BlockResult {
        self.blocks.recv().unwrap_or_else(|_| {
            if let Some(Err(panic)) = self.thread.take().map(JoinHandle::join) {
                resume_unwind(panic);
            }
            Err(ReadError::Other("reading has stopped at an earlier error".into()))
        })
    }
}

/// Returns `None` if nobody takes the blocks any more.
fn send_blocks(
    mut reader: Box<RecordingReader>,
    count: usize,
    most: usize,
    sender: &Sender<BlockResult>,
) -> Option<()> {
    let (mut next, mut damaged_before) = (reader.read(count), 0);
    while let Ok(block) = &mut next
        && !block.is_last()
    {
        let mut joined = std::mem::take(block);
        joined.planes.iter_mut().for_each(|plane| plane.reserve(most.saturating_sub(plane.len())));
        loop {
            next = reader.read(count);
            // A damaged packet stays by itself, since it is reported for the excerpts that it touches.
            let fits = |block: &&SampleBlock| {
                !block.is_last()
                    && block.damaged_packets == damaged_before
                    && joined.planes[0].len() + block.planes[0].len() <= most
            };
            let Some(block) = next.as_ref().ok().filter(fits) else { break };
            joined.planes.iter_mut().zip(&block.planes).for_each(|(all, own)| all.extend(own));
        }
        damaged_before = joined.damaged_packets;
        sender.send(Ok(joined)).ok()?;
    }
    sender.send(next).ok()
}
