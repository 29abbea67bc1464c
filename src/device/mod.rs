//! One runtime for each device, which every engine in the process shares.
//!
//! A [`Runtime`] owns the device's actor threads. Its [`Backend`] owns what is particular to the
//! device: the CPU's thread pools, or a GPU's memory budget and its copies of the weights. A back end
//! turns a model into an encoder and a decoder, and the rest of sayso sees it only through those.

mod backend;
mod cpu;
mod cuda;
mod loaded;
mod runtime;
mod states;
mod transducer;

pub(crate) use backend::{Backend, DeviceTraits, ModelSpec};
#[cfg(test)]
pub(crate) use cpu::CpuCtcDecoder;
pub(crate) use loaded::LoadedModel;
pub(crate) use runtime::{Runtime, precision_for};
