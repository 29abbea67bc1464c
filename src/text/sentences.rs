//! Decides where sentences end, and gives them their marks and capitals.
//!
//! A transducer puts a full stop at most pauses, and sometimes none at the end. CTC has no punctuation
//! at all. So the mark at a pause is judged by the last word, the length of the pause, and the next word.

use serde::{Deserialize, Serialize};

use super::abbreviations::{ends_sentence, is_abbreviation};
use super::editing::{capitalise, respell, set_closing};
use super::lexicon::{Lexicon, WordClass, is_among};
use super::numerals::is_part_of_number;
use super::rules::Sequel;
use crate::Word;
use crate::hypothesis::{EndRate, is_never_last};
use crate::support::marks::{self, key};

/// After a pause of so many seconds a sentence has ended, if its last word often ends one, seldom
/// does, or rarely does.
const PAUSE_IF_OFTEN: f64 = 1.0;
const PAUSE_IF_SELDOM: f64 = 1.5;
const PAUSE_IF_RARELY: f64 = 2.5;
/// After this one, an unfinished sentence has been given up.
const PAUSE_IF_ABANDONED: f64 = 4.0;
/// A sentence that begins with one of these, and then an auxiliary, asks something.
const QUESTION_WORDS: &str = "what where when why who how which";
const ASKING_VERBS: &str = "is are was were do does did can could will would shall may have has isn't \
    aren't don't doesn't didn't can't won't wouldn't";
const SUBJECTS: &str = "i we you he she they there that this it";
/// A word with such an ending is hardly a name.
const ORDINARY_ENDINGS: [&str; 7] = ["ing", "ed", "ly", "tion", "tions", "ment", "ness"];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Sentences {
    /// Whether the model has written any punctuation.
    is_punctuated: bool,
    /// Whether a sentence has begun and has not ended.
    is_open: bool,
    is_question: bool,
    /// When the last word ended.
    end: f64,
    /// Who said it.
    #[serde(default)]
    speaker: Option<String>,
}

/// How well a sentence could end with some words.
#[derive(Clone, Copy, PartialEq)]
enum LastWords {
    Impossible,
    Possible(EndRate),
}

impl Sentences {
    pub fn note_punctuation(&mut self, words: &[Word]) {
        let mut spoken = words
            .iter()
            .flat_map(|word| word.spoken.as_deref().unwrap_or(std::slice::from_ref(word)));
        self.is_punctuated |= spoken.any(|word| marks::last_mark(&word.word).is_some());
    }

    /// Returns the longest pause after which the next word has a say in the last word's mark.
    pub fn wait(&self, words: &[Word], lexicon: &Lexicon) -> f64 {
        let Some(last) = words.last() else { return 0.0 };
        match (marks::last_mark(&last.word), judge(words, lexicon)) {
            (Some('.'), _) if is_abbreviation(marks::split(&last.word)[1]) => PAUSE_IF_OFTEN,
            (Some('.'), LastWords::Possible(EndRate::Often)) | (_, LastWords::Impossible) => 0.0,
            (Some('.') | None, LastWords::Possible(EndRate::Rarely)) => PAUSE_IF_RARELY,
            (Some('.') | None, LastWords::Possible(EndRate::Seldom)) => PAUSE_IF_SELDOM,
            (None, _) => PAUSE_IF_OFTEN,
            _ => 0.0,
        }
    }

    pub fn apply(&mut self, words: &mut [Word], sequel: Sequel, lexicon: &Lexicon) {
        // The model takes each segment for a new sentence.
        let mut may_be_miscapitalised = true;
        if let Some(speaker) = words.first().map(|word| &word.speaker).filter(|it| it.is_some()) {
            self.is_open &= *speaker == self.speaker;
            self.speaker.clone_from(speaker);
        }
        for index in 0..words.len() {
            self.is_open &= words[index].start - self.end < PAUSE_IF_ABANDONED;
            self.end = words[index].end;
            if !self.is_open || words[index].begins.is_some() {
                self.is_question = lexicon.is_english() && asks(&words[index..]);
                capitalise(&mut words[index]);
            } else if may_be_miscapitalised {
                lower(&mut words[index], lexicon);
            }
            if lexicon.is_english() && needs_capital(&key(&words[index].word), lexicon) {
                capitalise(&mut words[index]);
            }
            let (so_far, later) = words.split_at_mut(index + 1);
            let is_false_stop = marks::closing(&so_far[index].word) == "."
                && judge(so_far, lexicon) == LastWords::Impossible;
            may_be_miscapitalised = is_false_stop;
            if is_false_stop {
                set_closing(&mut so_far[index], "");
            } else if later.is_empty() {
                self.close(so_far, sequel, lexicon);
            }
            let next =
                later.first().or(if let Sequel::Word(next) = sequel { Some(next) } else { None });
            let word = &so_far[index].word;
            self.is_open = match next {
                _ if word.ends_with("..") || word.ends_with('…') => true,
                Some(next) if next.start - self.end <= PAUSE_IF_OFTEN => {
                    !ends_sentence(word, &next.word)
                }
                // After a long pause, an abbreviation's stop is the sentence's too.
                _ => {
                    !matches!(marks::last_mark(word), Some('.' | '?' | '!'))
                        || (is_abbreviation(marks::split(word)[1])
                            && lexicon.has(&key(word), WordClass::Title))
                }
            };
        }
    }

