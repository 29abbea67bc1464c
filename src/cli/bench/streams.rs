//! `sayso bench streams` loads a server with simulated live speakers.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use serde::Serialize;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::handshake::client::Request;
use tokio_tungstenite::tungstenite::http::header::AUTHORIZATION;

use super::clips;
use super::percentiles::Percentiles;
use super::player::{Measurements, Track};
use crate::cli::serve::{KEY_VARIABLE, cannot_start, runtime, shut_down};
use crate::cli::status::Status;
use crate::cli::stdout::print_report;
use crate::eval::Errors;
use crate::server::{Ports, Server};
use crate::support::units::SAMPLE_RATE;
use crate::{Config, Error, Result};

/// Speakers begin at even intervals over this time, so that their steps do not coincide. They stop in the
/// same way, since each then needs a last step at once.
const RAMP_UP: Duration = Duration::from_secs(3);
const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct StreamsArguments {
    /// Audio files, manifests or wav.scp files [default: a built-in clip]
    inputs: Vec<PathBuf>,
    /// A server's stream, such as ws://127.0.0.1:8750/v1/stream [default: one in this process]
    #[arg(long)]
    url: Option<String>,
    /// Speakers at once. Each plays one clip after another, on a new stream each
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    streams: u32,
    /// How long each speaker plays
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// The audio in each message
    #[arg(long, value_name = "MS", default_value_t = 40, value_parser = clap::value_parser!(u32).range(1..=1000))]
    packet_ms: u32,
}

struct Load {
    tracks: Vec<Track>,
    next_track: AtomicUsize,
    request: Request,
    packet_samples: usize,
    length: Duration,
}

/// The result of a load test. Delays are in milliseconds.
#[derive(Serialize)]
struct LoadReport {
    streams: u32,
    audio_seconds: f64,
    /// The delay from a step's last sample to its partial.
    step_delay: Option<Percentiles>,
    /// The delay from a word's end to its first appearance.
    word_delay: Option<Percentiles>,
    /// The word delay in the last third of the run, where a growing backlog shows.
    late_word_delay: Option<Percentiles>,
    /// The word delay, if a word counts as shown whatever its case and punctuation.
    bare_word_delay: Option<Percentiles>,
    /// The delay from the end of the endpoint silence to the final.
    final_delay: Option<Percentiles>,
    wer: Option<f64>,
    /// The number of clips that were played whole, and so count for WER.
    scored_clips: usize,
    #[serde(flatten)]
    errors: Errors,
    overloads: usize,
    /// The number of streams that were refused or broke, for each reason.
    failures: BTreeMap<String, usize>,
}

pub(super) fn run(config: &Config, arguments: &StreamsArguments) -> Result<Status> {
    let tracks = clips::read(&arguments.inputs, config)?
        .into_iter()
        .map(|clip| Track::new(clip, config))
        .collect();
    rlimit::increase_nofile_limit(u64::MAX).map_err(cannot_start)?;
    let (for_server, for_clients) = (runtime()?, runtime()?);
    let url = match &arguments.url {
        Some(url) => url.clone(),
        None => for_server.block_on(async { start_server(config) })?,
    };
    let request = request(&url)?;
    let report = for_clients.block_on(play(tracks, request, arguments));
    shut_down(for_server);
    print_report(config, &report)?;
    Ok(if report.failures.is_empty() { Status::Success } else { Status::Failure })
}

/// Starts a server in this process, and returns its URL.
fn start_server(config: &Config) -> Result<String> {
    let mut config = config.clone();
    let serve = &mut config.commands.serve;
    (serve.bind, serve.wyoming_bind, serve.api_keys) = ("127.0.0.1:0".into(), None, Vec::new());
    (serve.keys, serve.tls_certificate, serve.tls_key) = Default::default();
    let (ports, server) = (Ports::open(serve)?, Server::new(&config)?);
    let url = format!("ws://{}/v1/stream", ports.http.local_addr().map_err(cannot_start)?);
    tokio::spawn(server.run(ports, std::future::pending()));
    Ok(url)
}

