//! Rewrites timed words as a transcriber would write them, and hides what must not be kept.
//!
//! ```text
//! redaction ─► fillers ─► dictation ─► replacements ─► numerals ─► sentences ─► paragraphs
//! ```
//!
//! Streams and stored results go through the same stage.

mod abbreviations;
mod dictation;
mod editing;
mod fillers;
mod lexicon;
mod numerals;
mod paragraphs;
mod redaction;
mod replace;
mod rewriter;
mod rules;
mod sentences;
mod stage;
mod stored;
mod style;

pub(crate) use abbreviations::ends_sentence;
pub(crate) use lexicon::{Lexicon, WordClass, WordClasses};
pub(crate) use stage::OptionsStage;
pub(crate) use stored::{as_spoken, rewrite_lines, rewrite_segments};

#[cfg(test)]
mod tests;
