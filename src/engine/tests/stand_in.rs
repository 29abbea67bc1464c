//! A device whose encoder follows a script, before the real search.

use std::collections::HashMap;
use std::sync::Arc;

use half::bf16;
use serde::{Deserialize, Serialize};

use crate::acoustic::Fill;
use crate::acoustic::cpu::HostRows;
use crate::batch::Batch;
use crate::device::{Backend, CpuCtcDecoder, DeviceTraits, ModelSpec, Runtime};
use crate::features::Window;
use crate::model::{Dimensions, Precision, Source, VOICE_WIDTH};
use crate::pipeline::{Encoder, EncoderState, StagePair, Stages, StoredStages};
use crate::support::units::{ANALYSIS_SAMPLES, ChannelId, SAMPLES_PER_FRAME, sample_at};
use crate::testing::{clip, seeded_voice_table, stored_config};
use crate::{Config, Engine, Error, Priority, Result, Segment};

/// For a frame of a channel, the number of the word that begins there and its logit over the blank's.
/// The words are the letters from "a" to "p", over and over.
/// The script also gets the frame's window, and its index there.
type FrameScript = Arc<dyn Fn(usize, &Window, usize) -> Option<(usize, f32)> + Send + Sync>;

/// The height of the click that stands for "a".
pub(super) const CLICK: f32 = 20.0;

/// As a logit, this leaves the frame without a row, which no decoder can work with.
pub(super) const MISSING_ROW: f32 = f32::NAN;

struct StandInDevice(FrameScript);

struct StandInEncoder {
    script: FrameScript,
    labels: usize,
    channels: HashMap<ChannelId, CommittedFrames>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct CommittedFrames(usize);

pub(super) fn runtime_with(
    script: impl Fn(usize) -> Option<(usize, f32)> + Send + Sync + 'static,
) -> Arc<Runtime> {
    Runtime::new(StandInDevice(Arc::new(move |frame, _, _| script(frame))))
}

/// An engine that hears the words of [`with_words`], except where it `is_deaf`. That gets the window,
/// and the number of words before this one in it.
pub(super) fn listening_engine(model: &str, is_deaf: fn(&Window, usize) -> bool) -> Engine {
    engine_on(&listening_runtime(is_deaf), model)
}

/// Such an engine that hears every word, and gives one voice up to "h" and another from "i" on.
pub(super) fn speaker_engine(model: &str) -> Engine {
    let source = Source::find(&stored_config(model).model).unwrap();
    let table = seeded_voice_table(source.open(Precision::Int8).unwrap().dimensions().width);
    let config = Config { voice_projection: Some(table.path().into()), ..Config::default() };
    Engine::on(vec![listening_runtime(|_, _| false)], &source, &config).unwrap()
}

fn listening_runtime(is_deaf: fn(&Window, usize) -> bool) -> Arc<Runtime> {
    let word_in = |window: &Window, index: usize| {
        let first = (window.signal.lead_frames + index) * SAMPLES_PER_FRAME + ANALYSIS_SAMPLES / 2;
        let frame = window.signal.samples.iter().skip(first).take(SAMPLES_PER_FRAME);
        frame
            .copied()
            .find(|&sample| sample > CLICK - 0.5)
            .map(|click| (click - CLICK + 0.5) as usize)
    };
    let script = move |_, window: &Window, index| {
        let word = word_in(window, index)?;
        let before = (0..index).filter_map(|index| word_in(window, index)).count();
        (!is_deaf(window, before)).then_some((word, 20.0))
    };
    Runtime::new(StandInDevice(Arc::new(script)))
}

/// Returns so many `seconds` of a hum that swells and fades, so that the gate never closes. Each of the
/// `words` is a click at its time, whose height tells its letter.
pub(super) fn with_words(seconds: f64, words: &[(char, f64)]) -> Vec<f32> {
    let hum = |at: usize| {
        (at as f32 * 0.2).sin() * if (at / 4000).is_multiple_of(2) { 0.002 } else { 0.02 }
    };
    let mut samples = Vec::from_iter((0..sample_at(seconds) as usize).map(hum));
    for &(letter, time) in words {
        samples[sample_at(time) as usize] = CLICK + f32::from(letter as u8 - b'a');
    }
    samples
}

/// It has the vocabulary and the profile of a stored `model`.
pub(super) fn engine_on(runtime: &Arc<Runtime>, model: &str) -> Engine {
    let config = Config { model: stored_config(model).model, ..Config::default() };
    Engine::on(vec![runtime.clone()], &Source::find(&config.model).unwrap(), &config).unwrap()
}

pub(super) fn engine_with(
    model: &str,
    script: impl Fn(usize) -> Option<(usize, f32)> + Send + Sync + 'static,
) -> Engine {
    engine_on(&runtime_with(script), model)
}

/// One utterance of 75 frames.
pub(super) fn speech() -> Vec<f32> {
    clip("samples/harbour.flac")
}

/// The words of the segments, with nothing between them.
pub(super) fn words_of(segments: &[Segment]) -> String {
    segments.iter().flat_map(|segment| segment.text.split(' ')).collect()
}

impl Backend for StandInDevice {
    fn traits(&self) -> DeviceTraits {
        DeviceTraits {
            precision: Precision::Int8,
            queued_jobs: 2,
            windows_per_step: 1,
            rehearsed_frames: 0,
            reader_threads: 1,
            has_own_memory: true,
            stored_lanes: 1,
            writer_threads: 1,
        }
    }

