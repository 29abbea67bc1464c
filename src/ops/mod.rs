//! Batched sequence operations, on a GPU or the CPU behind one interface.
//!
//! | Operation | Methods of [`Ops`] |
//! |---|---|
//! | CTC | [`ctc_score`](Ops::ctc_score), [`ctc_loss`](Ops::ctc_loss), [`queue_ctc_loss`](Ops::queue_ctc_loss) |
//! | Between padded and ragged batches | [`pack`](Ops::pack), [`unpack`](Ops::unpack) |
//! | Fused softmax and top-k | [`top_k`](Ops::top_k), [`beam_step`](Ops::beam_step) |
//! | Top-k and top-p sampling | [`sample`](Ops::sample) |
//!
//! Values stay on the device in an [`Array`], whose last dimension is contiguous. Each operation
//! gives the same bits for the same arguments on the same device. Another library's tensors need no
//! copy: see [`Ops::borrow`] and [`Ops::on_stream`].
//!
//! ```
//! use sayso::ops::{Activations, CtcBatch, CtcLoss, CtcWorkspace, Ops, Ragged};
//!
//! let ops = Ops::new(sayso::Device::Auto)?;
//! // Two items of two frames, with a blank and one label that are equally likely.
//! let values = ops.upload(&[0.0_f32; 8])?;
//! let activations = Activations::BatchMajor { values: &values, lengths: &[2, 2] };
//! let labels = Ragged::from_iter([vec![1], vec![1, 1]]);
//! let batch = CtcBatch::new(activations, &labels, 2, 0);
//! let CtcLoss { losses, gradient, .. } = ops.ctc_loss(&batch, &mut CtcWorkspace::default())?;
//! assert!((losses[0].unwrap() + 0.75_f64.ln()).abs() < 1e-6);
//! // A repeated label needs a blank between its two, and so three frames.
//! assert!(losses[1].is_err() && gradient.to_vec()?[4..] == [0.0; 4]);
//! # Ok::<(), sayso::Error>(())
//! ```
//!
//! # Errors
//! Every method gives [`Error::Input`] with the requirement that its arguments fail, or with the
//! memory that it would need. [`Error::Device`] means that the GPU is missing or has failed.

mod array;
mod ctc;
mod pack;
mod rank;
mod sample;
mod top_k;

use std::ffi::c_void;
use std::fmt::{self, Debug, Display};
use std::sync::Arc;

pub use half::f16;

use crate::cuda::{Gpu, Operations, Queue};
pub use crate::support::ragged::Ragged;
use crate::{Device, Error, Result};
pub use array::{Array, Element, Float};
pub use ctc::{Activations, CtcBatch, CtcFailure, CtcLoss, CtcWorkspace, QueuedCtcLoss};
pub use pack::Padded;
pub use sample::Sampling;
pub use top_k::{BeamStep, Beams, TopK};

/// The limit on the number of rows, and on the number of values in one row.
const MAX_LEN: usize = i32::MAX as usize;

/// The operations on one device. Clones share it, and its arrays.
///
/// On a GPU, work is queued in order, and only what returns values to the host waits for it.
#[derive(Clone)]
pub struct Ops {
    cuda: Option<Arc<Operations>>,
}

impl Debug for Ops {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ops").field("device", &self.device()).finish_non_exhaustive()
    }
}

impl Ops {
    /// Opens the device. It needs no model.
    pub fn new(device: Device) -> Result<Self> {
        Ok(Self { cuda: Gpu::choose(device)?.map(Operations::new).transpose()?.map(Arc::new) })
    }

    /// Returns the same operations, which queue their work on another library's CUDA `stream`. They have arrays
    /// of their own. Null is the default stream, and the CPU ignores it.
    ///
    /// # Safety
    /// The `stream` must be a `cudaStream_t` of this device, and must outlive the result and all its arrays.
    #[must_use]
    pub unsafe fn on_stream(&self, stream: *mut c_void) -> Self {
        let moved = |cuda: &Operations| {
            // SAFETY: the caller guarantees the stream.
            let queue = unsafe { Queue::borrowed(&cuda.gpu, stream) };
            Arc::new(Operations { queue, ..cuda.clone() })
        };
        Self { cuda: self.cuda.as_deref().map(moved) }
    }

    /// Returns the name of the device in use.
    pub fn device(&self) -> &str {
        self.cuda.as_ref().map_or("cpu", |cuda| &cuda.gpu.name)
    }

    /// Waits for the work that is queued.
    pub fn synchronize(&self) -> Result<()> {
        self.cuda.as_ref().map_or(Ok(()), |cuda| cuda.queue.synchronize())
    }
}

fn require(holds: bool, argument: &str, requirement: impl Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::input(argument, requirement)) }
}
