//! The partial, as a line of a terminal that is drawn over.

use console::{measure_text_width, style};

use crate::Partial;

/// Returns to the start of the line, and clears it.
const CLEAR: &str = "\r\x1b[2K";

/// Makes the text to print. It never lets the line wrap, because only one line can be cleared.
#[derive(Default)]
pub(crate) struct LiveLine {
    is_drawn: bool,
}

impl LiveLine {
    /// The end of the partial, with its provisional words dim.
    pub fn draw(&mut self, partial: &Partial, columns: usize) -> String {
        let words: Vec<&str> = partial.text.split(' ').collect();
        let mut room = columns.saturating_sub(1);
        let fits = |word: &&&str| {
            room.checked_sub(measure_text_width(word) + 1).map(|left| room = left).is_some()
        };
        let first = words.len() - words.iter().rev().take_while(fits).count();
        let (stable, provisional) = words[first..].split_at(partial.stable.saturating_sub(first));
        let stable: String = stable.iter().flat_map(|word| [word, " "]).collect();
        self.is_drawn = true;
        format!("{CLEAR}{stable}{}", style(provisional.join(" ")).dim())
    }

    pub fn clear(&mut self) -> &'static str {
        if std::mem::take(&mut self.is_drawn) { CLEAR } else { "" }
    }
}
