//! A streaming speech decoder for GPUs and CPUs.
//!
//! An [`Engine`] holds one model on one device, and advances any number of [`Stream`]s in shared
//! batches. For a file, that is one call:
//!
//! ```
//! let config = sayso::Config::default();
//! # let config = sayso::Config::from_file("tests/fixtures/formats/ctc.yaml")?;
//! let transcript = sayso::Engine::new(&config)?.transcribe_file("samples/harbour.flac")?;
//! for word in transcript.words() {
//!     println!("{:.2} s: {}", word.start, word.word);
//! }
//! # assert!(transcript.words().count() > 0);
//! # Ok::<(), sayso::Error>(())
//! ```
//!
//! Live audio goes in as it arrives, and comes out as partial and final [`Event`]s:
//!
//! ```
//! use sayso::{Engine, Event, Mode};
//!
//! # let packets = vec![vec![0.0; 4800]; 10];
//! # let config = sayso::Config::from_file("tests/fixtures/formats/ctc.yaml")?;
//! let engine = Engine::new(&config)?;
//! let mut stream = engine.stream(Mode::Live, 48_000)?;
//! for packet in packets {
//!     stream.push(&packet)?;
//!     while let Some(event) = stream.try_next()? {
//!         match event {
//!             Event::Partial(partial) => eprintln!("… {}", partial.text),
//!             Event::Final(segment) => println!("{}", segment.text),
//!             _ => {}
//!         }
//!     }
//! }
//! println!("{}", stream.finish()?.text());
//! # Ok::<(), sayso::Error>(())
//! ```
//!
//! [`ops`] has CTC's loss, ragged batches, top-k and sampling, which need no model.
//!
//! The default feature, `mic`, serves only the command line and links ALSA, so depend on this crate
//! with `default-features = false`. Warnings go to [`tracing`]. The major versions of `serde` and
//! `half` are a part of the API.

// Under `scripts/fuzz`, the unit tests' binary has libFuzzer's `main`.
#![cfg_attr(fuzzing, no_main)]

mod acoustic;
mod align;
mod batch;
mod cache;
mod capture;
#[doc(hidden)]
pub mod cli;
mod config;
mod corpus;
mod cuda;
mod digest;
mod edits;
mod engine;
mod error;
mod eval;
mod features;
#[cfg(test)]
mod fuzz;
mod hypothesis;
mod job;
mod language;
mod mapped;
mod model;
pub mod ops;
mod output;
mod ragged;
mod random;
mod search;
mod server;
mod snapshot;
mod stored;
#[cfg(test)]
mod testing;
mod text_file;
mod units;
mod whole_file;

pub use config::{Config, Device, Mode, SearchConfig, WindowConfig};
pub use engine::{Engine, Stream};
pub use error::{Error, Result};
pub use hypothesis::{Alternative, Event, Partial, Segment, Transcript, Word};
