//! Named rooms, in which viewers follow one speaker at a time.
//!
//! A room holds its talk as a numbered list of messages. Each viewer reads that list at its own pace, so one
//! who is slow, late or back after an outage gets each message once.

mod name;
mod registry;
mod room;
mod routes;
mod speaker;
mod subscription;
mod talk;
mod talk_file;
mod viewer;

pub(super) use name::checked_name;
pub(super) use registry::Rooms;
pub(super) use routes::router;
pub(super) use speaker::Speaker;
pub(super) use talk::RecordingId;
