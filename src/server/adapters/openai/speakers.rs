//! OpenAI's known speakers, and its segments with speakers.

use std::io::Cursor;

use data_url::DataUrl;
use serde_json::{Value, json};

use crate::config::MAX_SPEAKERS;
use crate::server::Server;
use crate::server::refusal::{Code, Refusal};
use crate::speakers::number_of;
use crate::{AudioFile, Engine, Priority, Segment, Voice};

/// This holds 10 s of stereo WAV at 48 kHz, in base64.
pub(super) const MAX_REFERENCE_BYTES: usize = 3 << 20;

#[derive(Default)]
pub(super) struct KnownSpeakers {
    pub names: Vec<String>,
    /// The bytes of an audio file for each name.
    references: Vec<Vec<u8>>,
}

impl KnownSpeakers {
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.references.is_empty()
    }

    pub fn add_reference(&mut self, address: &[u8]) -> Result<(), Refusal> {
        if address.len() > MAX_REFERENCE_BYTES || self.references.len() == MAX_SPEAKERS {
            return Err(Code::TooLarge.because(format_args!(
                "known_speaker_references takes up to {MAX_SPEAKERS} clips of up to 3 MiB each"
            )));
        }
        let address = String::from_utf8_lossy(address);
        if address.trim().is_empty() {
            return Ok(());
        }
        let decoded = DataUrl::process(&address).ok().and_then(|it| it.decode_to_vec().ok());
        let (audio, _) = decoded.ok_or(Code::BadRequest.because(
            "known_speaker_references must be data URLs, such as data:audio/wav;base64,…",
        ))?;
        self.references.push(audio);
        Ok(())
    }

    /// Returns `None` if the request has none, so that those of the server apply.
    pub async fn learn(
        &self,
        server: &Server,
        engine: &Engine,
    ) -> Result<Option<Vec<Voice>>, Refusal> {
        if self.names.len() != self.references.len() {
            return Err(Code::BadRequest
                .because("known_speaker_names and known_speaker_references must be equally many"));
        }
        let mut voices = Vec::new();
        for (name, audio) in self.names.iter().zip(&self.references) {
            let learn = || {
                let audio =
                    AudioFile::from_reader("a known speaker's clip", Cursor::new(audio.clone()))?;
                engine.learn_voice_with(name, audio, Priority::Background)
            };
            voices.push(
                server
                    .run_blocking(learn)
                    .await
                    .map_err(|error| Refusal::of(error, Code::BadRequest))?,
            );
        }
        Ok(Some(voices).filter(|voices| !voices.is_empty()))
    }
}

/// OpenAI's strangers are `A`, `B` and so on.
pub(super) fn diarised_segment((index, segment): (usize, &Segment)) -> Value {
    let label = segment.speaker.as_deref().unwrap_or_default();
    let letter = number_of(label).and_then(|number| ('A'..='Z').nth(number - 1));
    json!({
        "type": "transcript.text.segment", "id": format!("seg_{index}"), "start": segment.start, "end": segment.end,
        "speaker": letter.map_or(label.into(), String::from), "text": segment.text,
    })
}
