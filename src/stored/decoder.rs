//! Runs many stored utterances through the search, and writes their hypotheses on other threads.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread::{self, ScopedJoinHandle};

use crossbeam_channel::{Receiver, Sender, bounded};
use rustc_hash::FxHashMap;

use super::StoredScores;
use crate::device::Runtime;
use crate::hypothesis::{HypothesisWriter, Step, WriterOptions};
use crate::model::Vocabulary;
use crate::pipeline::{Pipeline, StoredBatch, StoredStages};
use crate::resources::{Phrases, Resources};
use crate::search::{Chunk, Outcome, SearchLane, Then};
use crate::support::units::{ChannelId, SAMPLE_RATE, seconds};
use crate::{Config, Error, Event, Mode, Priority, Result, Segment, Transcript};

/// Outcomes, each with the index of its utterance and its step.
type Searched<'a> = Vec<(usize, &'a Step, Outcome)>;

pub(crate) struct StoredDecoder {
    resources: Arc<Resources>,
    options: WriterOptions,
    /// The number of frames in one step. Without partials, an utterance is one step.
    chunk_frames: usize,
    /// These run side by side, each on a decoder actor of its own.
    searches: Vec<(Box<dyn StoredStages>, Arc<Pipeline>)>,
    device: String,
    runtime: Arc<Runtime>,
}

#[derive(Clone)]
pub(crate) struct StoredUtterance<'a> {
    pub scores: &'a StoredScores,
    pub phrases: Option<Arc<Phrases>>,
}

/// The batches of some utterances, with their scores on the device. It can be run many times.
pub(crate) struct StoredPlan<'a> {
    utterances: &'a [StoredUtterance<'a>],
    /// The batches of each search that is used.
    shares: Vec<Vec<PlannedStep>>,
}

struct PlannedStep {
    /// For each lane, the index of its utterance and what the writer needs to know of its chunk.
    lanes: Vec<(usize, Step)>,
    batch: StoredBatch,
}

impl StoredDecoder {
    pub fn new(config: &Config, resources: Arc<Resources>, options: WriterOptions) -> Result<Self> {
        let runtime = Runtime::of(config.all_devices()[0], config.threads, 0)?;
        let (stages, device) = runtime.backend().stored_stages()?;
        let chunk_frames =
            if options.writes_partials { config.live_window.chunk_frames } else { usize::MAX };
        let pipeline = |index| match index {
            0 => runtime.pipeline(Priority::Normal),
            _ => Pipeline::start(Priority::Normal, 0, 0).map(Arc::new),
        };
        let searches = stages.into_iter().enumerate().map(|(at, own)| Ok((own, pipeline(at)?)));
        let searches = searches.collect::<Result<_>>()?;
        Ok(Self { resources, options, chunk_frames, searches, device, runtime })
    }

    /// For a model that has this `vocabulary`, and frames of `frame_ms`.
    pub fn for_labels(
        config: &Config,
        vocabulary: Vocabulary,
        frame_ms: u16,
        mode: Mode,
    ) -> Result<Self> {
        if config.stream_diarisation().needs_voices() {
            return Err(Error::Config(
                "stored scores hold no voices, so speakers cannot be told apart".into(),
            ));
        }
        let samples_per_frame = u64::from(frame_ms) * u64::from(SAMPLE_RATE / 1000);
        let options =
            WriterOptions { samples_per_frame, cuts: false, ..WriterOptions::new(config, mode) };
        Self::new(config, Arc::new(Resources::for_ctc(config, vocabulary)?), options)
    }

    pub fn resources(&self) -> &Arc<Resources> {
        &self.resources
    }

    pub fn device(&self) -> String {
        self.device.clone()
    }

    /// Returns how many utterances it takes to keep the device busy. A step lasts as long as its
    /// hardest utterance.
    pub fn lanes(&self) -> usize {
        self.runtime.backend().traits().stored_lanes
    }

    pub fn seconds(&self, scores: &StoredScores) -> f64 {
        seconds(scores.frames() as u64 * self.options.samples_per_frame)
    }

