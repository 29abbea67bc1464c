//! The library's entry point: a model on its devices, and the ways to give it audio.

mod files;
mod handle;
mod readers;
#[cfg(test)]
mod tests;
mod voices;

pub use handle::Engine;
pub(crate) use readers::ReaderPool;
