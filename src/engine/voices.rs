//! Learns how people sound, from a recording of each.

use std::future::poll_fn;
use std::path::PathBuf;

use pollster::block_on;

use super::Engine;
use crate::model::VoiceProjection;
use crate::speakers::{check_name, number_of};
use crate::{
    AudioFile, Diarisation, Error, Mode, Priority, Result, StreamOptions, TextOptions, Voice,
};

/// More of a recording would tell nothing new.
const MAX_SECONDS: f64 = 60.0;
/// This is 1 s of speech.
const MIN_FRAMES: f32 = 12.0;

impl Engine {
    /// Learns a person's voice from a recording, so that [a stream](StreamOptions::voices) can call them by
    /// `name`. About 10 s of speech is enough, and only the first minute is read. If others speak in it too, it
    /// is the voice of whoever says the most.
    ///
    /// # Errors
    /// [`Error::Input`] if the recording cannot be decoded, or has under a second of speech. [`Error::Config`] if
    /// the model cannot tell speakers apart, or if the name is empty, too long, or a label such as `S1`.
    pub fn learn_voice(&self, name: &str, audio: AudioFile) -> Result<Voice> {
        self.learn_voice_with(name, audio, Priority::Normal)
    }

    /// The same at a `priority`, so that a server can learn a client's voices without delaying live streams.
    ///
    /// # Errors
    /// Those of [`Self::learn_voice`].
    pub fn learn_voice_with(
        &self,
        name: &str,
        mut audio: AudioFile,
        priority: Priority,
    ) -> Result<Voice> {
        let wrong = |problem: &str| Error::Config(format!("{}: {problem}", audio.name()));
        check_name(name).map_err(|problem| wrong(&problem))?;
        if number_of(name).is_some() {
            return Err(wrong(&format!("{name} is the label of a stranger; give another name")));
        }
        let checksum = self.voice_projection().ok_or_else(VoiceProjection::missing)?.checksum;
        let open_vocabulary = || self.load_resources(&self.config().for_alignment());
        let options = StreamOptions {
            name: Some(audio.name().into()),
            resources: self.resources().has_grammar().then(open_vocabulary).transpose()?,
            min_confidence: Some(0.0),
            text: Some(TextOptions::default()),
            diarisation: Some(Diarisation { speakers: true, ..Diarisation::default() }),
            voices: Some(Vec::new()),
            priority,
            ..StreamOptions::new(Mode::File)
        };
        let mut machine = self.open_machine(&options, audio.sample_rate())?;
        while machine.duration() < MAX_SECONDS
            && let Some(samples) = audio.read()?
        {
            machine.push(machine.check(samples)?)?;
        }
        machine.end()?;
        while block_on(poll_fn(|context| machine.poll_event(context)))?.is_some() {}
        match machine.longest_voice().filter(|sum| sum.frames() >= MIN_FRAMES) {
            Some(sum) => Ok(Voice { name: name.into(), sum, checksum }),
            None => Err(Error::input(
                audio.name(),
                "it has too little speech to learn a voice from; give about 10 s",
            )),
        }
    }

    /// Whether its streams can have [`Diarisation`]. That takes a model of the catalogue, or a
    /// [`voice_projection`](crate::Config::voice_projection).
    pub fn can_tell_speakers_apart(&self) -> bool {
        self.voice_projection().is_some()
    }

    /// A clip that cannot be used is a fault of the configuration, and not of an input.
    pub(super) fn learn_voices(&self, clips: &[(String, PathBuf)]) -> Result<Vec<Voice>> {
        let learn =
            |(name, path): &(String, PathBuf)| self.learn_voice(name, AudioFile::open(path)?);
        clips.iter().map(learn).collect::<Result<_>>().map_err(|error| match error {
            Error::Input { .. } => Error::Config(format!("voices: {error}")),
            other => other,
        })
    }
}
