//! Deepgram's protocols: `/v1/listen` for a file or live audio, and `/v2/listen` for turns.

mod audio;
mod flux;
mod live;
mod options;
mod results;
mod routes;
mod thresholds;
mod turn_info;
mod turns;

pub(super) use routes::{file, flux, grant, live};