fn request(url: &str) -> Result<Request> {
    let wrong =
        || Error::Config(format!("--url is {url}; give it like ws://127.0.0.1:8750/v1/stream"));
    let mut request =
        url.into_client_request().ok().filter(|_| url.starts_with("ws://")).ok_or_else(wrong)?;
    if let Ok(key) = std::env::var(KEY_VARIABLE) {
        let value = format!("Bearer {}", key.trim()).parse();
        let value =
            value.map_err(|_| Error::Config(format!("{KEY_VARIABLE} is not ASCII text")))?;
        request.headers_mut().insert(AUTHORIZATION, value);
    }
    Ok(request)
}

async fn play(tracks: Vec<Track>, request: Request, arguments: &StreamsArguments) -> LoadReport {
    let (start, length) = (Instant::now(), Duration::from_secs(arguments.seconds.into()));
    let packet_samples = (arguments.packet_ms * (SAMPLE_RATE / 1000)) as usize;
    let load = Arc::new(Load { tracks, next_track: 0.into(), request, packet_samples, length });
    let begin = |index| start + RAMP_UP.min(length / 2) * index / arguments.streams;
    let speakers: JoinSet<_> =
        (0..arguments.streams).map(|index| speak(load.clone(), begin(index))).collect();

    let (mut total, mut failures) = (Measurements::default(), BTreeMap::new());
    for (measurements, reasons) in speakers.join_all().await {
        total.word_delays.extend(measurements.word_delays);
        total.bare_word_delays.extend(measurements.bare_word_delays);
        total.step_delays.extend(measurements.step_delays);
        total.final_delays.extend(measurements.final_delays);
        total.audio_seconds += measurements.audio_seconds;
        total.overloads += measurements.overloads;
        reasons.into_iter().for_each(|reason| *failures.entry(reason).or_default() += 1);
    }
    let (mut errors, mut scored_clips) = (Errors::default(), 0);
    for &own in load.tracks.iter().filter_map(|track| track.errors.get()) {
        errors += own;
        scored_clips += 1;
    }
    let words_from =
        |from| total.word_delays.iter().filter(move |word| word.0 >= from).map(|word| word.1);
    LoadReport {
        streams: arguments.streams,
        audio_seconds: total.audio_seconds.round(),
        step_delay: Percentiles::of(total.step_delays),
        word_delay: Percentiles::of(words_from(start).collect()),
        late_word_delay: Percentiles::of(words_from(start + length * 2 / 3).collect()),
        bare_word_delay: Percentiles::of(total.bare_word_delays),
        final_delay: Percentiles::of(total.final_delays),
        wer: (errors.words > 0).then(|| errors.rate()),
        scored_clips,
        errors,
        overloads: total.overloads,
        failures,
    }
}

/// Plays one track after another for the length of the run. Returns the measurements, and the reason for
/// each stream that failed.
async fn speak(load: Arc<Load>, begin: Instant) -> (Measurements, Vec<String>) {
    let (mut measurements, mut failures) = (Measurements::default(), Vec::new());
    let deadline = begin + load.length;
    sleep_until(begin).await;
    while Instant::now() < deadline {
        let track = &load.tracks[load.next_track.fetch_add(1, Relaxed) % load.tracks.len()];
        if let Err(reason) =
            track.play(load.request.clone(), load.packet_samples, deadline, &mut measurements).await
        {
            failures.push(reason);
            sleep(RETRY_DELAY).await;
        }
    }
    (measurements, failures)
}

impl Display for LoadReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { streams, audio_seconds, overloads, .. } = self;
        writeln!(f, "{streams} streams, {audio_seconds} s of audio, {overloads} overloads")?;
        for (name, delay) in [
            ("a step, after its audio", &self.step_delay),
            ("a word, after its end", &self.word_delay),
            ("  in the last third", &self.late_word_delay),
            ("  in any case or punctuation", &self.bare_word_delay),
            ("a final, after the silence", &self.final_delay),
        ] {
            if let Some(delay) = delay {
                writeln!(f, "{name:28} {delay}")?;
            }
        }
        if self.wer.is_some() {
            writeln!(f, "{} on {} clips", self.errors, self.scored_clips)?;
        }
        self.failures.iter().try_for_each(|(reason, count)| writeln!(f, "{count} failed: {reason}"))
    }
}
