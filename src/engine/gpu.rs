//! The actors of the CUDA back end. Features and scores never leave the device.
//!
//! The scoring actor only queues work, and the search actor waits for it on a queue of its own. So
//! the next batch is copied in and queued while this one runs.

use std::thread::available_parallelism;

use crossbeam_channel::bounded;

use super::batcher;
use super::pipeline::{Actors, Pipeline};
use super::ticket::{reply_all, search_lanes};
use crate::acoustic::Positions;
use crate::cuda::{Encoder, Gpu, Search, Shortlister};
use crate::model::ModelFile;
use crate::{Config, Result};

/// 22 minutes of audio, whose activations take about 2 GB.
const BATCH_FRAMES: usize = 16_000;
const QUEUED_JOBS: usize = 128;

pub(super) fn start(
    gpu: &Gpu,
    config: &Config,
    model: &ModelFile,
    positions: Positions,
) -> Result<Pipeline> {
    let mut encoder = Encoder::new(gpu, model, positions)?;
    let (shortlister, mut search) = (Shortlister::new(gpu)?, Search::new(gpu)?);
    let batch_frames = if config.batch_frames == 0 { BATCH_FRAMES } else { config.batch_frames };

    let (jobs, to_batcher) = bounded(QUEUED_JOBS);
    let (from_batcher, to_scoring) = bounded::<batcher::Tagged<_>>(0);
    let (from_scoring, to_search) = bounded(0);
    let mut actors = Actors::new();
    actors.spawn("batcher", move || {
        batcher::run(&to_batcher, &from_batcher, batch_frames);
        Ok(())
    })?;
    actors.spawn("scoring", move || {
        for (batch, tickets) in &to_scoring {
            let lanes = search_lanes(&batch, &tickets);
            let scores = shortlister.select(&lanes, &encoder.encode(&batch)?)?;
            if from_scoring.send((batch, lanes, scores, tickets)).is_err() {
                break;
            }
        }
        Ok(())
    })?;
    actors.spawn("search", move || {
        for (batch, lanes, scores, tickets) in &to_search {
            reply_all(tickets, search.advance(&lanes, &scores)?);
            batch.closed_channels().for_each(|channel| search.close(channel));
        }
        Ok(())
    })?;

    let readers = available_parallelism().map_or(1, usize::from);
    Ok(Pipeline { jobs, actors, device: format!("cuda ({}, bf16)", gpu.name), readers })
}
