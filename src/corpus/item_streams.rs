//! One item's streams, and the finals that they have given.

use pollster::block_on;

use super::{Item, Transcriber};
use crate::output::LatticeSpool;
use crate::stream::MultiStream;
use crate::{Error, Event, Result, Segment, StreamOptions, output};

/// The result of transcribing an item. Times are from the item's start.
pub(crate) struct ItemResult {
    pub duration: f64,
    /// There is one result for each audio channel, or one for their mix.
    pub channels: Vec<ChannelResult>,
    pub warnings: Vec<String>,
    /// How well its reference fits, if it is transcribed as one channel.
    pub fit: Option<f32>,
}

pub(crate) struct ChannelResult {
    pub label: Option<String>,
    pub segments: Vec<Segment>,
    pub lattices: Option<LatticeSpool>,
}

pub(super) struct ItemStreams {
    streams: MultiStream,
    results: Vec<ChannelResult>,
    measures_fit: bool,
    pub warnings: Vec<String>,
}

impl ItemStreams {
    pub fn new(transcriber: &Transcriber, item: &Item, rate: u32, channels: usize) -> Result<Self> {
        let Transcriber { engine, mode, lattice_words, .. } = transcriber;
        let name = item.title();
        let labels =
            transcriber.channels.labels(channels).map_err(|why| Error::input(&name, why))?;
        let count = labels.len().max(1);
        let measures_fit = transcriber.measures_fit && item.text.is_some() && count == 1;
        let options = StreamOptions {
            name: Some(name),
            alignable: measures_fit,
            ..StreamOptions::new(*mode)
        };
        let streams = MultiStream::open(count, |_| {
            let mut stream = engine.stream_with(&options, rate)?.into_async();
            stream.set_phrases(&item.phrases).map(|()| stream)
        })?;
        let result = |label: Option<&String>| {
            let lattices = lattice_words.clone().map(|words| {
                let suffix = label.map(|label| format!("-{}", output::id(label)));
                let id = item.recording_id() + suffix.as_deref().unwrap_or_default();
                LatticeSpool::new(id, item.offset(), words)
            });
            ChannelResult { label: label.cloned(), segments: Vec::new(), lattices }
        };
        let results = (0..count).map(|index| result(labels.get(index))).collect();
        Ok(Self { streams, results, measures_fit, warnings: Vec::new() })
    }

    /// Pushes a slice of samples for each audio channel, and collects the finals that are ready.
    pub fn push<'a>(&mut self, channels: impl Iterator<Item = &'a [f32]>) -> Result<()> {
        block_on(self.streams.push(channels))?;
        while let Some((channel, event)) = self.streams.try_next()? {
            self.results[channel].take(event)?;
        }
        Ok(())
    }

    /// Ends the audio, without waiting for its results.
    pub fn close(mut self) -> Result<Self> {
        self.streams.end()?;
        block_on(self.streams.wait_for_room()).map(|()| self)
    }

    pub fn finish(mut self, item: &Item) -> Result<ItemResult> {
        while let Some((channel, event)) = block_on(self.streams.next_remaining())? {
            self.results[channel].take(event)?;
        }
        let reference = item.text.as_deref().filter(|_| self.measures_fit);
        // Decoding has finished, so alignment can only fail for a reference that is too long. Such
        // an item gets no fit.
        let alignment =
            reference.and_then(|text| block_on(self.streams.channels_mut()[0].align(text)).ok());
        let (duration, fit) = (self.streams.duration(), alignment.and_then(|it| it.fit));
        Ok(ItemResult { duration, channels: self.results, warnings: self.warnings, fit })
    }
}

impl ChannelResult {
    fn take(&mut self, event: Event) -> Result<()> {
        let Event::Final(mut segment) = event else { return Ok(()) };
        if let Some(lattices) = &mut self.lattices {
            lattices.add(&segment)?;
        }
        segment.lattice = None;
        self.segments.push(segment);
        Ok(())
    }
}
