//! What speakers are called: the name of a known voice, or `S1`, `S2` and so on.

use std::fmt::{self, Debug};

use serde::{Deserialize, Serialize};

use super::VoiceSum;

/// A speaker who is at least this similar to a known voice gets its name. One person has about 0.9 through the
/// same microphone and 0.7 through another, and two people on one telephone line can have 0.6.
const SAME_AS_KNOWN: f32 = 0.58;
const MAX_NAME_CHARACTERS: usize = 64;

/// A person's name, and how they sound to one model. [`Engine::learn_voice`](crate::Engine::learn_voice) makes it.
///
/// It is only ever in memory, and in the [snapshots](crate::Stream::snapshot) of streams that use it.
#[derive(Clone)]
pub struct Voice {
    pub(crate) name: String,
    pub(crate) sum: VoiceSum,
    /// That of the table which its vectors come from.
    pub(crate) checksum: u32,
}

impl Voice {
    /// The name that its words get.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl Debug for Voice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Voice").field("name", &self.name).finish_non_exhaustive()
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct SpeakerLabels {
    known: Vec<(String, VoiceSum)>,
    /// The speakers that have needed a number, in that order.
    numbered: Vec<usize>,
}

impl SpeakerLabels {
    /// Voices that have the same name are one person's.
    pub fn new(voices: &[Voice]) -> Self {
        let mut known = std::collections::BTreeMap::<_, VoiceSum>::new();
        voices.iter().for_each(|voice| *known.entry(voice.name.clone()).or_default() += &voice.sum);
        Self { known: known.into_iter().collect(), numbered: Vec::new() }
    }

    /// Returns the label of each word's speaker, which the `path` gives as an index into the `speakers`.
    pub fn of_path(&mut self, speakers: &[VoiceSum], path: &[usize]) -> Vec<String> {
        let names = self.names(speakers);
        let label = |&speaker: &usize| {
            names[speaker].clone().unwrap_or_else(|| {
                if !self.numbered.contains(&speaker) {
                    self.numbered.push(speaker);
                }
                label_for(1 + self.numbered.iter().take_while(|&&own| own != speaker).count())
            })
        };
        path.iter().map(label).collect()
    }

    /// Each name goes to one speaker at most, and the most similar pairs come first.
    fn names(&self, speakers: &[VoiceSum]) -> Vec<Option<String>> {
        let mut pairs = Vec::new();
        for (index, speaker) in speakers.iter().enumerate() {
            let all =
                self.known.iter().map(|(name, voice)| (speaker.similarity(voice), index, name));
            pairs.extend(all.filter(|pair| pair.0 >= SAME_AS_KNOWN));
        }
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut names = vec![None; speakers.len()];
        for (_, speaker, name) in pairs {
            if !names.iter().flatten().any(|taken| taken == name) {
                names[speaker].get_or_insert_with(|| name.clone());
            }
        }
        names
    }
}

pub(crate) fn label_for(number: usize) -> String {
    format!("S{number}")
}

/// Returns the number in a label such as `S2`, or `None` for a name.
pub(crate) fn number_of(label: &str) -> Option<usize> {
    let number = label.strip_prefix('S')?.parse::<u8>().ok()?.into();
    Some(number).filter(|&number| number > 0 && label == label_for(number))
}

/// Fails with the reason unless the `name` fits on a line of any format.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    if name.trim().is_empty()
        || name.chars().count() > MAX_NAME_CHARACTERS
        || name.contains(char::is_control)
    {
        return Err(format!(
            "a speaker's name must be one line of 1 to {MAX_NAME_CHARACTERS} characters"
        ));
    }
    Ok(())
}
