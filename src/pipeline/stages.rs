//! One model's encoder and decoder on one device, and what each of them does with a batch.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use ciborium::Value;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::job::{ChannelLink, ChannelState, Job, Reply, StageState, Transfer};
use super::{Decoder, DecoderState, Encoder, EncoderOutput, EncoderState, Failure};
use crate::Result;
use crate::acoustic::Fill;
use crate::batch::{Batch, Lane};
use crate::model::{Dimensions, VOICE_WIDTH};
use crate::search::{Chunk, Frontier, PhraseTrie, SearchLane, Space, Then};
use crate::support::units::ChannelId;

/// The decoder actor's share of a batch.
pub(super) type DecodeTask = Box<dyn FnOnce() + Send>;

/// A [`StagePair`] of any types.
pub(crate) trait Stages: Send + Sync {
    /// Runs the encoder on a batch, and returns what is left to do. If the stages have failed, the
    /// jobs' channels are woken instead, and then find the failure.
    fn encode(self: Arc<Self>, jobs: Vec<Job>) -> Option<DecodeTask>;

    /// Reads and checks a channel's state from a snapshot. Also returns the decoder's frontier.
    fn deserialise(
        &self,
        state: &SerialisedState,
        bounds: StateBounds,
    ) -> Result<(ChannelState, Frontier), StateFault>;

    /// A batch is full once it has this many frames.
    fn batch_frames(&self) -> usize;

    /// The number of channels that the stages hold state for.
    fn resident_channels(&self) -> usize;

    fn failure(&self) -> &Failure;
}

/// A [`ChannelState`] as a snapshot holds it.
#[derive(Serialize, Deserialize)]
pub(crate) struct SerialisedState {
    pub encoder: Value,
    pub decoder: Value,
}

/// What a state from a snapshot must agree with.
pub(crate) struct StateBounds<'a> {
    pub size: &'a Dimensions,
    pub fill: Fill,
    pub space: &'a Space,
    /// The phrases that the channel's latest window was searched with.
    pub phrases: Option<Arc<PhraseTrie>>,
}

pub(crate) enum StateFault {
    /// It comes from a wider search than the space allows.
    TooLarge,
    Damaged,
}

pub(crate) struct StagePair<E, D> {
    /// Each stage is locked only by its own actor, or for a [rehearsal](super::rehearse).
    encoder: Mutex<(E, FxHashSet<ChannelId>)>,
    decoder: Mutex<D>,
    batch_frames: usize,
    resident_channels: AtomicUsize,
    failure: Arc<Failure>,
}

/// A batch between the encoder and the decoder.
struct Encoded<T> {
    /// `None` if no job had a window.
    output: Option<T>,
    lanes: Vec<SearchLane>,
    /// The channel of each lane.
    links: Vec<Arc<ChannelLink>>,
    /// The index of each window that wants voice vectors, and its rows from the first that is searched.
    voice_rows: Vec<(usize, Range<usize>)>,
    /// The decoder's states that are yet to be loaded.
    arriving: Vec<(Arc<ChannelLink>, Box<dyn StageState>)>,
    /// The encoder's states that have been saved, and wait for the decoder's.
    leaving: Vec<(Arc<ChannelLink>, Box<dyn StageState>)>,
    closing: Vec<ChannelId>,
}

impl ChannelState {
    pub fn serialise(&self) -> SerialisedState {
        SerialisedState { encoder: self.encoder.to_value(), decoder: self.decoder.to_value() }
    }
}

impl<E: Encoder, D: Decoder<Input = E::Output>> StagePair<E, D> {
    pub fn shared(
        encoder: E,
        decoder: D,
        batch_frames: usize,
        failure: Arc<Failure>,
    ) -> Arc<dyn Stages> {
        Arc::new(Self {
            encoder: Mutex::new((encoder, FxHashSet::default())),
            decoder: Mutex::new(decoder),
            batch_frames,
            resident_channels: AtomicUsize::new(0),
            failure,
        })
    }

    fn run_encoder(&self, jobs: Vec<Job>) -> Result<Encoded<E::Output>> {
        let (encoder, resident) = &mut *lock(&self.encoder);
        let (mut batch, mut encoded) = (Batch::default(), Encoded::new());
        for mut job in jobs {
            let (link, channel) = (job.link.clone(), job.link.id);
            match job.transfer.take() {
                Some(Transfer::In(fill, state)) => {
                    encoder.load(channel, fill, downcast(state.encoder))?;
                    encoded.arriving.push((link.clone(), state.decoder));
                }
                Some(Transfer::Out(fill)) => {
                    encoded.leaving.push((link.clone(), Box::new(encoder.save(channel, fill)?)));
                }
                None => {}
            }
            resident.insert(channel);
            encoded.closing.extend(job.closes.then_some(channel));
            if job.windows.is_empty() {
                continue;
            }
            let first_row = encoded.lanes.last().map_or(0, |lane| lane.rows.end);
            encoded.lanes.push(search_lane(&job, first_row));
            let Job { windows, closes, .. } = job;
            let ChannelLink { left_frames, wants_voices, .. } = *link;
            batch.lanes.push(Lane { channel, left_frames, windows, closes, wants_voices });
            encoded.links.push(link);
        }
        if !batch.lanes.is_empty() {
            encoded.voice_rows = voice_rows(&batch);
            encoded.output = Some(encoder.advance(&batch)?);
        }
        for channel in &encoded.closing {
            encoder.close(*channel);
            resident.remove(channel);
        }
        if resident.is_empty() {
            encoder.rest();
        }
        self.resident_channels.store(resident.len(), Relaxed);
        Ok(encoded)
    }

