//! Scores that were stored need no encoder, so they enter the pipeline at the decoder actor.

use std::sync::{Arc, Mutex};

use crossbeam_channel::{Receiver, bounded};

use super::stages::lock;
use super::{Decoder, Failure, Pipeline};
use crate::Result;
use crate::search::{Outcome, SearchLane};

/// A [`ScoreDecoder`] of any type.
pub(crate) trait StoredStages: Send {
    /// Puts a batch's scores on the device. They are `[rows, labels]`, for the `lanes` in order.
    fn prepare(
        &self,
        lanes: Vec<SearchLane>,
        scores: Vec<f32>,
        labels: usize,
    ) -> Result<StoredBatch>;
}

/// A decoder, and the function that turns scores with so many labels into its input.
pub(crate) struct ScoreDecoder<D, U> {
    decoder: Arc<(Mutex<D>, Failure)>,
    upload: U,
}

/// A batch that is ready for its decoder. It can be decoded any number of times.
pub(crate) struct StoredBatch(Arc<dyn Fn() -> Result<Vec<Outcome>> + Send + Sync>);

impl<D: Decoder, U: Fn(Vec<f32>, usize) -> Result<D::Input>> ScoreDecoder<D, U> {
    pub fn new(decoder: D, upload: U) -> Self {
        Self { decoder: Arc::new((Mutex::new(decoder), Failure::default())), upload }
    }
}

impl<D: Decoder<Input: Sync>, U: Fn(Vec<f32>, usize) -> Result<D::Input> + Send> StoredStages
    for ScoreDecoder<D, U>
{
    fn prepare(
        &self,
        lanes: Vec<SearchLane>,
        scores: Vec<f32>,
        labels: usize,
    ) -> Result<StoredBatch> {
        let (input, shared) = ((self.upload)(scores, labels)?, self.decoder.clone());
        Ok(StoredBatch(Arc::new(move || {
            let (decoder, failure) = &*shared;
            failure.guard("search", || lock(decoder).advance(&lanes, &input))
        })))
    }
}

impl StoredBatch {
    /// Waits until the decoder actor has begun the batch, and returns where its outcomes will come.
    pub fn start(&self, pipeline: &Pipeline) -> Receiver<Result<Vec<Outcome>>> {
        let (decode, (sender, outcomes)) = (self.0.clone(), bounded(1));
        pipeline.decode(Box::new(move || _ = sender.send(decode())));
        outcomes
    }
}
