//! A model on the device: its weights and its kernels, which all its encoders and decoders share.

use std::cell::Cell;
use std::f64::consts::TAU;

use super::dense::{Dense, Uploader};
use super::encoder_kernels::{self, EncoderKernels};
use super::first_product::FirstProduct;
use super::quantiser::Quantiser;
use super::{Buffer, Gpu, Queue};
use crate::Result;
use crate::features::{FFT_LEN, MelFilters, hann_window};
use crate::model::{Dimensions, ModelFile, Network, Transducer};

/// Nothing in it changes after loading, so any queue may read it. An owner must synchronise its
/// queue before it drops its reference.
pub(crate) struct CudaWeights {
    pub(super) size: Dimensions,
    pub(super) network: Network<Dense, Buffer<f32>>,
    pub(super) transducer: Option<Transducer<Dense, Buffer<f32>>>,
    pub(super) mel: MelTables,
    pub(super) kernels: EncoderKernels,
    /// It is there if any layer is in int8.
    pub(super) first_product: Option<FirstProduct>,
    bytes: usize,
}

/// The constants of `log_mel`.
pub(super) struct MelTables {
    pub hann: Buffer<f32>,
    pub twiddles: Buffer<[f32; 2]>,
    pub filter_starts: Buffer<u32>,
    pub filter_offsets: Buffer<u32>,
    pub filter_weights: Buffer<f32>,
}

impl CudaWeights {
    /// The card must have FP8 if that is asked for.
    pub fn load(gpu: &Gpu, model: &ModelFile, fp8: bool) -> Result<Self> {
        let (queue, size) = (&Queue::new(gpu)?, model.dimensions());
        let module = encoder_kernels::program(&size).load(gpu)?;
        let uploader = Uploader {
            model,
            queue,
            dequantise: module.kernel("dequantise")?,
            bytes: Cell::new(0),
            bulk: Default::default(),
        };
        let mut network = Network::load(&size, &uploader)?;
        let load_joint = |joint| Transducer::load(&joint, size.labels, &uploader);
        let transducer = size.transducer.map(load_joint).transpose()?;
        // SAFETY: the two networks hold all the buffers.
        unsafe { uploader.bulk.take().run(gpu, queue)? };
        let first_product = if fp8 { FirstProduct::new(gpu, &size)? } else { None };
        if fp8 {
            let quantiser = Quantiser::new(queue, &module, first_product.is_some())?;
            network.layers.iter_mut().try_for_each(|layer| quantiser.layer(layer))?;
        }

        let weights = Self {
            size,
            network,
            transducer,
            mel: MelTables::new(queue, size.mel_bins)?,
            kernels: EncoderKernels::new(gpu, &module, &size)?,
            first_product,
            bytes: uploader.bytes.get(),
        };
        queue.synchronize().map(|()| weights)
    }

    /// Returns its peak use of memory, which is before its layers are converted to eight bits.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl MelTables {
    fn new(queue: &Queue, mel_bins: usize) -> Result<Self> {
        let twiddle = |index: usize| {
            let (sine, cosine) = (-TAU * index as f64 / FFT_LEN as f64).sin_cos();
            [cosine as f32, sine as f32]
        };
        let filters = MelFilters::new(mel_bins);
        Ok(Self {
            hann: queue.upload(&hann_window()[..])?,
            twiddles: queue.upload(&Vec::from_iter((0..FFT_LEN / 2).map(twiddle)))?,
            filter_starts: queue.upload(&filters.starts)?,
            filter_offsets: queue.upload(filters.weights.offsets())?,
            filter_weights: queue.upload(filters.weights.values())?,
        })
    }
}
