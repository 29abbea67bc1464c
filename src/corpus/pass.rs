//! Decodes a recording once, and gives each of its items its own part.

use std::collections::VecDeque;
use std::ops::Range;

use super::item_streams::ItemStreams;
use super::source::OpenSource;
use super::{Item, Transcriber};
use crate::capture::{AudioFile, damage_warning};
use crate::config::Channels;
use crate::{Error, Result};

/// The most items that are open at once, since each holds a channel of the engine. Further
/// overlapping items wait for another pass.
const MAX_OPEN_ITEMS: usize = 4;
/// An excerpt may end this many seconds after its recording, as lengths in lists are rounded.
const SLACK_SECONDS: f64 = 0.5;
const REPORT_EVERY_SECONDS: u64 = 10;

/// One pass over a recording.
pub(super) struct RecordingPass<'a> {
    transcriber: &'a Transcriber<'a>,
    items: &'a [&'a Item],
    /// Receives each item's index and streams when its audio has ended.
    emit: &'a dyn Fn(usize, Result<ItemStreams>),
    /// The items that have not begun, as indices into `items` in order of time.
    waiting: VecDeque<usize>,
    /// The items that are receiving audio, each with its index and the number of damaged packets
    /// before its start.
    open: Vec<(usize, ItemStreams, usize)>,
    /// The items that are left for another pass.
    deferred: VecDeque<usize>,
    /// The position in the recording, in samples.
    position: u64,
    /// The number of damaged packets before the current one.
    damaged_packets: usize,
    /// The seconds of audio given to items since the last progress report.
    seconds: f64,
}

impl<'a> RecordingPass<'a> {
    pub fn new(
        transcriber: &'a Transcriber,
        items: &'a [&'a Item],
        waiting: VecDeque<usize>,
        emit: &'a dyn Fn(usize, Result<ItemStreams>),
    ) -> Self {
        let (open, deferred) = (Vec::new(), VecDeque::new());
        Self {
            transcriber,
            items,
            emit,
            waiting,
            open,
            deferred,
            position: 0,
            damaged_packets: 0,
            seconds: 0.0,
        }
    }

    /// Reads the recording, and returns the items that need another pass. `report` takes the byte
    /// position in the file and the seconds of audio since its last call, and returns whether to
    /// continue.
    pub fn run(mut self, mut report: impl FnMut(u64, f64) -> bool) -> VecDeque<usize> {
        let source = &self.items[self.waiting[0]].source;
        let read = source.open(self.transcriber.folder, &self.transcriber.options).and_then(
            |(mut audio, mut source_handle)| self.read(&mut audio, &mut source_handle, &mut report),
        );
        if let Err(error) = read {
            let open = self.open.into_iter().map(|(index, ..)| index);
            open.chain(self.waiting).for_each(|index| (self.emit)(index, Err(error.clone())));
        }
        report(0, self.seconds);
        self.deferred
    }

    fn read(
        &mut self,
        audio: &mut AudioFile,
        source_handle: &mut OpenSource,
        report: &mut impl FnMut(u64, f64) -> bool,
    ) -> Result<()> {
        let (rate, count, mut next_report) = (audio.sample_rate(), audio.channels(), 0);
        let mixes = *self.transcriber.channels == Channels::Mix;
        // A long block would open more excerpts at once than one pass can take.
        if self.waiting.iter().all(|&index| self.items[index].excerpt.is_none()) {
            audio.allow_long_blocks();
        }
        while let (damaged, Some(channels)) = (audio.damaged_packets(), audio.read_channels(mixes)?)
        {
            self.damaged_packets = damaged;
            let packet = self.position..self.position + channels[0].len() as u64;
            self.open_items_before(packet.end, rate, count);
            self.push_packet(channels, &packet, rate);
            self.position = packet.end;
            if self.position >= next_report {
                next_report = self.position + REPORT_EVERY_SECONDS * u64::from(rate);
                if !report(source_handle.position(), std::mem::take(&mut self.seconds)) {
                    return Ok(());
                }
            }
            // Every excerpt is complete, so the rest of the recording and the exit status of its
            // command do not matter.
            if self.open.is_empty() && self.waiting.is_empty() {
                return Ok(());
            }
        }
        source_handle.finish(audio.name())?;
        // A recording without samples has an empty transcript.
        self.open_items_before(1, rate, count);
        self.end(self.position as f64 / f64::from(rate), audio.warnings());
        Ok(())
    }

    fn open_items_before(&mut self, sample: u64, rate: u32, channels: usize) {
        while let Some(&index) = self.waiting.front()
            && self.items[index].samples(rate).start < sample
        {
            self.waiting.pop_front();
            if self.open.len() == MAX_OPEN_ITEMS {
                self.deferred.push_back(index);
                continue;
            }
            match ItemStreams::new(self.transcriber, self.items[index], rate, channels) {
                Ok(streams) => self.open.push((index, streams, self.damaged_packets)),
                Err(error) => (self.emit)(index, Err(error)),
            }
        }
    }

    fn push_packet(&mut self, channels: &[Vec<f32>], packet: &Range<u64>, rate: u32) {
        for (index, mut streams, damaged) in std::mem::take(&mut self.open) {
            let wanted = self.items[index].samples(rate);
            let within =
                |sample: u64| (sample.clamp(packet.start, packet.end) - packet.start) as usize;
            let part = within(wanted.start)..within(wanted.end);
            self.seconds += part.len() as f64 / f64::from(rate);
            match streams.push(channels.iter().map(|samples| &samples[part.clone()])) {
                Ok(()) if wanted.end > packet.end => self.open.push((index, streams, damaged)),
                pushed => {
                    streams.warnings.extend(damage_warning(self.damaged_packets - damaged));
                    (self.emit)(index, pushed.and_then(|()| streams.close()));
                }
            }
        }
    }

    /// Closes the open items and fails those that never began, once the recording has ended after
    /// `length` seconds.
    fn end(&mut self, length: f64, warnings: &[String]) {
        for (index, mut streams, _) in self.open.drain(..) {
            let item = self.items[index];
            streams.warnings.extend_from_slice(warnings);
            if let Some(end) = item.excerpt.and_then(|excerpt| excerpt.end)
                && end > length + SLACK_SECONDS
            {
                let warning =
                    format!("it should end at {end:.1} s, but the audio has {length:.1} s");
                streams.warn(item, &warning);
            }
            (self.emit)(index, streams.close());
        }
        for index in self.waiting.drain(..) {
            let problem =
                format!("it starts after the audio ends at {length:.1} s; check the list");
            (self.emit)(index, Err(Error::input(self.items[index].title(), problem)));
        }
    }
}
