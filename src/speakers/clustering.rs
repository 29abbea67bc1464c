//! Finds the speakers of a whole recording, in time that grows linearly with it.

use std::ops::RangeInclusive;

use super::assignment::assign;
use super::sums::Direction;
use super::words::{phrases, sum_of};
use super::{VoiceSum, WordVoice};

/// Phrases are taken so many at a time, and merged with the earlier ones into as many clusters.
pub(super) const SEEDS: usize = 32;
/// Beyond so many frames a seed counts as no larger, so that one who says little keeps a seed of their own.
const SEED_FRAMES: f32 = 150.0;
/// Two long clusters that are at least this similar are one person.
const SAME_PERSON: f32 = 0.75;
/// That bound is lower by up to this much for a short cluster, which may be a laugh or a cheerful goodbye.
const ALLOWANCE_IF_SHORT: f32 = 0.9;
/// A cluster gets half of the allowance if it has so many frames, and this many times the square root of all
/// the frames more. A long recording has more chances to make a false one.
const SHORT_FRAMES: f32 = 22.0;
const SHORT_GROWTH: f32 = 0.25;
/// How often words are assigned, and the speakers are estimated from them again.
const ROUNDS: usize = 3;

/// Returns the speakers, and for each word the index of its own. There are fewer speakers than the `bounds`
/// ask for only if no words fit the others.
pub(crate) fn find_speakers(
    words: &[WordVoice],
    bounds: RangeInclusive<usize>,
) -> (Vec<VoiceSum>, Vec<usize>) {
    let (mut speakers, mut path) = (Vec::new(), Vec::new());
    add_seeds(&mut speakers, words);
    for _ in 0..ROUNDS {
        speakers = merged(speakers, bounds.clone());
        path = assign(words, &speakers, None);
        speakers = sums_in_order(words, &mut path);
        if speakers.len() <= 1 {
            break;
        }
    }
    (speakers, path)
}

/// Adds the phrases of the `words` to the `seeds`, which are a few clusters of one speaker each.
pub(super) fn add_seeds(seeds: &mut Vec<VoiceSum>, words: &[WordVoice]) {
    let mut sums = phrases(words).map(sum_of).peekable();
    while sums.peek().is_some() {
        seeds.extend(sums.by_ref().take(SEEDS));
        merge_cheapest(seeds, SEEDS, SEED_FRAMES);
    }
}

/// Merges the `clusters` of each person, as far as the `bounds` on their number allow.
pub(super) fn merged(mut clusters: Vec<VoiceSum>, bounds: RangeInclusive<usize>) -> Vec<VoiceSum> {
    let short =
        SHORT_FRAMES + SHORT_GROWTH * clusters.iter().map(VoiceSum::frames).sum::<f32>().sqrt();
    let mut people = clusters.clone();
    merge_while(&mut people, 1, |a, b, similarity| {
        let least = SAME_PERSON - ALLOWANCE_IF_SHORT / (1.0 + (a.min(b) / short).powi(4));
        Some(similarity - least).filter(|&excess| excess >= 0.0)
    });
    if people.len() < *bounds.start() {
        merge_cheapest(&mut clusters, *bounds.start(), f32::MAX);
        return clusters;
    }
    merge_cheapest(&mut people, *bounds.end(), f32::MAX);
    people
}

/// Numbers the speakers of the `path` in the order in which they first speak, and returns their sums.
fn sums_in_order(words: &[WordVoice], path: &mut [usize]) -> Vec<VoiceSum> {
    let mut seen = Vec::new();
    for speaker in &mut *path {
        *speaker = seen.iter().position(|own| own == speaker).unwrap_or_else(|| {
            seen.push(*speaker);
            seen.len() - 1
        });
    }
    let mut sums = vec![VoiceSum::default(); seen.len()];
    words.iter().zip(path).for_each(|(word, speaker)| sums[*speaker] += &word.sum);
    sums
}

/// Merges down to so many clusters by Ward's criterion, in which none counts for over `most_frames`.
fn merge_cheapest(clusters: &mut Vec<VoiceSum>, count: usize, most_frames: f32) {
    merge_while(clusters, count, |a, b, similarity| {
        let [a, b] = [a, b].map(|frames| frames.clamp(0.5, most_frames));
        Some((similarity - 1.0) * a * b / (a + b))
    });
}

/// Merges the pair with the most `merit`, until no pair has any or only `count` clusters are left. The merit
/// is a function of the frames of both, and of their similarity.
fn merge_while(
    clusters: &mut Vec<VoiceSum>,
    count: usize,
    merit: impl Fn(f32, f32, f32) -> Option<f32>,
) {
    if clusters.len() <= count {
        return;
    }
    let mut voices = Vec::from_iter(clusters.iter().map(VoiceSum::voice));
    let of_pair = |clusters: &[VoiceSum], voices: &[Direction], a: usize, b: usize| {
        let similarity = voices[a].dot(&voices[b]);
        merit(clusters[a].frames, clusters[b].frames, similarity).unwrap_or(f32::NEG_INFINITY)
    };
    // Each row has a cluster's merits with those before it.
    let row = |a| Vec::from_iter((0..a).map(|b| of_pair(clusters, &voices, a, b)));
    let mut merits = Vec::from_iter((0..clusters.len()).map(row));
    while clusters.len() > count {
        let (mut most, mut pair) = (f32::NEG_INFINITY, None);
        for (later, row) in merits.iter().enumerate() {
            for (earlier, &merit) in row.iter().enumerate().filter(|it| it.1.is_finite()) {
                if merit > most {
                    (most, pair) = (merit, Some((earlier, later)));
                }
            }
        }
        let Some((kept, gone)) = pair else { return };
        let other = clusters.remove(gone);
        clusters[kept] += &other;
        voices.remove(gone);
        voices[kept] = clusters[kept].voice();
        merits.remove(gone);
        merits[gone..].iter_mut().for_each(|row| _ = row.remove(gone));
        for other in (0..clusters.len()).filter(|&other| other != kept) {
            merits[kept.max(other)][kept.min(other)] = of_pair(clusters, &voices, kept, other);
        }
    }
}
