//! A user's SubRip or WebVTT file, whose cues get new times and otherwise stay as they are.

use std::ops::Range;

use super::subtitles::clock;
use crate::Word;
use crate::support::text_file;

/// A cue that has no room takes this much from the one before it, since players skip one without length.
const SHORTEST_SECONDS: f64 = 0.2;

pub(crate) struct SubtitleFile {
    pub is_vtt: bool,
    lines: Vec<String>,
    cues: Vec<WrittenCue>,
}

struct WrittenCue {
    /// The index of the line with its times. Its text is on the lines up to `end_line`.
    time_line: usize,
    end_line: usize,
    times: Range<f64>,
    /// What follows the times on their line, such as a position.
    settings: String,
    /// Its text without markup and without descriptions of sounds.
    speech: String,
}

impl SubtitleFile {
    /// Returns `None` for a text that has no cues, and an error for a cue whose times cannot be read.
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        let lines = Vec::from_iter(text_file::lines(text).map(String::from));
        let is_vtt = text.trim_start().get(..6).is_some_and(|it| it.eq_ignore_ascii_case("WEBVTT"));
        let mut cues = Vec::<WrittenCue>::new();
        for (time_line, line) in lines.iter().enumerate().filter(|(_, line)| line.contains("-->")) {
            match read_times(line) {
                Some((times, settings)) => {
                    cues.push(WrittenCue {
                        time_line,
                        end_line: 0,
                        times,
                        settings,
                        speech: String::new(),
                    });
                }
                None if (is_vtt || !cues.is_empty())
                    && line.trim_start().starts_with(char::is_numeric) =>
                {
                    let number = time_line + 1;
                    return Err(format!(
                        "line {number}: expected times like 00:01:02,500 --> 00:01:04,000"
                    ));
                }
                None => {}
            }
        }
        let mut next_cue = lines.len();
        for cue in cues.iter_mut().rev() {
            let mut own = &lines[cue.time_line + 1..next_cue];
            // In SubRip, all up to the next cue's number is text, even after an empty line.
            if let [text @ .., number] = own
                && next_cue < lines.len()
                && number.trim().parse::<u64>().is_ok()
            {
                own = text;
            }
            let len = match is_vtt {
                true => own.iter().take_while(|line| !line.is_empty()).count(),
                false => {
                    own.iter().rposition(|line| !line.trim().is_empty()).map_or(0, |at| at + 1)
                }
            };
            (cue.end_line, cue.speech) =
                (cue.time_line + 1 + len, speech_in(&own[..len].join(" ")));
            next_cue = cue.time_line;
        }
        Ok((is_vtt || !cues.is_empty()).then_some(Self { is_vtt, lines, cues }))
    }

    /// The words of all the cues.
    pub fn speech(&self) -> String {
        Vec::from_iter(self.cues.iter().map(|cue| &cue.speech[..])).join("\n")
    }

    /// Gives each cue the time of its `words`, which must be those of [`Self::speech`]. One that is not
    /// spoken moves with the cue before it. Each stays as long as it was, if the next leaves room.
    pub fn retime<'a>(&mut self, mut words: impl Iterator<Item = &'a Word>, duration: f64) {
        let spoken = Vec::from_iter(self.cues.iter().map(|cue| {
            let own = words.by_ref().take(cue.speech.split_whitespace().count());
            let times =
                own.filter(|it| !it.unspoken && it.end > it.start).map(|it| it.start..it.end);
            times.reduce(|first, last| first.start..last.end)
        }));
        let shift_of = |(cue, spoken): (&WrittenCue, &Option<Range<f64>>)| {
            Some(spoken.as_ref()?.start - cue.times.start)
        };
        let (mut shift, mut earliest) =
            (self.cues.iter().zip(&spoken).find_map(shift_of).unwrap_or(0.0), 0.0);
        for (cue, spoken) in self.cues.iter_mut().zip(&spoken) {
            shift = shift_of((cue, spoken)).unwrap_or(shift);
            let start =
                spoken.as_ref().map_or((cue.times.start + shift).max(earliest), |it| it.start);
            earliest = spoken.as_ref().map_or(start, |it| it.end);
            cue.times = start..earliest.max(start + cue.times.end - cue.times.start);
        }
        let mut latest = f64::INFINITY;
        for (cue, spoken) in self.cues.iter_mut().zip(&spoken).rev() {
            let end =
                cue.times.end.min(if spoken.is_some() { latest.min(duration) } else { latest });
            cue.times = cue.times.start.min(end - SHORTEST_SECONDS).max(0.0)..end;
            latest = cue.times.start;
        }
    }

    /// Writes it as WebVTT, or else as SubRip. In the other syntax than its own, only the cues are kept.
    pub fn write(&self, as_vtt: bool) -> String {
        let times = |cue: &WrittenCue| {
            let [start, end] = [cue.times.start, cue.times.end]
                .map(|time| clock(time, if as_vtt { '.' } else { ',' }));
            format!("{start} --> {end}")
        };
        let mut lines = self.lines.clone();
        for cue in &self.cues {
            lines[cue.time_line] = times(cue) + &cue.settings;
            // The times of single words would now be wrong.
            for line in &mut lines[cue.time_line + 1..cue.end_line] {
                *line = without(line, '<', '>', |tag| seconds(tag).is_some());
            }
        }
        if as_vtt == self.is_vtt {
            return lines.join("\n") + "\n";
        }
        let block = |(cue, number): (&WrittenCue, usize)| {
            let text =
                lines[cue.time_line + 1..cue.end_line].iter().filter(|it| !it.trim().is_empty());
            let convert = |line: &String| match as_vtt {
                true => without(line, '{', '}', |code| code.starts_with('\\')).replace('&', "&amp;").replace("-->", "--&gt;"),
                false => without(line, '<', '>', |tag| !["i", "b", "u"].contains(&tag.trim_start_matches('/'))).replace("&amp;", "&"),
            } + "\n";
            format!("{number}\n{}\n{}\n", times(cue), String::from_iter(text.map(convert)))
        };
        let header = if as_vtt { "WEBVTT\n\n" } else { "" };
        std::iter::once(header.into()).chain(self.cues.iter().zip(1..).map(block)).collect()
    }
}

