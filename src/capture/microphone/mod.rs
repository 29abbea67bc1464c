//! A microphone as a stream of mono samples at 16 kHz, with every loss accounted for.
//!
//! A thread of its own holds the device, because opening or closing one that has stalled can block
//! for any length of time.

mod device;
mod inputs;
mod pace;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::Resampler;
use crate::{Error, Result};
use device::Recorder;
pub(crate) use inputs::{Input, list};
use pace::Pace;

/// When it is full, the device's own ring fills, and then audio is lost and reported.
const QUEUED_PACKETS: usize = 256;
/// Shorter periods than the first overrun while the network has every core. A device that loses
/// samples gets the next.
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
    /// After losing this much.
    Back(Duration),
}

pub(crate) struct Microphone {
    /// Closes after [`Self::stop`], once the last samples are in it.
    pub events: Receiver<MicrophoneEvent>,
    is_stopping: Arc<AtomicBool>,
    thread: thread::Thread,
}

impl Microphone {
    /// If the device cannot be opened, that is the only news, and it is not tried again.
    pub fn start(input: Input) -> Result<Self> {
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
    /// The first is in use.
    periods_ms: &'static [u32],
}

impl DeviceThread {
    fn run(&mut self, input: &Input) {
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

    /// Until the device fails or is stopped.
    fn record(&mut self, (mut recorder, mut resampler): (Recorder, Resampler)) {
        let (opened, mut pace) = (Instant::now(), Pace::default());
        let mut last_heard = opened;
        let fault = loop {
            let (is_stopping, fault) = (self.is_stopping.load(Relaxed), recorder.fault());
            let (clock, (samples, dropped)) = (opened.elapsed(), recorder.read());
            if !samples.is_empty() {
                last_heard = Instant::now();
                if let Some(since) = self.lost_since.take() {
                    let length = recorder.length_of(samples.len());
                    self.send(MicrophoneEvent::Back(since.elapsed().saturating_sub(length)));
                }
                let mut packet = Vec::new();
                resampler.push(&samples, |samples| packet.extend_from_slice(samples));
                self.send(MicrophoneEvent::Samples(packet));
            }
            if dropped > 0 {
                let length = recorder.length_of(dropped);
                self.skip(&mut resampler, length, "transcription fell too far behind");
            }
            if !samples.is_empty()
                && let Some(loss) = pace.loss(recorder.length_of(samples.len() + dropped), clock)
            {
                let reason = "the device gave too few samples";
                self.skip(&mut resampler, loss, reason);
                if self.periods_ms.len() > 1 {
                    self.periods_ms = &self.periods_ms[1..];
                    break Some(reason);
                }
                pace = Pace::default();
            }
            let has_stalled = samples.is_empty() && last_heard.elapsed() > STALL;
            if is_stopping || fault.is_some() || has_stalled {
                break (!is_stopping).then(|| fault.unwrap_or("the device stalled"));
            }
            // The device's callback wakes this thread.
            thread::park_timeout(RETRY);
        };
        self.drain(&mut resampler);
        if let Some(reason) = fault.filter(|_| self.lost_since.is_none()) {
            self.lost_since = Some(last_heard);
            self.send(MicrophoneEvent::Lost { since: last_heard, reason: reason.into() });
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

    fn send(&self, events: MicrophoneEvent) {
        // The listener stops this thread as it goes.
        self.events.send(events).ok();
    }
}
