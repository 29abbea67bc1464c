//! Settings, their defaults and their limits.
//!
//! One YAML file configures everything, but each part of sayso sees only its own part of it: the
//! library takes a [`Config`], the server a [`ServeConfig`], and batch jobs a [`JobConfig`].

mod device;
mod engine;
mod file;
mod format;
mod job;
mod limits;
mod search;
mod serve;
mod settings;
mod window;

pub use device::{Device, Priority};
pub use engine::Config;
pub(crate) use format::Format;
pub(crate) use job::{Channels, JobConfig, OutputFormat};
pub(crate) use limits::{MOST_PHRASES, check_endpoint_ms, check_nbest};
pub use search::SearchConfig;
pub(crate) use serve::{ApiKey, ServeConfig};
pub(crate) use settings::Settings;
pub use window::{Mode, WindowConfig};
