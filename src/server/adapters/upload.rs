//! A file that a client sends whole. It is transcribed on the background engine, so that it takes
//! only the time that live streams leave.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::pin::pin;
use std::sync::Arc;
use std::thread;

use axum::body::Bytes;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_LENGTH;
use futures_util::{Stream, StreamExt};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Terms;
use super::decoder::{self, Packet, RawDecoder};
use crate::capture::AudioFile;
use crate::engine::give_way;
use crate::server::Server;
use crate::server::admission::Slot;
use crate::server::protocol::{Code, Refusal};
use crate::{Engine, Event, Segment, Transcript};

const NAME: &str = "the upload";
/// The rest of a form, beside its file.
pub(super) const FORM_BYTES: u64 = 1 << 20;
const RAW_PACKET_BYTES: usize = 64 << 10;
/// When it is full, transcription waits for the client.
const QUEUED_FINALS: usize = 64;

pub(super) struct Upload {
    server: Arc<Server>,
    file: File,
    _slot: Slot,
    /// A server that stops waits for it.
    _task: TaskTrackerToken,
}

pub(super) enum Progress {
    Final { side: usize, segment: Segment },
    Done { sides: usize, duration: f64 },
}

/// Dropping it stops the work.
pub(super) struct Hearing(mpsc::Receiver<Result<Progress, Refusal>>);

impl Upload {
    pub fn begin(server: &Arc<Server>, headers: &HeaderMap) -> Result<Self, Refusal> {
        let length = headers.get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
        check_size(server, length.unwrap_or(0_u64).saturating_sub(FORM_BYTES))?;
        Ok(Self {
            _slot: server.admission.uploads.take()?,
            _task: server.streams.tasks.token(),
            file: tempfile::tempfile().map_err(unstored)?,
            server: server.clone(),
        })
    }

    pub async fn receive(
        &mut self,
        parts: impl Stream<Item = Result<Bytes, impl Display>>,
    ) -> Result<(), Refusal> {
        let mut file = tokio::fs::File::from_std(self.file.try_clone().map_err(unstored)?);
        let (mut parts, mut size) = (pin!(parts), 0);
        while let Some(part) =
            arrival(&self.server, async { parts.next().await.transpose() }).await?
        {
            size += part.len() as u64;
            check_size(&self.server, size)?;
            file.write_all(&part).await.map_err(unstored)?;
        }
        file.flush().await.and_then(|()| self.file.rewind()).map_err(unstored)
    }

    /// Without a `raw` decoder, the content says what format it has. Unless it `splits` the
    /// channels into sides, it mixes them.
    pub async fn transcribe(
        self,
        terms: Terms,
        raw: Option<RawDecoder>,
        splits: bool,
    ) -> Result<Hearing, Refusal> {
        let server = &self.server;
        let start =
            || server.run_blocking(|| server.engine.in_background().inspect(|it| server.watch(it)));
        let engine = server.background.get_or_try_init(start).await?.clone();
        let (sender, receiver) = mpsc::channel(QUEUED_FINALS);
        let work = move || {
            give_way();
            let last = self.hear(&engine, &terms, raw, splits, &sender);
            drop(self);
            sender.blocking_send(last).ok();
        };
        let thread = thread::Builder::new().name("sayso-upload".into());
        thread.spawn(work).map_err(|error| Code::Overloaded.because(error))?;
        Ok(Hearing(receiver))
    }

    fn hear(
        &self,
        engine: &Engine,
        terms: &Terms,
        raw: Option<RawDecoder>,
        splits: bool,
        out: &mpsc::Sender<Result<Progress, Refusal>>,
    ) -> Result<Progress, Refusal> {
        let bad = |error| Refusal::of(error, Code::BadAudio);
        let (metrics, mut streams, mut slots) = (&self.server.metrics, Vec::new(), Vec::new());
        let tell = |side, event| {
            if let Event::Final(segment) = event {
                metrics.finals.inc();
                out.blocking_send(Ok(Progress::Final { side, segment })).ok();
            }
        };
        for packet in self.packets(raw, splits)?.take_while(|_| !out.is_closed()) {
            let Packet { sample_rate, sides } = packet?;
            for (side, samples) in sides.iter().enumerate() {
                if side == streams.len() {
                    slots.extend(
                        (side > 0).then(|| self.server.admission.uploads.take()).transpose()?,
                    );
                    let setup = terms.setup.clone();
                    streams.push(engine.stream_with(setup, NAME, sample_rate).map_err(bad)?);
                    streams[side].phrases = terms.phrases.clone();
                }
                streams[side].push(samples).map_err(bad)?;
                while let Some(event) = streams[side].try_next()? {
                    tell(side, event);
                }
            }
        }
        streams.iter_mut().try_for_each(crate::Stream::close)?;
        for (side, stream) in streams.iter_mut().enumerate() {
            while let Some(event) = stream.wait_next()? {
                tell(side, event);
            }
            metrics.audio_seconds.inc_by(stream.duration());
        }
        let duration = streams.first().map_or(0.0, crate::Stream::duration);
        Ok(Progress::Done { sides: streams.len().max(1), duration })
    }

    fn packets(
        &self,
        raw: Option<RawDecoder>,
        splits: bool,
    ) -> Result<Box<dyn Iterator<Item = Result<Packet, Refusal>>>, Refusal> {
        let mut file = self.file.try_clone().map_err(unstored)?;
        let Some(mut raw) = raw else {
            let audio = AudioFile::new(NAME.into(), Box::new(file));
            let mut audio = audio.map_err(|error| Refusal::of(error, Code::BadAudio))?;
            let read = move || decoder::read(&mut audio, splits).transpose();
            return Ok(Box::new(std::iter::from_fn(read)));
        };
        let mut bytes = vec![0; RAW_PACKET_BYTES];
        Ok(Box::new(std::iter::from_fn(move || match file.read(&mut bytes) {
            Ok(0) => None,
            read => Some(read.map(|len| raw.decode(&bytes[..len])).map_err(unstored)),
        })))
    }
}

impl Hearing {
    /// Nothing follows an error or [`Progress::Done`].
    pub async fn next(&mut self) -> Result<Progress, Refusal> {
        let crashed =
            || Err(Code::Internal.because("transcription has crashed; please report this"));
        self.0.recv().await.unwrap_or_else(crashed)
    }

    /// One for each side.
    pub async fn transcripts(mut self) -> Result<Vec<Transcript>, Refusal> {
        let mut finals = Vec::new();
        loop {
            match self.next().await? {
                Progress::Final { side, segment } => finals.push((side, segment)),
                Progress::Done { sides, duration } => {
                    let mut all = vec![Transcript { duration, segments: Vec::new() }; sides];
                    finals.into_iter().for_each(|(side, segment)| all[side].segments.push(segment));
                    return Ok(all);
                }
            }
        }
    }
}

/// Waits for a part of a request, but not for ever.
pub(super) async fn arrival<T>(
    server: &Server,
    part: impl Future<Output = Result<T, impl Display>>,
) -> Result<T, Refusal> {
    let part = timeout(server.config.idle_timeout(), part).await;
    part.map_err(|_| Refusal::idle(&server.config, "send the request again"))?
        .map_err(|error| Code::BadRequest.because(format_args!("the request is broken ({error})")))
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
    Code::Internal.because(format_args!("the server cannot store the upload ({error})"))
}
