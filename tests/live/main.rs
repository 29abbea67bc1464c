//! The server, its page and the microphone, with real clients, a real browser and a real audio
//! server. These are apart from the product's other tests, since some keep time by the clock.

mod access;
mod adapters;
mod careless;
mod certificates;
mod clients;
mod connections;
#[cfg(target_os = "linux")]
mod failures;
#[allow(dead_code, reason = "the product's other tests use the rest")]
#[path = "../support/harness.rs"]
mod harness;
mod interrupts;
mod keys;
mod load;
#[cfg(feature = "mic")]
mod microphone;
mod models;
mod page;
mod process;
mod proxy;
mod resuming;
mod rooms;
#[path = "../support/seeded.rs"]
mod seeded;
mod server;
#[path = "../support/skip.rs"]
mod skip;
mod sources;
mod streams;
mod studio;
mod subtitles;
mod talks;
mod text;
