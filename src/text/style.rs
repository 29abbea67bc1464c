//! The rules that make text readable, in their order.

use serde::{Deserialize, Serialize};

use super::dictation::{self, Dictation};
use super::editing::set_closing;
use super::lexicon::WordClass;
use super::paragraphs::Paragraphs;
use super::rules::{Joint, RuleContext, Rules, Sequel};
use super::sentences::Sentences;
use super::{fillers, numerals, replace};
use crate::Word;
use crate::support::marks;

/// The longest pause, in seconds, within a command or the words of a replacement.
const WAIT_WITHIN_PHRASE: f64 = 1.5;
/// No rule looks further back from a pause than this.
const TAIL_WORDS: usize = 48;
/// So many are enough to tell how the last two will be spelled.
const LAST_WORDS: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct StyleRules {
    dictation: Dictation,
    sentences: Sentences,
    paragraphs: Paragraphs,
}

impl Rules for StyleRules {
    const ENDS_WITH_TURN: bool = true;

    fn wait(&self, words: &[Word], context: RuleContext) -> f64 {
        let words = said(words, context);
        let judges_stop = context.options.has_sentences() && !context.options.dictation;
        let for_sentence = if judges_stop {
            let tail = words[words.len().saturating_sub(LAST_WORDS)..].to_vec();
            self.sentences
                .wait(&self.clone().spell(tail, context, &mut Vec::new()), context.lexicon)
        } else {
            0.0
        };
        wait_for_words(words, context).max(for_sentence)
    }

    fn joint(&self, words: &[Word], head: &[Word], context: RuleContext) -> Joint {
        let (tail, last) =
            (&words[words.len().saturating_sub(TAIL_WORDS)..], &words[words.len() - 1]);
        let is_other = head[0].speaker.is_some() && head[0].speaker != last.speaker;
        if is_other || head[0].start - last.end > wait_for_words(said(words, context), context) {
            return Joint::Apart;
        }
        let spelled = |parts: &[&[Word]]| {
            let words = self.clone().spell(parts.concat(), context, &mut Vec::new());
            Vec::from_iter(words.into_iter().map(|word| word.word))
        };
        let interacts =
            |tail: &[Word]| spelled(&[tail, head]) != [spelled(&[tail]), spelled(&[head])].concat();
        let is_all_number = context.options.has_numerals()
            && head.iter().all(|word| {
                is_filler(word, context) || numerals::is_part_of_number(word, context.lexicon)
            });
        // A transducer puts a full stop at most pauses, but "He was twenty. Five years later" means it.
        let is_new_sentence = marks::last_mark(&last.word).is_some_and(|mark| mark != ',')
            && !head[0].word.starts_with(char::is_lowercase);
        let mut unbroken = tail.to_vec();
        set_closing(&mut unbroken[tail.len() - 1], "");
        if (is_all_number || !is_new_sentence) && interacts(&unbroken) {
            Joint::Unbroken
        } else if is_all_number || interacts(tail) {
            Joint::Joined
        } else {
            Joint::Apart
        }
    }

    fn rewrite(
        &mut self,
        words: Vec<Word>,
        sequel: Sequel,
        context: RuleContext,
        omitted: &mut Vec<Word>,
    ) -> Vec<Word> {
        let RuleContext { options, lexicon, .. } = context;
        self.sentences.note_punctuation(&words);
        let mut words = self.spell(words, context, omitted);
        if options.has_sentences() || options.dictation {
            // A person who dictates says every mark.
            let sequel = if options.dictation { Sequel::More { stable: 0 } } else { sequel };
            self.sentences.apply(&mut words, sequel, lexicon);
        }
        if options.has_paragraphs() {
            self.paragraphs.mark(&mut words);
        }
        words
    }

    fn is_inert(word: &Word, context: RuleContext) -> bool {
        let (RuleContext { options, lexicon, .. }, key) = (context, marks::key(&word.word));
        !(is_filler(word, context)
            || (options.drops_fillers() && fillers::fragment(word, lexicon).is_some())
            || options.replace.mentions(key.trim_end_matches("'s"))
            || (options.dictation && dictation::is_in_command(&key))
            || (options.has_numerals() && numerals::may_matter(word, lexicon)))
    }
}

impl StyleRules {
    /// Applies the rules that change words, and not only their capitals and marks.
    fn spell(
        &mut self,
        mut words: Vec<Word>,
        context: RuleContext,
        omitted: &mut Vec<Word>,
    ) -> Vec<Word> {
        let RuleContext { options, lexicon, .. } = context;
        if options.drops_fillers() {
            words = fillers::remove(words, lexicon, omitted);
        }
        if options.dictation && lexicon.is_english() {
            words = self.dictation.apply(words, omitted);
        }
        words = replace::apply(words, &options.replace, omitted);
        if options.has_numerals() {
            let written = numerals::apply(&words, lexicon);
            // A replacement may name a numeral as it is written.
            words = written.map_or(words, |written| {
                replace::apply_to_numerals(written, &options.replace, omitted)
            });
        }
        words
    }
}

fn is_filler(word: &Word, context: RuleContext) -> bool {
    context.options.drops_fillers()
        && context.lexicon.has(&marks::key(&word.word), WordClass::Filler)
}

/// Returns the words without any fillers at their end.
fn said<'a>(words: &'a [Word], context: RuleContext) -> &'a [Word] {
    &words[..words.iter().rposition(|word| !is_filler(word, context)).map_or(0, |last| last + 1)]
}

/// Returns the longest pause across which later words can change the spelling of these.
fn wait_for_words(words: &[Word], RuleContext { options, lexicon, .. }: RuleContext) -> f64 {
    let Some(last) = words.last() else { return 0.0 };
    let is_in_phrase = options.dictation
        || options.replace.mentions(&marks::key(&last.word))
        || (options.drops_fillers() && fillers::fragment(last, lexicon).is_some());
    let for_numerals = if options.has_numerals() { numerals::wait(words, lexicon) } else { 0.0 };
    for_numerals.max(if is_in_phrase { WAIT_WITHIN_PHRASE } else { 0.0 })
}
