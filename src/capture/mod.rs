//! From a recording, a microphone or a packet of bytes to stretches of mono samples at 16 kHz.
//!
//! Everything here is a function of the samples alone, never of how they were cut into packets or
//! of when they arrived. That is what makes results repeatable. Nothing here knows the model.

mod container;
mod downmix;
mod file;
mod gate;
mod level;
#[cfg(feature = "mic")]
pub(crate) mod microphone;
mod pcm;
mod resample;
mod samples;
mod voice;
mod wav;
mod whole;

pub(crate) use downmix::Downmix;
pub use file::AudioFile;
pub(crate) use gate::{Gate, SoundSink};
pub(crate) use pcm::{Encoding, PcmDecoder};
pub(crate) use resample::Resampler;
pub(crate) use samples::check;
pub(crate) use whole::{read_samples, sample};
