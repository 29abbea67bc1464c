//! The files that are written for each item.

use std::io::{self, Write};

use super::record::Record;
use crate::config::{Format, OutputFormat};
use crate::corpus::Item;
use crate::output::{self, LatticeSpool};
use crate::{Config, Segment};

pub(crate) struct OutputFile {
    /// The part of the file's name that follows the item's name.
    pub suffix: String,
    content: Content,
    /// The index of the audio channel, for a file that holds only one.
    channel: usize,
}

#[derive(Clone, Copy)]
enum Content {
    Text,
    Json,
    Ctm,
    Markdown,
    Tsv,
    Rttm,
    Subtitles(Format),
    Lattices,
    LatticeWords,
}

impl OutputFile {
    /// Lists an item's files for `formats`. Subtitles and lattices have a separate file for each of
    /// the audio channels' `labels`, because people talk over each other.
    pub fn all(formats: &[OutputFormat], labels: &[String]) -> Vec<Self> {
        let mut outputs: Vec<Self> = Vec::new();
        for &(extension, content) in formats.iter().flat_map(|&format| contents(format)) {
            let is_shared = !matches!(
                content,
                Content::Subtitles(_) | Content::Lattices | Content::LatticeWords
            );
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

    /// Whether the audio must be decoded again to write this file, because a record holds no
    /// lattices.
    pub fn needs_audio(&self) -> bool {
        matches!(self.content, Content::Lattices | Content::LatticeWords)
    }

    /// Writes the file's content. If [`Self::needs_audio`] is true, `lattices` must have an entry
    /// for each audio channel.
    pub fn write(
        &self,
        out: &mut dyn Write,
        item: &Item,
        record: &Record,
        config: &Config,
        lattices: &mut [LatticeSpool],
    ) -> io::Result<()> {
        let (layout, segments) = (&config.layout, &record.segments);
        let has_paragraphs =
            || layout.timestamps || config.text.has_paragraphs() || record.text.contains("\n\n");
        let text = match self.content {
            Content::Text if has_paragraphs() => output::text(segments, layout),
            Content::Text if !record.speakers.is_empty() => output::text(segments, layout),
            Content::Rttm => output::rttm(&item.recording_id(), item.offset(), segments),
            Content::Text if record.channels.is_empty() => format!("{}\n", record.text),
            Content::Markdown => output::markdown(segments, layout),
            Content::Tsv => output::tsv(segments),
            Content::Text => record.segments.iter().filter_map(labelled_line).collect(),
            Content::Json => output::json_line(record),
            Content::Ctm => ctm(item, record),
            Content::Subtitles(format) => {
                let channel = record.channels.get(self.channel).map(String::as_str);
                output::render(format, "", &record.in_recording(channel), layout)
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
        OutputFormat::Markdown => &[("md", Content::Markdown)],
        OutputFormat::Tsv => &[("tsv", Content::Tsv)],
        OutputFormat::Rttm => &[("rttm", Content::Rttm)],
        OutputFormat::Srt => &[("srt", Content::Subtitles(Format::Srt))],
        OutputFormat::Vtt => &[("vtt", Content::Subtitles(Format::Vtt))],
        OutputFormat::Lattice => {
            &[("lat", Content::Lattices), ("lat.words.txt", Content::LatticeWords)]
        }
    }
}

fn labelled_line(segment: &Segment) -> Option<String> {
    let label = segment.channel.as_ref().filter(|_| !segment.text.is_empty())?;
    Some(format!("{label}: {}\n", segment.text))
}

/// Formats CTM lines, sorted by audio channel and then by time, as sclite requires.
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
