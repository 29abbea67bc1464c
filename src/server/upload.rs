//! A file that a client sends whole. It takes only the time that live streams leave.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::pin::pin;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_LENGTH;
use futures_util::{Stream, StreamExt};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tracing::warn;

use crate::capture::{ReadOptions, RecordingBytes};
use crate::server::Server;
use crate::server::accounts::Account;
use crate::server::admission::Permit;
use crate::server::audio::{self, Packet, RawDecoder};
use crate::server::refusal::{Code, Refusal};
use crate::server::request::StreamPlan;
use crate::stream::MultiStream;
use crate::support::threads::lower_priority;
use crate::{AudioFile, Cancellation, Event, Priority, Segment, StreamOptions, Transcript};

const NAME: &str = "the upload";
/// The most that a form may hold beside its file.
pub(super) const FORM_BYTES: u64 = 1 << 20;
const RAW_PACKET_BYTES: usize = 64 << 10;
/// When the queue of finals is full, transcription waits for the client.
const QUEUED_FINALS: usize = 64;
/// A clip of up to so many seconds is no more work than two live steps. So it can go between those, and
/// need not wait for a long step of another upload.
const SHORT_SECONDS: usize = 5;
/// A request may fall behind this pace, which is 8 kbit/s, by no more than the idle timeout.
const MIN_BYTES_A_SECOND: u64 = 1000;

pub(super) struct Upload {
    server: Arc<Server>,
    file: File,
    permit: Permit,
    /// When the request has taken too long, unless more of it comes.
    deadline: Instant,
    reports_progress: bool,
    /// This makes a server that is stopping wait for the upload.
    _task: TaskTrackerToken,
}

pub(super) enum UploadEvent {
    /// [With progress](Upload::with_progress), this comes first. It has what is wrong with the file.
    Measured {
        duration: f64,
        warnings: Vec<String>,
    },
    /// With progress, so many seconds have been transcribed.
    Progress {
        heard: f64,
    },
    Final {
        channel: usize,
        segment: Box<Segment>,
    },
    Done {
        channels: usize,
        duration: f64,
    },
}

/// The results of an upload as they come. Dropping this cancels the transcription.
pub(super) struct UploadResults {
    events: mpsc::Receiver<Result<UploadEvent, Refusal>>,
    cancellation: Cancellation,
    out_of_time: CancellationToken,
}

impl Drop for UploadResults {
    fn drop(&mut self) {
        self.cancellation.cancel();
    }
}

impl Upload {
    pub fn begin(
        server: &Arc<Server>,
        account: &Arc<Account>,
        headers: &HeaderMap,
    ) -> Result<Self, Refusal> {
        let length = headers.get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
        check_size(server, length.unwrap_or(0_u64).saturating_sub(FORM_BYTES))?;
        Ok(Self {
            permit: server.admission.upload(account)?,
            deadline: Instant::now() + server.config.idle_timeout(),
            reports_progress: false,
            _task: server.streams.tasks.token(),
            file: tempfile::tempfile().map_err(unstored)?,
            server: server.clone(),
        })
    }

    /// The file is then decoded twice, since many formats do not say how long they are.
    pub fn with_progress(self) -> Self {
        Self { reports_progress: true, ..self }
    }

    pub async fn receive(
        &mut self,
        parts: impl Stream<Item = Result<Bytes, impl Display>>,
    ) -> Result<(), Refusal> {
        let mut file = tokio::fs::File::from_std(self.file.try_clone().map_err(unstored)?);
        let (mut parts, mut size) = (pin!(parts), 0);
        while let Some(part) = self.next_bytes(async { parts.next().await.transpose() }).await? {
            size += part.len() as u64;
            check_size(&self.server, size)?;
            file.write_all(&part).await.map_err(unstored)?;
        }
        file.flush().await.map_err(unstored)
    }

    /// Waits for a part of the request, unless that has stopped or only trickles.
    pub async fn wait_for<T>(
        &mut self,
        part: impl Future<Output = Result<T, impl Display>>,
    ) -> Result<T, Refusal> {
        let part =
            self.server.out_of_time.run_until_cancelled(timeout_at(self.deadline, part)).await;
        let late = "the request has stopped, or comes at under 1 kB a second; send it again";
        let part =
            part.ok_or_else(Refusal::shutting_down)?.map_err(|_| Code::Idle.because(late))?;
        part.map_err(|error| {
            Code::BadRequest.because(format_args!("the request is broken ({error})"))
        })
    }

