use std::collections::{BTreeMap, HashMap};

use fastrand::Rng;

use super::*;
use crate::resources::{Phrase, Words, toy};
use crate::search::cases::{Case, UNPRUNED, joined, random_graph, space_of};
use crate::search::{Chunk, CpuSearch, Score, SearchLane, Then, cost};
use crate::support::ragged::Ragged;
use crate::support::units::ChannelId;
use toy::{BLANK, PIECES};

type Frame = Vec<(u32, f32)>;

fn live() -> WriterOptions {
    WriterOptions { drops_noise: false, ..WriterOptions::new(&Config::default(), Mode::Live) }
}

fn events(frames: &[Frame], chunk: usize) -> Vec<Event> {
    events_of(toy::open(), live(), frames, chunk, |_| &[])
}

/// Searches frames of `(label, probability)`, `chunk` at a time with a peek at the next two.
fn events_of(
    resources: Resources,
    options: WriterOptions,
    frames: &[Frame],
    chunk: usize,
    phrases_at: fn(usize) -> &'static [&'static str],
) -> Vec<Event> {
    let score = |&(label, chance): &(u32, f32)| Score { label, cost: cost(-chance.ln()) };
    let scores: Ragged<Score> = frames.iter().map(|frame| frame.iter().map(score)).collect();
    let (resources, mut search, mut lists) =
        (Arc::new(resources), CpuSearch::default(), HashMap::new());
    let (mut writer, mut events) =
        (HypothesisWriter::new("test", resources.clone(), options), Vec::new());
    for start in (0..frames.len()).step_by(chunk) {
        let (end, end_row) = (frames.len().min(start + chunk), frames.len().min(start + chunk + 2));
        let then = if end == frames.len() { Then::Finish } else { Then::Peek { end_row } };
        let compile = |lines: &&[&str]| {
            resources.with_phrases("", Phrase::parse_all("", lines).unwrap()).unwrap()
        };
        let phrases = lists.entry(phrases_at(start)).or_insert_with_key(compile).clone();
        let chunks = vec![Chunk {
            rows: start..end,
            phrases: phrases.as_ref().map(|phrases| phrases.trie.clone()),
            then,
        }];
        let lane = SearchLane {
            wants_shortlists: false,
            channel: ChannelId(0),
            space: resources.space.clone(),
            rows: start..end_row,
            chunks,
        };
        let span = (start * SAMPLES_PER_FRAME) as u64..(end_row * SAMPLES_PER_FRAME) as u64;
        writer.take(
            &Step {
                span,
                is_first: start == 0,
                is_last: then == Then::Finish,
                phrases,
                is_extra: false,
                resumed_at: None,
                endpointing: Endpointing::default(),
                powers: Vec::new(),
                main_speaker: None,
            },
            search.advance(&[lane], &scores).remove(0),
        );
        events.extend(std::iter::from_fn(|| writer.next_event()));
    }
    events
}

