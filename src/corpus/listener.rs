//! One item's streams, and the finals that they have given.

use super::{Item, Transcriber};
use crate::align::{MOST_WORDS, Script, align};
use crate::output::LatticeSpool;
use crate::{Error, Event, Result, Segment, Stream, output};

/// All that comes of an item. Times are from the item's start.
pub(crate) struct Heard {
    pub duration: f64,
    /// One for each channel, or one for their mix.
    pub sides: Vec<Side>,
    pub warnings: Vec<String>,
    /// Of its reference, to a recording that is heard as one.
    pub fit: Option<f32>,
}

pub(crate) struct Side {
    pub label: Option<String>,
    pub segments: Vec<Segment>,
    pub lattices: Option<LatticeSpool>,
}

pub(super) struct Listener {
    streams: Vec<(Stream, Side)>,
    pub warnings: Vec<String>,
}

impl Listener {
    pub fn new(transcriber: &Transcriber, item: &Item, rate: u32, channels: usize) -> Result<Self> {
        let Transcriber { engine, mode, lattice_words, .. } = transcriber;
        let name = item.title();
        let labels =
            transcriber.channels.labels(channels).map_err(|why| Error::input(&name, why))?;
        let open = |label: Option<&String>| {
            let mut stream = engine.named_stream(&name, *mode, rate)?;
            stream.set_phrases(&item.phrases)?;
            if transcriber.spellings.is_some() && item.text.is_some() && labels.len() <= 1 {
                stream.gather_evidence();
            }
            let lattices = lattice_words.clone().map(|words| {
                let side = label.map(|label| format!("-{}", output::id(label)));
                let id = item.recording_id() + side.as_deref().unwrap_or_default();
                LatticeSpool::new(id, item.offset(), words)
            });
            Ok((stream, Side { label: label.cloned(), segments: Vec::new(), lattices }))
        };
        let streams = (0..labels.len().max(1)).map(|index| open(labels.get(index)));
        Ok(Self { streams: streams.collect::<Result<_>>()?, warnings: Vec::new() })
    }

    /// Takes samples for each side.
    pub fn push<'a>(&mut self, sides: impl Iterator<Item = &'a [f32]>) -> Result<()> {
        for ((stream, side), samples) in self.streams.iter_mut().zip(sides) {
            stream.push(samples)?;
            while let Some(event) = stream.try_next()? {
                side.take(event)?;
            }
        }
        Ok(())
    }

    /// Ends the audio without waiting.
    pub fn close(mut self) -> Result<Self> {
        self.streams.iter_mut().try_for_each(|(stream, _)| stream.close())?;
        Ok(self)
    }

    pub fn finish(self, transcriber: &Transcriber, item: &Item) -> Result<Heard> {
        let mut heard =
            Heard { duration: 0.0, sides: Vec::new(), warnings: self.warnings, fit: None };
        for (mut stream, mut side) in self.streams {
            while let Some(event) = stream.wait_next()? {
                side.take(event)?;
            }
            heard.duration = stream.duration();
            if let (Some(evidence), Some(spellings), Some(text)) =
                (&stream.evidence, &transcriber.spellings, &item.text)
            {
                let script = Script::new(text, spellings);
                let fit = || align(&script, evidence, spellings, heard.duration).fit;
                heard.fit = (script.len() <= MOST_WORDS).then(fit).flatten();
            }
            heard.sides.push(side);
        }
        Ok(heard)
    }
}

impl Side {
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
