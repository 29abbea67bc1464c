//! Turns spoken punctuation into marks.

use serde::{Deserialize, Serialize};

use super::editing::{merged, respell, set_closing, spoken_of};
use super::lexicon::is_among;
use crate::support::marks::{self, key};
use crate::{TextBreak, Word};

#[derive(Clone, Copy)]
enum DictationCommand {
    /// It takes the place of any mark that the model has put after the word before.
    Mark(&'static str),
    Closing(&'static str),
    Opening(&'static str),
    Hyphen,
    Break(TextBreak),
}

use DictationCommand::{Break, Closing, Hyphen, Mark, Opening};

const COMMANDS: [(&str, DictationCommand); 23] = [
    ("comma", Mark(",")),
    ("period", Mark(".")),
    ("full stop", Mark(".")),
    ("question mark", Mark("?")),
    ("exclamation mark", Mark("!")),
    ("exclamation point", Mark("!")),
    ("colon", Mark(":")),
    ("semicolon", Mark(";")),
    ("semi colon", Mark(";")),
    ("ellipsis", Mark("…")),
    ("hyphen", Hyphen),
    ("open quote", Opening("\"")),
    ("close quote", Closing("\"")),
    ("end quote", Closing("\"")),
    ("open parenthesis", Opening("(")),
    ("close parenthesis", Closing(")")),
    ("open bracket", Opening("(")),
    ("close bracket", Closing(")")),
    ("new line", Break(TextBreak::Line)),
    ("newline", Break(TextBreak::Line)),
    ("next line", Break(TextBreak::Line)),
    ("new paragraph", Break(TextBreak::Paragraph)),
    ("next paragraph", Break(TextBreak::Paragraph)),
];
/// After these a command is an ordinary noun, as in "a new line of work".
const BEFORE_NOUN: &str = "a an the my your our their each every brand";
const BEFORE_PERIOD: &str = "same last trial grace waiting billing notice reporting";
const AFTER_NOUN: &str = "cancer ends ended";
/// No more spoken words go into one written word.
const MAX_MERGED: usize = 16;

/// What has been said for the next word.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Dictation {
    begins: Option<TextBreak>,
    opening: String,
    /// Whether a spoken mark has ended the sentence.
    has_ended: bool,
}

pub(super) fn is_in_command(key: &str) -> bool {
    COMMANDS.iter().any(|(words, _)| is_among(key, words))
}

impl Dictation {
    pub fn apply(&mut self, words: Vec<Word>, omitted: &mut Vec<Word>) -> Vec<Word> {
        let (mut out, mut rest) = (Vec::<Word>::new(), &words[..]);
        // The model's own marks around a command only follow its pauses.
        let mut has_spoken_mark = false;
        while let [word, ..] = rest {
            let is_full = out
                .last()
                .and_then(|last| last.spoken.as_ref())
                .is_some_and(|spoken| spoken.len() >= MAX_MERGED);
            let command = find_command(rest).filter(|&(count, _)| {
                !is_full && !is_noun(out.last(), &rest[..count], rest.get(count))
            });
            let Some((count, command)) = command else {
                let mut word = Word { begins: word.begins.max(self.begins.take()), ..word.clone() };
                let text = std::mem::take(&mut self.opening) + &word.word;
                respell(
                    &mut word,
                    if std::mem::take(&mut self.has_ended) {
                        marks::capitalised(&text)
                    } else {
                        text
                    },
                );
                out.push(word);
                (rest, has_spoken_mark) = (&rest[1..], false);
                continue;
            };
            let mut said;
            (said, rest) = rest.split_at(count);
            match (command, out.pop()) {
                (Mark(mark) | Closing(mark), last) => {
                    let mut last = last;
                    last.iter_mut()
                        .filter(|_| !has_spoken_mark)
                        .for_each(|last| set_closing(last, ""));
                    let text = last.as_ref().map_or("", |last| &last.word);
                    let text =
                        text.strip_suffix('.').filter(|_| mark == ".").unwrap_or(text).to_owned()
                            + mark;
                    out.push(merged(&[last.as_slice(), said].concat(), text));
                    has_spoken_mark = true;
                    self.has_ended |= mark.contains(['.', '?', '!']);
                }
                (Hyphen, Some(last)) if !rest.is_empty() => {
                    let next;
                    (next, rest) = rest.split_at(1);
                    let [opening, core, _] = marks::split(&last.word);
                    let text = format!("{opening}{core}-{}", next[0].word);
                    out.push(merged(&[&[last][..], said, next].concat(), text));
                }
                (command, last) => {
                    out.extend(last);
                    match command {
                        Opening(mark) => self.opening += mark,
                        Break(kind) => {
                            self.begins = Some(if self.begins.is_some() {
                                TextBreak::Paragraph
                            } else {
                                kind
                            })
                        }
                        _ => out.extend_from_slice(std::mem::take(&mut said)),
                    }
                    omitted.extend(spoken_of(said));
                }
            }
        }
        out
    }
}

/// Whether the words of a command are meant as they are, as in "the billing period ends".
fn is_noun(before: Option<&Word>, command: &[Word], after: Option<&Word>) -> bool {
    let is_linked = marks::closing(&command[command.len() - 1].word).is_empty();
    let follows = |list| before.is_some_and(|word| is_among(&word.word.to_lowercase(), list));
    follows(BEFORE_NOUN)
        || (key(&command[0].word) == "period" && follows(BEFORE_PERIOD))
        || (is_linked && after.is_some_and(|word| is_among(&word.word, AFTER_NOUN)))
}

/// Returns the command that the `words` begin with, and how many of them it takes.
fn find_command(words: &[Word]) -> Option<(usize, DictationCommand)> {
    let first = key(&words[0].word);
    COMMANDS.iter().find_map(|&(name, command)| match name.split_once(' ') {
        None => (first == name).then_some((1, command)),
        Some((own, second)) => {
            (first == own && key(&words.get(1)?.word) == second).then_some((2, command))
        }
    })
}
