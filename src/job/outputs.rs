//! The files that are written for each item.

use std::io::{self, Write};

use super::record::{Record, Spoken};
use crate::config::{Format, OutputFormat};
use crate::corpus::Item;
use crate::output::{self, LatticeSpool};

pub(super) struct OutputFile {
    /// What follows the item's name.
    pub suffix: String,
    content: Content,
    /// The channel's index, for a file that holds one channel.
    channel: usize,
}

#[derive(Clone, Copy)]
enum Content {
    Text,
    Json,
    Ctm,
    Subtitles(Format),
    Lattices,
    LatticeWords,
}

impl OutputFile {
    /// Subtitles and lattices have a file for each of the channels' `labels`, since people talk
    /// over each other.
    pub fn all(formats: &[OutputFormat], labels: &[String]) -> Vec<Self> {
        let mut outputs: Vec<Self> = Vec::new();
        for &(extension, content) in formats.iter().flat_map(|&format| contents(format)) {
            let is_shared = matches!(content, Content::Text | Content::Json | Content::Ctm);
            let labels = if is_shared { &[] } else { labels };
            for channel in 0..labels.len().max(1) {
                let label =
                    labels.get(channel).map(|label| format!(".{label}")).unwrap_or_default();
                let suffix = format!("{label}.{extension}");
                if outputs.iter().all(|other| other.suffix != suffix) {
                    outputs.push(Self { suffix, content, channel });
                }
            }
        }
        outputs
    }

    pub fn file(&self, name: &str) -> String {
        [name, &self.suffix].concat()
    }

    /// Whether a record is too little to write it from.
    pub fn needs_audio(&self) -> bool {
        matches!(self.content, Content::Lattices | Content::LatticeWords)
    }

    /// If it needs the audio, there must be `lattices` for each side.
    pub fn write(
        &self,
        out: &mut dyn Write,
        item: &Item,
        record: &Record,
        lattices: &mut [LatticeSpool],
    ) -> io::Result<()> {
        let text = match self.content {
            Content::Text if record.channels.is_empty() => format!("{}\n", record.text),
            Content::Text => record.segments.iter().filter_map(turn).collect(),
            Content::Json => output::json_line(record),
            Content::Ctm => ctm(item, record),
            Content::Subtitles(format) => {
                let channel = record.channels.get(self.channel).map(String::as_str);
                output::render(format, "", &record.in_recording(channel))
            }
            Content::Lattices => return lattices[self.channel].copy_to(out),
            Content::LatticeWords => lattices[self.channel].words().to_string(),
        };
        out.write_all(text.as_bytes())
    }
}

fn contents(format: OutputFormat) -> &'static [(&'static str, Content)] {
    match format {
        OutputFormat::Text => &[("txt", Content::Text)],
        OutputFormat::Json => &[("json", Content::Json)],
        OutputFormat::Ctm => &[("ctm", Content::Ctm)],
        OutputFormat::Srt => &[("srt", Content::Subtitles(Format::Srt))],
        OutputFormat::Vtt => &[("vtt", Content::Subtitles(Format::Vtt))],
        OutputFormat::Lattice => {
            &[("lat", Content::Lattices), ("lat.words.txt", Content::LatticeWords)]
        }
    }
}

fn turn(Spoken { channel, segment }: &Spoken) -> Option<String> {
    let label = channel.as_ref().filter(|_| !segment.text.is_empty())?;
    Some(format!("{label}: {}\n", segment.text))
}

/// By channel and then by time, as sclite needs it.
fn ctm(item: &Item, record: &Record) -> String {
    let mut channels: Vec<_> = record.channels.iter().map(|label| Some(&label[..])).collect();
    channels.sort_unstable();
    channels.resize(channels.len().max(1), None);
    let (id, listed) = (item.recording_id(), item.utterance().and_then(|it| it.channel.as_deref()));
    let mut lines = String::new();
    for channel in channels {
        let name = output::id(channel.or(listed).unwrap_or("1"));
        let segments = record.in_recording(channel).segments;
        lines.extend(segments.iter().map(|segment| output::ctm_of_channel(&id, &name, segment)));
    }
    lines
}
