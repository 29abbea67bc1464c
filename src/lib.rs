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
//! | To | Use |
//! |---|---|
//! | Give one stream its own phrases, grammar, endpoint or priority | [`StreamOptions`] |
//! | Stream from async code | [`AsyncStream`] |
//! | Read audio from memory, a pipe or a socket | [`AudioFile::from_reader`] |
//! | Transcribe many files at once | [`Engine::transcribe_each`] |
//! | Time the words of a known text | [`Engine::align`] |
//! | Write numerals, sentences and paragraphs, or hide card numbers | [`TextOptions`], [`Transcript::rewritten`] |
//! | Write subtitles | [`Transcript::to_srt`], [`Transcript::to_vtt`], [`LayoutOptions`] |
//! | Decode the scores of another CTC model | [`CtcDecoder`] |
//! | Stop work from another thread | [`Cancellation`] |
//! | Move a stream to another process | [`Stream::snapshot`] |
//!
//! The repository's `examples` folder has whole programs. [`ops`] has CTC's loss, ragged batches, top-k and sampling, which need no model.
//!
//! The default feature, `mic`, serves only the command line and links ALSA, so depend on this crate
//! with `default-features = false`. Warnings go to [`tracing`]. The major versions of `serde` and
//! `half` are a part of the API.

// Under `scripts/fuzz`, the unit tests' binary has libFuzzer's `main`.
#![cfg_attr(fuzzing, no_main)]

mod acoustic;
mod align;
mod batch;
mod capture;
#[doc(hidden)]
pub mod cli;
mod config;
mod corpus;
mod cuda;
mod device;
mod engine;
mod error;
mod eval;
mod features;
#[cfg(test)]
mod fuzz;
mod hypothesis;
mod job;
mod model;
pub mod ops;
mod output;
mod pipeline;
mod resources;
mod search;
mod server;
mod speakers;
mod stored;
mod stream;
mod support;
#[cfg(test)]
mod testing;
mod text;

pub use align::{Alignment, ExtraSpeech};
pub use capture::{AudioFile, Encoding, PcmDecoder, RawFormat, ReadOptions};
pub use config::{
    Config, Device, Diarisation, Endpointing, LayoutOptions, Mode, Priority, Redaction,
    Replacements, SearchConfig, TextOptions, WindowConfig,
};
pub use engine::Engine;
pub use error::{Error, Result};
pub use hypothesis::{Alternative, Event, Partial, Segment, TalkTime, TextBreak, Transcript, Word};
pub use model::Profile;
pub use resources::{PhraseList, Resources};
pub use speakers::Voice;
pub use stored::{CtcDecoder, Labels};
pub use stream::{AsyncStream, Cancellation, Stream, StreamOptions, StreamProgress};
