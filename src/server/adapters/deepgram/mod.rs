//! Deepgram's `/v1/listen`: a file by POST, and live audio over a websocket.

mod live;
mod options;
mod results;
mod routes;
mod turns;

pub(super) use routes::{file, live};
