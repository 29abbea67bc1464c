//! Transcripts as text, JSON, subtitles, Markdown, TSV, CTM and RTTM.

mod breaks;
mod cues;
mod ids;
mod kaldi;
mod live;
mod prose;
mod rttm;
mod subtitle_file;
mod subtitles;
mod terminal;

use serde::Serialize;

use crate::config::Format;
use crate::{LayoutOptions, Segment, TalkTime, Transcript};
pub(crate) use ids::{id, recording_id};
pub(crate) use kaldi::{LatticeArchive, LatticeSpool, WordTable};
pub(crate) use live::LiveFormat;
pub(crate) use prose::{markdown, text, tsv};
pub(crate) use rttm::rttm;
pub(crate) use subtitle_file::SubtitleFile;
pub(crate) use terminal::{LiveLine, SpeakerColours};

/// The object that `--format json` prints for each input.
#[derive(Serialize)]
pub(crate) struct JsonTranscript<'a> {
    pub audio: &'a str,
    pub duration: f64,
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub speakers: Vec<TalkTime>,
    pub segments: &'a [Segment],
}

/// Renders a whole file in the format, for the input called `audio`.
pub(crate) fn render(
    format: Format,
    audio: &str,
    transcript: &Transcript,
    layout: &LayoutOptions,
) -> String {
    let Transcript { duration, ref segments } = *transcript;
    match format {
        Format::Text => transcript.to_text(layout),
        Format::Markdown => transcript.to_markdown(layout),
        Format::Tsv => transcript.to_tsv(),
        Format::Json => json_line(&JsonTranscript {
            audio,
            duration,
            text: transcript.text(),
            speakers: transcript.speakers(),
            segments,
        }),
        Format::Rttm => transcript.to_rttm(&recording_id(audio)),
        Format::Srt => transcript.to_srt_with(layout),
        Format::Vtt => transcript.to_vtt_with(layout),
        Format::Ctm => transcript.to_ctm(&recording_id(audio)),
    }
}

impl Transcript {
    /// Returns it as a SubRip file, divided into cues as the command line does. Subtitles are for one audio channel.
    pub fn to_srt(&self) -> String {
        self.to_srt_with(&LayoutOptions::default())
    }

    /// Returns it as a WebVTT file, divided into cues as the command line does.
    pub fn to_vtt(&self) -> String {
        self.to_vtt_with(&LayoutOptions::default())
    }

    /// Returns it as a SubRip file with this `layout`.
    pub fn to_srt_with(&self, layout: &LayoutOptions) -> String {
        subtitles::srt(&cues::divide(self, layout, true))
    }

    /// Returns it as a WebVTT file with this `layout`.
    pub fn to_vtt_with(&self, layout: &LayoutOptions) -> String {
        subtitles::vtt(&cues::divide(self, layout, false), layout.word_times)
    }

    /// Returns it as a text file, with a time before each paragraph if the `layout` asks for that.
    pub fn to_text(&self, layout: &LayoutOptions) -> String {
        text(&self.segments, layout)
    }

    /// Returns it as paragraphs of Markdown.
    pub fn to_markdown(&self, layout: &LayoutOptions) -> String {
        markdown(&self.segments, layout)
    }

    /// Returns a table with each segment's start, end, speaker if any, and text, which are parted by tabs.
    pub fn to_tsv(&self) -> String {
        tsv(&self.segments)
    }

    /// Returns who speaks when, as lines of RTTM about the `recording` with that name.
    pub fn to_rttm(&self, recording: &str) -> String {
        rttm(&id(recording), 0.0, &self.segments)
    }

    /// Returns each word with its time, as lines of CTM about the `recording` with that name.
    pub fn to_ctm(&self, recording: &str) -> String {
        // sclite needs the lines of each audio channel together.
        let mut segments = Vec::from_iter(&self.segments);
        segments.sort_by_key(|segment| &segment.channel);
        let channel = |segment: &Segment| id(segment.channel.as_deref().unwrap_or("1"));
        segments.into_iter().map(|it| ctm_of_channel(&id(recording), &channel(it), it)).collect()
    }
}

pub(crate) fn json_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("results have only string keys") + "\n"
}

pub(crate) fn ctm(id: &str, segment: &Segment) -> String {
    ctm_of_channel(id, "1", segment)
}

pub(crate) fn ctm_of_channel(id: &str, channel: &str, segment: &Segment) -> String {
    let line = |word: &crate::Word| {
        let crate::Word { word, start, end, confidence, .. } = word;
        format!("{id} {channel} {start:.3} {:.3} {word} {confidence:.3}\n", end - start)
    };
    segment.words.iter().map(line).collect()
}

#[cfg(test)]
mod tests;
