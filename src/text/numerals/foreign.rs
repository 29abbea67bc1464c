//! Cardinals, decimals and percentages in other languages than English. The crate `text2num` reads them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::cardinals::grouped;
use crate::Word;
use crate::support::marks;
use crate::text::editing::merged;
use crate::text::lexicon::{Lexicon, WordClass, is_among};

static READERS: LazyLock<FxHashMap<&str, text2num::Language>> = LazyLock::new(|| {
    let reader =
        |lexicon: &Lexicon| Some((lexicon.code, text2num::get_interpreter_for(lexicon.code)?));
    Lexicon::all().iter().filter_map(reader).collect()
});

/// Beside one of these, a thousand is no number.
const THANKS: &str = "grazie gracias merci mercis dank obrigado obrigada";

struct ForeignToken<'a> {
    word: &'a str,
    lexicon: &'a Lexicon,
}

impl text2num::Token for ForeignToken<'_> {
    fn text(&self) -> Cow<'_, str> {
        marks::key(self.word)
    }

    fn text_lowercase(&self) -> Cow<'_, str> {
        self.text()
    }

    fn nt_separated(&self, previous: &Self) -> bool {
        !marks::closing(previous.word).is_empty()
    }

    /// Millions stay words.
    fn not_a_number_part(&self) -> bool {
        self.lexicon.has(&self.text(), WordClass::Scale)
    }
}

/// Returns the words of each number that is spelled out, and its digits.
pub fn numbers(words: &[Word], lexicon: &Lexicon) -> Vec<(Range<usize>, String)> {
    let Some(reader) = READERS.get(lexicon.code) else { return Vec::new() };
    let tokens = words.iter().map(|word| ForeignToken { word: &word.word, lexicon });
    let found = text2num::find_numbers(tokens, reader, 0.0)
        .into_iter()
        .filter(|it| !it.is_ordinal && !it.text.contains('/'));
    found.map(|it| (it.start..it.end, it.text)).collect()
}

pub fn is_number(word: &Word, lexicon: &Lexicon) -> bool {
    word.word.contains(|c: char| c.is_ascii_digit())
        || !numbers(std::slice::from_ref(word), lexicon).is_empty()
}

/// Returns `None` if there is nothing to write.
pub fn apply(words: &[Word], lexicon: &Lexicon) -> Option<Vec<Word>> {
    let mut numbers = numbers(words, lexicon);
    let is_written = |at: &usize| {
        marks::key(&words[*at].word).bytes().all(|byte| b"0123456789,.".contains(&byte))
    };
    let written =
        (0..words.len()).filter(is_written).filter(|&at| percent_words(words, at + 1, lexicon) > 0);
    numbers.extend(written.map(|at| (at..at + 1, marks::key(&words[at].word).into_owned())));
    numbers.sort_by_key(|number| number.0.start);
    numbers.dedup_by(|rest, millions| add_to_millions(millions, rest, words, lexicon));

    let (mut out, mut done) = (Vec::new(), 0);
    for (Range { start, end }, mut text) in numbers {
        let percent = percent_words(words, end, lexicon);
        let is_scaled = words
            .get(end)
            .is_some_and(|next| lexicon.has(&marks::key(&next.word), WordClass::Scale));
        // One is also an article, and "cent" may be the end of "pour cent".
        let is_small = text.len() == 1 && percent == 0 && !(is_scaled && text != "1");
        let is_thanks = text == "1000"
            && words[start.saturating_sub(1)..]
                .iter()
                .take(3)
                .any(|word| is_among(&marks::key(&word.word), THANKS));
        if start < done
            || is_thanks
            || is_small
            || percent_words(words, start.saturating_sub(1), lexicon) == 2
        {
            continue;
        }
        if text.len() > 4
            && !text.starts_with('0')
            && text.bytes().all(|byte| byte.is_ascii_digit())
        {
            text = grouped(&text, if lexicon.code == "fr" { "\u{202f}" } else { "." });
        }
        let spoken = &words[start..end + percent];
        let (opening, closing) =
            (marks::split(&spoken[0].word)[0], marks::closing(&spoken[spoken.len() - 1].word));
        out.extend_from_slice(&words[done..start]);
        out.push(merged(
            spoken,
            [opening, &text, if percent > 0 { "%" } else { "" }, closing].concat(),
        ));
        done = end + percent;
    }
    (done > 0).then(|| [&out, &words[done..]].concat())
}

/// Makes one number of "zwei Millionen dreihunderttausend". Returns whether it has taken the `rest`.
fn add_to_millions(
    millions: &mut (Range<usize>, String),
    rest: &(Range<usize>, String),
    words: &[Word],
    lexicon: &Lexicon,
) -> bool {
    let [scale] = words.get(millions.0.end..rest.0.start).unwrap_or_default() else { return false };
    let name = marks::key(&scale.word);
    let is_million = lexicon.has(&name, WordClass::Scale)
        && name.starts_with("mil")
        && !name.contains("ard")
        && marks::closing(&scale.word).is_empty();
    let (Ok(count @ 1..1000), Ok(value @ 1000..1_000_000), true) =
        (millions.1.parse::<u64>(), rest.1.parse::<u64>(), is_million)
    else {
        return false;
    };
    *millions = (millions.0.start..rest.0.end, (count * 1_000_000 + value).to_string());
    true
}

/// Returns how many words from here say "percent".
fn percent_words(words: &[Word], at: usize, lexicon: &Lexicon) -> usize {
    let key = |at: usize| words.get(at).map(|word| marks::key(&word.word)).unwrap_or_default();
    match key(at) {
        _ if at > 0
            && words.get(at - 1).is_none_or(|last| !marks::closing(&last.word).is_empty()) =>
        {
            0
        }
        first if first == "%" || lexicon.has(&first, WordClass::Percent) => 1,
        first
            if first.len() <= 4
                && lexicon.has(&format!("{first}_{}", key(at + 1)), WordClass::Percent) =>
        {
            2
        }
        _ => 0,
    }
}
