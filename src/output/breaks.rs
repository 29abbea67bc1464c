//! How bad it is to break a subtitle between two words.

use crate::Word;
use crate::hypothesis::EndRate;
use crate::support::marks::{self, key};
use crate::text::WordClass::{
    Auxiliary, Conjunction, Determiner, Month, Particle, Preposition, Pronoun, Title,
};
use crate::text::{Lexicon, WordClasses, ends_sentence};

/// That of the end of a sentence is below zero, since a break is better there than none.
pub(super) const AFTER_SENTENCE: f64 = -2.0;
const AFTER_CLAUSE: f64 = 0.0;
const BEFORE_CONJUNCTION: f64 = 1.5;
const BEFORE_PREPOSITION: f64 = 2.5;
const BEFORE_PHRASE: f64 = 3.5;
const ANYWHERE: f64 = 6.0;
/// This parts words that are read together, such as a name, a number and its unit, or "check in".
const WITHIN_PHRASE: f64 = 18.0;
/// No layout is worth this if there is a choice.
const AFTER_ARTICLE: f64 = 40.0;
/// Each second of a pause takes this off.
const PER_SECOND_OF_PAUSE: f64 = 4.0;

/// Returns the cost of a break before each of the `words`, which come with their language.
pub(super) fn costs(words: &[(&Word, &Lexicon)]) -> Vec<f64> {
    let keys = Vec::from_iter(words.iter().map(|word| key(&word.0.word)));
    let classes =
        |at: usize| words.get(at).map_or(WordClasses::default(), |word| word.1.classes(&keys[at]));
    let cost = |at: usize| {
        let ((before, lexicon), (after, _)) = (words[at - 1], words[at]);
        let (last, next, mark) = (classes(at - 1), classes(at), marks::last_mark(&before.word));
        // The "in" of "check in with" belongs to the verb.
        let is_particle = next.has(Particle)
            || (lexicon.is_english()
                && next.has(Preposition)
                && (classes(at + 1).has(Preposition) || marks::last_mark(&after.word).is_some()));
        let is_name =
            [before, after].iter().all(|word| marks::is_capitalised(&word.word)) && keys[at] != "i";
        let is_modifier = before.word.contains(char::is_numeric)
            || mark == Some('.')
            || keys[at - 1].ends_with("'s")
            || (lexicon.is_english() && EndRate::after("", &keys[at - 1]) == EndRate::Rarely);
        let by_grammar = match mark {
            _ if ends_sentence(&before.word, &after.word) => AFTER_SENTENCE,
            // This is the comma of "July 4th, 2012".
            Some(',')
                if at > 1
                    && classes(at - 2).has(Month)
                    && after.word.starts_with(char::is_numeric) =>
            {
                WITHIN_PHRASE
            }
            Some(',' | ';' | ':') => AFTER_CLAUSE,
            _ if last.has_any(&[Determiner, Preposition, Title]) => AFTER_ARTICLE,
            _ if last.has_any(&[Conjunction, Pronoun, Auxiliary]) && !next.has(Conjunction) => {
                WITHIN_PHRASE
            }
            _ if is_particle || is_name => WITHIN_PHRASE,
            _ if next.has(Conjunction) => BEFORE_CONJUNCTION,
            _ if next.has(Preposition) && !["of", "than"].contains(&&keys[at][..]) => {
                BEFORE_PREPOSITION
            }
            _ if next.has_any(&[Determiner, Auxiliary]) => BEFORE_PHRASE,
            _ if is_modifier && !next.has(Pronoun) => WITHIN_PHRASE,
            _ => ANYWHERE,
        };
        by_grammar - PER_SECOND_OF_PAUSE * (after.start - before.end).max(0.0)
    };
    std::iter::once(0.0).chain((1..words.len()).map(cost)).collect()
}
