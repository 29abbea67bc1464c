//! Compares the weights that the search gives to sentences with simple definitions of them.

use std::f32::consts::LN_10;

use fastrand::Rng;

use super::toy::{self, Arpa, BLANK};
use super::*;
use crate::search::{COST_PER_NAT, Chunk, CpuSearch, PhraseTrie, Score, SearchLane, Then};
use crate::support::ragged::Ragged;
use crate::support::units::ChannelId;

/// Returns the weight in nats of `words`, cut into pieces at random, or `None` if they are not
/// allowed.
fn weight_of(
    rng: &mut Rng,
    resources: &Resources,
    phrases: Option<&Arc<PhraseTrie>>,
    words: &[String],
) -> Option<f32> {
    let mut labels = Vec::new();
    for word in words {
        let (first, len) = [(3, 0), (0, 1), (1, 2)][rng
            .usize(..=usize::from(word.starts_with('a')) + usize::from(word.starts_with("ab")))];
        labels.push(first);
        labels.extend(word[len..].chars().map(|letter| if letter == 'a' { 4 } else { 2 }));
    }
    let scores: Ragged<Score> = labels
        .into_iter()
        .flat_map(|label| [label, BLANK])
        .map(|label| [Score { label, cost: 0 }])
        .collect();
    let chunks =
        vec![Chunk { rows: 0..scores.rows(), phrases: phrases.cloned(), then: Then::Finish }];
    let lane = SearchLane {
        wants_shortlists: false,
        channel: ChannelId(0),
        space: resources.space.clone(),
        rows: 0..scores.rows(),
        chunks,
    };
    let outcome = CpuSearch::default().advance(&[lane], &scores).remove(0);
    let weight: Cost = outcome.settled.best_path().iter().map(|link| link.weight).sum();
    (outcome.counts.dead_frames + outcome.counts.unfinished == 0)
        .then_some(weight as f32 / COST_PER_NAT)
}

fn random_sentence(rng: &mut Rng) -> Vec<String> {
    (0..rng.usize(1..7)).map(|_| toy::random_word(rng)).collect()
}

/// Computes back-off by its definition. An unlisted word gets only the back-off weights.
fn log10_of(model: &Arpa, ngram: &[String]) -> f32 {
    match (model.get(ngram), ngram) {
        (Some(entry), _) => entry.0,
        (None, [history @ .., _]) if !history.is_empty() => {
            model.get(history).map_or(0.0, |entry| entry.1) + log10_of(model, &ngram[1..])
        }
        _ => 0.0,
    }
}

#[test]
fn a_sentence_costs_what_the_language_model_says_however_it_is_cut() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let (arpa, model) = toy::random_arpa(rng);
        let resources =
            toy::with_lm(&if seed % 2 == 0 { arpa } else { arpa.to_uppercase() }, |search| {
                (
                    search.lm_weight,
                    search.word_bonus,
                    search.unknown_word_cost,
                    search.unknown_letter_cost,
                ) = (0.5, 1.0, 3.0, 0.25);
            });
        for _ in 0..30 {
            let words = random_sentence(rng);
            let marked = [&["<s>".into()], &words[..], &["</s>".into()]].concat();
            let mut expected = -(words.len() as f32);
            for end in 2..=marked.len() {
                expected += 0.5 * (-LN_10 * log10_of(&model, &marked[..end])).max(0.0);
                if !model.contains_key(&marked[end - 1..end]) {
                    expected += 3.0 + 0.25 * marked[end - 1].len() as f32;
                }
            }
            let found = weight_of(rng, &resources, None, &words).unwrap();
            assert!(
                (found - expected).abs() < 0.02,
                "seed {seed}: {words:?} costs {found}, not {expected}"
            );
        }
    }
}

#[test]
fn only_whole_phrases_keep_a_bonus() {
    let resources = toy::open();
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let (lines, phrases) = toy::random_phrases(rng, &resources);
        let bonus = |line: &String| resources.phrase_bonus * phrases::bonus_letters(line);
        for _ in 0..30 {
            let mut words = random_sentence(rng);
            if rng.bool() {
                words.extend(lines[0].split(' ').map(String::from));
            }
            let occurrences = |line: &String| {
                words.windows(line.split(' ').count()).filter(|run| run.join(" ") == *line).count()
            };
            let least =
                lines.iter().filter(|line| occurrences(line) > 0).map(bonus).fold(0.0, f32::max);
            let most: f32 = lines.iter().map(|line| occurrences(line) as f32 * bonus(line)).sum();
            let earned = -weight_of(rng, &resources, Some(&phrases.trie), &words).unwrap();
            assert!(
                (least - 0.01..=most + 0.01).contains(&earned),
                "seed {seed}: {words:?} earns {earned} from {lines:?}"
            );
        }
    }
}

