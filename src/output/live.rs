//! Renders a stream's events in an output format, as they come.

use serde::Serialize;

use super::{ctm, json_line, recording_id, render};
use crate::config::Format;
use crate::{Event, Transcript};

pub(crate) struct LiveFormat {
    format: Format,
    audio: String,
    /// Whether each line says which input it is from.
    is_labelled: bool,
    /// The finals so far. They are kept only for subtitles, whose cues depend on what follows.
    finals: Transcript,
}

#[derive(Serialize)]
struct Labelled<'a> {
    #[serde(flatten)]
    event: &'a Event,
    #[serde(skip_serializing_if = "Option::is_none")]
    audio: Option<&'a str>,
}

impl LiveFormat {
    pub fn new(format: Format, audio: &str, is_labelled: bool) -> Self {
        let finals = Transcript { duration: 0.0, segments: Vec::new() };
        Self { format, audio: audio.into(), is_labelled, finals }
    }

    /// Returns the text to write for the event. Only JSON shows events other than finals.
    pub fn render(&mut self, event: &Event) -> String {
        let audio = self.is_labelled.then_some(&self.audio[..]);
        let segment = match event {
            _ if self.format == Format::Json => return json_line(&Labelled { event, audio }),
            Event::Final(segment) => segment,
            _ => return String::new(),
        };
        match self.format {
            Format::Srt | Format::Vtt => {
                self.finals.segments.push(segment.clone());
                String::new()
            }
            Format::Ctm => ctm(&recording_id(&self.audio), segment),
            _ => format!(
                "{}{}\n",
                audio.map(|audio| format!("{audio}: ")).unwrap_or_default(),
                segment.text
            ),
        }
    }

    /// Returns the whole subtitle file so far, or `None` if the format is not for subtitles.
    pub fn subtitles(&mut self, duration: f64) -> Option<String> {
        self.finals.duration = duration;
        matches!(self.format, Format::Srt | Format::Vtt)
            .then(|| render(self.format, &self.audio, &self.finals))
    }
}