    /// The same for its next bytes, which earn it more time, up to the idle timeout.
    pub async fn next_bytes(
        &mut self,
        part: impl Future<Output = Result<Option<Bytes>, impl Display>>,
    ) -> Result<Option<Bytes>, Refusal> {
        let earned =
            |bytes: &Bytes| Duration::from_millis(bytes.len() as u64 * 1000 / MIN_BYTES_A_SECOND);
        let part = self.wait_for(part).await?;
        let latest = Instant::now() + self.server.config.idle_timeout();
        self.deadline = latest.min(self.deadline + part.as_ref().map(earned).unwrap_or_default());
        Ok(part)
    }

    /// Without a `raw` decoder, the content says what format it has. It mixes the audio channels
    /// unless it `splits` them.
    pub fn transcribe(
        self,
        mut plan: StreamPlan,
        raw: Option<RawDecoder>,
        splits: bool,
    ) -> Result<UploadResults, Refusal> {
        let (cancellation, (sender, events)) =
            (Cancellation::default(), mpsc::channel(QUEUED_FINALS));
        let out_of_time = self.server.out_of_time.clone();
        plan.options = StreamOptions {
            name: Some(NAME.into()),
            real_time: false,
            cancellation: Some(cancellation.clone()),
            ..plan.options
        };
        let work = move || {
            let last = pollster::block_on(self.run(plan, raw, splits, &sender));
            drop(self);
            sender.blocking_send(last).ok();
        };
        let thread = thread::Builder::new().name("sayso-upload".into());
        thread.spawn(work).map_err(|error| Code::Overloaded.because(error))?;
        Ok(UploadResults { events, cancellation, out_of_time })
    }

    /// Sends each final to `out`, and returns the last event. It blocks while it reads the file.
    async fn run(
        &self,
        StreamPlan { choice, mut options }: StreamPlan,
        raw: Option<RawDecoder>,
        splits: bool,
        out: &mpsc::Sender<Result<UploadEvent, Refusal>>,
    ) -> Result<UploadEvent, Refusal> {
        let bad = |error| Refusal::of(error, Code::BadAudio);
        let Server { admission, metrics, .. } = &*self.server;
        let (mut streams, mut permits) = (MultiStream::default(), Vec::new());
        let send = async |(channel, event)| {
            if let Event::Final(segment) = event {
                metrics.finals.inc();
                // If the client has gone, the streams are cancelled.
                out.send(Ok(UploadEvent::Final { channel, segment: segment.into() })).await.ok();
            }
        };
        if self.reports_progress {
            out.send(Ok(self.measure(|| !out.is_closed())?)).await.ok();
        }
        let mut reported = 0.0;
        let mut report_progress = |streams: &MultiStream| {
            let heard = streams.channels()[0].progress().heard;
            if self.reports_progress && std::mem::replace(&mut reported, heard) < heard {
                out.try_send(Ok(UploadEvent::Progress { heard })).ok();
            }
        };
        let mut packets = self.packets(raw, splits)?.fuse();
        let (first, is_short) = read_start(&mut packets);
        options.priority = if is_short { Priority::Low } else { Priority::Background };
        if !is_short {
            lower_priority();
        }
        for packet in first.into_iter().chain(packets) {
            let Packet { sample_rate, channels } = packet?;
            if streams.channels().is_empty() {
                streams = MultiStream::open(channels.len(), |channel| {
                    // The upload's own permit is for the first channel.
                    permits.extend(
                        (channel > 0)
                            .then(|| admission.upload(&self.permit.account))
                            .transpose()?,
                    );
                    choice
                        .model
                        .engine
                        .stream_with(&options, sample_rate)
                        .map(crate::Stream::into_async)
                        .map_err(bad)
                })?;
            }
            streams.push(&channels).await.map_err(bad)?;
            while let Some(event) = streams.try_next()? {
                send(event).await;
            }
            report_progress(&streams);
        }
        streams.end()?;
        while let Some(event) = streams.next_remaining().await? {
            send(event).await;
            report_progress(&streams);
        }
        let (channels, duration) = (streams.channels().len(), streams.duration());
        self.server.count_audio(&self.permit.account, duration * channels as f64);
        Ok(UploadEvent::Done { channels: channels.max(1), duration })
    }

