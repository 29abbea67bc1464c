//! The actors of the CUDA back end. Features and scores never leave the device.
//!
//! The scoring actor only queues work, and the search actor waits for it on a queue of its own. So
//! the next batch is copied in and queued while this one runs.

use std::sync::atomic::Ordering::Relaxed;
use std::thread::available_parallelism;

use crossbeam_channel::bounded;
use cudarc::driver::CudaEvent;

use super::batcher::{self, Work};
use super::pipeline::Pipeline;
use super::ticket::{Ticket, attach_shortlists, reply_all, search_lanes};
use super::transfer::{Transfer, Way};
use crate::acoustic::Positions;
use crate::cuda::{Encoder, Gpu, Logits, Predictor, Scores, Search, Shortlister};
use crate::model::ModelFile;
use crate::search::Space;
use crate::search::transducer::Beams;
use crate::{Config, Result};

/// 80 minutes of audio. The network needs only a quarter of that to run at full speed, but each
/// batch's search lasts as long as its hardest utterance, and slows the next batch meanwhile.
const MOST_BATCH_FRAMES: usize = 60_000;
/// The share of the free memory that a batch may take.
const BATCH_SHARE: usize = 12;
/// A kernel that has begun is not interrupted, so those of the background must be short.
const BACKGROUND_BATCH_FRAMES: usize = 2000;
const QUEUED_JOBS: usize = 128;
/// What is set aside for activations, for each frame of a batch.
const BYTES_PER_FRAME: usize = 100_000;
/// The search's two states for a channel, and its phrases.
const SEARCH_BYTES_PER_CHANNEL: usize = 1 << 20;

/// What the scoring actor leaves on the device for the search.
enum Scored {
    Shortlists(Scores),
    Frames(Logits, CudaEvent),
}

pub(super) fn start(
    gpu: &Gpu,
    config: &Config,
    model: &ModelFile,
    positions: Positions,
    space: &Space,
) -> Result<Pipeline> {
    let fp8 = config.fp8 && gpu.has_fp8();
    let mut encoder = Encoder::new(gpu, model, positions, fp8)?;
    let (shortlister, mut search) = (Shortlister::new(gpu)?, Search::new(gpu)?);
    let (mut predictor, mut beams) =
        (Predictor::new(gpu, model, &encoder, space)?, Beams::default());
    let is_transducer = predictor.is_some();
    let free_bytes = gpu.memory()?.0;
    let batch_frames = match config.batch_frames {
        _ if gpu.gives_way => BACKGROUND_BATCH_FRAMES,
        0 => (free_bytes / BATCH_SHARE / BYTES_PER_FRAME)
            .clamp(BACKGROUND_BATCH_FRAMES, MOST_BATCH_FRAMES),
        frames => frames,
    };

    let (mut pipeline, to_batcher) = Pipeline::new(
        format!("cuda ({}, {})", gpu.name, if fp8 { "bf16 and fp8" } else { "bf16" }),
        QUEUED_JOBS,
    );
    // An eighth stays free for graphs and for the search's workspace.
    let room = (free_bytes / 8 * 7).saturating_sub(batch_frames * BYTES_PER_FRAME);
    let channel_bytes = encoder.channel_bytes(config.live_window.left_frames);
    pipeline.most_streams = (room / (channel_bytes + SEARCH_BYTES_PER_CHANNEL)).max(1);
    pipeline.readers = available_parallelism().map_or(1, usize::from);
    pipeline.has_own_memory = true;

    let (from_batcher, to_scoring) = bounded::<Work<Ticket>>(0);
    let (from_scoring, to_search) = bounded(0);
    let (resident, actors) = (pipeline.resident_channels.clone(), &mut pipeline.actors);
    actors.spawn("batcher", move || {
        batcher::run(&to_batcher, &from_batcher, batch_frames);
        Ok(())
    })?;
    actors.spawn("scoring", move || {
        for Work { batch, tags: tickets, mut transfers } in &to_scoring {
            for Transfer { channel, fill, state, way, .. } in &mut transfers {
                match way {
                    Way::In => encoder.load(*channel, *fill, &state.statistics, &state.context)?,
                    Way::Out(_) => {
                        (state.statistics, state.context) = encoder.save(*channel, *fill)?
                    }
                }
            }
            let lanes = search_lanes(&batch, &tickets);
            let logits = encoder.encode(&batch)?;
            let scores = match is_transducer {
                true => logits.ready().map(|ready| Scored::Frames(logits, ready))?,
                false => Scored::Shortlists(shortlister.select(&lanes, &logits)?),
            };
            resident.store(encoder.channels(), Relaxed);
            if from_scoring.send((batch, lanes, scores, tickets, transfers)).is_err() {
                break;
            }
        }
        Ok(())
    })?;
    actors.spawn("search", move || {
        for (batch, lanes, scores, tickets, transfers) in &to_search {
            for mut transfer in transfers {
                let Transfer { channel, space, state, way, .. } = &mut transfer;
                match way {
                    Way::In => search.load(*channel, space, std::mem::take(&mut state.frontier))?,
                    Way::Out(_) => state.frontier = search.save(*channel)?,
                }
                transfer.finish(&mut beams);
            }
            let outcomes = match scores {
                Scored::Shortlists(scores) => {
                    let mut outcomes = search.advance(&lanes, &scores)?;
                    if tickets.iter().any(|ticket| ticket.wants_shortlists) {
                        let scores = search.read_scores(&lanes, &scores)?;
                        attach_shortlists(&tickets, &lanes, &scores, &mut outcomes);
                    }
                    outcomes
                }
                Scored::Frames(frames, ready) => {
                    let predictor = predictor.as_mut().expect("frames are for a transducer");
                    predictor.wait_for(&ready)?;
                    beams.advance(&lanes, |tasks| predictor.finish(tasks, &frames))?
                }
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
