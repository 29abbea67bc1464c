//! One client of the load generator: it plays a clip at the pace of speech, and times the answers.

use std::sync::OnceLock;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::tungstenite::handshake::client::Request;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Bytes, Message};

use super::clips::Clip;
use crate::capture::CheckedSamples;
use crate::eval::Errors;
use crate::features::FrontEnd;
use crate::model::bare;
use crate::support::units::{ANALYSIS_SAMPLES, SAMPLE_RATE, SAMPLES_PER_HOP, duration_of, seconds};
use crate::{Config, Partial, Segment};

const SAMPLE_BYTES: usize = size_of::<i16>();
const FINISH_TIMEOUT: Duration = Duration::from_secs(60);
/// The number of samples that a step needs beyond the time that its partial reports as `heard`.
const LOOKAHEAD: usize = ANALYSIS_SAMPLES / 2 - SAMPLES_PER_HOP;
/// How many positions a word may move within a hypothesis, and still count as the same word.
const WORD_SHIFT_LIMIT: usize = 2;

/// A clip as it is sent, followed by enough silence to trigger an endpoint.
pub(super) struct Track {
    pcm: Bytes,
    text: Option<String>,
    /// The message that gives its phrases, if it has any.
    configure: Option<String>,
    /// The times, in seconds, at which the silence after each utterance has lasted `endpoint_ms`.
    endpoints: Vec<f64>,
    /// The word errors from the first time that it was played to its end. Later plays are not
    /// scored, so that short clips count no more than others.
    pub errors: OnceLock<Errors>,
}

/// What one speaker has measured. Delays are in seconds, and each word delay comes with the time at
/// which it was measured.
#[derive(Default)]
pub(super) struct Measurements {
    pub word_delays: Vec<(Instant, f64)>,
    /// The same delays, if a word counts as shown whatever its case and punctuation.
    pub bare_word_delays: Vec<f64>,
    pub step_delays: Vec<f64>,
    pub final_delays: Vec<f64>,
    pub audio_seconds: f64,
    pub overloads: usize,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Answer {
    Ready,
    Partial {
        #[serde(flatten)]
        partial: Partial,
        heard: f64,
    },
    Final(Segment),
    Overload {},
    Done,
    Error {
        code: String,
        message: String,
    },
    #[serde(other)]
    Other,
}

impl Track {
    pub fn new(Clip { mut samples, text, phrases }: Clip, config: &Config) -> Self {
        let silence = (config.endpoint_ms + 50) * (SAMPLE_RATE / 1000);
        samples.resize(samples.len() + silence as usize, 0.0);
        let pcm: Vec<i16> =
            samples.iter().map(|sample| (sample * 32768.0).round() as i16).collect();
        let mut front_end =
            FrontEnd::new(SAMPLE_RATE, config.endpoint_ms, config.file_window, false)
                .expect("the rate is the model's own");
        let mut endpoints = Vec::new();
        for hop in pcm.chunks(SAMPLES_PER_HOP) {
            let hop = Vec::from_iter(hop.iter().map(|&sample| f32::from(sample) / 32768.0));
            front_end.push(CheckedSamples::new(&hop).expect("they are within full scale"));
            while let Some(window) = front_end.windower.next_window() {
                endpoints.extend(window.is_last.then(|| seconds(front_end.position())));
            }
        }
        Self {
            pcm: pcm.into_iter().flat_map(i16::to_le_bytes).collect(),
            text,
            configure: (!phrases.is_empty())
                .then(|| json!({"type": "configure", "phrases": phrases}).to_string()),
            endpoints,
            errors: OnceLock::new(),
        }
    }

