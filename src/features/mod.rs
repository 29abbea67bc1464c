//! From stretches of sound to the encoder's input: overlapping windows, and their log-mel features.
//!
//! A stream's [`FrontEnd`] cuts the windows on the stream's own thread. Their features are computed
//! on the device, as the first part of the encoder's step.

mod filters;
mod front_end;
mod log_mel;
mod loudness;
mod signal;
#[cfg(test)]
mod tests;
mod utterance;
mod window;
mod windower;

pub(crate) use filters::{FFT_LEN, MelFilters, hann_window};
pub(crate) use front_end::FrontEnd;
#[cfg(test)]
pub(crate) use front_end::ungated_windows;
pub(crate) use log_mel::{DEVIATION_GUARD, FeatureExtractor, LOG_GUARD, PAST_HOPS, Statistics};
pub(crate) use loudness::{
    LEVEL_FRAMES, WORD_TAIL_FRAMES, could_be_speech, is_like_speech, loud_length, loud_offset,
    peak_power, quiet_offset,
};
pub(crate) use signal::Signal;
pub(crate) use utterance::Utterance;
pub(crate) use window::Window;
pub(crate) use windower::Windower;
