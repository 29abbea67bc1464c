//! The actors of the CUDA back end. Features and scores never leave the device.
//!
//! The scoring actor only queues work, and the search actor waits for it on a queue of its own. So
//! the next batch is copied in and queued while this one runs.

use std::thread::available_parallelism;

use crossbeam_channel::bounded;

use super::pipeline::{Actors, Pipeline, reply_all};
use super::{Blueprint, batcher};
use crate::Result;
use crate::cuda::{Encoder, Gpu, Search, Shortlister};

/// 22 minutes of audio, whose activations take about 2 GB.
const BATCH_FRAMES: usize = 16_000;
const QUEUED_JOBS: usize = 128;

pub(super) fn start(gpu: &Gpu, blueprint: Blueprint) -> Result<Pipeline> {
    let Blueprint { config, model, positions, shortlist, space, limits } = blueprint;
    let mut encoder = Encoder::new(gpu, &model, positions)?;
    let shortlister = Shortlister::new(gpu)?;
    let mut search = Search::new(gpu, &space, limits)?;
    let batch_frames = if config.batch_frames == 0 { BATCH_FRAMES } else { config.batch_frames };

    let (jobs, to_batcher) = bounded(QUEUED_JOBS);
    let (from_batcher, to_scoring) = bounded(0);
    let (from_scoring, to_search) = bounded(0);
    let mut actors = Actors::new();
    actors.spawn("batcher", move || {
        batcher::run(&to_batcher, &from_batcher, batch_frames);
        Ok(())
    })?;
    actors.spawn("scoring", move || {
        for (batch, replies) in &to_scoring {
            let scores = shortlister.select(&shortlist, &encoder.encode(&batch)?)?;
            if from_scoring.send((batch, scores, replies)).is_err() {
                break;
            }
        }
        Ok(())
    })?;
    actors.spawn("search", move || {
        for (batch, scores, replies) in &to_search {
            reply_all(replies, search.advance(&batch.search_lanes(), &scores)?);
        }
        Ok(())
    })?;

    let readers = available_parallelism().map_or(1, usize::from);
    Ok(Pipeline { jobs, actors, device: format!("cuda ({}, bf16)", gpu.name), readers })
}
