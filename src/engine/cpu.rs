//! The actors of the CPU back end.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_channel::{Receiver, Sender, bounded};
use tracing::warn;

use super::batcher::{self, Work};
use super::pipeline::{Job, Pipeline};
use super::ticket::{Ticket, attach_shortlists, reply_all, search_lanes};
use super::transfer::{Transfer, Way};
use crate::acoustic::Positions;
use crate::acoustic::cpu::{Encoder, Isa, Predictor};
use crate::features::{FeatureExtractor, Statistics};
use crate::model::ModelFile;
use crate::search::transducer::{Beams, Task, run_on_cpu};
use crate::search::{self, Search};
use crate::{Config, Result};

/// Enough rows that reading the weights is a small part of a step, and few enough that a layer's
/// activations stay in the cache.
const BATCH_FRAMES: usize = 384;
const QUEUED_JOBS: usize = 8;
/// More than can speak at once, since a silent stream costs only its 25 MB.
const STREAMS_PER_THREAD: usize = 32;
/// One thread decodes audio for at least this many that run the network.
const THREADS_PER_READER: usize = 8;

pub(super) fn start(config: &Config, model: &ModelFile, positions: Positions) -> Result<Pipeline> {
    let (isa, size) = (Isa::chosen()?, model.dimensions());
    if isa.is_portable() {
        warn!("without AVX2 or NEON dot products, transcription is very slow");
    }
    let mut encoder = Encoder::new(model, positions, isa, config.threads)?;
    let (predictor, threads) = (Predictor::new(model, &encoder)?, encoder.threads());
    let batch_frames = if config.batch_frames == 0 { BATCH_FRAMES } else { config.batch_frames };

    let device = format!("cpu ({threads} threads, {}, {})", isa.name(), model.precision());
    let (mut pipeline, to_features) = Pipeline::new(device, QUEUED_JOBS);
    pipeline.readers = threads.div_ceil(THREADS_PER_READER);
    pipeline.most_streams = threads * STREAMS_PER_THREAD;

    let (from_features, to_batcher) = bounded(QUEUED_JOBS);
    let (from_batcher, to_scoring) = bounded(0);
    let (from_scoring, to_search) = bounded(1);
    let (resident, actors) = (pipeline.resident_channels.clone(), &mut pipeline.actors);
    actors.spawn("features", move || {
        extract_features(&FeatureExtractor::new(size.mel_bins), &to_features, &from_features);
        Ok(())
    })?;
    actors.spawn("batcher", move || {
        batcher::run(&to_batcher, &from_batcher, batch_frames);
        Ok(())
    })?;
    actors.spawn("scoring", move || {
        for Work { batch, tags, mut transfers } in &to_scoring {
            for Transfer { channel, state, way, .. } in &mut transfers {
                match way {
                    Way::In => encoder.load(*channel, &state.context),
                    Way::Out(_) => state.context = encoder.save(*channel),
                }
            }
            let (tickets, features): (Vec<Ticket>, Vec<Vec<f32>>) = tags.into_iter().unzip();
            let logits = encoder.encode(&batch, &features);
            resident.store(encoder.channels(), Relaxed);
            if from_scoring.send((batch, logits, tickets, transfers)).is_err() {
                break;
            }
        }
        Ok(())
    })?;
    let (mut search, mut beams) = (Search::default(), Beams::default());
    actors.spawn("search", move || {
        for (batch, logits, tickets, transfers) in &to_search {
            for mut transfer in transfers {
                let Transfer { channel, state, way, .. } = &mut transfer;
                match way {
                    Way::In => search.load(*channel, std::mem::take(&mut state.frontier)),
                    Way::Out(_) => state.frontier = search.save(*channel),
                }
                transfer.finish(&mut beams);
            }
            let lanes = search_lanes(&batch, &tickets);
            let outcomes = if let Some(predictor) = &predictor {
                beams.advance(&lanes, |tasks| {
                    predictor.pool.install(|| transduce(predictor, tasks, &logits));
                    Ok(())
                })?
            } else {
                let scores = search::select(&lanes, &logits, size.output_width());
                let mut outcomes = search.advance(&lanes, &scores);
                attach_shortlists(&tickets, &lanes, &scores, &mut outcomes);
                outcomes
            };
            reply_all(tickets, outcomes);
            for channel in batch.closed_channels() {
                search.close(channel);
                beams.close(channel);
            }
        }
        Ok(())
    })?;
    Ok(pipeline)
}

fn transduce(predictor: &Predictor, tasks: &mut [Task], frames: &[f32]) {
    let width = predictor.size.width;
    run_on_cpu(tasks, |queries| {
        let behind = queries.iter_mut().filter_map(|query| Some((&mut *query.state, query.label?)));
        predictor.predict(&mut Vec::from_iter(behind));
        predictor.join(queries.iter().map(|it| (&*it.state, &frames[it.row * width..][..width])))
    });
}

/// Features need no batch, so they come before the batcher, where they delay no other window.
fn extract_features(
    extractor: &FeatureExtractor,
    jobs: &Receiver<Job>,
    out: &Sender<Job<(Ticket, Vec<f32>)>>,
) {
    let mut channels = HashMap::<_, Statistics>::new();
    for Job { lane, tags, group, mut transfer, .. } in jobs {
        let past = channels.entry(lane.channel).or_default();
        if let Some(transfer) = &mut transfer {
            // Either way, the side that it leaves needs it no more.
            std::mem::swap(past, &mut transfer.state.statistics);
        }
        let features = lane.windows.iter().map(|window| extractor.extract(&window.signal, past));
        let tags = tags.into_iter().zip(features).collect();
        if lane.closes {
            channels.remove(&lane.channel);
        }
        if out.send(Job { lane, tags, group, transfer, seat: None }).is_err() {
            return;
        }
    }
}
