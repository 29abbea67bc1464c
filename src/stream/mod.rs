//! One speaker's audio on its way through an engine: samples in, events out.
//!
//! All the logic is in one state machine that never blocks. [`AsyncStream`] turns its polls into
//! futures, [`Stream`] blocks on those, and [`MultiStream`] drives one stream for each audio channel.
//!
//! A stream cuts its own windows and writes its own hypotheses, on the thread that calls it. That
//! spreads the work over as many cores as there are callers, and a slow reader holds up only itself.

mod asynchronous;
mod blocking;
mod endpointer;
mod lead;
mod machine;
mod multichannel;
mod options;
mod pacer;
mod preceding_speech;
mod recent_audio;
mod second_pass;
mod settings;
mod snapshot;
mod spans;

pub use asynchronous::AsyncStream;
pub(crate) use asynchronous::is_stepped;
pub use blocking::Stream;
pub(crate) use machine::StreamMachine;
pub use machine::StreamProgress;
pub(crate) use multichannel::MultiStream;
pub use options::{Cancellation, StreamOptions};
