//! Renders a stream's events in an output format, as they come.

use serde::Serialize;

use super::prose::{label_of, timestamp, tsv_header, tsv_row};
use super::{ctm, json_line, recording_id, render, rttm};
use crate::config::Format;
use crate::{Event, LayoutOptions, TextBreak, Transcript};

pub(crate) struct LiveFormat {
    format: Format,
    layout: LayoutOptions,
    audio: String,
    /// Whether each line says which input it is from.
    is_labelled: bool,
    /// The finals so far. They are kept only for the formats that are written whole.
    finals: Transcript,
    has_final: bool,
    has_speakers: bool,
}

#[derive(Serialize)]
struct Labelled<'a> {
    #[serde(flatten)]
    event: &'a Event,
    #[serde(skip_serializing_if = "Option::is_none")]
    audio: Option<&'a str>,
}

impl LiveFormat {
    pub fn new(format: Format, layout: LayoutOptions, audio: &str, is_labelled: bool) -> Self {
        let finals = Transcript { duration: 0.0, segments: Vec::new() };
        Self {
            format,
            layout,
            audio: audio.into(),
            is_labelled,
            finals,
            has_final: false,
            has_speakers: false,
        }
    }

    /// Returns the text to write for the event. Only JSON shows events other than finals.
    pub fn render(&mut self, event: &Event) -> String {
        let audio = self.is_labelled.then_some(&self.audio[..]);
        let segment = match event {
            _ if self.format == Format::Json => return json_line(&Labelled { event, audio }),
            Event::Final(segment) => segment,
            _ => return String::new(),
        };
        let is_first = !std::mem::replace(&mut self.has_final, true);
        match self.format {
            Format::Srt | Format::Vtt | Format::Markdown => {
                self.finals.segments.push(segment.clone());
                String::new()
            }
            Format::Ctm => ctm(&recording_id(&self.audio), segment),
            Format::Rttm => rttm(&recording_id(&self.audio), 0.0, std::slice::from_ref(segment)),
            Format::Tsv => {
                self.has_speakers |= is_first && segment.speaker.is_some();
                let header =
                    if is_first { tsv_header(false, self.has_speakers) } else { String::new() };
                header + &tsv_row(segment, self.has_speakers)
            }
            Format::Text | Format::Json => {
                let begins = segment.words.first().and_then(|word| word.begins);
                let gap = if begins == Some(TextBreak::Paragraph) && !is_first { "\n" } else { "" };
                let label = audio.map(|audio| format!("{audio}: ")).unwrap_or_default();
                let speaker = label_of(segment).map(|it| it + ": ").unwrap_or_default();
                format!(
                    "{gap}{label}{}{speaker}{}\n",
                    timestamp(segment.start, &self.layout),
                    segment.text
                )
            }
        }
    }

    /// Returns the whole file so far, if its layout depends on what follows, as that of subtitles does.
    pub fn whole_file(&mut self, duration: f64) -> Option<String> {
        self.finals.duration = duration;
        matches!(self.format, Format::Srt | Format::Vtt | Format::Markdown)
            .then(|| render(self.format, &self.audio, &self.finals, &self.layout))
    }
}