#[test]
fn a_grammar_allows_exactly_its_sentences() {
    let grammar = "#JSGF V1.0 UTF-8;\ngrammar toy; // a comment\n\
                   public <start> = [A] <toy.some>+ {tag} | \"ba b\" (/3/ aa | /1/ <tail> | /0/ a) | <VOID> b;\n\
                   /* a block */ <some> = ab | b <NULL> b;\n<tail> = bb [<tail>];";
    let resources = toy::with_grammar(grammar, |_| {}).unwrap();
    fn is_some(words: &[&str]) -> bool {
        matches!(words, ["ab", rest @ ..] | ["b", "b", rest @ ..] if rest.is_empty() || is_some(rest))
    }
    let (rng, mut allowed) = (&mut Rng::with_seed(0), 0);
    for index in 0..6_usize.pow(5) {
        let all = [0, 1, 2, 3, 4]
            .map(|at| ["a", "b", "ab", "ba", "aa", "bb"][index / 6_usize.pow(at) % 6]);
        let words = &all[..rng.usize(1..=5)];
        let expected = match words {
            ["ba", "b", "aa"] => Some(0.0),
            ["ba", "b", tail @ ..] if !tail.is_empty() && tail.iter().all(|&word| word == "bb") => {
                Some(3_f32.ln())
            }
            _ => is_some(words.strip_prefix(&["a"]).unwrap_or(words)).then_some(0.0),
        };
        let found = weight_of(
            rng,
            &resources,
            None,
            &words.iter().map(|&word| word.into()).collect::<Vec<_>>(),
        );
        assert_eq!(found.map(cost), expected.map(cost), "{words:?}");
        allowed += usize::from(found.is_some());
    }
    assert!(allowed > 300);
}

#[test]
fn a_wrong_grammar_is_named_with_its_line() {
    let doubling: String =
        (0..40).map(|level| format!("<r{level}> = <r{0}> <r{0}>;\n", level + 1)).collect();
    for (grammar, problem) in [
        ("#JSGF V1.0;\npublic <a> = (a | b;", ":2: expected `)`, not `;`"),
        ("#JSGF V1.0;\n\npublic <a> = a | ;", ":3: expected a word"),
        ("public <a> = <b>;", ":1: <b> is not defined"),
        ("public <a> = <a> a | b;", ":1: <a> refers to itself"),
        ("public <a> = a;\n<a> = b;", ":2: <a> is defined twice"),
        ("#JSGF V1.0;\n<a> = a;", "no rule is public"),
        ("#JSGF V1.0;\nimport <x.*>;", ":2: imports are not supported"),
        ("public <a> = \"a;", ":1: the closing `\"` is missing"),
        ("public <a> = <VOID>;", "allows no sentence"),
        ("a b\n\na 7\n", ":3: `7` cannot be used"),
        ("\n", "allows no sentence"),
        (&format!("public <a> = {};", "(".repeat(100_000)), "brackets nest"),
        (&format!("public <a> = <r0>;\n{doubling}<r40> = a;"), "more than 2000000 states"),
    ] {
        let error = toy::with_grammar(grammar, |_| {}).err().unwrap().to_string();
        assert!(error.contains(problem), "{error} lacks {problem}");
    }
}

#[test]
fn words_are_spelled_as_the_model_would() {
    let letters: Vec<String> = ('a'..='z').chain(['\'']).map(String::from).collect();
    let alphabet = Alphabet::of(&Vocabulary::new(&letters, 27));
    for (written, forms) in [
        ("O’Neill", &["o'neill"][..]),
        ("São Paulo", &["sao paulo"]),
        ("Sa\u{303}o", &["sao"]),
        ("Łódź Straße", &["lodz strasse"]),
        ("Wi-Fi", &["wi fi", "wifi"]),
        ("PyTorch", &["pytorch", "py torch"]),
        ("AT&T", &["at and t", "a t and t"]),
        ("KUBERNETES", &["kubernetes"]),
    ] {
        assert_eq!(alphabet.spoken_forms(written).unwrap(), forms);
    }
    assert!(
        ["C++", "R2D2", "北京", "--"].iter().all(|written| alphabet.spoken_forms(written).is_err())
    );
}

#[test]
fn a_trained_model_sums_to_one_in_every_context() {
    let (rng, folder) = (&mut Rng::with_seed(0), tempfile::tempdir().unwrap());
    let (text, arpa) = (folder.path().join("text"), folder.path().join("arpa"));
    for (sentences, order) in [(1, 3), (40, 1), (400, 3), (400, 5)] {
        std::fs::write(
            &text,
            (0..sentences).map(|_| random_sentence(rng).join(" ") + "\n").collect::<String>(),
        )
        .unwrap();
        ngram::train(std::slice::from_ref(&text), order, &arpa).unwrap();
        let entry = |line: &str| {
            let fields: Vec<&str> = line.split('\t').collect();
            let words = fields.get(1)?.split(' ').map(String::from).collect();
            Some((
                words,
                (
                    fields[0].parse().unwrap(),
                    fields.get(2).map_or(0.0, |field| field.parse().unwrap()),
                ),
            ))
        };
        let model: Arpa =
            std::fs::read_to_string(&arpa).unwrap().lines().filter_map(entry).collect();
        let words: Vec<_> = model.keys().filter(|ngram| ngram.len() == 1).collect();
        for history in model.keys().filter(|ngram| ngram.len() < order).chain([&Vec::new()]) {
            let total: f32 = words
                .iter()
                .map(|word| 10_f32.powf(log10_of(&model, &[&history[..], word].concat())))
                .sum();
            assert!((total - 1.0).abs() < 1e-4, "{history:?} sums to {total}");
        }
    }
}
