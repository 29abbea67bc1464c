//! A microphone as a stream of mono samples at 16 kHz, with every loss accounted for.
//!
//! A thread of its own holds the device, because opening or closing one that has stalled can block
//! for any length of time.

mod device;
mod inputs;
mod loss;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::{CheckedSamples, Resampler};
use crate::{Error, Result};
use device::Recorder;
pub(crate) use inputs::{InputDevice, list};
use loss::LossDetector;

/// When this queue is full, the recorder's ring buffer fills, and then audio is lost and reported.
const QUEUED_PACKETS: usize = 256;
/// The device's buffer periods, in the order in which they are tried. One under 50 ms overruns
/// while the network uses every core. A device that loses samples is reopened with the next.
const PERIODS_MS: &[u32] = &[50, 200, 500];
const STALL: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(250);

pub(crate) enum MicrophoneEvent {
    Samples(Vec<f32>),
    /// Audio is being lost. [`MicrophoneEvent::Back`] follows if that ends.
    Lost {
        since: Instant,
        reason: String,
    },
    /// Audio is arriving again, after a loss of this length.
    Back(Duration),
}

pub(crate) struct Microphone {
    /// It closes after [`Self::stop`], once the last samples are in it.
    pub events: Receiver<MicrophoneEvent>,
    is_stopping: Arc<AtomicBool>,
    thread: thread::Thread,
}

impl Microphone {
    /// If the device cannot be opened, the only event is [`MicrophoneEvent::Lost`], and it is not
    /// tried again.
    pub fn start(input: InputDevice) -> Result<Self> {
        let ((sender, events), is_stopping) =
            (bounded(QUEUED_PACKETS), Arc::<AtomicBool>::default());
        let mut device_thread = DeviceThread {
            events: sender,
            is_stopping: is_stopping.clone(),
            lost_since: None,
            periods_ms: PERIODS_MS,
        };
        let thread = thread::Builder::new().name("sayso-microphone".into());
        let thread = thread
            .spawn(move || device_thread.run(&input))
            .map_err(|error| Error::Device(format!("a thread cannot start ({error})")))?;
        Ok(Self { events, is_stopping, thread: thread.thread().clone() })
    }

    pub fn stop(&self) {
        self.is_stopping.store(true, Relaxed);
        self.thread.unpark();
    }
}

impl Drop for Microphone {
    fn drop(&mut self) {
        self.stop();
    }
}

struct DeviceThread {
    events: Sender<MicrophoneEvent>,
    is_stopping: Arc<AtomicBool>,
    lost_since: Option<Instant>,
    /// The periods that are left to try. The first is in use.
    periods_ms: &'static [u32],
}

impl DeviceThread {
    fn run(&mut self, input: &InputDevice) {
        match Recorder::open(input, self.periods_ms[0]) {
            Ok(recorder) => self.record(recorder),
            Err(reason) => {
                return self.send(MicrophoneEvent::Lost { since: Instant::now(), reason });
            }
        }
        while !self.is_stopping.load(Relaxed) {
            if let Ok(recorder) = Recorder::open(input, self.periods_ms[0]) {
                self.record(recorder);
            }
            if self.lost_since.is_some() {
                thread::park_timeout(RETRY);
            }
        }
    }

    /// Sends the device's samples on until it fails or is stopped.
    fn record(&mut self, (mut recorder, mut resampler): (Recorder, Resampler)) {
        let (opened, mut detector) = (Instant::now(), LossDetector::default());
        let mut last_samples_at = opened;
        let fault = loop {
            let (is_stopping, fault) = (self.is_stopping.load(Relaxed), recorder.fault());
            let (clock, (samples, dropped)) = (opened.elapsed(), recorder.read());
            if !samples.is_empty() {
                last_samples_at = Instant::now();
                if let Some(since) = self.lost_since.take() {
                    let length = recorder.length_of(samples.len());
                    self.send(MicrophoneEvent::Back(since.elapsed().saturating_sub(length)));
                }
                let mut packet = Vec::new();
                let checked = CheckedSamples::new(&samples).expect("the recorder clamps them");
                resampler.push(checked, |samples| packet.extend_from_slice(samples));
                self.send(MicrophoneEvent::Samples(packet));
            }
            if dropped > 0 {
                let length = recorder.length_of(dropped);
                self.skip(&mut resampler, length, "transcription fell too far behind");
            }
            if !samples.is_empty()
                && let Some(loss) =
                    detector.loss(recorder.length_of(samples.len() + dropped), clock)
            {
                let reason = "the device gave too few samples";
                self.skip(&mut resampler, loss, reason);
                if self.periods_ms.len() > 1 {
                    self.periods_ms = &self.periods_ms[1..];
                    break Some(reason);
                }
                detector = LossDetector::default();
            }
            let has_stalled = samples.is_empty() && last_samples_at.elapsed() > STALL;
            if is_stopping || fault.is_some() || has_stalled {
                break (!is_stopping).then(|| fault.unwrap_or("the device stalled"));
            }
            // The device's callback wakes this thread.
            thread::park_timeout(RETRY);
        };
        self.drain(&mut resampler);
        if let Some(reason) = fault.filter(|_| self.lost_since.is_none()) {
            self.lost_since = Some(last_samples_at);
            self.send(MicrophoneEvent::Lost { since: last_samples_at, reason: reason.into() });
        }
    }

    /// Reports a loss that is over.
    fn skip(&self, resampler: &mut Resampler, length: Duration, reason: &str) {
        self.drain(resampler);
        self.send(MicrophoneEvent::Lost { since: Instant::now(), reason: reason.into() });
        self.send(MicrophoneEvent::Back(length));
    }

    fn drain(&self, resampler: &mut Resampler) {
        resampler.flush(|samples| self.send(MicrophoneEvent::Samples(samples.to_vec())));
    }

    fn send(&self, event: MicrophoneEvent) {
        // If the receiver has gone, dropping its `Microphone` has told this thread to stop.
        self.events.send(event).ok();
    }
}
