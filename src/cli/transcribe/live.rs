//! Transcribes one input with live windows, and prints its events as they come.

use std::path::Path;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, TryRecvError, bounded};
use pollster::block_on;
use tracing::warn;

use crate::capture::{AudioFile, Broadcast, ReadOptions, SourcePacket};
use crate::cli::interrupt::Interrupt;
use crate::cli::outputs::Outputs;
use crate::cli::watcher::StreamWatcher;
use crate::corpus::{AudioSource, Item, NO_WORDS};
use crate::support::units::SAMPLE_RATE;
use crate::{AsyncStream, Engine, Event, Mode, Result, StreamOptions};

const QUEUED_PACKETS: usize = 64;

pub(super) struct LiveInput<'a> {
    pub engine: &'a Engine,
    pub item: &'a Item,
    pub options: &'a ReadOptions,
    /// How long a live address may be away.
    pub patience: Duration,
}

impl LiveInput<'_> {
    /// The item has this `index` among the `outputs`, and may have been `opened`. It is read on
    /// another thread, so that results do not wait for a slow source.
    pub fn transcribe(
        &self,
        opened: Option<AudioFile>,
        index: usize,
        outputs: &mut Outputs,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let file = match opened {
            Some(file) => file,
            None => self.item.source.open(Path::new(""), self.options)?.0,
        };
        let (rate, broadcast, packets) = match (&self.item.source, file.endless_process()) {
            (AudioSource::Address(address), Some(process)) => {
                let broadcast = Broadcast::follow(
                    (file, process),
                    address.clone(),
                    self.options.clone(),
                    self.patience,
                );
                let packets = broadcast.packets.clone();
                (SAMPLE_RATE, Some(broadcast), packets)
            }
            _ => (file.sample_rate(), None, read_on_thread(file)),
        };
        let options =
            StreamOptions { name: Some(self.item.title()), ..StreamOptions::new(Mode::Live) };
        let mut stream = self.engine.stream_with(&options, rate)?.into_async();
        // Signals are caught only from here on, because the wait for a header cannot be interrupted.
        interrupt.catch()?;

        let (mut printer, mut finals, mut has_words) = (outputs.printer(index), Vec::new(), false);
        let mut show = |event: Event| {
            printer.show(&event)?;
            let Event::Final(mut segment) = event else { return Ok(()) };
            outputs.write_lattices(index, std::slice::from_mut(&mut segment))?;
            has_words = true;
            let end = segment.end;
            finals.extend((!outputs.prints()).then_some(segment));
            // A broadcast may go on for hours, so its files are kept up to date.
            match broadcast.is_some() && !outputs.prints() {
                true => outputs.write_finals(index, &finals, end),
                false => Ok(()),
            }
        };
        let read = feed(&mut stream, &packets, interrupt, &mut show)?;
        // If reading failed, the results for the audio before the damage are still written.
        stream.end()?;
        while let Some(event) = block_on(stream.next_event())? {
            show(event)?;
        }
        printer.finish(stream.duration())?;
        if !outputs.prints() {
            outputs.write_finals(index, &finals, stream.duration())?;
        }
        if read.is_ok() && !has_words && stream.duration() > 0.0 {
            warn!("{}: {NO_WORDS}", self.item.title());
        }
        read
    }
}

/// Gives the `stream` all the `packets`. The inner error is that of the input.
fn feed(
    stream: &mut AsyncStream,
    packets: &Receiver<Result<SourcePacket>>,
    interrupt: &mut Interrupt,
    show: &mut impl FnMut(Event) -> Result<()>,
) -> Result<Result<()>> {
    let watcher = StreamWatcher::new();
    loop {
        while let Some(event) = stream.try_next()? {
            show(event)?;
        }
        if interrupt.is_grace_over() {
            return Ok(Ok(()));
        }
        let taken = match packets.try_recv() {
            Ok(Ok(SourcePacket::Samples(samples))) => block_on(stream.push(&samples)),
            Ok(Ok(SourcePacket::Gap(Duration::ZERO))) => stream.flush(),
            Ok(Ok(SourcePacket::Gap(length))) => stream.skip(length, "the source was away"),
            Ok(Err(error)) => Err(error),
            Err(TryRecvError::Disconnected) => return Ok(Ok(())),
            Err(TryRecvError::Empty) => {
                let mut select = watcher.watch(stream);
                select.recv(packets);
                interrupt.wait(select);
                Ok(())
            }
        };
        if taken.is_err() {
            return Ok(taken);
        }
    }
}

fn read_on_thread(mut file: AudioFile) -> Receiver<Result<SourcePacket>> {
    let (sender, packets) = bounded(QUEUED_PACKETS);
    thread::spawn(move || {
        while let Some(packet) = file.read().transpose()
            && sender.send(packet.map(|samples| SourcePacket::Samples(samples.to_vec()))).is_ok()
        {
        }
    });
    packets
}
