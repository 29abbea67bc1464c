//! From a recording, a microphone or a packet of bytes to stretches of mono samples at 16 kHz.
//!
//! Apart from what a live source loses, everything here is a function of the samples alone, never of how
//! they were cut into packets or of when they arrived. That is what makes results repeatable. Nothing here
//! knows the model.

mod broadcast;
mod downmix;
mod extensions;
mod gate;
mod level;
#[cfg(feature = "mic")]
pub(crate) mod microphone;
mod pcm;
mod recording;
mod resample;
mod resampled;
mod samples;
mod voice;
mod voice_clips;
mod workers;

pub(crate) use broadcast::{Broadcast, SourcePacket};
pub(crate) use downmix::Downmix;
pub(crate) use extensions::is_named_like_audio;
pub(crate) use gate::{Gate, SoundSink};
pub use pcm::{Encoding, PcmDecoder, RawFormat};
pub(crate) use recording::{
    Address, FfmpegProcess, RecordingBytes, damage_warning, ffmpeg_version,
};
pub use recording::{AudioFile, ReadOptions};
pub(crate) use resample::Resampler;
pub(crate) use resampled::{read_samples, sample};
pub(crate) use samples::{CheckedSamples, LONG_BLOCK_SAMPLES, LONG_RECORDING_SECONDS};
pub(crate) use voice_clips::voice_clips;
