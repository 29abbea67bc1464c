//! Follows the speakers of a live stream, one segment at a time.
//!
//! All the speech so far is clustered again for each segment, from a few seeds that sum it up. So two people
//! who were taken for one are told apart as soon as they have said enough, and one who was taken for two
//! becomes one again. Earlier words keep the speakers that they were given.

use serde::{Deserialize, Serialize};

use super::assignment::{PreviousWord, assign};
use super::clustering::{SEEDS, add_seeds, merged};
use super::{VoiceSum, WordVoice};
use crate::config::MAX_SPEAKERS;

/// A cluster goes on as an earlier speaker only if it is at least this similar to them.
const SAME_AS_BEFORE: f32 = 0.6;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct SpeakerTracker {
    seeds: Vec<VoiceSum>,
    /// Everybody who has been given words, as they last sounded.
    speakers: Vec<VoiceSum>,
    previous: PreviousWord,
}

impl SpeakerTracker {
    pub fn is_valid(&self) -> bool {
        self.seeds.len() <= SEEDS && self.speakers.len() <= MAX_SPEAKERS
    }

    pub fn speakers(&self) -> &[VoiceSum] {
        &self.speakers
    }

    /// Returns the index of each word's speaker, among no more than `most`.
    pub fn take(&mut self, words: &[WordVoice], most: usize) -> Vec<usize> {
        let Some(&last) = words.last() else { return Vec::new() };
        add_seeds(&mut self.seeds, words);
        let clusters = merged(self.seeds.clone(), 1..=most);
        let mut owners = self.match_speakers(&clusters, SAME_AS_BEFORE, vec![None; clusters.len()]);
        let place = |(word, speaker)| {
            Some((word, owners.iter().position(|&owner| owner == Some(speaker))?))
        };
        let mut path = assign(words, &clusters, self.previous.and_then(place));
        for cluster in &mut path {
            if owners[*cluster].is_none() && self.speakers.len() < most {
                owners[*cluster] = Some(self.speakers.len());
                self.speakers.push(clusters[*cluster]);
            } else if owners[*cluster].is_none() {
                // With no room for another, it takes the place of somebody who has no cluster any more.
                owners = self.match_speakers(&clusters, f32::MIN, owners);
            }
            *cluster = owners[*cluster].unwrap_or(0);
        }
        self.previous = path.last().map(|&speaker| (last, speaker));
        path
    }

    /// Gives more of the `clusters` their `owners`, one to one, and brings those speakers up to date.
    fn match_speakers(
        &mut self,
        clusters: &[VoiceSum],
        least_similarity: f32,
        mut owners: Vec<Option<usize>>,
    ) -> Vec<Option<usize>> {
        let mut pairs = Vec::new();
        for (cluster, sum) in clusters.iter().enumerate() {
            for (speaker, own) in self.speakers.iter().enumerate() {
                // A cluster that has only grown a little is nearly the same sum as before.
                let similarity = sum.similarity(own);
                let shared = similarity
                    * (sum.frames.min(own.frames) / sum.frames.max(own.frames).max(1.0)).sqrt();
                pairs
                    .extend((similarity >= least_similarity).then_some((shared, cluster, speaker)));
            }
        }
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, cluster, speaker) in pairs {
            if owners[cluster].is_none() && !owners.contains(&Some(speaker)) {
                (owners[cluster], self.speakers[speaker]) = (Some(speaker), clusters[cluster]);
            }
        }
        owners
    }
}
