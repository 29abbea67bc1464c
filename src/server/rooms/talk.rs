//! What has been said in a room, as the numbered messages that its viewers get.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound::{Excluded, Unbounded};

use serde::{Deserialize, Serialize};
use tokio_tungstenite::tungstenite::Utf8Bytes;
use uuid::Uuid;

use crate::server::refusal::json;
use crate::support::digest;
use crate::{Segment, Transcript};

/// Times have three decimals, and may have been through a client's JSON.
const SAME_TIME: f64 = 0.0005;

/// Identifies one recording, which may take several streams. It is a hash of the secret that the speaker
/// has chosen, so a viewer who knows it can neither continue nor correct the recording.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::server) struct RecordingId(String);

pub(super) struct Talk {
    /// Numbers begin again at 1 in a talk with another id.
    id: String,
    entries: BTreeMap<u64, TalkEntry>,
    bytes: usize,
    max_bytes: usize,
}

/// A message to viewers, which is also a line of a room's file.
#[derive(Serialize, Deserialize)]
pub(super) struct TalkMessage {
    #[serde(flatten)]
    pub change: TalkChange,
    talk: String,
    number: u64,
    recording: RecordingId,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum TalkChange {
    Final(Segment),
    Correction {
        /// The number of the final.
        replaces: u64,
        #[serde(flatten)]
        segment: Segment,
    },
    /// An empty name gives the speaker their label back.
    SpeakerName {
        speaker: String,
        name: String,
    },
}

/// A message is kept as its text, which all viewers share, with what it takes to find it.
struct TalkEntry {
    text: Utf8Bytes,
    recording: RecordingId,
    subject: EntrySubject,
}

#[derive(PartialEq)]
enum EntrySubject {
    Final { start: f64, end: f64 },
    Correction { replaces: u64 },
    SpeakerName { speaker: String },
}

/// The last message that a viewer has.
#[derive(Default)]
pub(super) struct TalkPosition {
    /// Without it, the number is taken to be one of the present talk.
    pub talk: Option<String>,
    pub number: u64,
}

impl RecordingId {
    pub fn of(secret: &str) -> Self {
        Self(digest::key(secret))
    }

