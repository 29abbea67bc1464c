//! Prints a stream's events as they come, with the partial on a terminal's last line.

use console::Term;

use super::stdout::print;
use crate::config::Format;
use crate::output::{LiveFormat, LiveLine, SpeakerColours};
use crate::{Event, LayoutOptions, Result};

pub(super) struct LivePrinter {
    format: LiveFormat,
    /// Whether `line` is drawn, which it is only for text on a terminal.
    is_on_screen: bool,
    colours: SpeakerColours,
    pub line: LiveLine,
}

impl LivePrinter {
    pub fn new(format: Format, layout: LayoutOptions, audio: &str, is_labelled: bool) -> Self {
        Self {
            format: LiveFormat::new(format, layout, audio, is_labelled),
            is_on_screen: format == Format::Text && Term::stdout().is_term(),
            colours: SpeakerColours::default(),
            line: LiveLine::default(),
        }
    }

    pub fn show(&mut self, event: &Event) -> Result<()> {
        let text = self.format.render(event);
        if let (Event::Final(segment), true) = (event, self.is_on_screen) {
            self.colours.add(segment.speaker.as_deref());
        }
        if !text.is_empty() {
            print(&(self.line.clear() + &self.colours.paint(&text)))?;
        }
        match event {
            Event::Partial(partial) => self.line.partial = Some(partial.clone()),
            Event::Final(_) => self.line.partial = None,
            _ => {}
        }
        self.redraw()
    }

    pub fn redraw(&mut self) -> Result<()> {
        match self.is_on_screen {
            true => print(&self.line.draw(Term::stdout().size().1.into())),
            false => Ok(()),
        }
    }

    /// Erases the partial's line, so that a message can be written to standard error.
    pub fn clear(&mut self) -> Result<()> {
        print(&self.line.clear())
    }

    pub fn finish(mut self, duration: f64) -> Result<()> {
        self.clear()?;
        print(&self.format.whole_file(duration).unwrap_or_default())
    }
}
