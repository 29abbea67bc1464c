//! Finds e-mail addresses, more generously than the rules that write them do.

use std::ops::Range;

use crate::support::marks::{self, key};
use crate::text::lexicon::{Lexicon, WordClass, is_among};
use crate::text::numerals::addresses::{self, MAIL_HOSTS, MAIL_WORDS, NO_MAILBOX};
use crate::text::numerals::tokens::{Lexeme, TextTokens};
use crate::text::rules::Sequel;
use crate::{Redaction, Word};

/// The longest pauses, in seconds, within an address, and after what may be the name before its "at".
const WAIT_IN_ADDRESS: f64 = 3.0;
const WAIT_AFTER_NAME: f64 = 1.2;
const AT_WORDS: &str = "at arobase arroba chiocciola apenstaartje";
const DOT_WORDS: &str = "dot punkt point punto ponto punt";
const JOINING_WORDS: &str = "dot punkt point punto ponto punt underscore dash hyphen";
/// A host's name has at most so many words before its dot, not counting letters.
const MAX_HOST_WORDS: usize = 3;
/// A segment of so few words may be a name that is given as an answer.
const MAX_ANSWER_WORDS: usize = 4;
/// So many words before an address may say that it is one.
const TOPIC_WORDS: usize = 8;

/// Returns the words to hide. They have no kind if they may yet become an address.
pub(super) fn find(words: &[Word], sequel: Sequel) -> Vec<(Range<usize>, Option<Redaction>)> {
    let tokens = TextTokens::new(words);
    let written = addresses::find(&tokens).into_iter().filter(|address| address.is_mail);
    let written =
        written.map(|address| tokens.word_range(address.writing.start..address.writing.end()));
    let loose = (1..words.len())
        .filter(|&at| is_in(&words[at], AT_WORDS))
        .filter_map(|at| Some(mailbox_start(words, at)?..host_end(words, at)?));
    let mut found =
        Vec::from_iter(written.chain(loose).map(|words| (words, Some(Redaction::Email))));
    let open = open_start(words, sequel)..words.len();
    found.extend(
        (!open.is_empty())
            .then_some((open, matches!(sequel, Sequel::Cut).then_some(Redaction::Email))),
    );
    found
}

/// Returns the longest pause across which an address at the end of the `words` may go on.
pub(super) fn wait(words: &[Word]) -> f64 {
    let is_name =
        |word: &Word| !Lexicon::english().is_common(&key(&word.word)) && !word.word.ends_with('?');
    match words {
        _ if words.iter().rev().take(2).any(is_telling) || has_topic(words, words.len() - 1) => {
            WAIT_IN_ADDRESS
        }
        [.., last] if words.len() <= MAX_ANSWER_WORDS && is_name(last) => WAIT_AFTER_NAME,
        _ => 0.0,
    }
}

pub(super) fn goes_on(words: &[Word], head: &[Word]) -> bool {
    wait(words) > 0.0 && words.last().into_iter().chain(head).any(is_telling)
}

/// Whether the word is a sign of an address.
pub(super) fn is_telling(word: &Word) -> bool {
    let own = key(&word.word);
    is_among(&own, AT_WORDS)
        || is_among(&own, JOINING_WORDS)
        || is_among(&own, MAIL_HOSTS)
        || own.contains(['.', '@', '_'])
        || (own.len() == 1 && !is_among(&own, "a i"))
}

fn is_in(word: &Word, list: &str) -> bool {
    is_among(&key(&word.word), list)
}

fn has_topic(words: &[Word], at: usize) -> bool {
    words[at.saturating_sub(TOPIC_WORDS)..at].iter().any(|word| is_in(word, MAIL_WORDS))
}

/// Whether the word is a letter or digits.
fn is_spelled(word: &Word) -> bool {
    let own = key(&word.word);
    own.len() == 1 || matches!(Lexeme::of(&own), Lexeme::Small(_) | Lexeme::Written)
}

/// Returns the word after a host's name that follows the word "at".
fn host_end(words: &[Word], at: usize) -> Option<usize> {
    let first =
        at + 1 + usize::from(words.get(at + 1).is_some_and(|word| is_in(word, "sign symbol")));
    let (mut count, mut end) = (0, None);
    for (index, word) in words.iter().enumerate().skip(first).take(40) {
        let own = key(&word.word);
        let is_domain = index > first
            && ((is_in(&words[index - 1], DOT_WORDS)
                && Lexeme::of(&own) == Lexeme::Other
                && !Lexicon::english().has(&own, WordClass::Preposition))
                || is_among(&own, "com org net"));
        let is_dotted = own.rsplit_once('.').is_some_and(|(name, top)| {
            name.len() > 1 && top.len() > 1 && top.chars().all(char::is_alphabetic)
        });
        let is_provider = is_among(&own, MAIL_HOSTS) || (own == "mail" && index == first + 1);
        if is_domain
            || is_dotted
            || is_provider
            || (end == Some(index) && own.len() == 1 && !is_among(&own, "a i"))
        {
            (end, count) = (Some(index + 1), MAX_HOST_WORDS);
        } else if !(is_in(word, JOINING_WORDS) || (is_spelled(word) && end.is_none())) {
            count += 1;
        }
        let is_phrase = index == first
            && Lexicon::english().has(&own, WordClass::Determiner)
            && !is_spelled(word);
        if count > MAX_HOST_WORDS
            || is_phrase
            || (end.is_none() && marks::closing(&word.word).contains('?'))
        {
            break;
        }
    }
    end
}

/// Returns the first word of the name before the word "at".
fn mailbox_start(words: &[Word], at: usize) -> Option<usize> {
    let is_ordinary = |word: &Word| {
        Lexicon::english().is_common(&key(&word.word))
            || is_in(word, NO_MAILBOX)
            || is_in(word, MAIL_WORDS)
    };
    if is_ordinary(&words[at - 1])
        && !is_spelled(&words[at - 1])
        && !(at > 1 && is_in(&words[at - 2], JOINING_WORDS))
    {
        return None;
    }
    let mut start = at - 1;
    while start > 0
        && (is_in(&words[start - 1], JOINING_WORDS)
            || is_in(&words[start], JOINING_WORDS)
            || is_spelled(&words[start - 1]) && !is_in(&words[start - 1], "a i")
            || is_spelled(&words[start]) && !is_ordinary(&words[start - 1]))
    {
        start -= 1;
    }
    // A first name may come before it, without a dot.
    let has_first_name = start > 0
        && !is_ordinary(&words[start - 1])
        && marks::closing(&words[start - 1].word).is_empty()
        && (has_topic(words, start) || words.len() <= 2 * MAX_ANSWER_WORDS);
    Some(start - usize::from(has_first_name))
}

/// Returns the first of the last words that could yet become an address.
fn open_start(words: &[Word], sequel: Sequel) -> usize {
    let last = |count: usize| words.len().saturating_sub(count);
    let mut start = match sequel {
        // The next word may be "at".
        Sequel::More { .. } => (last(MAX_HOST_WORDS + 3)..words.len())
            .find(|&at| is_in(&words[at], AT_WORDS))
            .unwrap_or(last(1)),
        Sequel::Cut if words[last(2)..].iter().any(|word| is_in(word, "dot underscore")) => last(1),
        _ => return words.len(),
    };
    let is_part = |word: &Word| is_telling(word) || (is_spelled(word) && !is_in(word, "a i"));
    while start > 0 && words[start - 1..].iter().take(2).any(is_part) {
        start -= 1;
    }
    let may_be_first_name =
        start > 0 && !Lexicon::english().is_common(&key(&words[start - 1].word));
    start - usize::from(may_be_first_name)
}