    pub fn random() -> Self {
        Self::of(&Uuid::new_v4().to_string())
    }
}

impl Talk {
    pub fn new(max_bytes: usize) -> Self {
        let id = Uuid::new_v4().simple().to_string()[..12].into();
        Self { id, entries: BTreeMap::new(), bytes: 0, max_bytes }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn end(&self) -> TalkPosition {
        let number = self.entries.last_key_value().map_or(0, |(&number, _)| number);
        TalkPosition { talk: Some(self.id.clone()), number }
    }

    /// Returns the message that would come next, without adding it.
    pub fn numbered(&self, recording: &RecordingId, change: TalkChange) -> TalkMessage {
        let (talk, number) = (self.id.clone(), self.end().number.saturating_add(1));
        TalkMessage { change, talk, number, recording: recording.clone() }
    }

    pub fn owns(&self, message: &TalkMessage) -> bool {
        message.talk == self.id
    }

    /// Adds a message with its `text`, unless that is there already. An empty talk takes on the message's id.
    /// Beyond the size limit, the oldest messages go.
    pub fn add(&mut self, message: TalkMessage, text: Utf8Bytes) {
        let TalkMessage { change, talk, number, recording } = message;
        if number <= self.end().number {
            return;
        }
        self.id = talk;
        let subject = match change {
            TalkChange::Final(Segment { start, end, .. }) => EntrySubject::Final { start, end },
            TalkChange::Correction { replaces, segment } => {
                self.rewrite(replaces, segment);
                EntrySubject::Correction { replaces }
            }
            TalkChange::SpeakerName { speaker, .. } => EntrySubject::SpeakerName { speaker },
        };
        if !matches!(subject, EntrySubject::Final { .. }) {
            let outdated = self.of(&recording).find(|(_, entry)| entry.subject == subject);
            outdated.map(|(&number, _)| number).inspect(|&number| self.remove(number));
        }
        self.bytes += text.len();
        self.entries.insert(number, TalkEntry { text, recording, subject });
        while self.bytes > self.max_bytes && self.entries.len() > 1 {
            // A name also holds for the finals after it, so names go last.
            let mut older = self.entries.range(..number);
            let is_name =
                |entry: &TalkEntry| matches!(entry.subject, EntrySubject::SpeakerName { .. });
            let oldest = older.clone().find(|(_, entry)| !is_name(entry)).or(older.next());
            oldest.map(|(&number, _)| number).inspect(|&number| self.remove(number));
        }
    }

    /// Returns the message after the `position`, and moves that on.
    pub fn next(&self, position: &mut TalkPosition) -> Option<Utf8Bytes> {
        let last = *self.entries.last_key_value()?.0;
        if position.talk.as_ref() != Some(&self.id) {
            let is_ours = position.talk.is_none() && position.number <= last;
            position.number = if is_ours { position.number } else { 0 };
            position.talk = Some(self.id.clone());
        }
        // A power cut can take the last messages from a file, and their numbers are then given again.
        position.number = position.number.min(last);
        let (&number, entry) = self.entries.range((Excluded(position.number), Unbounded)).next()?;
        position.number = number;
        Some(entry.text.clone())
    }

    pub fn texts(&self) -> Vec<Utf8Bytes> {
        self.entries.values().map(|entry| entry.text.clone()).collect()
    }

    pub fn has(&self, recording: &RecordingId) -> bool {
        self.of(recording).next().is_some()
    }

    /// Returns the finals of a `recording` that lie mostly after the `time`, from the latest back. Each comes
    /// with its end.
    pub fn finals_after(
        &self,
        recording: &RecordingId,
        time: f64,
    ) -> impl Iterator<Item = (f64, &Utf8Bytes)> {
        let finals = self.of(recording).filter_map(|(_, entry)| match entry.subject {
            EntrySubject::Final { start, end } => Some((start.midpoint(end), (end, &entry.text))),
            _ => None,
        });
        finals.take_while(move |(middle, _)| *middle > time).map(|(_, found)| found)
    }

    /// Returns the number and the content of the final of a `recording` that has this `start`.
    pub fn final_at(&self, recording: &RecordingId, start: f64) -> Option<(u64, Segment)> {
        let (&number, entry) = self.of(recording).find(|(_, entry)| {
            matches!(entry.subject, EntrySubject::Final { start: own, .. } if (own - start).abs() < SAME_TIME)
        })?;
        Some((number, serde_json::from_str(&entry.text).ok()?))
    }

    /// Returns the entries of a `recording`, from the latest back.
    fn of(&self, recording: &RecordingId) -> impl Iterator<Item = (&u64, &TalkEntry)> {
        self.entries.iter().rev().filter(move |(_, entry)| entry.recording == *recording)
    }

    /// Replaces a final's content, so that later viewers never see what has been corrected.
    fn rewrite(&mut self, number: u64, segment: Segment) {
        let Some(entry) = self.entries.get_mut(&number) else { return };
        let (talk, recording) = (self.id.clone(), entry.recording.clone());
        let text =
            json(&TalkMessage { change: TalkChange::Final(segment), talk, number, recording });
        self.bytes = self.bytes - entry.text.len() + text.len();
        entry.text = text;
    }

    fn remove(&mut self, number: u64) {
        self.bytes -= self.entries.remove(&number).map_or(0, |entry| entry.text.len());
    }
}

/// Makes a transcript of a talk's `texts`, with its speakers' names. Each recording's times begin at 0, so
/// the recordings are laid end to end.
pub(super) fn transcript(texts: &[Utf8Bytes]) -> Transcript {
    let (mut finals, mut names) = (Vec::new(), HashMap::new());
    for text in texts {
        let Ok(TalkMessage { change, recording, .. }) = serde_json::from_str(text) else {
            continue;
        };
        match change {
            TalkChange::Final(segment) if !segment.text.is_empty() => {
                finals.push((recording, segment))
            }
            TalkChange::SpeakerName { speaker, name } if !name.is_empty() => {
                names.insert((recording, speaker), name);
            }
            _ => {}
        }
    }
    let (mut transcript, mut begun) = (Transcript::new(0.0, Vec::new()), HashSet::new());
    let (mut previous, mut delay) = (None, 0.0);
    for (recording, mut segment) in finals {
        if previous.replace(recording.clone()).as_ref() != Some(&recording) {
            let is_new = begun.insert(recording.clone());
            delay = transcript.duration - if is_new { 0.0 } else { segment.start };
        }
        if let Some(name) = segment.speaker.clone().and_then(|label| names.get(&(recording, label)))
        {
            segment.set_speaker(name);
        }
        segment.delay(delay);
        transcript.duration = segment.end;
        transcript.segments.push(segment);
    }
    transcript
}
