//! What kind of word a word is, in each language that has rules for its text.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

/// The codes of the languages in `lexicon.txt`. The last stands for any other.
const CODES: [&str; 8] = ["en", "de", "es", "fr", "it", "nl", "pt", ""];

#[derive(Clone, Copy)]
pub(crate) enum WordClass {
    Determiner,
    Preposition,
    Conjunction,
    /// One that a verb follows.
    Pronoun,
    Auxiliary,
    /// It belongs to the verb before it, as in "give up".
    Particle,
    Title,
    Filler,
    /// It opens a sentence, and has a comma after it.
    Opener,
    /// Any other frequent word that is no name.
    Common,
    Month,
    /// It always has a capital.
    Proper,
    /// A number after it is written in digits, as after "page".
    Label,
    /// So is a number before it.
    Unit,
    /// It stays a word after digits, as "million" does.
    Scale,
    /// Several words are joined by `_`.
    Percent,
    NeverLast,
    Profanity,
}

use WordClass::*;

const NAMES: [(&str, WordClass); 18] = [
    ("determiner", Determiner),
    ("preposition", Preposition),
    ("conjunction", Conjunction),
    ("pronoun", Pronoun),
    ("auxiliary", Auxiliary),
    ("particle", Particle),
    ("title", Title),
    ("filler", Filler),
    ("opener", Opener),
    ("common", Common),
    ("month", Month),
    ("proper", Proper),
    ("label", Label),
    ("unit", Unit),
    ("scale", Scale),
    ("percent", Percent),
    ("never_last", NeverLast),
    ("profanity", Profanity),
];
pub(super) const FUNCTION_WORDS: [WordClass; 5] =
    [Determiner, Preposition, Conjunction, Pronoun, Auxiliary];

pub(crate) struct Lexicon {
    pub code: &'static str,
    words: FxHashMap<&'static str, WordClasses>,
}

/// A set of classes.
#[derive(Clone, Copy, Default)]
pub(crate) struct WordClasses(u32);

static LEXICONS: LazyLock<[Lexicon; CODES.len()]> = LazyLock::new(|| {
    CODES.map(|code| {
        let mut words = FxHashMap::<_, WordClasses>::default();
        for line in include_str!("lexicon.txt").lines() {
            let mut fields = line.split_whitespace();
            let Some((_, name)) = fields.next().filter(|&own| own == code).zip(fields.next())
            else {
                continue;
            };
            let (_, class) = NAMES.iter().find(|it| it.0 == name).expect("each class has a name");
            fields.for_each(|word| words.entry(word).or_default().0 |= 1 << *class as u32);
        }
        Lexicon { code, words }
    })
});

impl Lexicon {
    /// Text without a language is taken for English.
    pub fn of(code: Option<&str>) -> &'static Self {
        let own = LEXICONS.iter().find(|lexicon| lexicon.code == code.unwrap_or("en"));
        own.unwrap_or(&LEXICONS[CODES.len() - 1])
    }

    pub fn english() -> &'static Self {
        &LEXICONS[0]
    }

    pub fn all() -> &'static [Self] {
        &*LEXICONS
    }

    pub fn is_english(&self) -> bool {
        self.code == "en"
    }

    /// Takes a word's [key](crate::support::marks::key).
    pub fn classes(&self, key: &str) -> WordClasses {
        self.words.get(key).copied().unwrap_or_default()
    }

    pub fn has(&self, key: &str, class: WordClass) -> bool {
        self.classes(key).has(class)
    }

    /// Whether it is a frequent word that is no name.
    pub fn is_common(&self, key: &str) -> bool {
        let classes = self.classes(key);
        classes.has_any(&FUNCTION_WORDS) || classes.has_any(&[Particle, Opener, Common, Filler])
    }
}

impl WordClasses {
    pub fn has(self, class: WordClass) -> bool {
        self.0 & 1 << class as u32 != 0
    }

    pub fn has_any(self, classes: &[WordClass]) -> bool {
        classes.iter().any(|&class| self.has(class))
    }
}

/// Whether a `list` of words that are parted by spaces has this one.
pub(super) fn is_among(word: &str, list: &str) -> bool {
    !word.is_empty() && list.split(' ').any(|own| own == word)
}
