//! A live stream on a network as mono samples at 16 kHz, which goes on through outages and restarts.
//!
//! A new connection begins with some seconds of the past, and a server whose source has died goes on
//! offering those. So they are held until newer audio shows that the source is alive. The clock then tells
//! how much of them is new, and how much has been lost.

use std::collections::VecDeque;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use tracing::{info, warn};

use super::resampled::read_packets;
use super::{Address, AudioFile, FfmpegProcess, ReadOptions, RecordingBytes};
use crate::support::units::{SAMPLE_RATE, duration_of};
use crate::{Error, Result};

const QUEUED_PACKETS: usize = 64;
const RETRY: Duration = Duration::from_millis(500);
/// A connection has stalled after three times its longest wait so far, but within these bounds. HLS comes
/// in segments of up to 10 s.
const STALL: (Duration, Duration) = (Duration::from_secs(4), Duration::from_secs(25));
/// What a connection gives within this time of its first audio may be the past.
const BACKLOG: Duration = Duration::from_millis(1500);
/// A segment's packets come with less time between them than this.
const BURST: Duration = Duration::from_millis(100);
/// This is 10 minutes.
const MAX_HELD_SAMPLES: usize = 600 * SAMPLE_RATE as usize;

/// What a source of audio gives next.
pub(crate) enum SourcePacket {
    Samples(Vec<f32>),
    /// So much audio has been lost.
    Gap(Duration),
}

/// Dropping it ends the connection.
pub(crate) struct Broadcast {
    pub packets: Receiver<Result<SourcePacket>>,
    process: Arc<Mutex<FfmpegProcess>>,
}

struct Follower {
    address: Address,
    options: ReadOptions,
    /// How long a source may be away.
    patience: Duration,
    out: Sender<Result<SourcePacket>>,
    process: Arc<Mutex<FfmpegProcess>>,
    /// When the latest audio that was passed on has come.
    last_audio: Instant,
    /// How long packets have been waited for in all, and at the longest.
    waited: Duration,
    longest_wait: Duration,
}

/// How a connection has ended.
enum Disconnection {
    /// Its source has said that there is no more.
    Ended,
    /// It was a recording of unknown length, since it has come faster than it plays.
    Finished,
    Failed(String),
}

impl Broadcast {
    /// The `first` connection to the `address` is read by this `process`.
    pub fn follow(
        (first, process): (AudioFile, FfmpegProcess),
        address: Address,
        options: ReadOptions,
        patience: Duration,
    ) -> Self {
        let ((out, packets), process) = (bounded(QUEUED_PACKETS), Arc::new(Mutex::new(process)));
        let mut follower = Follower {
            address,
            options,
            patience,
            out,
            process: process.clone(),
            last_audio: Instant::now(),
            waited: Duration::ZERO,
            longest_wait: Duration::ZERO,
        };
        thread::spawn(move || follower.run(first));
        Self { packets, process }
    }
}

impl Drop for Broadcast {
    fn drop(&mut self) {
        // The channel closes first, so that the follower does not take this for an outage.
        self.packets = crossbeam_channel::never();
        self.process.lock().unwrap_or_else(PoisonError::into_inner).kill();
    }
}

impl Follower {
    /// Like the other methods, it returns `None` if nobody listens any more.
    fn run(&mut self, first: AudioFile) -> Option<()> {
        let mut ending = self.relay(first, false)?;
        loop {
            // An empty gap ends the sentence in progress.
            self.out.send(Ok(SourcePacket::Gap(Duration::ZERO))).ok()?;
            let (address, seconds) = (&self.address, self.patience.as_secs());
            match &ending {
                Disconnection::Finished => return Some(()),
                _ if self.patience.is_zero() => {}
                Disconnection::Ended => {
                    info!("{address}: it has ended; waiting {seconds} s for more")
                }
                Disconnection::Failed(why) => {
                    warn!("{address}: {why}; trying again for {seconds} s")
                }
            }
            let (lost_at, lost_audio) = (Instant::now(), self.last_audio);
            while self.last_audio == lost_audio {
                if lost_at.elapsed() >= self.patience {
                    let Disconnection::Failed(why) = ending else { return Some(()) };
                    let problem = format!("{why}, and it has not come back; see --reconnect");
                    return self.out.send(Err(Error::input(&self.address, problem))).ok();
                }
                thread::sleep(RETRY);
                let Some(file) = self.reconnect() else { continue };
                let next = self.relay(file, true)?;
                if self.last_audio != lost_audio {
                    ending = next;
                }
            }
        }
    }