    /// Reads the whole file, for as long as the result `is_wanted`.
    fn measure(&self, is_wanted: impl Fn() -> bool) -> Result<UploadEvent, Refusal> {
        let (mut file, mut samples) = (self.open()?, 0);
        while is_wanted()
            && let Some(packet) = audio::read(&mut file, false)?
        {
            samples += packet.channels[0].len();
        }
        let duration = samples as f64 / f64::from(file.sample_rate());
        Ok(UploadEvent::Measured { duration, warnings: file.warnings().to_vec() })
    }

    fn open(&self) -> Result<AudioFile, Refusal> {
        let file = RecordingBytes::File(self.rewound()?, None);
        AudioFile::new(NAME.into(), file, &ReadOptions::default())
            .map_err(|error| Refusal::of(error, Code::BadAudio))
    }

    fn rewound(&self) -> Result<File, Refusal> {
        (&self.file).rewind().and_then(|()| self.file.try_clone()).map_err(unstored)
    }

    fn packets(
        &self,
        raw: Option<RawDecoder>,
        splits: bool,
    ) -> Result<Box<dyn Iterator<Item = Result<Packet, Refusal>>>, Refusal> {
        let Some(mut raw) = raw else {
            let mut file = self.open()?;
            let read = move || audio::read(&mut file, splits).transpose();
            return Ok(Box::new(std::iter::from_fn(read)));
        };
        let (mut file, mut bytes) = (self.rewound()?, vec![0; RAW_PACKET_BYTES]);
        Ok(Box::new(std::iter::from_fn(move || match file.read(&mut bytes) {
            Ok(0) => None,
            read => Some(read.map(|len| raw.decode(&bytes[..len])).map_err(unstored)),
        })))
    }
}

impl UploadResults {
    /// Nothing follows an error or [`UploadEvent::Done`].
    pub async fn next(&mut self) -> Result<UploadEvent, Refusal> {
        let crashed =
            || Err(Code::Internal.because("transcription has crashed; please report this"));
        let event = self.out_of_time.run_until_cancelled(self.events.recv()).await;
        event.ok_or_else(Refusal::shutting_down)?.unwrap_or_else(crashed)
    }

    /// Returns a transcript for each audio channel.
    pub async fn transcripts(mut self) -> Result<Vec<Transcript>, Refusal> {
        let mut finals = Vec::new();
        loop {
            match self.next().await? {
                UploadEvent::Measured { .. } | UploadEvent::Progress { .. } => {}
                UploadEvent::Final { channel, segment } => finals.push((channel, *segment)),
                UploadEvent::Done { channels, duration } => {
                    let mut all = vec![Transcript { duration, segments: Vec::new() }; channels];
                    finals
                        .into_iter()
                        .for_each(|(channel, segment)| all[channel].segments.push(segment));
                    return Ok(all);
                }
            }
        }
    }
}

/// Reads as many packets as a short clip can have. Also returns whether that was all.
fn read_start(
    packets: impl Iterator<Item = Result<Packet, Refusal>>,
) -> (Vec<Result<Packet, Refusal>>, bool) {
    let (mut first, mut samples) = (Vec::new(), 0);
    for packet in packets {
        let is_short = packet.as_ref().is_ok_and(|Packet { sample_rate, channels }| {
            samples += channels.iter().map(Vec::len).sum::<usize>();
            samples <= SHORT_SECONDS * *sample_rate as usize
        });
        first.push(packet);
        if !is_short {
            return (first, false);
        }
    }
    (first, true)
}

fn check_size(server: &Server, bytes: u64) -> Result<(), Refusal> {
    let most = server.config.max_upload_bytes;
    if bytes <= most {
        return Ok(());
    }
    Err(Code::TooLarge
        .because(format_args!("the file is over {most} bytes; compress it, or send it in parts")))
}

fn unstored(error: io::Error) -> Refusal {
    warn!("an upload cannot be stored ({error}); check TMPDIR and `ulimit -n`");
    Code::Internal.because(format_args!("the server cannot store the upload ({error})"))
}