    /// Decides about the mark at the pause after the `words`.
    fn close(&self, words: &mut [Word], sequel: Sequel, lexicon: &Lexicon) {
        let LastWords::Possible(rate) = judge(words, lexicon) else { return };
        let wait = self.wait(words, lexicon);
        let last = &mut words[words.len() - 1];
        let has_stop = match marks::closing(&last.word) {
            "." if !is_abbreviation(marks::split(&last.word)[1]) => true,
            "" => false,
            _ => return,
        };
        let ends = match sequel {
            Sequel::More { .. } => return,
            Sequel::Word(next) if next.start - last.end <= wait => {
                self.ends_before(next, has_stop, rate, lexicon)
            }
            _ => has_stop || self.is_question || rate != EndRate::Rarely,
        };
        if ends != has_stop {
            set_closing(
                last,
                if !ends {
                    ""
                } else if self.is_question {
                    "?"
                } else {
                    "."
                },
            );
        }
    }

    /// Whether a sentence ends at a short pause.
    fn ends_before(&self, next: &Word, has_stop: bool, rate: EndRate, lexicon: &Lexicon) -> bool {
        let next_key = key(&next.word);
        let classes = lexicon.classes(&next_key);
        let opens = classes.has_any(&[WordClass::Pronoun, WordClass::Opener]);
        let has_capital = !marks::split(&next.word)[1].starts_with(char::is_lowercase);
        let has_telling_capital = has_capital
            && !(lexicon.is_english() && (needs_capital(&next_key, lexicon) || next_key == "may"));
        match rate {
            EndRate::Rarely => has_stop && has_capital && opens,
            _ if has_stop => has_capital || rate == EndRate::Often,
            _ if self.is_punctuated => {
                has_telling_capital
                    && lexicon.is_common(&next_key)
                    && (opens || rate == EndRate::Often)
            }
            EndRate::Often => opens || classes.has(WordClass::Determiner),
            EndRate::Seldom => false,
        }
    }
}

fn judge(words: &[Word], lexicon: &Lexicon) -> LastWords {
    let mut keys = words.iter().rev().map(|word| key(&word.word));
    let (last, before) = (keys.next().unwrap_or_default(), keys.next().unwrap_or_default());
    // This is the letter of "plan A".
    let is_letter = words.len() > 1
        && last.len() == 1
        && marks::is_capitalised(&words[words.len() - 1].word)
        && last != "i";
    let is_impossible =
        lexicon.has(&last, WordClass::NeverLast) || (lexicon.is_english() && is_never_last(&last));
    match () {
        _ if is_letter || last.contains(char::is_numeric) => LastWords::Possible(EndRate::Often),
        _ if is_impossible => LastWords::Impossible,
        _ if words.len() == 1 && lexicon.has(&last, WordClass::Opener) => {
            LastWords::Possible(EndRate::Often)
        }
        _ if lexicon.is_english() => LastWords::Possible(EndRate::after(&before, &last)),
        _ => LastWords::Possible(EndRate::Often),
    }
}

/// Whether an English sentence that begins with these `words` is a question.
fn asks(words: &[Word]) -> bool {
    let [first, second, ..] = words else { return false };
    let (first, second) = (key(&first.word), key(&second.word));
    is_among(&first, "what's where's who's how's")
        || (is_among(&first, QUESTION_WORDS) && is_among(&second, ASKING_VERBS))
        || (first == "how"
            && is_among(&second, "much many long about")
            && !words.get(2).is_some_and(|word| is_among(&key(&word.word), SUBJECTS)))
        || (is_among(&first, ASKING_VERBS)
            && is_among(&second, SUBJECTS)
            && !((first.starts_with("do") || first == "have") && is_among(&second, "it this that")))
}

fn needs_capital(key: &str, lexicon: &Lexicon) -> bool {
    key == "i" || key.starts_with("i'") || lexicon.has(key, WordClass::Proper)
}

/// Takes the capital from a word that is surely no name.
fn lower(word: &mut Word, lexicon: &Lexicon) {
    let own = key(&word.word);
    let is_ordinary = lexicon.is_common(&own)
        || is_part_of_number(word, lexicon)
        || (lexicon.is_english()
            && own.len() > 6
            && ORDINARY_ENDINGS.iter().any(|ending| own.ends_with(ending)));
    let has_one_capital =
        word.word.matches(char::is_uppercase).count() == 1 && marks::is_capitalised(&word.word);
    if is_ordinary && has_one_capital && !is_among(&own, "may will") {
        let text = word.word.to_lowercase();
        respell(word, text);
    }
}
