//! Takes a recording's samples from its playback to one rate and one number of channels.

use super::codecs::ReadError;
use super::conform::{RateKeeper, fit_channels};
use super::ffmpeg::Ffmpeg;
use super::playback::Playback;
use super::signature::FileKind;
use crate::capture::Downmix;

/// Sound may end this much before the picture does without a warning.
const MAX_SHORTFALL_SECONDS: f64 = 2.0;

pub(super) struct RecordingReader {
    playback: Playback,
    pub ffmpeg: Option<Ffmpeg>,
    downmix: Downmix,
    rate_keeper: RateKeeper,
}

/// The next samples of each channel, which may be none.
#[derive(Default)]
pub(super) struct SampleBlock {
    pub planes: Vec<Vec<f32>>,
    /// How many the recording has had up to here.
    pub damaged_packets: usize,
    /// What was wrong with the recording. Only its last block has this.
    pub warnings: Option<Vec<String>>,
}

impl SampleBlock {
    pub fn is_last(&self) -> bool {
        self.warnings.is_some()
    }
}

impl RecordingReader {
    pub fn new(playback: Playback, ffmpeg: Option<Ffmpeg>) -> Self {
        let (downmix, rate_keeper) = (Downmix::new(playback.rate), RateKeeper::new(playback.rate));
        Self { playback, ffmpeg, downmix, rate_keeper }
    }

    /// Whether it reads a file by itself, so that no read can block.
    pub fn has_own_file(&self) -> bool {
        self.playback.demuxer.file.is_some()
    }

    /// Returns a block with `count` planes.
    pub fn read(&mut self, count: usize) -> Result<SampleBlock, ReadError> {
        let (planes, warnings) = if let Some(mut planes) = self.playback.read()? {
            if count == 1 {
                self.downmix.mix(&mut planes, self.playback.centre);
            }
            fit_channels(&mut planes, count);
            self.rate_keeper.convert(&mut planes, self.playback.rate).map_err(ReadError::Other)?;
            (planes, None)
        } else {
            let mut planes = vec![Vec::new(); count];
            self.rate_keeper.flush(&mut planes);
            (planes, Some(self.end()?))
        };
        Ok(SampleBlock { planes, damaged_packets: self.playback.damaged_packets, warnings })
    }

    /// Returns what was wrong with the recording.
    fn end(&mut self) -> Result<Vec<String>, ReadError> {
        let Playback { demuxer, timeline, damaged_packets, .. } = &self.playback;
        let mut warnings = Vec::from_iter(damage_warning(*damaged_packets));
        if demuxer.was_cut_short {
            let seconds = timeline.length;
            warnings.push(format!("it is cut short or damaged; only {seconds:.1} s could be read"));
        }
        if demuxer.has_skipped_damage
            || (timeline.has_hole && matches!(demuxer.kind, FileKind::Flac | FileKind::Ogg))
        {
            warnings.push("it is damaged, and parts of it are missing".into());
        }
        if demuxer.has_unread_file {
            warnings.push(
                "it is several files joined, and only the first could be read; give each by itself"
                    .into(),
            );
        }
        if timeline.has_closed_hole {
            warnings.push("its timestamps skip over a day, which later times leave out".into());
        }
        let failed =
            |why| ReadError::Other(format!("ffmpeg has failed part of the way in ({why})"));
        if let Some(error) =
            self.ffmpeg.as_mut().map_or(Ok(None), Ffmpeg::finish).map_err(failed)?
        {
            warnings.push(format!("it is cut short or damaged, and some may be missing ({error})"));
        } else if let Some(length) = self.ffmpeg.as_ref().and_then(|ffmpeg| ffmpeg.length)
            && length > timeline.length + MAX_SHORTFALL_SECONDS
        {
            let end = timeline.length;
            warnings.push(format!(
                "its sound ends at {end:.1} s of {length:.1} s, so it may be cut short"
            ));
        }
        Ok(warnings)
    }
}

/// Returns the warning for so many damaged packets, if there are any.
pub(crate) fn damage_warning(count: usize) -> Option<String> {
    (count > 0).then(|| format!("{count} damaged packets were skipped"))
}
