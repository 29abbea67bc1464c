//! Scores who is said to speak, against a reference's turns.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::corpus::{Item, Origin};
use crate::{Error, Result, Segment};

/// A time in which one person speaks, in seconds from the start of the item.
#[derive(Deserialize)]
pub(crate) struct SpeakerTurn {
    start: f64,
    end: f64,
    /// It may be a name or a number.
    speaker: serde_json::Value,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct SpeakerErrors {
    /// The share of the scored words that have the wrong speaker.
    wrong_speaker_rate: f64,
    /// The recognised words that begin where the reference has exactly one speaker.
    scored_words: usize,
    wrong_words: usize,
    /// The diarisation error rate, with no collar and with overlapping speech. It is the next three
    /// durations as a share of the last.
    der: f64,
    missed_seconds: f64,
    false_alarm_seconds: f64,
    confused_seconds: f64,
    speech_seconds: f64,
    /// The number of files in which as many speakers were found as there are.
    right_counts: usize,
    files: usize,
}

/// For each pair of a reference's speaker and a found one, how much they have in common.
type Agreement<'a> = BTreeMap<(&'a str, &'a str), f64>;

impl SpeakerTurn {
    /// Reads the `turns` of an item's line in a manifest.
    pub fn of(item: &Item) -> Result<Option<Vec<Self>>> {
        #[derive(Deserialize)]
        struct LineWithTurns {
            turns: Option<Vec<SpeakerTurn>>,
        }
        let Origin::Manifest { line } = &item.origin else { return Ok(None) };
        let turns = serde_json::from_str::<LineWithTurns>(line).ok().map(|line| line.turns);
        turns.filter(|turns| turns.iter().flatten().all(|turn| turn.start <= turn.end)).ok_or_else(|| {
            Error::input(item.title(), r#"each of its `turns` must be like {"start": 1.5, "end": 4, "speaker": "Anna"}"#)
        })
    }
}

impl SpeakerErrors {
    pub fn of(turns: &[SpeakerTurn], segments: &[Segment]) -> Self {
        let names = Vec::from_iter(turns.iter().map(|turn| turn.speaker.to_string()));
        let expected =
            turns.iter().zip(&names).map(|(turn, name)| (0, turn.start, turn.end, &name[..]));
        let found =
            segments.iter().filter_map(|it| Some((1, it.start, it.end, it.speaker.as_deref()?)));
        let changes = expected
            .chain(found)
            .flat_map(|(side, start, end, name)| [(start, side, name, 1), (end, side, name, -1)]);
        let mut changes = Vec::from_iter(changes);
        changes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let words = segments.iter().flat_map(|segment| &segment.words);
        let mut words =
            Vec::from_iter(words.filter_map(|it| Some((it.start, it.speaker.as_deref()?))));
        words.sort_by(|a, b| a.0.total_cmp(&b.0));

        let (mut errors, mut paired_seconds) = (Self { files: 1, ..Self::default() }, 0.0);
        let (mut seconds, mut counts) = (Agreement::new(), Agreement::new());
        let (mut open, mut since, mut words) =
            ([BTreeMap::<_, i32>::new(), BTreeMap::new()], 0.0, &words[..]);
        for (time, side, name, change) in changes {
            let [expected, found] = open
                .each_ref()
                .map(|all| Vec::from_iter(all.iter().filter(|it| *it.1 > 0).map(|it| *it.0)));
            let length = time - since;
            errors.speech_seconds += length * expected.len() as f64;
            errors.missed_seconds += length * expected.len().saturating_sub(found.len()) as f64;
            errors.false_alarm_seconds +=
                length * found.len().saturating_sub(expected.len()) as f64;
            paired_seconds += length * expected.len().min(found.len()) as f64;
            for pair in expected.iter().flat_map(|&a| found.iter().map(move |&b| (a, b))) {
                *seconds.entry(pair).or_default() += length;
            }
            let within;
            (within, words) = words.split_at(words.partition_point(|word| word.0 < time));
            if let [only] = expected[..] {
                within.iter().for_each(|word| *counts.entry((only, word.1)).or_default() += 1.0);
                errors.scored_words += within.len();
            }
            *open[side].entry(name).or_default() += change;
            since = time;
        }
        errors.confused_seconds = (paired_seconds - best_total(&seconds)).max(0.0);
        errors.wrong_words = errors.scored_words - best_total(&counts) as usize;
        errors.right_counts = usize::from(open[0].len() == open[1].len());
        errors
    }
}

/// Returns the most that can agree when each speaker is matched with one of the other side at most.
fn best_total(agreement: &Agreement) -> f64 {
    let rows = BTreeSet::from_iter(agreement.keys().map(|pair| pair.0));
    let columns = BTreeSet::from_iter(agreement.keys().map(|pair| pair.1));
    let pairs = rows.iter().flat_map(|&row| columns.iter().map(move |&column| (row, column)));
    let table = Vec::from_iter(pairs.map(|pair| agreement.get(&pair).copied().unwrap_or(0.0)));
    lsap::get_assigned_cost(rows.len(), columns.len(), &table, true).unwrap_or(0.0)
}

impl AddAssign for SpeakerErrors {
    fn add_assign(&mut self, other: Self) {
        self.scored_words += other.scored_words;
        self.wrong_words += other.wrong_words;
        self.missed_seconds += other.missed_seconds;
        self.false_alarm_seconds += other.false_alarm_seconds;
        self.confused_seconds += other.confused_seconds;
        self.speech_seconds += other.speech_seconds;
        self.right_counts += other.right_counts;
        self.files += other.files;
        self.wrong_speaker_rate = self.wrong_words as f64 / self.scored_words.max(1) as f64;
        let wrong = self.missed_seconds + self.false_alarm_seconds + self.confused_seconds;
        self.der = if self.speech_seconds > 0.0 {
            wrong / self.speech_seconds
        } else {
            f64::from(wrong > 0.0)
        };
    }
}

impl Display for SpeakerErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { wrong_words, scored_words, right_counts, files, .. } = self;
        writeln!(
            f,
            "wrong speaker {:.2}%: {wrong_words} of {scored_words} words",
            100.0 * self.wrong_speaker_rate
        )?;
        writeln!(
            f,
            "DER {:.2}%: {:.1} s missed, {:.1} s of false alarms and {:.1} s confused, of {:.1} s",
            100.0 * self.der,
            self.missed_seconds,
            self.false_alarm_seconds,
            self.confused_seconds,
            self.speech_seconds,
        )?;
        writeln!(f, "{right_counts} of {files} files have the right number of speakers")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Word;