    /// Plays the clip to its end, or up to `deadline`. Only a clip that is played whole counts for
    /// WER.
    pub async fn play(
        &self,
        request: Request,
        packet_samples: usize,
        deadline: Instant,
        measurements: &mut Measurements,
    ) -> Result<(), String> {
        let config = Some(WebSocketConfig::default().read_buffer_size(8 << 10));
        let connected = tokio_tungstenite::connect_async_with_config(request, config, true).await;
        let (mut sink, mut answers) = connected.map_err(|error| error.to_string())?.0.split();
        let mut next_answer = async || loop {
            match answers.next().await.ok_or("the server closed the stream")? {
                Ok(Message::Text(text)) => match serde_json::from_str(&text) {
                    Ok(Answer::Error { code, message }) => {
                        return Err(format!("{code}: {message}"));
                    }
                    answer => return answer.map_err(|error| error.to_string()),
                },
                Ok(_) => {}
                Err(error) => return Err(error.to_string()),
            }
        };
        next_answer().await?;
        if let Some(configure) = &self.configure {
            sink.send(configure[..].into()).await.map_err(|error| error.to_string())?;
        }

        let start = Instant::now();
        let max_samples = deadline.duration_since(start).as_secs_f64() * f64::from(SAMPLE_RATE);
        let samples = (self.pcm.len() / SAMPLE_BYTES).min(max_samples as usize);
        let speak = async {
            for first in (0..samples).step_by(packet_samples) {
                let end = samples.min(first + packet_samples);
                sleep_until(start + duration_of(end as u64)).await;
                sink.send(self.pcm.slice(first * SAMPLE_BYTES..end * SAMPLE_BYTES).into())
                    .await
                    .ok()?;
            }
            sink.send(r#"{"type": "end"}"#.into()).await.ok()
        };
        let listen = async {
            let (mut partials, mut text) = (Vec::new(), String::new());
            loop {
                match next_answer().await? {
                    Answer::Partial { partial, heard } => {
                        let last_sample = (heard * f64::from(SAMPLE_RATE)) as usize + LOOKAHEAD;
                        let sent = samples.min(last_sample.next_multiple_of(packet_samples));
                        let now = start.elapsed().as_secs_f64();
                        measurements.step_delays.push((now - seconds(sent as u64)).max(0.0));
                        partials.push((now, partial));
                    }
                    Answer::Final(segment) => {
                        self.record_delays(
                            &segment,
                            start.elapsed().as_secs_f64(),
                            &mut partials,
                            measurements,
                        );
                        text.extend([&segment.text, " "]);
                    }
                    Answer::Overload {} => measurements.overloads += 1,
                    Answer::Done => return Ok::<_, String>(text),
                    _ => {}
                }
            }
        };
        let both = timeout(duration_of(samples as u64) + FINISH_TIMEOUT, async {
            tokio::join!(speak, listen).1
        });
        let text = both.await.map_err(|_| "the server did not finish the stream")??;
        measurements.audio_seconds += seconds(samples as u64);
        if let Some(reference) =
            self.text.as_ref().filter(|_| samples * SAMPLE_BYTES == self.pcm.len())
        {
            self.errors.get_or_init(|| Errors::between(reference, &text));
        }
        Ok(())
    }

    /// Records the delays of a final and of its words. A word counts as shown by the first partial
    /// that spells it as the final does.
    fn record_delays(
        &self,
        segment: &Segment,
        now: f64,
        partials: &mut Vec<(f64, Partial)>,
        measurements: &mut Measurements,
    ) {
        for (index, word) in segment.words.iter().enumerate() {
            let delay = |form: fn(&str) -> String| {
                let wanted = form(&word.word);
                let has_word = |(_, partial): &&(f64, Partial)| {
                    let near = partial.text.split(' ').take(index + WORD_SHIFT_LIMIT + 1);
                    let mut near = near.skip(index.saturating_sub(WORD_SHIFT_LIMIT));
                    partial.end > word.start && near.any(|own| form(own) == wanted)
                };
                partials.iter().find(has_word).map_or(now, |shown| shown.0) - word.end
            };
            measurements.word_delays.push((Instant::now(), delay(str::to_owned)));
            measurements.bare_word_delays.push(delay(bare));
        }
        // A final that cuts long speech comes before any endpoint, and so has no delay to record.
        let endpoint = self.endpoints.iter().find(|&&time| time >= segment.end);
        measurements
            .final_delays
            .extend(endpoint.map(|time| now - time).filter(|&delay| delay >= 0.0));
        for (_, partial) in &mut *partials {
            partial.text =
                partial.text.split(' ').skip(segment.words.len()).collect::<Vec<_>>().join(" ");
        }
        partials.retain(|(_, partial)| !partial.text.is_empty());
    }
}