fn text_of(labels: impl IntoIterator<Item = u32>) -> String {
    let mut labels: Vec<u32> = labels.into_iter().collect();
    labels.dedup();
    let spelled: String =
        labels.iter().filter_map(|&label| PIECES.get(label as usize).copied()).collect();
    spelled.replace('▁', " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

fn assert_stable_words_never_change(events: &[Event]) {
    let words: Vec<_> = finals(events).into_iter().flat_map(|segment| &segment.words).collect();
    let mut taken = 0;
    for event in events {
        match event {
            Event::Final(segment) => taken += segment.words.len(),
            Event::Partial(partial) => {
                let expected =
                    words[taken..].iter().map(|word| &word.word[..]).take(partial.stable);
                assert!(partial.text.split(' ').take(partial.stable).eq(expected), "{partial:?}");
            }
            _ => {}
        }
    }
    assert!(
        events.len() < 20
            || events
                .iter()
                .any(|event| matches!(event, Event::Partial(partial) if partial.stable > 10))
    );
}

fn random_frames(rng: &mut Rng, len: usize) -> Vec<Frame> {
    let frame = |_| {
        let best = rng.u32(..=BLANK);
        if rng.bool() { vec![(best, 1.0)] } else { vec![(best, 0.7), ((best + 1) % 6, 0.3)] }
    };
    (0..len).map(frame).collect()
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
        word.word == "ab"
            && (word.confidence - confidence::calibrated(first_words["ab"].into())).abs() < 0.002,
        "{word:?} {first_words:?}"
    );
}

#[test]
fn unbroken_speech_is_cut_between_words_and_stable_words_never_change() {
    let frames = random_frames(&mut Rng::with_seed(0), 2000);
    for chunk in [7, 375, 2000] {
        let events = events(&frames, chunk);
        let segments = finals(&events);
        let text = words::joined(segments.iter().map(|segment| &segment.text[..]));
        assert_eq!(text, text_of(frames.iter().map(|frame| frame[0].0)));
        assert!(segments.iter().all(|segment| segment.end - segment.start <= 30.001));
        assert!((6..=11).contains(&segments.len()));
        assert_stable_words_never_change(&events);
    }
}

#[test]
fn phrases_come_out_as_written_and_can_be_replaced_without_touching_stable_words() {
    let phrases_at =
        |frame| -> &[&str] { if frame < 1000 { &["Á-B", "A Ab A:2"] } else { &["AB!"] } };
    let events =
        events_of(toy::open(), live(), &random_frames(&mut Rng::with_seed(1), 2000), 7, phrases_at);
    assert_stable_words_never_change(&events);
    let words: Vec<_> = finals(&events).into_iter().flat_map(|segment| &segment.words).collect();
    let times_of = |text: &'static str| {
        words.iter().filter(move |word| word.word == text).map(|word| word.start)
    };
    assert!(
        times_of("Á-B").chain(times_of("Ab")).all(|start| start < 81.0)
            && times_of("Ab").count() > 0
    );
    assert!(times_of("AB!").all(|start| start > 80.0) && times_of("AB!").count() > 0);
    assert_eq!(times_of("ab").count(), 0);
    assert!(words.windows(2).all(|pair| pair[0].end <= pair[1].start));
}

#[test]
fn a_grammar_takes_its_nearest_sentence_or_says_no_match() {
    let said = |labels: &[u32], acoustic_cost: f32, reject: bool| {
        let frame = |&label: &u32| {
            [(label, 1.0)]
                .into_iter()
                .chain(
                    (0..=BLANK).filter(|&other| other != label).map(|other| (other, acoustic_cost)),
                )
                .collect()
        };
        let resources = toy::with_grammar("Abb A\n", |search| search.reject = reject).unwrap();
        let events =
            events_of(resources, live(), &labels.iter().map(frame).collect::<Vec<_>>(), 2, |_| &[]);
        assert!(
            !reject
                || events
                    .iter()
                    .all(|event| !matches!(event, Event::Partial(partial) if partial.stable > 0))
        );
        finals(&events).pop().map(|segment| (segment.text.clone(), segment.no_match))
    };
    let (matched, rejected) = (Some(("Abb A".to_owned(), false)), Some((String::new(), true)));
    assert_eq!(said(&[1, 2, BLANK, 0], 1e-9, true), matched);
    assert_eq!(said(&[1, 4, BLANK, 0], 1e-2, true), matched);
    assert_eq!(said(&[1, 4, BLANK, 0], 1e-9, true), rejected);
    assert_eq!(said(&[1, 4, BLANK, 0], 1e-9, false), matched);
    assert_eq!(said(&[1], 1e-2, true), rejected);
    assert_eq!(said(&[BLANK; 9], 1e-1, true), None);
}