    /// A playlist that has ended has a length, and holds nothing new.
    fn reconnect(&mut self) -> Option<AudioFile> {
        let bytes = RecordingBytes::Address(self.address.clone());
        let file = AudioFile::new(self.address.to_string(), bytes, &self.options).ok()?;
        *self.process.lock().unwrap_or_else(PoisonError::into_inner) = file.endless_process()?;
        Some(file)
    }

    /// Passes one connection's audio on, until that ends or stalls.
    fn relay(&mut self, file: AudioFile, is_reconnection: bool) -> Option<Disconnection> {
        let may_be_recording = !is_reconnection && file.is_download();
        let (packets, opened) = (read_on_thread(file), Instant::now());
        let (mut held, mut samples) = (is_reconnection.then(VecDeque::new), 0);
        loop {
            let asked = Instant::now();
            let packet = match packets.recv_timeout(self.stall()) {
                Ok(Ok(packet)) => packet,
                Ok(Err(error)) => return Some(Disconnection::Failed(error.problem())),
                Err(RecvTimeoutError::Timeout) => {
                    self.process.lock().unwrap_or_else(PoisonError::into_inner).kill();
                    return Some(Disconnection::Failed("it has stalled".into()));
                }
                Err(_) if may_be_recording && self.waited.mul_f64(1.3) < duration_of(samples) => {
                    return Some(Disconnection::Finished);
                }
                Err(_) => return Some(Disconnection::Ended),
            };
            (self.waited, samples) = (self.waited + asked.elapsed(), samples + packet.len() as u64);
            self.longest_wait = self.longest_wait.max(asked.elapsed());
            let Some(mut backlog) = held.take() else {
                self.out.send(Ok(SourcePacket::Samples(packet))).ok()?;
                self.last_audio = Instant::now();
                continue;
            };
            backlog.extend(packet);
            backlog.drain(..backlog.len().saturating_sub(MAX_HELD_SAMPLES));
            match opened.elapsed() > BACKLOG {
                true => self.resume(backlog, &packets)?,
                false => held = Some(backlog),
            }
        }
    }

    /// Passes on as much of the `held` audio as there has been time for since the last, after any gap.
    fn resume(
        &mut self,
        mut held: VecDeque<f32>,
        packets: &Receiver<Result<Vec<f32>>>,
    ) -> Option<()> {
        // The rest of the segment that has just come belongs to the same moment.
        let deadline = Instant::now() + 3 * BURST;
        while Instant::now() < deadline
            && let Ok(Ok(packet)) = packets.recv_timeout(BURST)
        {
            held.extend(packet);
        }
        let away = std::mem::replace(&mut self.last_audio, Instant::now()).elapsed();
        let new = (away.as_secs_f64() * f64::from(SAMPLE_RATE)) as usize;
        held.drain(..held.len().saturating_sub(new));
        let lost = away.saturating_sub(duration_of(held.len() as u64));
        info!("{}: it is back, and {:.1} s were lost", self.address, lost.as_secs_f64());
        self.out.send(Ok(SourcePacket::Gap(lost))).ok()?;
        self.out.send(Ok(SourcePacket::Samples(held.into()))).ok()
    }

    fn stall(&self) -> Duration {
        // Until the backlog has been used up, the source has not shown its pace.
        match self.waited < BACKLOG {
            true => STALL.1,
            false => (3 * self.longest_wait).clamp(STALL.0, STALL.1),
        }
    }
}

/// The channel closes at the recording's end, or after an error.
fn read_on_thread(file: AudioFile) -> Receiver<Result<Vec<f32>>> {
    let (sender, packets) = bounded(QUEUED_PACKETS);
    thread::spawn(move || {
        let send = |packet| sender.send(Ok(packet)).map_or(Break(()), Continue);
        read_packets(file, send).or_else(|error| sender.send(Err(error))).ok()
    });
    packets
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::{Encoding, RawFormat};

    #[test]
    fn a_source_that_sends_nan_ends_with_an_error() {
        let raw = RawFormat::new(Encoding::F32le, 8_000, 1).ok();
        let bytes = std::io::Cursor::new(f32::NAN.to_le_bytes().repeat(8_000));
        let options = ReadOptions { raw, ..ReadOptions::default() };
        let packets =
            read_on_thread(AudioFile::from_reader_with("radio", bytes, &options).unwrap());
        let error = packets.recv().unwrap().unwrap_err().to_string();
        assert!(error.contains("radio") && error.contains("NaN"), "{error}");
    }
}
