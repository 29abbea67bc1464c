//! Tells speakers apart by the voice vectors that the encoder gives for each frame.
//!
//! ```text
//! frames ─► words ─► phrases ─► clusters ─► a speaker for each word ─► labels
//! ```
//!
//! The vectors of one person point in much the same direction. A single word says little about that
//! direction, so speakers are found from phrases, and words are then assigned in their order, with a cost
//! for each change of speaker.

mod assignment;
mod clustering;
mod frames;
mod labels;
mod main_speaker;
mod sums;
#[cfg(test)]
mod tests;
mod tracking;
mod words;

pub(crate) use clustering::find_speakers;
pub(crate) use frames::VoiceFrames;
pub use labels::Voice;
pub(crate) use labels::{SpeakerLabels, check_name, label_for, number_of};
pub(crate) use main_speaker::MainSpeaker;
pub(crate) use sums::VoiceSum;
pub(crate) use tracking::SpeakerTracker;
pub(crate) use words::WordVoice;