    fn run_decoder(&self, encoded: Encoded<E::Output>) -> Result<()> {
        let Encoded { output, lanes, links, voice_rows, arriving, leaving, closing } = encoded;
        let mut decoder = lock(&self.decoder);
        for (link, state) in arriving {
            decoder.load(link.id, &link.space, downcast(state))?;
        }
        for (link, encoder) in leaving {
            let state = ChannelState { encoder, decoder: Box::new(decoder.save(link.id)?) };
            link.reply(Reply::Saved(state));
        }
        if let Some(output) = output {
            let mut outcomes = decoder.advance(&lanes, &output)?;
            if !voice_rows.is_empty() {
                output.with_voices(|values| {
                    for (window, rows) in voice_rows {
                        outcomes[window].voices =
                            values[rows.start * VOICE_WIDTH..rows.end * VOICE_WIDTH].into();
                    }
                })?;
            }
            let now = Instant::now();
            let links = links.iter().zip(&lanes);
            let links = links.flat_map(|(link, lane)| std::iter::repeat_n(link, lane.chunks.len()));
            links
                .zip(outcomes)
                .for_each(|(link, outcome)| link.reply(Reply::Searched(outcome, now)));
        }
        closing.into_iter().for_each(|channel| decoder.close(channel));
        Ok(())
    }
}

impl<E: Encoder, D: Decoder<Input = E::Output>> Stages for StagePair<E, D> {
    fn encode(self: Arc<Self>, jobs: Vec<Job>) -> Option<DecodeTask> {
        let links = Vec::from_iter(jobs.iter().map(|job| job.link.clone()));
        let wake_all = move || links.iter().for_each(|link| link.waker.wake());
        let Ok(encoded) = self.failure.guard("encoder", || self.run_encoder(jobs)) else {
            wake_all();
            return None;
        };
        Some(Box::new(move || {
            if self.failure.guard("search", || self.run_decoder(encoded)).is_err() {
                wake_all();
            }
        }))
    }

    fn deserialise(
        &self,
        state: &SerialisedState,
        bounds: StateBounds,
    ) -> Result<(ChannelState, Frontier), StateFault> {
        let StateBounds { size, fill, space, phrases } = bounds;
        let encoder: E::State = state.encoder.deserialized().map_err(|_| StateFault::Damaged)?;
        let mut decoder: D::State =
            state.decoder.deserialized().map_err(|_| StateFault::Damaged)?;
        decoder.frontier().phrases = phrases;
        if !decoder.fits(space) {
            return Err(StateFault::TooLarge);
        }
        if !(encoder.is_valid(size, fill) && decoder.is_valid(space)) {
            return Err(StateFault::Damaged);
        }
        let frontier = decoder.frontier().clone();
        Ok((ChannelState { encoder: Box::new(encoder), decoder: Box::new(decoder) }, frontier))
    }

    fn batch_frames(&self) -> usize {
        self.batch_frames
    }

    fn resident_channels(&self) -> usize {
        self.resident_channels.load(Relaxed)
    }

    fn failure(&self) -> &Failure {
        &self.failure
    }
}

impl<T> Encoded<T> {
    fn new() -> Self {
        Self {
            output: None,
            lanes: vec![],
            links: vec![],
            voice_rows: vec![],
            arriving: vec![],
            leaving: vec![],
            closing: vec![],
        }
    }
}

/// Describes a job to the decoder. Its windows' frames are the rows from `first_row` on.
fn search_lane(Job { link, windows, phrases, .. }: &Job, first_row: usize) -> SearchLane {
    let (mut row, mut chunks) = (first_row, Vec::new());
    for (window, phrases) in windows.iter().zip(phrases) {
        let rows = row + window.searched.start..row + window.searched.end;
        row += window.signal.frames();
        let then = match (window.is_last, link.wants_partials) {
            (true, _) => Then::Finish,
            (false, true) => Then::Peek { end_row: row },
            (false, false) => Then::Wait,
        };
        chunks.push(Chunk { rows, phrases: phrases.clone(), then });
    }
    SearchLane {
        channel: link.id,
        space: link.space.clone(),
        rows: first_row..row,
        chunks,
        wants_shortlists: link.wants_shortlists,
    }
}

fn voice_rows(batch: &Batch) -> Vec<(usize, Range<usize>)> {
    let windows =
        batch.lanes.iter().flat_map(|lane| lane.windows.iter().map(move |window| (lane, window)));
    let (mut row, mut wanted) = (0, Vec::new());
    for (index, (lane, window)) in windows.enumerate() {
        let rows = row + window.searched.start..row + window.signal.frames();
        row = rows.end;
        wanted.extend(lane.wants_voices.then_some((index, rows)));
    }
    wanted
}

pub(super) fn lock<T>(stage: &Mutex<T>) -> MutexGuard<'_, T> {
    stage.lock().expect("a stage that has panicked is not used again")
}

fn downcast<T: Any>(state: Box<dyn StageState>) -> T {
    *(state as Box<dyn Any>).downcast().expect("a state returns to the stages that it came from")
}