#[test]
fn alternatives_are_the_best_distinct_texts_by_brute_force() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let frame = |_| {
            let mut frame: Frame =
                (0..=BLANK).map(|label| (label, 0.2 + 0.8 * rng.f32())).collect();
            frame.sort_by(|a, b| b.1.total_cmp(&a.1));
            frame
        };
        let (frames, mut costs) = ((0..4).map(frame).collect::<Vec<_>>(), HashMap::new());
        for index in 0..6_usize.pow(4) {
            let path = [0, 1, 2, 3]
                .map(|at| (frames[at][index / 6_usize.pow(at as u32) % 6], frames[at][0].1));
            let own: i32 =
                path.iter().map(|&((_, chance), best)| cost(-chance.ln()) - cost(-best.ln())).sum();
            let least = costs.entry(text_of(path.map(|step| step.0.0))).or_insert(own);
            *least = own.min(*least);
        }
        let events =
            events_of(toy::open(), WriterOptions { nbest: 12, ..live() }, &frames, 3, |_| &[]);
        let Some(Segment { alternatives, text, .. }) = finals(&events).pop() else { continue };
        let mut expected: Vec<i32> = costs.values().copied().collect();
        expected.sort_unstable();
        assert!(alternatives.len() == 12 && alternatives[0].text == *text);
        for (alternative, expected) in alternatives.iter().zip(expected) {
            assert!(
                costs.remove(&alternative.text) == Some(expected)
                    && cost(-alternative.score).abs_diff(expected) <= 1,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn the_best_sequences_of_a_random_graph_are_those_of_all_its_paths() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let space = space_of(random_graph(rng, 4, 2, 4), 2, UNPRUNED);
        let case = Case::new(rng, space, &[4]);
        let lattice = joined(&case.run_on_cpu(seed)[0]);
        let mut resources = toy::open();
        (resources.space, resources.words) =
            (case.space, Words::Listed(["", "1", "2"].map(String::from).into()));

        // The search's own tests check these paths against the graph.
        let mut paths_to = vec![BTreeMap::<String, i64>::new(); lattice.links.len()];
        for link in &lattice.links {
            for (text, cost) in
                paths_to.get(link.from as usize).cloned().unwrap_or([(String::new(), 0)].into())
            {
                let least = paths_to[link.to as usize]
                    .entry(text + ["", "1", "2"][link.output as usize])
                    .or_insert(i64::MAX);
                *least = (cost + i64::from(link.weight + link.acoustic)).min(*least);
            }
        }
        let (expected, words) =
            (&paths_to[lattice.end() as usize], WordLattice::new(&lattice, &resources));
        assert!(words.arcs.iter().all(|arc| arc.from < arc.to));
        let mut costs: Vec<i64> = expected.values().copied().collect();
        costs.sort_unstable();
        let found = nbest::best_sequences(&words, 5);
        assert!(
            found.iter().map(|sequence| sequence.0).eq(costs.into_iter().take(5)),
            "seed {seed}"
        );
        for (cost, sequence) in found {
            assert_eq!(
                expected[&sequence
                    .iter()
                    .map(|&word| &words.words[word as usize][..])
                    .collect::<String>()],
                cost
            );
        }
    }
}

#[test]
fn a_partial_that_came_to_nothing_is_taken_back() {
    let mut writer = HypothesisWriter::new("test", Arc::new(toy::open()), live());
    writer.shown =
        Some(Partial { start: 0.0, end: 0.1, text: "a".into(), stable: 0, words: Vec::new() });
    writer.take(
        &Step {
            span: 0..16_000,
            is_first: true,
            is_last: true,
            phrases: None,
            is_extra: false,
            resumed_at: None,
            endpointing: Endpointing::default(),
            powers: Vec::new(),
            main_speaker: None,
        },
        Outcome::default(),
    );
    assert_eq!(
        writer.next_event(),
        Some(Event::Partial(Partial {
            start: 1.0,
            end: 1.0,
            text: String::new(),
            stable: 0,
            words: Vec::new()
        }))
    );
}
