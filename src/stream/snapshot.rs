//! The format of a stream's snapshot, and how its earlier versions are read.

use ciborium::Value;
use serde::{Deserialize, Serialize};

use super::endpointer::Endpointer;
use super::preceding_speech::PrecedingSpeech;
use super::recent_audio::RecentAudio;
use crate::features::FrontEnd;
use crate::hypothesis::SavedWriter;
use crate::model::Decoding;
use crate::pipeline::SerialisedState;
use crate::resources::Form;
use crate::support::mapped::FileFormat;
use crate::support::sealed;
use crate::{Diarisation, Endpointing, TextOptions};

const FORMAT: FileFormat = FileFormat { magic: b"SAYSOSNP", version: 2 };

/// It borrows its front end and its recent audio when it is written, and owns them when it is read.
#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot<F = FrontEnd, T = RecentAudio> {
    pub model_checksum: u32,
    pub resources_checksum: u32,
    pub is_live: bool,
    pub front_end: F,
    pub tail_buffer: T,
    /// `None` once the stream's input has ended.
    pub channel: Option<SerialisedState>,
    pub writer: SavedWriter,
    pub phrase_lists: Vec<Vec<Form>>,
    /// The list for the windows to come.
    pub phrases: Option<usize>,
    /// Version 1 has only the gate's endpoint.
    #[serde(default)]
    pub endpointing: Option<Endpointing>,
    #[serde(default)]
    pub endpointer: Option<Endpointer>,
    #[serde(default)]
    pub reports_turns: Option<bool>,
    #[serde(default)]
    pub min_confidence: Option<f32>,
    /// The language of the latest segments.
    #[serde(default)]
    pub language: Option<String>,
    #[serde(default)]
    pub text: Option<TextOptions>,
    #[serde(default)]
    pub diarisation: Option<Diarisation>,
    /// That of the table which its voice vectors come from, if it has any.
    #[serde(default)]
    pub voice_checksum: Option<u32>,
    #[serde(default)]
    pub preceding_speech: PrecedingSpeech,
}

/// Version 1 had one struct for all the stages, with a place for each kind of decoder.
#[derive(Deserialize)]
struct SnapshotV1 {
    model_checksum: u32,
    language_checksum: u32,
    is_live: bool,
    capture: FrontEnd,
    recall: RecentAudio,
    channel: ChannelV1,
    writer: SavedWriter,
    phrase_lists: Vec<Vec<Form>>,
    phrases: Option<usize>,
}

#[derive(Deserialize)]
struct ChannelV1 {
    statistics: Value,
    context: Value,
    frontier: Value,
    beam: Option<Value>,
}

impl Snapshot<&FrontEnd, &RecentAudio> {
    pub fn seal(&self) -> Vec<u8> {
        sealed::seal(&FORMAT, self)
    }
}

impl Snapshot {
    /// Reads any version, for a model that has this `decoding`. Fails with the reason.
    pub fn open(bytes: &[u8], decoding: Decoding) -> Result<Self, String> {
        if sealed::version(&FORMAT, bytes) != Some(1) {
            return sealed::open(&FORMAT, bytes);
        }
        let old: SnapshotV1 = sealed::open(&FORMAT, bytes)?;
        let ChannelV1 { statistics, context, frontier, beam } = old.channel;
        let encoder =
            Value::Map(vec![("statistics".into(), statistics), ("context".into(), context)]);
        let decoder = match decoding {
            Decoding::Ctc => frontier,
            Decoding::Transducer(_) => beam.unwrap_or(Value::Null),
        };
        Ok(Self {
            model_checksum: old.model_checksum,
            resources_checksum: old.language_checksum,
            is_live: old.is_live,
            front_end: old.capture,
            tail_buffer: old.recall,
            channel: Some(SerialisedState { encoder, decoder }),
            writer: old.writer,
            phrase_lists: old.phrase_lists,
            phrases: old.phrases,
            endpointing: None,
            endpointer: None,
            reports_turns: None,
            min_confidence: None,
            language: None,
            text: None,
            diarisation: None,
            voice_checksum: None,
            preceding_speech: PrecedingSpeech::default(),
        })
    }
}
