//! A vocabulary of two letters, with random language models and phrases over it, for tests.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;

use super::{Phrase, Phrases, Resources};
use crate::model::Vocabulary;
use crate::{Config, Result, SearchConfig};

pub(crate) const PIECES: [&str; 5] = ["▁a", "▁ab", "b", "▁", "a"];
pub(crate) const BLANK: u32 = 5;

/// Each n-gram's log-probability and back-off weight.
pub(crate) type Arpa = BTreeMap<Vec<String>, (f32, f32)>;

pub(crate) fn open() -> Resources {
    Resources::for_ctc(&Config::default(), Vocabulary::new(&PIECES, BLANK)).unwrap()
}

pub(crate) fn with_lm(arpa: &str, set: impl Fn(&mut SearchConfig)) -> Resources {
    with_file(arpa, set, |config| &mut config.lm).unwrap()
}

pub(crate) fn with_grammar(grammar: &str, set: impl Fn(&mut SearchConfig)) -> Result<Resources> {
    with_file(grammar, set, |config| &mut config.grammar)
}

fn with_file(
    text: &str,
    set: impl Fn(&mut SearchConfig),
    key: fn(&mut Config) -> &mut Option<std::path::PathBuf>,
) -> Result<Resources> {
    let (file, mut config) = (tempfile::NamedTempFile::new().unwrap(), Config::default());
    std::fs::write(&file, text).unwrap();
    *key(&mut config) = Some(file.path().into());
    set(&mut config.search);
    Resources::for_ctc(&config, Vocabulary::new(&PIECES, BLANK))
}

pub(crate) fn random_word(rng: &mut Rng) -> String {
    (0..rng.usize(1..=3)).map(|_| if rng.bool() { 'a' } else { 'b' }).collect()
}

/// Returns a model of up to order 4. It is pruned at random, so that an n-gram's prefix or suffix
/// may be missing.
pub(crate) fn random_arpa(rng: &mut Rng) -> (String, Arpa) {
    let words: Vec<String> =
        (0..6).map(|_| random_word(rng)).chain(["<s>".into(), "</s>".into()]).collect();
    let (order, mut ngrams) =
        (rng.usize(1..=4), words.iter().map(|word| vec![word.clone()]).collect::<Vec<_>>());
    for _ in 0..60 {
        let len = rng.usize(1..=order);
        let word = |at: usize| {
            words[if at == 0 {
                rng.usize(..7)
            } else if at + 1 == len && rng.u8(..6) == 0 {
                7
            } else {
                rng.usize(..6)
            }]
            .clone()
        };
        ngrams.push((0..len).map(word).collect());
    }
    let weigh = |ngram: Vec<String>| {
        let backoff = if ngram.len() < order && rng.bool() { 0.3 - rng.f32() } else { 0.0 };
        (ngram, (-1.0 - 2.0 * rng.f32(), backoff))
    };
    let model: Arpa = ngrams.into_iter().map(weigh).collect();

    let of_order = |order: usize| model.iter().filter(move |(ngram, _)| ngram.len() == order);
    let counts: String =
        (1..=order).map(|order| format!("ngram {order}={}\n", of_order(order).count())).collect();
    let section = |order| {
        let line = |(ngram, (log10, backoff)): (&Vec<String>, &(f32, f32))| {
            format!("{log10}\t{}\t{backoff}\n", ngram.join(" "))
        };
        format!("\\{order}-grams:\n{}", of_order(order).map(line).collect::<String>())
    };
    (format!("\\data\\\n{counts}{}\\end\\\n", (1..=order).map(section).collect::<String>()), model)
}

pub(crate) fn random_phrases(rng: &mut Rng, resources: &Resources) -> (Vec<String>, Arc<Phrases>) {
    let phrase = |_| (0..rng.usize(1..=3)).map(|_| random_word(rng)).collect::<Vec<_>>().join(" ");
    let lines: Vec<String> = (0..6).map(phrase).collect();
    let phrases =
        resources.with_phrases("", Phrase::parse_all("", &lines).unwrap()).unwrap().unwrap();
    (lines, phrases)
}
