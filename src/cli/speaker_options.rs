//! The options for telling speakers apart.

use std::path::PathBuf;

use crate::Config;

#[derive(clap::Args)]
#[command(next_help_heading = "Speakers")]
pub(super) struct SpeakerFlags {
    /// Say who speaks, as S1, S2 and so on. It takes parakeet-tdt unless a model is named
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "false", hide_possible_values = true, ignore_case = true)]
    speakers: Option<bool>,
    /// The number of speakers, up to 20 [default: as many as are found]
    #[arg(long, global = true, value_name = "N", conflicts_with_all = ["min_speakers", "max_speakers"])]
    num_speakers: Option<usize>,
    /// The fewest speakers that a file has
    #[arg(long, global = true, value_name = "N")]
    min_speakers: Option<usize>,
    /// The most speakers that there are
    #[arg(long, global = true, value_name = "N")]
    max_speakers: Option<usize>,
    /// Name the speakers who have a recording in this folder, such as Anna.wav
    #[arg(long, global = true, value_name = "FOLDER")]
    voices: Option<PathBuf>,
    /// Keep to the main speaker, and leave out a television or a colleague
    #[arg(long, global = true)]
    main_speaker: bool,
    /// The table from scripts/fit_voices.py, for a model that is not in the catalogue
    #[arg(long, global = true, value_name = "FILE")]
    voice_projection: Option<PathBuf>,
}

impl SpeakerFlags {
    pub fn apply(self, Config { diarisation, voices, voice_projection, .. }: &mut Config) {
        if self.speakers == Some(false) {
            (*diarisation, *voices) = (diarisation.unlabelled(), None);
        }
        diarisation.speakers |= self.speakers == Some(true);
        if self.num_speakers.or(self.min_speakers).or(self.max_speakers).is_some() {
            diarisation.num_speakers = self.num_speakers;
        }
        diarisation.min_speakers = self.min_speakers.or(diarisation.min_speakers);
        diarisation.max_speakers = self.max_speakers.or(diarisation.max_speakers);
        diarisation.main_speaker |= self.main_speaker;
        *voices = self.voices.or(voices.take());
        *voice_projection = self.voice_projection.or(voice_projection.take());
    }
}
