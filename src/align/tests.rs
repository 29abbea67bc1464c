//! Alignments over made-up scores, in which each letter takes one frame.

use super::*;
use crate::model::Vocabulary;
use crate::search::{Score, cost};
use crate::support::ragged::Ragged;

const BLANK: u32 = 52;
const FRAME_SECONDS: f64 = 0.08;

/// Aligns `text` with scores that spell `said`, with two frames for each character.
fn aligned(text: &str, said: &str) -> (Vec<Word>, Alignment) {
    let names = ["", "▁"].map(|mark| ('a'..='z').map(move |letter| format!("{mark}{letter}")));
    let spellings =
        Spellings::new(&Vocabulary::new(&Vec::from_iter(names.into_iter().flatten()), BLANK));
    let (mut shortlists, mut starts_word) = (Ragged::default(), true);
    for letter in said.bytes() {
        let label =
            letter.checked_sub(b'a').map(|own| u32::from(own) + 26 * u32::from(starts_word));
        let blank = Score { label: BLANK, cost: cost(15.0) };
        shortlists.push(label.map(|label| Score { label, cost: 0 }).into_iter().chain([blank]));
        shortlists.push([blank]);
        starts_word = label.is_none();
    }
    let (mut evidence, duration) = (Evidence::default(), shortlists.rows() as f64 * FRAME_SECONDS);
    evidence.add(0, &shortlists, BLANK);
    let alignment = align(&Script::new(text, &spellings), &evidence, &spellings, duration);

    let words = Vec::from_iter(alignment.segments.iter().flat_map(|segment| segment.words.clone()));
    assert!(words.iter().map(|word| &word.word).eq(text.split_whitespace()));
    let times = words.iter().flat_map(|word| [word.start, word.end]);
    assert!(
        [0.0].into_iter().chain(times).chain([duration + 1e-9]).is_sorted(),
        "{text:?} {said:?}"
    );
    (words, alignment)
}

/// Returns where the word begins in what was said, in characters.
fn column(word: &Word) -> usize {
    (word.start / FRAME_SECONDS / 2.0).round() as usize
}

fn unspoken(words: &[Word]) -> String {
    Vec::from_iter(words.iter().filter(|word| word.unspoken).map(|word| &word.word[..])).join(" ")
}

fn random_words(random: &mut fastrand::Rng, count: usize) -> String {
    let word = |_| String::from_iter((0..random.usize(2..8)).map(|_| random.lowercase()));
    Vec::from_iter((0..count).map(word)).join(" ")
}

#[test]
fn words_keep_their_spelling_and_take_the_times_of_their_speech() {
    let (words, alignment) =
        aligned("“Café’s well-known,” — said Jon. Today!", "cafes well known said john to day");
    assert!(words.iter().map(column).eq([0, 6, 16, 17, 22, 27]), "{words:?}");
    assert!(words[1].confidence == 1.0 && (0.4..0.6).contains(&words[4].confidence));
    assert!(unspoken(&words).is_empty() && alignment.extra_speech.is_empty());
    assert_eq!(alignment.segments.len(), 2);
}

#[test]
fn numerals_take_the_speech_between_their_neighbours() {
    let (words, alignment) = aligned("in 1999 & after", "in nineteen ninety nine and after");
    assert!(column(&words[1]) == 3 && column(&words[2]) == 24 && column(&words[3]) == 28);
    assert!(words[2].end > 4.0 && alignment.extra_speech.is_empty() && alignment.fit == Some(1.0));

    let (_, alignment) = aligned(
        "so silly 1854",
        "so silly and here is a long sentence that no such number could take up",
    );
    assert_eq!(alignment.extra_speech.len(), 1);
    assert_eq!(unspoken(&aligned("12. So silly", "so silly").0), "12.");
    assert_eq!([aligned("7", "seven").1.fit, aligned("7", "").1.fit], [None, Some(0.0)]);
}

#[test]
fn a_word_takes_the_rest_of_what_it_abbreviates_and_spans_no_pause() {
    let (words, alignment) =
        aligned("dear Prof. Hale—his turn", "dear professor hale            his turn");
    assert!(alignment.extra_speech.is_empty() && words[2].start - words[1].end < 0.3);
    assert!(words[2].end - words[2].start < 1.0);
}

#[test]
fn a_sentence_in_place_of_another_is_flagged_on_both_sides() {
    let (words, alignment) = aligned(
        "The boat left. The 12 purple judges quickly vexed a wizard. The rain stopped.",
        "the boat left nobody on board seemed to mind that delay the rain stopped",
    );
    assert!(unspoken(&words).ends_with("purple judges quickly vexed a wizard."), "{words:?}");
    assert!(alignment.extra_speech[0].text.contains("on board seemed to mind"));
    assert_eq!(column(&words[11]), 56);
}

#[test]
fn whole_chapters_that_only_one_side_has_derail_nothing() {
    let random = &mut fastrand::Rng::with_seed(3);
    let [preface, refrain, credits] = [3000, 50, 3000].map(|count| random_words(random, count));
    let body = [&refrain[..]; 20].join(" ");
    let (words, alignment) = aligned(&format!("{preface} {body}"), &format!("{body} {credits}"));
    assert_eq!(unspoken(&words), preface);
    let mut expected = 0;
    for word in &words[3000..] {
        assert_eq!(column(word), expected);
        expected += word.word.len() + 1;
    }
    assert!(alignment.extra_speech.len() == 1 && alignment.extra_speech[0].text == credits);
}

#[test]
fn the_fit_tells_a_text_from_another() {
    let random = &mut fastrand::Rng::with_seed(4);
    for count in [3, 30, 2000] {
        let [own, other] = [count; 2].map(|count| random_words(random, count));
        assert_eq!(aligned(&own, &own).1.fit, Some(1.0));
        assert!(aligned(&other, &own).1.fit < Some(0.3));
        assert_eq!([aligned("", &own).1.fit, aligned(&own, "").1.fit], [Some(0.0); 2]);
    }
}

#[test]
fn any_text_over_any_speech_is_kept_whole_and_in_order() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..500 {
        let mut text = |words: &[&str]| {
            Vec::from_iter((0..random.usize(..14)).map(|_| words[random.usize(..words.len())]))
                .join(" ")
        };
        let written = text(&["a", "an", "Anna.", "banana", "7", "—", "мир", "bandana"]);
        aligned(&written, &text(&["a", "an", "anna", "banana", "      ", "xylophone"]));
    }
}

#[test]
fn the_full_stop_of_an_abbreviation_ends_no_sentence_unless_a_new_one_begins() {
    let text = "Dr. J. Lee of the U.S. Navy lives on St. James Street. Come at nine a.m. The door is open.";
    let (_, alignment) = aligned(text, &text.to_lowercase().replace('.', ""));
    let ends = alignment.segments.iter().map(|segment| &segment.words.last().unwrap().word);
    assert_eq!(Vec::from_iter(ends), ["Street.", "a.m.", "open."]);
}

#[test]
fn numerals_side_by_side_are_parted_where_the_next_begins() {
    for (text, before, second) in [
        (
            "Call 555-0199. 2024 was",
            "call five five five      zero one nine nine  ",
            "twenty twenty four was",
        ),
        ("In 1999, 2000 came", "in nineteen ninety nine ", "two thousand came"),
    ] {
        let (words, _) = aligned(text, &[before, second].concat());
        assert_eq!(column(&words[2]), before.len(), "{text}");
    }
}