fn read_times(line: &str) -> Option<(Range<f64>, String)> {
    let (start, rest) = line.split_once("-->")?;
    let rest = rest.trim();
    let (end, settings) = rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len()));
    Some((seconds(start.trim())?..seconds(end)?, settings.into()))
}

/// Reads `HH:MM:SS,mmm`, of which the hours may be missing.
fn seconds(clock: &str) -> Option<f64> {
    let is_clock = matches!(clock.matches(':').count(), 1 | 2)
        && clock.len() <= 20
        && clock.chars().all(|symbol| symbol.is_ascii_digit() || ":,.".contains(symbol));
    let add = |seconds: f64, part: &str| {
        Some(60.0 * seconds + part.replace(',', ".").parse::<f64>().ok()?)
    };
    clock.split(':').try_fold(0.0, add).filter(|_| is_clock)
}

fn speech_in(text: &str) -> String {
    let text = without(text, '<', '>', |tag| !tag.starts_with(' '));
    let text =
        without(&without(&text, '{', '}', |code| code.starts_with('\\')), '[', ']', |_| true);
    html_escape::decode_html_entities(&text).replace(['♪', '♫'], " ")
}

/// Leaves out each pair of brackets whose content `is_markup`.
fn without(text: &str, open: char, close: char, is_markup: impl Fn(&str) -> bool) -> String {
    let mut parts = text.split(open);
    let mut kept = String::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.split_once(close).filter(|(inner, _)| is_markup(inner)) {
            Some((_, rest)) => kept += rest,
            None => kept.extend([open].into_iter().chain(part.chars())),
        }
    }
    kept
}
