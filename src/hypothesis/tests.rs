use std::collections::HashMap;

use super::*;
use crate::ragged::Ragged;
use crate::search::{COST_PER_NAT, Chunk, Graph, Limits, Score, Search, SearchLane, Space, Then};
use crate::units::ChannelId;

const PIECES: [&str; 5] = ["▁a", "▁ab", "b", "▁", "a"];
const BLANK: u32 = 5;

/// Searches frames of `(label, probability)`, `chunk` at a time with a peek at the next two.
fn events(frames: &[Vec<(u32, f32)>], chunk: usize) -> Vec<Event> {
    let score = |&(label, chance): &(u32, f32)| Score {
        label,
        cost: (-chance.ln() * COST_PER_NAT).round() as i32,
    };
    let scores: Ragged<Score> = frames.iter().map(|frame| frame.iter().map(score)).collect();
    let limits = Limits::new(&crate::SearchConfig {
        beam: 100.0,
        lattice_beam: 100.0,
        ..Default::default()
    });
    let mut search =
        Search::new(Arc::new(Space { graph: Graph::open_loop(BLANK), blank: BLANK }), limits);
    let mut writer = Writer::new("test", Arc::new(Vocabulary::new(&PIECES.map(String::from))));
    let mut events = Vec::new();
    for start in (0..frames.len()).step_by(chunk) {
        let (end, end_row) = (frames.len().min(start + chunk), frames.len().min(start + chunk + 2));
        let then = if end == frames.len() { Then::Finish } else { Then::Peek { end_row } };
        let lane = SearchLane {
            channel: ChannelId(0),
            chunks: vec![Chunk { rows: start..end, then }],
            closes: false,
        };
        let span = (start * SAMPLES_PER_FRAME) as u64..(end_row * SAMPLES_PER_FRAME) as u64;
        writer.take(
            &Step { span, is_last: then == Then::Finish },
            search.advance(&[lane], &scores).remove(0),
        );
        events.extend(std::iter::from_fn(|| writer.next_event()));
    }
    events
}

fn finals(events: &[Event]) -> Vec<&Segment> {
    events
        .iter()
        .filter_map(|event| if let Event::Final(segment) = event { Some(segment) } else { None })
        .collect()
}

fn certain(labels: impl IntoIterator<Item = u32>) -> Vec<Vec<(u32, f32)>> {
    labels.into_iter().map(|label| vec![(label, 1.0)]).collect()
}

#[test]
fn words_take_their_pieces_repeats_and_times() {
    let events = events(&certain([BLANK, 0, 0, 2, BLANK, 2, 3, 3, 4, BLANK, 3]), 100);
    let words: Vec<_> = finals(&events)[0]
        .words
        .iter()
        .map(|word| (&word.word[..], word.start, word.end))
        .collect();
    assert_eq!(words, [("abb", 0.08, 0.48), ("a", 0.48, 0.72)]);
}

#[test]
fn confidence_sums_every_way_to_spell_the_word() {
    let frames = [
        vec![(1, 0.5), (0, 0.3), (3, 0.2)],
        vec![(BLANK, 0.6), (2, 0.3), (4, 0.1)],
        vec![(BLANK, 0.7), (2, 0.2), (0, 0.1)],
    ];
    let mut first_words = HashMap::<String, f32>::new();
    for index in 0..27 {
        let path = [frames[0][index % 3], frames[1][index / 3 % 3], frames[2][index / 9]];
        let mut labels = path.map(|step| step.0).to_vec();
        labels.dedup();
        let text: String =
            labels.iter().filter_map(|&label| PIECES.get(label as usize).copied()).collect();
        *first_words.entry(text.split('▁').nth(1).unwrap().into()).or_default() +=
            path.iter().map(|step| step.1).product::<f32>();
    }
    let events = events(&frames, 100);
    let word = &finals(&events)[0].words[0];
    assert!(
        word.word == "ab" && (word.confidence - first_words["ab"]).abs() < 0.002,
        "{word:?} {first_words:?}"
    );
}

#[test]
fn unbroken_speech_is_cut_between_words_and_stable_words_never_change() {
    let rng = &mut fastrand::Rng::with_seed(0);
    let frame = |_| {
        let best = rng.u32(..=BLANK);
        if rng.bool() { vec![(best, 1.0)] } else { vec![(best, 0.7), ((best + 1) % 6, 0.3)] }
    };
    let frames: Vec<_> = (0..2000).map(frame).collect();
    let mut greedy: Vec<u32> = frames.iter().map(|frame| frame[0].0).collect();
    greedy.dedup();
    let spelled: String =
        greedy.iter().filter_map(|&label| PIECES.get(label as usize).copied()).collect();

    for chunk in [7, 375, 2000] {
        let events = events(&frames, chunk);
        let segments = finals(&events);
        let words = segments.iter().flat_map(|segment| &segment.words).map(|word| &word.word[..]);
        assert!(words.clone().eq(spelled.split('▁').filter(|word| !word.is_empty())));
        assert!(segments.iter().all(|segment| segment.end - segment.start <= 30.001));
        assert!((6..=11).contains(&segments.len()));

        let (words, mut taken) = (words.collect::<Vec<_>>(), 0);
        for event in &events {
            match event {
                Event::Final(segment) => taken += segment.words.len(),
                Event::Partial(partial) => assert!(
                    partial
                        .text
                        .split(' ')
                        .zip(&words[taken..])
                        .take(partial.stable)
                        .all(|(a, b)| a == *b)
                ),
            }
        }
    }
}

#[test]
fn a_partial_that_came_to_nothing_is_taken_back() {
    let mut writer = Writer::new("test", Arc::new(Vocabulary::new(&PIECES.map(String::from))));
    writer.shown = Some(Partial { start: 0.0, end: 0.1, text: "a".into(), stable: 0 });
    writer.take(&Step { span: 0..16_000, is_last: true }, Outcome::default());
    assert_eq!(
        writer.next_event(),
        Some(Event::Partial(Partial { start: 1.0, end: 1.0, text: String::new(), stable: 0 }))
    );
}
