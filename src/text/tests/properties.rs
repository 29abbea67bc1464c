use super::{finals, options, play, transcript};
use crate::support::marks;
use crate::{Event, Transcript, Word};

const STAGES: [&str; 6] = [
    "numerals",
    "no_fillers",
    "sentences&paragraphs",
    "dictation",
    "replace=the ferry => Boaty McBoat\nharbour => old harbour",
    "redact=all",
];
const TOGETHER: [&str; 3] =
    ["readable", "readable&dictation&replace=the ferry => Boaty McBoat", "readable&redact=all"];
/// Phrases are parted by `/`.
const PHRASES: &str = "we/the ferry/left/the harbour/before noon/and/it was late/Nobody minded/on board/I/for/of them/at/um/uh/\
    the the/one/two/five/twenty/twelve/a hundred/thousand/million/point/percent/dollars/nineteen ninety/oh/double six/\
    first/third/May/june/a m/9am/12.30/$15/555-0199/42/b/x/dot com/doctor/Patel/comma/new line/damn/U.S./\
    we all went home early/they stayed out until dark";

fn speech(rng: &mut fastrand::Rng) -> (String, Transcript) {
    let phrases = Vec::from_iter(PHRASES.split('/'));
    let after =
        [" ", " ", " ", " ", " ", " ", " ", " ", ", ", ". ", " | ", ". | ", "? || ", " ||||| "];
    let text = String::from_iter(
        (0..rng.usize(1..40))
            .flat_map(|_| [phrases[rng.usize(..phrases.len())], after[rng.usize(..after.len())]]),
    );
    // A transducer begins most segments with a capital.
    let mut capitalise =
        |segment: &str| if rng.bool() { marks::capitalised(segment) } else { segment.into() };
    let text = Vec::from_iter(
        text.split("| ")
            .map(|segment| segment.split_once(' ').unwrap_or_default())
            .map(|(first, rest)| format!("{} {rest}", capitalise(first))),
    )
    .join("| ");
    (text.clone(), transcript(&text))
}

fn for_each_case(styles: &[&str], check: impl Fn(&str, &Transcript, &str, &mut fastrand::Rng)) {
    for (seed, style) in (0..200 * styles.len() as u64).zip(styles.iter().cycle()) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (text, plain) = speech(rng);
        check(&format!("{style:?} on {text:?}"), &plain, style, rng);
    }
}

#[test]
fn no_word_is_lost_or_moved_and_times_stay_in_order() {
    for_each_case(&[&STAGES[..], &TOGETHER].concat(), |case, plain, style, _| {
        let written = plain.rewritten(&options(style));
        let words = Vec::from_iter(written.words());
        assert!(
            words.iter().all(|word| word.start <= word.end
                && !word.word.is_empty()
                && !word.word.contains(' ')),
            "{case}"
        );
        assert!(words.windows(2).all(|pair| pair[0].end <= pair[1].start), "{case}");
        let is_hidden = |word: &Word| word.word.contains(['[', '*']);
        let restored = written.as_spoken();
        let mut kept = restored.words().filter(|word| !is_hidden(word)).peekable();
        for word in plain.words() {
            let is_covered = || {
                restored
                    .words()
                    .any(|it| is_hidden(it) && it.start <= word.start && word.end <= it.end)
            };
            // No final follows that could list these.
            let is_last_omitted = kept.peek().is_none()
                && ["um", "uh", "new", "line"].contains(&&marks::key(&word.word)[..]);
            assert!(
                kept.next_if_eq(&word).is_some() || is_last_omitted || is_covered(),
                "{case}: {word:?}"
            );
        }
        assert_eq!(kept.next(), None, "{case}");
    });
}

#[test]
fn applying_a_stage_twice_changes_nothing() {
    for_each_case(&STAGES, |case, plain, style, _| {
        let once = plain.rewritten(&options(style));
        assert_eq!(once.rewritten(&options(style)).text(), once.text(), "{case}");
    });
}

#[test]
fn live_finals_are_those_of_the_stored_result_and_stable_words_never_change() {
    for_each_case(&[&STAGES[..], &TOGETHER].concat(), |case, plain, style, rng| {
        let (events, mut promised) = (play(plain, &options(style), rng), Vec::<String>::new());
        for event in &events {
            let (text, stable) = match event {
                Event::Partial(partial) => (&partial.text, partial.stable),
                Event::Final(segment) => (&segment.text, 0),
                _ => continue,
            };
            let words = Vec::from_iter(text.split_whitespace().map(String::from));
            assert!(words.starts_with(&promised), "{case}: {promised:?} became {text:?}");
            promised = words
                [..if matches!(event, Event::Final(_)) { 0 } else { stable.max(promised.len()) }]
                .to_vec();
        }
        assert_eq!(finals(events), plain.rewritten(&options(style)).segments, "{case}");
    });
}

#[test]
fn plain_words_become_stable() {
    let plain = transcript(
        "we all went home early and they stayed out until dark with their friends from the old town by the sea",
    );
    let events = play(&plain, &options("readable&redact=all"), &mut fastrand::Rng::with_seed(0));
    assert!(
        events.iter().any(|event| matches!(event, Event::Partial(partial) if partial.stable >= 7)),
        "{events:?}"
    );
}