    /// Divides the utterances among the searches, and into batches. `lanes` is the total for all the searches.
    pub fn plan<'a>(
        &self,
        utterances: &'a [StoredUtterance<'a>],
        lanes: usize,
    ) -> Result<StoredPlan<'a>> {
        let frames = |index: &usize| utterances[*index].scores.frames();
        let mut order = Vec::from_iter(0..utterances.len());
        order.sort_by_key(frames);
        // A search with few lanes is less efficient, so each is filled before another is used.
        let count = (self.searches.len() * lanes / self.lanes()).clamp(1, self.searches.len());
        // Each search gets utterances of like length, and an equal part of all the frames.
        let (all, mut before) = (order.iter().map(frames).sum::<usize>() + 1, 0);
        let mut waiting = vec![Vec::new(); count];
        for index in order {
            waiting[before * count / all].push(index);
            before += frames(&index);
        }
        let share = |((stages, _), waiting): (&(Box<dyn StoredStages>, _), _)| {
            self.batches(&**stages, utterances, waiting, lanes.div_ceil(count))
        };
        let shares = self.searches.iter().zip(waiting).map(share).collect::<Result<_>>()?;
        Ok(StoredPlan { utterances, shares })
    }

    /// `waiting` is sorted by length. The longest go first, and the next takes over a lane as soon as it is free.
    fn batches(
        &self,
        stages: &dyn StoredStages,
        utterances: &[StoredUtterance],
        mut waiting: Vec<usize>,
        lanes: usize,
    ) -> Result<Vec<PlannedStep>> {
        let (mut running, mut batches) = (Vec::new(), Vec::new());
        while !(waiting.is_empty() && running.is_empty()) {
            let next = std::iter::from_fn(|| waiting.pop()).take(lanes - running.len());
            running.extend(next.map(|index| (index, 0)));
            batches.push(self.batch(stages, utterances, &mut running)?);
            running.retain(|&(index, frame)| frame < utterances[index].scores.frames());
        }
        Ok(batches)
    }

    /// Makes a batch from the next chunk of each entry of `running`, which holds an utterance's
    /// index and its next frame.
    fn batch(
        &self,
        stages: &dyn StoredStages,
        utterances: &[StoredUtterance],
        running: &mut [(usize, usize)],
    ) -> Result<PlannedStep> {
        let (labels, mut values) = (self.resources.vocabulary.pieces.len(), Vec::new());
        let (mut lanes, mut steps) = (Vec::new(), Vec::new());
        for (index, frame) in running {
            let StoredUtterance { scores, phrases } = &utterances[*index];
            let (start, end) =
                (*frame, scores.frames().min(frame.saturating_add(self.chunk_frames)));
            let rows = values.len() / labels..values.len() / labels + end - start;
            values.extend_from_slice(&scores.values[start * labels..end * labels]);
            *frame = end;

            let is_last = end == scores.frames();
            let then = if is_last { Then::Finish } else { Then::Peek { end_row: rows.end } };
            let chunks = vec![Chunk {
                rows: rows.clone(),
                phrases: phrases.as_ref().map(|phrases| phrases.trie.clone()),
                then,
            }];
            lanes.push(SearchLane {
                channel: ChannelId(*index as u64),
                space: self.resources.space.clone(),
                rows,
                chunks,
                wants_shortlists: false,
            });
            let [start, end] =
                [start, end].map(|frame| frame as u64 * self.options.samples_per_frame);
            steps.push((
                *index,
                Step {
                    span: start..end,
                    is_first: start == 0,
                    is_last,
                    is_extra: false,
                    resumed_at: None,
                    phrases: phrases.clone(),
                    endpointing: Default::default(),
                    powers: Vec::new(),
                    main_speaker: None,
                },
            ));
        }
        Ok(PlannedStep { lanes: steps, batch: stages.prepare(lanes, values, labels)? })
    }

    /// Returns each utterance's transcript.
    pub fn run(&self, plan: &StoredPlan) -> Result<Vec<Transcript>> {
        let transcript = |utterance: &StoredUtterance| Transcript {
            duration: self.seconds(utterance.scores),
            segments: Vec::new(),
        };
        let mut transcripts: Vec<Transcript> = plan.utterances.iter().map(transcript).collect();
        let writers = self.runtime.backend().traits().writer_threads.div_ceil(plan.shares.len());
        let (resources, options) = (&self.resources, self.options);
        thread::scope(|scope| {
            let (mut drivers, mut finals) = (Vec::new(), Vec::new());
            for (batches, (_, pipeline)) in plan.shares.iter().zip(&self.searches) {
                let (senders, searched): (Vec<_>, Vec<_>) =
                    (0..writers).map(|_| bounded(2)).unzip();
                let start = |own| scope.spawn(move || write(plan, resources, options, own));
                finals.extend(searched.into_iter().map(start));
                drivers.push(scope.spawn(move || search(batches, pipeline, &senders)));
            }
            for (index, segment) in finals.into_iter().flat_map(join) {
                transcripts[index].segments.push(segment);
            }
            drivers.into_iter().try_for_each(join).map(|()| transcripts)
        })
    }
}

fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

/// Runs the batches, and shares their outcomes among the `writers`.
fn search<'a>(
    batches: &'a [PlannedStep],
    pipeline: &Pipeline,
    writers: &[Sender<Searched<'a>>],
) -> Result<()> {
    // Each step is started before the outcomes of the one before are shared out.
    let mut started = batches.iter().map(|step| (step, step.batch.start(pipeline))).peekable();
    while let Some((planned, outcomes)) = started.next() {
        started.peek();
        let outcomes = outcomes.recv().expect("the decoder answers every batch")?;
        let mut shares = Vec::from_iter(writers.iter().map(|_| Vec::with_capacity(outcomes.len())));
        for ((index, step), outcome) in planned.lanes.iter().zip(outcomes) {
            shares[index % writers.len()].push((*index, step, outcome));
        }
        // If a writer has panicked, joining it passes that on.
        writers.iter().zip(shares).for_each(|(writer, share)| drop(writer.send(share)));
    }
    Ok(())
}

/// Returns the finals, each with the index of its utterance.
fn write(
    plan: &StoredPlan,
    resources: &Arc<Resources>,
    options: WriterOptions,
    searched: Receiver<Searched>,
) -> Vec<(usize, Segment)> {
    let (mut writers, mut finals) = (FxHashMap::default(), Vec::new());
    for (index, step, outcome) in searched.into_iter().flatten() {
        let begin = || {
            HypothesisWriter::new(&plan.utterances[index].scores.key, resources.clone(), options)
        };
        let writer = writers.entry(index).or_insert_with(begin);
        writer.take(step, outcome);
        if step.is_last {
            writer.finish();
        }
        while let Some(event) = writer.next_event() {
            if let Event::Final(segment) = event {
                finals.push((index, segment));
            }
        }
        if step.is_last {
            writers.remove(&index);
        }
    }
    finals
}
