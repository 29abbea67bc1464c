//! The CUDA back end: the host's side of the kernels in `kernels/`.
//!
//! The driver, NVRTC and cuBLASLt are loaded when first needed, so that one binary runs with or
//! without them.

mod blas;
mod bulk_upload;
mod compile;
#[cfg(test)]
mod compile_tests;
mod dense;
mod encoder;
mod encoder_kernels;
mod error;
mod first_product;
mod gpu;
mod launch;
mod libraries;
mod loader;
mod logits;
mod memory;
mod nvrtc;
pub(crate) mod operations;
mod quantiser;
mod queue;
mod scores;
mod search;
#[cfg(test)]
mod signatures;
mod spaces;
mod staging;
mod state;
mod tables;
#[cfg(test)]
mod tests;
mod transducer;
mod weights;

pub(crate) use encoder::CudaEncoder;
pub(crate) use gpu::Gpu;
pub(crate) use launch::{Geometry, WARP};
pub(crate) use libraries::{LIBRARIES, Library, has_nvidia_card};
pub(crate) use logits::Logits;
pub(crate) use memory::{Buffer, Ptr};
pub(crate) use operations::Operations;
pub(crate) use queue::Queue;
pub(crate) use scores::Shortlister;
pub(crate) use search::CudaSearch;
pub(crate) use state::StateLayout;
pub(crate) use transducer::CudaPredictor;
pub(crate) use weights::CudaWeights;
