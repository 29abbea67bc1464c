//! Prints a stream's events as they come.

use console::Term;
use serde::Serialize;

use super::print;
use crate::config::Format;
use crate::output::{self, LiveLine};
use crate::{Event, Result, Segment, Transcript};

pub(super) struct LivePrinter {
    format: Format,
    audio: String,
    /// Whether each line says which input it is from.
    is_labelled: bool,
    line: LiveLine,
    /// Held for subtitles, whose cues depend on what follows.
    segments: Vec<Segment>,
}

#[derive(Serialize)]
struct Labelled<'a> {
    #[serde(flatten)]
    event: &'a Event,
    #[serde(skip_serializing_if = "Option::is_none")]
    audio: Option<&'a str>,
}

impl LivePrinter {
    pub fn new(format: Format, audio: &str, is_labelled: bool) -> Self {
        Self {
            format,
            audio: audio.into(),
            is_labelled,
            line: LiveLine::default(),
            segments: Vec::new(),
        }
    }

    pub fn show(&mut self, event: &Event) -> Result<()> {
        let audio = self.is_labelled.then_some(&self.audio[..]);
        match (self.format, event) {
            (Format::Json, event) => print(&output::json_line(&Labelled { event, audio })),
            (Format::Text, Event::Partial(partial)) if Term::stdout().is_term() => {
                print(&self.line.draw(partial, Term::stdout().size().1.into()))
            }
            (_, Event::Partial(_)) => Ok(()),
            (Format::Text, Event::Final(segment)) => {
                let label = audio.map(|audio| format!("{audio}: ")).unwrap_or_default();
                print(&format!("{}{label}{}\n", self.line.clear(), segment.text))
            }
            (Format::Ctm, Event::Final(segment)) => {
                print(&output::ctm(&output::recording_id(&self.audio), segment))
            }
            (Format::Srt | Format::Vtt, Event::Final(segment)) => {
                self.segments.push(segment.clone());
                Ok(())
            }
        }
    }

    pub fn finish(mut self, duration: f64) -> Result<()> {
        match self.format {
            Format::Srt | Format::Vtt => print(&output::render(
                self.format,
                &self.audio,
                &Transcript { duration, segments: self.segments },
            )),
            _ => print(self.line.clear()),
        }
    }
}
