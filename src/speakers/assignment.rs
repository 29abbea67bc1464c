//! Gives each word one of a few speakers, by the Viterbi algorithm.

use super::{VoiceSum, WordVoice};

/// The word before those that are being assigned, and its speaker.
pub(super) type PreviousWord = Option<(WordVoice, usize)>;

/// Returns for each word the index of its speaker. There must be some speakers.
pub(super) fn assign(
    words: &[WordVoice],
    speakers: &[VoiceSum],
    previous: PreviousWord,
) -> Vec<usize> {
    let voices = Vec::from_iter(speakers.iter().map(VoiceSum::voice));
    best_path(words, speakers.len(), previous, |word, scores| {
        let (direction, weight) = (word.sum.direction(), word.weight());
        scores
            .iter_mut()
            .zip(&voices)
            .for_each(|(score, voice)| *score += weight * direction.dot(voice));
    })
}

/// Returns the sequence of up to 32 `states` with the best total of the words' scores, less the costs of its
/// changes. `add_scores` adds a word's score for each state.
pub(super) fn best_path(
    words: &[WordVoice],
    states: usize,
    previous: PreviousWord,
    add_scores: impl Fn(&WordVoice, &mut [f32]),
) -> Vec<usize> {
    let best_of = |scores: &[f32]| {
        (0..states).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0)
    };
    let is_possible = |state| previous.is_none_or(|previous| previous.1 == state);
    let mut scores =
        Vec::from_iter((0..states).map(|state| if is_possible(state) { 0.0 } else { f32::MIN }));
    // For each word, the best state before it, and a bit for each state that is best reached from there.
    let (mut steps, mut before) =
        (Vec::with_capacity(words.len()), previous.as_ref().map(|it| &it.0));
    for word in words {
        let (best, cost) =
            (best_of(&scores), before.map_or(0.0, |before| before.change_cost(word)));
        let (top, mut changes) = (scores[best], 0_u32);
        for (state, score) in scores.iter_mut().enumerate() {
            changes |= u32::from(*score - top < -cost) << state;
            *score = (*score - top).max(-cost);
        }
        add_scores(word, &mut scores);
        steps.push((best, changes));
        before = Some(word);
    }

    let (mut state, mut path) = (best_of(&scores), vec![0; words.len()]);
    for (own, (best, changes)) in path.iter_mut().zip(steps).rev() {
        *own = state;
        state = if changes >> state & 1 == 1 { best } else { state };
    }
    path
}
