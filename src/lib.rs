//! A streaming speech decoder for GPUs and CPUs.
//!
//! An [`Engine`] holds one model on one device, and advances any number of [`Stream`]s in shared
//! batches. For a file, that is one call:
//!
//! ```no_run
//! let engine = sayso::Engine::new(&sayso::Config::default())?;
//! let transcript = engine.transcribe_file("samples/harbour.flac")?;
//! println!("{}", transcript.text());
//! # Ok::<(), sayso::Error>(())
//! ```
//!
//! Live audio goes in as it arrives, and comes out as partial and final [`Event`]s:
//!
//! ```no_run
//! use sayso::{Config, Engine, Event, Mode};
//!
//! # let packets: Vec<Vec<f32>> = Vec::new();
//! let engine = Engine::new(&Config::default())?;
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
mod edits;
mod engine;
mod error;
mod eval;
mod features;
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

pub use config::{Config, Device, Mode, SearchConfig, WindowConfig};
pub use engine::{Engine, Stream};
pub use error::{Error, Result};
pub use hypothesis::{Alternative, Event, Partial, Segment, Transcript, Word};
