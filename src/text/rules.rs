//! What a set of rules for text must provide to be run on a stream.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::lexicon::Lexicon;
use crate::{TextOptions, Word};

/// Whether a final continues the one before is decided by so many of its first words.
pub(super) const HEAD_WORDS: usize = 4;
/// A partial has this in place of words that may have to be hidden.
pub(super) const UNDECIDED: &str = "[…]";

#[derive(Clone, Copy)]
pub(super) struct RuleContext<'a> {
    pub options: &'a TextOptions,
    pub lexicon: &'static Lexicon,
    /// The code of the words' language, which may have no lexicon of its own.
    pub language: &'a str,
}

/// What comes after the words that are being rewritten.
#[derive(Clone, Copy)]
pub(super) enum Sequel<'a> {
    /// This word, within the time that was waited.
    Word(&'a Word),
    /// Nothing in that time.
    Silence,
    /// The stream was flushed, so what was being said may still go on.
    Cut,
    /// They are a partial, of which so many will not change.
    More { stable: usize },
}

/// How a final relates to the one before.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Joint {
    Apart,
    Joined,
    /// They are joined, and the punctuation between them only marked the pause.
    Unbroken,
}

/// A value holds what the rules remember of the words that they have rewritten.
pub(super) trait Rules:
    Clone + Default + Serialize + DeserializeOwned + Send + Sync
{
    /// Whether a final that waits is let go at the end of its turn. Otherwise that event waits too.
    const ENDS_WITH_TURN: bool;

    /// Returns the longest pause, in seconds, across which later words can change these.
    fn wait(&self, words: &[Word], context: RuleContext) -> f64;

    /// Judges the first words of a final that has come within that time.
    fn joint(&self, words: &[Word], head: &[Word], context: RuleContext) -> Joint;

    /// Words that it leaves out go to `omitted`.
    fn rewrite(
        &mut self,
        words: Vec<Word>,
        sequel: Sequel,
        context: RuleContext,
        omitted: &mut Vec<Word>,
    ) -> Vec<Word>;

    /// Whether the word starts no rule. No rule may reach across three such words.
    fn is_inert(word: &Word, context: RuleContext) -> bool;

    /// Whether the `rewritten` words hide something that their alternatives could give away.
    fn hides(_rewritten: &[Word]) -> bool {
        false
    }
}
