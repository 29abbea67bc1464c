//! Changes to timed words that keep what was spoken.

use super::abbreviations::is_abbreviation;
use crate::Word;
use crate::support::marks;

/// Changes a word's spelling.
pub(super) fn respell(word: &mut Word, text: String) {
    if text == word.word {
        return;
    }
    let spoken = spoken_of(std::slice::from_ref(word));
    let is_as_spoken = matches!(&spoken[..], [only] if only.word == text);
    (word.word, word.spoken) = (text, (!is_as_spoken).then_some(spoken));
}

/// Replaces the punctuation after a word. An abbreviation keeps its own full stop.
pub(super) fn set_closing(word: &mut Word, closing: &str) {
    let [opening, core, old] = marks::split(&word.word);
    let keeps_stop = old.starts_with('.') && !closing.starts_with('.') && is_abbreviation(core);
    respell(word, [opening, core, if keeps_stop { "." } else { "" }, closing].concat());
}

pub(super) fn capitalise(word: &mut Word) {
    if !marks::is_capitalised(&word.word) {
        respell(word, marks::capitalised(&word.word));
    }
}

/// Returns the words that the model wrote for these.
pub(super) fn spoken_of(words: &[Word]) -> Vec<Word> {
    let spoken = |word: &Word| {
        word.spoken.clone().unwrap_or_else(|| vec![Word { begins: None, ..word.clone() }])
    };
    words.iter().flat_map(spoken).collect()
}

/// Returns one word that spans the `words`, of which there must be some.
pub(super) fn merged(words: &[Word], text: String) -> Word {
    let (first, last) = (&words[0], &words[words.len() - 1]);
    let confidence = words.iter().map(|word| word.confidence).fold(1.0, f32::min);
    Word {
        spoken: Some(spoken_of(words)),
        begins: first.begins,
        speaker: first.speaker.clone(),
        unspoken: words.iter().all(|word| word.unspoken),
        ..Word::new(text, first.start, last.end.max(first.start), confidence)
    }
}

/// Returns the words of `text` in place of the `words`. If their numbers differ, they share the time evenly.
pub(super) fn replaced(words: &[Word], text: &str) -> Vec<Word> {
    let count = text.split(' ').count();
    if count == words.len() {
        let mut words = words.to_vec();
        words.iter_mut().zip(text.split(' ')).for_each(|(word, text)| respell(word, text.into()));
        return words;
    }
    let whole = merged(words, String::new());
    let time = |index: usize| between(whole.start, whole.end, index as f64 / count as f64);
    let word = |(index, text): (usize, &str)| Word {
        spoken: if index == 0 { whole.spoken.clone() } else { Some(Vec::new()) },
        begins: whole.begins.filter(|_| index == 0),
        speaker: whole.speaker.clone(),
        ..Word::new(text.into(), time(index), time(index + 1), whole.confidence)
    };
    text.split(' ').enumerate().map(word).collect()
}

/// Returns the time at this `share` of the way, to a millisecond.
pub(super) fn between(start: f64, end: f64, share: f64) -> f64 {
    match share {
        0.0 => start,
        1.0 => end,
        _ => ((1000.0 * (start + share * (end - start))).round() / 1000.0).max(start).min(end),
    }
}

/// Returns the words of a text that has no times of its own.
pub(super) fn untimed(text: &str, at: f64) -> Vec<Word> {
    text.split_whitespace().map(|word| Word::new(word.into(), at, at, 1.0)).collect()
}
