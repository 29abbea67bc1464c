//! The words of a path.

use std::ops::Range;

use crate::model::Decoding;
use crate::resources::{Resources, fold, is_punctuation};
use crate::search::{Cost, Kind, Link};

/// Reserving this many bytes saves reallocating a word's text for each piece.
const USUAL_WORD_BYTES: usize = 24;

#[derive(Debug, Default, PartialEq)]
pub(super) struct SpelledWord {
    pub text: String,
    /// Its frames within the utterance, from its first piece to the last repeat of its last piece.
    pub frames: Range<u32>,
    /// The node that its first piece leaves, if a segment may be cut there.
    pub from_node: Option<u32>,
    /// The index of a link at which spelling can restart, to give this word and the later ones.
    pub first_link: Option<usize>,
    /// The index of the link that must have settled before this word is known to have begun.
    pub last_link_needed: usize,
    /// The graph's output label, and the number of frames consumed up to the link that has it.
    pub output: (u32, u32),
    /// The acoustic cost of its pieces.
    pub acoustic_cost: Cost,
    /// The acoustic cost of the punctuation after it.
    pub mark_cost: Cost,
    pub confidence: f32,
}

/// Returns the words of a path as its pieces spell them.
pub(super) fn spell(path: &[Link], resources: &Resources) -> Vec<SpelledWord> {
    let Resources { vocabulary, profile, .. } = resources;
    let (mut words, mut previous) = (Vec::<SpelledWord>::new(), None);
    for (index, link) in path.iter().enumerate().filter(|(_, link)| link.kind > Kind::BLANK) {
        // A graph with its own topology marks no repeats.
        let is_new = link.kind == Kind::EMITTED
            || (link.kind == Kind::PIECE && previous != Some((link.label, link.frames - 1)));
        previous = Some((link.label, link.frames));
        let piece = vocabulary.piece(link.label.into());
        match words.last_mut() {
            Some(word) if !(is_new && piece.starts_word) => {
                if word.text.is_empty() {
                    word.last_link_needed = index;
                }
                word.text.extend(is_new.then_some(&piece.text[..]));
                // A model writes a punctuation mark only when it has heard the pause after the word.
                if !(profile.is_punctuated() && is_punctuation(&piece.text)) {
                    // A transducer's next piece may come in the last frame of this one's duration.
                    let is_sounding = profile.decoding != Decoding::Ctc && !is_new;
                    word.frames.end = word.frames.end.max(link.frames - u32::from(is_sounding));
                    word.acoustic_cost =
                        word.acoustic_cost.saturating_add(if is_new { link.acoustic } else { 0 });
                } else if is_new {
                    word.mark_cost = link.acoustic;
                }
            }
            _ if is_new => words.push(SpelledWord {
                text: String::with_capacity(USUAL_WORD_BYTES) + &piece.text,
                frames: link.frames - 1..link.frames,
                acoustic_cost: link.acoustic,
                from_node: Some(link.from),
                first_link: Some(index),
                last_link_needed: index,
                ..SpelledWord::default()
            }),
            _ => {}
        }
    }
    words.retain(|word| !word.text.is_empty());
    // A transducer can get stuck on a word, and write it until its limit of labels for one frame.
    words.dedup_by(|again, word| {
        let is_stuck = again.frames.start == word.frames.start
            && again
                .text
                .strip_prefix(&word.text)
                .is_some_and(|rest| rest.is_empty() || is_punctuation(rest));
        if is_stuck {
            (word.text, word.frames.end, word.mark_cost) =
                (std::mem::take(&mut again.text), again.frames.end, again.mark_cost);
        }
        is_stuck
    });
    // It can also begin two words in one frame.
    for index in 1..words.len() {
        words[index - 1].frames.end = words[index - 1].frames.end.min(words[index].frames.start);
    }
    words
}

/// Returns the words of a path as a graph's output labels name them. An output may stand anywhere
/// near its word, so each takes its times from as many of the spelled words as its letters need.
pub(super) fn from_output_labels(
    path: &[Link],
    resources: &Resources,
    names: &[String],
) -> Vec<SpelledWord> {
    let letters = |text: &str| match text.is_ascii() {
        true => text.bytes().filter(u8::is_ascii_alphanumeric).count(),
        false => fold(text).chars().filter(|letter| letter.is_alphanumeric()).count(),
    };
    let (mut spelled, mut end, mut after_output) = (spell(path, resources).into_iter(), 0, 0);
    let word = |(index, link): (usize, &Link)| {
        let name = &names[link.output as usize];
        let unspoken = SpelledWord {
            frames: end.max(link.frames)..end.max(link.frames),
            last_link_needed: usize::MAX,
            ..SpelledWord::default()
        };
        let mut word = spelled.next().unwrap_or(unspoken);
        let mut missing = letters(name).saturating_sub(letters(&word.text));
        while missing > 0
            && let Some(next) = spelled.next()
        {
            (missing, word.frames.end) =
                (missing.saturating_sub(letters(&next.text)), next.frames.end);
        }
        word.text.clone_from(name);
        end = word.frames.end;
        let earliest = std::mem::replace(&mut after_output, index + 1);
        SpelledWord {
            first_link: word.first_link.filter(|link| (earliest..=index).contains(link)),
            last_link_needed: word.last_link_needed.max(index),
            output: (link.output, link.frames),
            ..word
        }
    };
    path.iter().enumerate().filter(|(_, link)| link.output != 0).map(word).collect()
}

pub(crate) fn joined<'a>(words: impl Iterator<Item = &'a str> + Clone) -> String {
    let mut text = String::with_capacity(words.clone().map(|word| word.len() + 1).sum());
    words.for_each(|word| text.extend([word, " "]));
    text.pop();
    text
}
