//! sayso as its users meet it: the binary and the public API.
//!
//! Most tests run a tiny seeded model, whose nonsense is as repeatable as real text.

mod align;
mod audio_files;
mod batch;
mod command_line;
mod formats;
#[path = "../support/harness.rs"]
mod harness;
mod hearing;
mod hub;
mod inputs;
mod knowledge;
mod library;
mod limits;
mod models;
mod named_files;
#[path = "../support/seeded.rs"]
mod seeded;
#[path = "../support/skip.rs"]
mod skip;
mod snapshots;
mod speakers;
mod speech;
mod stored_scores;
mod streams;
mod text;
mod timeline;
mod transducer;
