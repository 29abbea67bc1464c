//! Runs many stored utterances through one search, and writes their hypotheses on other threads.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;

use crossbeam_channel::{Receiver, bounded};
use rustc_hash::FxHashMap;

use super::Scores;
use crate::cuda::{self, Gpu};
use crate::hypothesis::{Step, Style, Writer};
use crate::language::{Language, Phrases};
use crate::search::{self, Chunk, Outcome, SearchLane, Then};
use crate::units::{ChannelId, seconds};
use crate::{Config, Event, Result, Segment, Transcript};

/// One thread cannot put words together as fast as a GPU finds them.
const MOST_GPU_WRITERS: usize = 8;

pub(crate) struct Decoder {
    language: Arc<Language>,
    style: Style,
    /// Of a step, with partials.
    chunk_frames: usize,
    backend: Backend,
}

enum Backend {
    Cpu(search::Search),
    Cuda { gpu: Gpu, shortlister: cuda::Shortlister, search: Box<cuda::Search> },
}

#[derive(Clone)]
pub(crate) struct Utterance<'a> {
    pub scores: &'a Scores,
    pub phrases: Option<Arc<Phrases>>,
}

/// The batches of some utterances, with their scores on the device. It can be run many times.
pub(crate) struct Plan<'a> {
    utterances: &'a [Utterance<'a>],
    batches: Vec<Batch>,
}

struct Batch {
    /// A lane's channel is the index of its utterance.
    lanes: Vec<SearchLane>,
    steps: Vec<Step>,
    logits: Logits,
}

enum Logits {
    Cpu(Vec<f32>),
    Cuda(cuda::Logits),
}

impl Decoder {
    pub fn new(config: &Config, language: Arc<Language>, style: Style) -> Result<Self> {
        let backend = match Gpu::choose(config.all_devices()[0])? {
            None => Backend::Cpu(search::Search::default()),
            Some(gpu) => Backend::Cuda {
                shortlister: cuda::Shortlister::new(&gpu)?,
                search: Box::new(cuda::Search::new(&gpu)?),
                gpu,
            },
        };
        let chunk_frames =
            if style.writes_partials { config.live_window.chunk_frames } else { usize::MAX };
        Ok(Self { language, style, chunk_frames, backend })
    }

    pub fn device(&self) -> String {
        match &self.backend {
            Backend::Cpu(_) => "cpu (1 thread)".into(),
            Backend::Cuda { gpu, .. } => format!("cuda ({})", gpu.name),
        }
    }

    /// How many utterances it takes to keep the device busy. A step lasts as long as its hardest.
    pub fn lanes(&self) -> usize {
        if matches!(self.backend, Backend::Cpu(_)) { 32 } else { 4000 }
    }

    pub fn seconds(&self, scores: &Scores) -> f64 {
        seconds(scores.frames() as u64 * self.style.samples_per_frame)
    }

    /// The longest go first, and the next takes over a lane as soon as it is free.
    pub fn plan<'a>(&self, utterances: &'a [Utterance<'a>], lanes: usize) -> Result<Plan<'a>> {
        let mut waiting: Vec<usize> = (0..utterances.len()).collect();
        waiting.sort_by_key(|&index| utterances[index].scores.frames());
        let (mut running, mut batches) = (Vec::new(), Vec::new());
        while !(waiting.is_empty() && running.is_empty()) {
            running.extend(
                std::iter::from_fn(|| waiting.pop())
                    .take(lanes - running.len())
                    .map(|index| (index, 0)),
            );
            batches.push(self.batch(utterances, &mut running)?);
            running.retain(|&(index, frame)| frame < utterances[index].scores.frames());
        }
        Ok(Plan { utterances, batches })
    }

    /// Takes the next chunk of each of `running`, which are utterances and their next frames.
    fn batch(&self, utterances: &[Utterance], running: &mut [(usize, usize)]) -> Result<Batch> {
        let (labels, mut values) = (self.language.vocabulary.pieces.len(), Vec::new());
        let (mut lanes, mut steps) = (Vec::new(), Vec::new());
        for (index, frame) in running {
            let Utterance { scores, phrases } = &utterances[*index];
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
                space: self.language.space.clone(),
                rows,
                chunks,
            });
            let [start, end] =
                [start, end].map(|frame| frame as u64 * self.style.samples_per_frame);
            steps.push(Step { span: start..end, is_last, phrases: phrases.clone() });
        }
        let logits = match &self.backend {
            Backend::Cpu(_) => Logits::Cpu(values),
            Backend::Cuda { shortlister, .. } => Logits::Cuda(shortlister.upload(&values, labels)?),
        };
        Ok(Batch { lanes, steps, logits })
    }

    /// Returns each utterance's transcript.
    pub fn run(&mut self, plan: &Plan) -> Result<Vec<Transcript>> {
        let transcript = |utterance: &Utterance| Transcript {
            duration: self.seconds(utterance.scores),
            segments: Vec::new(),
        };
        let mut transcripts: Vec<Transcript> = plan.utterances.iter().map(transcript).collect();
        let Self { language, style, backend, .. } = self;
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let count =
            if matches!(backend, Backend::Cpu(_)) { 1 } else { cores.min(MOST_GPU_WRITERS) };
        thread::scope(|scope| {
            let start = |_| {
                let (sender, searched) = bounded(2);
                (sender, scope.spawn(|| write(plan, language, *style, searched)))
            };
            let (senders, writers): (Vec<_>, Vec<_>) = (0..count).map(start).unzip();
            for batch in &plan.batches {
                let mut shares =
                    Vec::from_iter((0..count).map(|_| Vec::with_capacity(batch.lanes.len())));
                let outcomes = backend.advance(batch, language.vocabulary.pieces.len())?;
                for ((lane, step), outcome) in batch.lanes.iter().zip(&batch.steps).zip(outcomes) {
                    let index = lane.channel.0 as usize;
                    shares[index % count].push((index, step, outcome));
                }
                // If a writer has panicked, joining it passes that on.
                senders.iter().zip(shares).for_each(|(sender, share)| drop(sender.send(share)));
            }
            drop(senders);
            for writer in writers {
                for (index, segment) in writer.join().unwrap_or_else(|panic| resume_unwind(panic)) {
                    transcripts[index].segments.push(segment);
                }
            }
            Ok(transcripts)
        })
    }
}

/// Returns the finals, each with the index of its utterance.
fn write(
    plan: &Plan,
    language: &Arc<Language>,
    style: Style,
    searched: Receiver<Vec<(usize, &Step, Outcome)>>,
) -> Vec<(usize, Segment)> {
    let (mut writers, mut finals) = (FxHashMap::default(), Vec::new());
    for (index, step, outcome) in searched.into_iter().flatten() {
        let begin = || Writer::new(&plan.utterances[index].scores.key, language.clone(), style);
        let writer = writers.entry(index).or_insert_with(begin);
        writer.take(step, outcome);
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

impl Backend {
    fn advance(
        &mut self,
        Batch { lanes, logits, .. }: &Batch,
        labels: usize,
    ) -> Result<Vec<Outcome>> {
        match (self, logits) {
            (Self::Cpu(search), Logits::Cpu(logits)) => {
                Ok(search.advance(lanes, &search::select(lanes, logits, labels)))
            }
            (Self::Cuda { shortlister, search, .. }, Logits::Cuda(logits)) => {
                search.advance(lanes, &shortlister.select(lanes, logits)?)
            }
            _ => unreachable!("a plan is run by the decoder that made it"),
        }
    }
}