    type Turns<'a> = Vec<(f64, f64, &'a str)>;

    /// Each turn of the `hypothesis` is one word.
    fn errors(reference: Turns, hypothesis: Turns) -> SpeakerErrors {
        let turn =
            |(start, end, name): (_, _, &str)| SpeakerTurn { start, end, speaker: name.into() };
        let segment = |(start, end, name): (_, _, &str)| {
            Segment::of(vec![Word {
                speaker: Some(name.into()),
                ..Word::new("a".into(), start, end, 1.0)
            }])
        };
        let (turns, mut total) =
            (Vec::from_iter(reference.into_iter().map(turn)), SpeakerErrors::default());
        total +=
            SpeakerErrors::of(&turns, &Vec::from_iter(hypothesis.into_iter().filter_map(segment)));
        total
    }

    #[test]
    fn each_part_of_the_der_is_that_of_pyannote() {
        for line in include_str!("../../tests/fixtures/pyannote_der.jsonl").lines() {
            let (reference, hypothesis, expected): (_, _, [f64; 5]) =
                serde_json::from_str(line).unwrap();
            let it = errors(reference, hypothesis);
            let found = [
                it.missed_seconds,
                it.false_alarm_seconds,
                it.confused_seconds,
                it.speech_seconds,
                it.der,
            ];
            assert!(
                found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5),
                "{found:?} for {line}"
            );
        }
    }

    #[test]
    fn words_count_only_where_one_person_speaks() {
        let words = [(1, "S2"), (2, "S2"), (3, "S1"), (4, "S1"), (6, "S1"), (7, "S1"), (9, "S3")];
        let words = words.map(|(at, name)| (f64::from(at), f64::from(at) + 0.5, name));
        let found = errors(vec![(0.0, 5.0, "Anna"), (3.5, 8.0, "Ben")], words.into());
        assert_eq!((found.scored_words, found.wrong_words, found.right_counts), (5, 1, 0));
    }
}
