//! Settings, their defaults and their limits.
//!
//! One YAML file configures everything, and is read into a [`Config`]. Its public fields are the
//! engine's. The server's part is a [`ServeConfig`], and that of batch jobs is a [`JobConfig`].

mod commands;
mod device;
mod diarisation;
mod endpointing;
mod engine;
mod file;
mod format;
mod job;
mod keys;
mod layout;
mod limits;
mod replacements;
mod search;
mod serve;
mod text;
mod track;
mod window;

pub use device::{Device, Priority};
pub use diarisation::Diarisation;
pub(crate) use diarisation::MAX_SPEAKERS;
pub use endpointing::Endpointing;
pub use engine::Config;
pub(crate) use format::Format;
pub(crate) use job::{Channels, JobConfig, OutputFormat};
pub use layout::LayoutOptions;
pub(crate) use limits::{MAX_PHRASES, check_min_confidence, check_nbest};
pub use replacements::Replacements;
pub use search::SearchConfig;
pub(crate) use serve::{ApiKey, NamedKey, ServeConfig};
pub use text::{Redaction, TextOptions};
pub(crate) use track::TrackChoice;
pub use window::{Mode, WindowConfig};
