//! What only a terminal shows: the partial and the audio level on one line that is redrawn in place, and
//! the speakers' colours.

use console::{Color, measure_text_width, style};

use crate::Partial;

/// Returns to the start of the line, and clears it.
const CLEAR: &str = "\r\x1b[2K";
const METER: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const METER_RANGE_DB: f32 = 64.0;

/// Produces the text that draws the line. It never lets the line wrap, because only one line can be
/// cleared.
#[derive(Default)]
pub(crate) struct LiveLine {
    pub partial: Option<Partial>,
    /// The peak of the latest samples, if there is a meter.
    pub level: Option<f32>,
    /// What is on the screen.
    drawn: String,
}

impl LiveLine {
    /// Returns the text that draws the meter and the end of the partial, with its provisional words
    /// dimmed. It is empty if the screen shows that already.
    pub fn draw(&mut self, columns: usize) -> String {
        let meter = self.level.filter(|_| columns > 2 * METER.len()).map(meter).unwrap_or_default();
        let room = columns.saturating_sub(1 + measure_text_width(&meter));
        let line = meter
            + &self.partial.as_ref().map(|partial| last_words(partial, room)).unwrap_or_default();
        if line == self.drawn {
            return String::new();
        }
        self.drawn = line;
        format!("{CLEAR}{}", self.drawn)
    }

    pub fn clear(&mut self) -> String {
        if std::mem::take(&mut self.drawn).is_empty() { "" } else { CLEAR }.into()
    }
}

/// The speakers so far, in the order of their colours.
#[derive(Default)]
pub(crate) struct SpeakerColours(Vec<String>);

impl SpeakerColours {
    const ALL: [Color; 6] =
        [Color::Cyan, Color::Yellow, Color::Magenta, Color::Green, Color::Blue, Color::Red];

    pub fn add(&mut self, speaker: Option<&str>) {
        let label = speaker.map(|speaker| format!("{speaker}: "));
        self.0.extend(label.filter(|label| !self.0.contains(label)));
    }

    /// Colours the first speaker's label in each line of the `text`, if standard output has colours.
    pub fn paint(&self, text: &str) -> String {
        let line = |line: &str| {
            let found = self.0.iter().zip(Self::ALL.iter().cycle());
            let found =
                found.filter_map(|(label, colour)| Some((line.find(label)?, label, *colour)));
            found.min_by_key(|it| it.0).map_or(line.into(), |(_, label, colour)| {
                line.replacen(label, &style(label).fg(colour).bold().to_string(), 1)
            })
        };
        text.split_inclusive('\n').map(line).collect()
    }
}

/// Draws the level meter, which is red if the samples are clipped.
fn meter(peak: f32) -> String {
    let share = 1.0 + 20.0 * peak.log10() / METER_RANGE_DB;
    let (lit, dark) =
        METER.split_at(((share * METER.len() as f32).ceil() as usize).min(METER.len()));
    let lit = style(String::from_iter(lit));
    format!(
        "{}{} ",
        if peak >= 0.999 { lit.red() } else { lit.green() },
        style("·".repeat(dark.len())).dim()
    )
}

/// Returns as many of the partial's last words as fit in `room` columns.
fn last_words(partial: &Partial, mut room: usize) -> String {
    let words: Vec<&str> = partial.text.split(' ').collect();
    let fits = |word: &&&str| {
        room.checked_sub(measure_text_width(word) + 1).map(|left| room = left).is_some()
    };
    let first = words.len() - words.iter().rev().take_while(fits).count();
    let (stable, provisional) = words[first..].split_at(partial.stable.saturating_sub(first));
    let stable: String = stable.iter().flat_map(|word| [word, " "]).collect();
    format!("{stable}{}", style(provisional.join(" ")).dim())
}
