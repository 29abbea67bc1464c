//! Reads the rest of a long file on a thread of its own, beside the thread that gates and cuts its samples.

use std::iter::Flatten;
use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

use crossbeam_channel::{IntoIter, bounded};

use super::codecs::ReadError;
use super::reader::{RecordingReader, SampleBlock};

/// Blocks pass between the threads in parcels of about so many samples.
const PARCEL_SAMPLES: usize = 1 << 16;
const WAITING_PARCELS: usize = 8;

/// The thread ends with the file, at its first error, or when this is dropped.
pub(super) struct ReadAhead {
    blocks: Flatten<IntoIter<Vec<Result<SampleBlock, ReadError>>>>,
    thread: Option<JoinHandle<()>>,
}

impl ReadAhead {
    /// Each block will have `count` planes.
    pub fn start(mut reader: Box<RecordingReader>, count: usize) -> Result<Self, ReadError> {
        let (sender, parcels) = bounded(WAITING_PARCELS);
        let thread = thread::Builder::new().name("sayso-reader".into()).spawn(move || {
            let mut goes_on = true;
            while goes_on {
                let (mut parcel, mut samples) = (Vec::new(), 0);
                while goes_on && samples < PARCEL_SAMPLES {
                    let block = reader.read(count);
                    samples += block.as_ref().map_or(0, |block| count * block.planes[0].len());
                    goes_on = block.as_ref().is_ok_and(|block| !block.is_last());
                    parcel.push(block);
                }
                goes_on &= sender.send(parcel).is_ok();
            }
        });
        let thread = thread.map_err(ReadError::no_thread)?;
        Ok(Self { blocks: parcels.into_iter().flatten(), thread: Some(thread) })
    }

    pub fn read(&mut self) -> Result<SampleBlock, ReadError> {
        self.blocks.next().unwrap_or_else(|| {
            if let Some(Err(panic)) = self.thread.take().map(JoinHandle::join) {
                resume_unwind(panic);
            }
            Err(ReadError::Other("reading has stopped at an earlier error".into()))
        })
    }
}