    fn stages(&self, model: &ModelSpec, _: Priority) -> Result<Arc<dyn Stages>> {
        let (script, labels) = (self.0.clone(), model.file.dimensions().labels);
        let encoder = StandInEncoder { script, labels, channels: HashMap::new() };
        Ok(StagePair::shared(encoder, CpuCtcDecoder::default(), 1, model.failure.clone()))
    }

    fn describe(&self, _: &ModelSpec) -> Result<String> {
        Ok("a stand-in".into())
    }

    fn max_streams(&self, _: &ModelSpec) -> usize {
        1
    }

    fn stored_stages(&self) -> Result<(Vec<Box<dyn StoredStages>>, String)> {
        Err(Error::Device("a stand-in decodes no stored scores".into()))
    }
}

impl Encoder for StandInEncoder {
    type State = CommittedFrames;
    type Output = HostRows;

    fn advance(&mut self, batch: &Batch) -> Result<HostRows> {
        let (mut values, mut voices) = (Vec::new(), Vec::new());
        for lane in &batch.lanes {
            let CommittedFrames(past) = self.channels.entry(lane.channel).or_default();
            for window in &lane.windows {
                let mut voice = [bf16::ZERO; VOICE_WIDTH];
                for index in 0..window.signal.frames() {
                    let mut row = vec![-100.0; self.labels];
                    row[self.labels - 1] = 0.0;
                    if let Some((word, logit)) = (self.script)(*past + index, window, index) {
                        // Each letter has the label that begins a word, and then the one that does not.
                        row[2 * (word % 16)] = logit;
                        voice = std::array::from_fn(|at| bf16::from(u8::from(at == word % 16 / 8)));
                    }
                    voices.extend(voice);
                    if !row.iter().any(|logit| logit.is_nan()) {
                        values.extend(row);
                    }
                }
                *past += window.signal.committed_frames;
            }
        }
        Ok(HostRows { values, width: self.labels, voices })
    }

    fn save(&mut self, channel: ChannelId, _: Fill) -> Result<CommittedFrames> {
        Ok(self.channels.get(&channel).copied().unwrap_or_default())
    }

    fn load(&mut self, channel: ChannelId, _: Fill, state: CommittedFrames) -> Result<()> {
        self.channels.insert(channel, state);
        Ok(())
    }

    fn close(&mut self, channel: ChannelId) {
        self.channels.remove(&channel);
    }
}

impl EncoderState for CommittedFrames {
    fn is_valid(&self, _: &Dimensions, fill: Fill) -> bool {
        self.0 as u64 == fill.committed_frames
    }
}
