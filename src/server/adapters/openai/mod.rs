//! OpenAI's protocols: files, Realtime transcription, and the list of models.

mod errors;
mod items;
mod models;
mod realtime;
mod realtime_routes;
mod session;
mod speakers;
mod transcriptions;

pub(super) use models::{model, models};
pub(super) use realtime_routes::{client_secret, realtime};
pub(super) use transcriptions::transcribe;
