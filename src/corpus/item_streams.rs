//! One item's streams, and the finals that they have given.

use pollster::block_on;
use tracing::warn;

use super::{Item, Transcriber};
use crate::config::Channels;
use crate::output::LatticeSpool;
use crate::stream::{MultiStream, is_stepped};
use crate::{Error, Event, Result, Segment, StreamOptions};

pub(crate) const NO_WORDS: &str = "no speech was found in it";
const MONO: &str = "it has only one channel, so its text has no labels";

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

impl ItemResult {
    pub fn of_mix(segments: Vec<Segment>, duration: f64) -> Self {
        let channels = vec![ChannelResult { label: None, segments, lattices: None }];
        Self { duration, channels, warnings: Vec::new(), fit: None }
    }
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
            let spool = |words| {
                LatticeSpool::new(item.channel_id(label.map(String::as_str)), item.offset(), words)
            };
            let lattices = lattice_words.clone().map(spool);
            ChannelResult { label: label.cloned(), segments: Vec::new(), lattices }
        };
        let results = (0..count).map(|index| result(labels.get(index))).collect();
        let mut streams = Self { streams, results, measures_fit, warnings: Vec::new() };
        if labels.is_empty() && *transcriber.channels != Channels::Mix {
            streams.warn(item, MONO);
        }
        Ok(streams)
    }

    /// Pushes a slice of samples for each audio channel, and collects the finals that are ready.
    pub fn push<'a>(&mut self, channels: impl Iterator<Item = &'a [f32]>) -> Result<()> {
        block_on(self.streams.push(channels))?;
        while let Some((channel, event)) = self.streams.try_next()? {
            self.results[channel].take(event)?;
        }
        Ok(())
    }

    pub fn is_stepped(&self) -> bool {
        self.streams.channels().iter().any(is_stepped)
    }

    /// Ends the audio, without waiting for its results.
    pub fn close(mut self) -> Result<Self> {
        self.streams.end()?;
        block_on(self.streams.wait_for_room()).map(|()| self)
    }

    pub async fn finish(mut self, item: &Item) -> Result<ItemResult> {
        while let Some((channel, event)) = self.streams.next_remaining().await? {
            self.results[channel].take(event)?;
        }
        let reference = item.text.as_deref().filter(|_| self.measures_fit);
        // Decoding has finished, so alignment can only fail for a reference that is too long. Such
        // an item gets no fit.
        let alignment = match reference {
            Some(text) => self.streams.channels_mut()[0].align(text).await.ok(),
            None => None,
        };
        let (duration, fit) = (self.streams.duration(), alignment.and_then(|it| it.fit));
        if duration > 0.0 && self.results.iter().all(|channel| channel.segments.is_empty()) {
            self.warn(item, NO_WORDS);
        } else if duration > 0.0
            && self.results.iter().flat_map(|it| &it.segments).all(|it| it.no_match)
        {
            warn!("{}: none of its speech matches the grammar", item.title());
        }
        Ok(ItemResult { duration, channels: self.results, warnings: self.warnings, fit })
    }

    pub fn warn(&mut self, item: &Item, warning: &str) {
        warn!("{}: {warning}", item.title());
        self.warnings.push(warning.into());
    }
}

impl ChannelResult {
    fn take(&mut self, event: Event) -> Result<()> {
        let Event::Final(mut segment) = event else { return Ok(()) };
        if let Some(lattices) = &mut self.lattices {
            lattices.add(&segment)?;
            segment.lattice = None;
        }
        self.segments.push(segment);
        Ok(())
    }
}
