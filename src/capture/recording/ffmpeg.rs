//! Runs the `ffmpeg` on the path, for what the built-in readers cannot read.
//!
//! It writes one track as float samples in Matroska, which keeps their timestamps. Its log tells which
//! tracks there are.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use super::address::Address;
use super::codecs::ReadError;
use super::tracks::{self, AudioTrack};
use crate::config::TrackChoice;

/// The formats that hold their own audio. A playlist or a concat list would make ffmpeg read other things.
const CONTAINERS: &str = "aac,ac3,aiff,amr,amrnb,amrwb,ape,asf,au,avi,caf,codec2,dsf,dss,dts,dtshd,dv,eac3,\
    flac,flv,g722,g729,gsm,ilbc,ircam,live_flv,loas,matroska,mlp,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,\
    nistsphere,nut,ogg,oma,qcp,rm,shn,sln,sox,tak,truehd,tta,voc,w64,wav,wtv,wv,xwma";
const STREAMS: &str = "hls,dash,rtsp,rtp,sdp";
const NETWORK_PROTOCOLS: &str = "http,https,httpproxy,tcp,tls,crypto,rtp,udp,rtmp,rtmps";
/// A server that sends nothing for so many microseconds has failed.
const NETWORK_TIMEOUT: &str = "20000000";
/// The limits for bytes that may come from anyone.
const MAX_CPU_SECONDS: &str = "600";
#[cfg(target_os = "linux")]
const MAX_MEMORY_BYTES: u64 = 1 << 30;

/// Returns the version of ffmpeg, or `None` if there is none.
pub(crate) fn version() -> Option<&'static str> {
    static VERSION: LazyLock<Option<String>> = LazyLock::new(|| {
        let output = Command::new("ffmpeg").arg("-version").stdin(Stdio::null()).output().ok()?;
        Some(String::from_utf8_lossy(&output.stdout).split_whitespace().nth(2)?.into())
    });
    VERSION.as_deref()
}

pub(super) enum FfmpegInput {
    Path(PathBuf),
    Address(Address),
    /// These two may come from anyone. ffmpeg gets them as its standard input, and can open nothing else.
    File(File),
    Pipe(Option<Box<dyn Read + Send>>),
}

/// A running ffmpeg. Dropping it ends that.
pub(super) struct Ffmpeg {
    pub process: FfmpegProcess,
    /// It returns the first error that is logged after the list of tracks.
    log: Option<JoinHandle<Option<String>>>,
    /// Whether its input has no known length.
    pub is_endless: bool,
    /// The seconds that its input states, unless ffmpeg has only estimated them.
    pub length: Option<f64>,
    /// Whether its input is one HTTP response, which may be a recording even if it has no known length.
    pub is_download: bool,
    pub note: Option<String>,
}

#[derive(Clone)]
pub(crate) struct FfmpegProcess(Arc<Mutex<Child>>);

/// What ffmpeg logs before it decodes.
#[derive(Default)]
struct Listing {
    /// Each track has its index among all streams.
    tracks: Vec<(usize, AudioTrack)>,
    has_input: bool,
    has_started: bool,
    /// In seconds. It is 0 if it is not known, as for a live stream.
    length: f64,
    is_estimated: bool,
    is_playlist: bool,
    error: Option<String>,
}

impl Ffmpeg {
    pub fn start(
        mut input: FfmpegInput,
        choice: Option<&TrackChoice>,
    ) -> Result<(Self, ChildStdout), ReadError> {
        let mut index = if let Some(TrackChoice::Number(number)) = choice { number - 1 } else { 0 };
        // Only ffmpeg's log says which track is the one, so it may have to start a second time.
        let mut may_restart = !matches!(input, FfmpegInput::Pipe(_));
        loop {
            let (mut ffmpeg, output, mut listing) = Self::spawn(&mut input, index)?;
            listing.tracks.sort_by_key(|track| track.0);
            listing.tracks.dedup_by_key(|track| track.0);
            let tracks = Vec::from_iter(listing.tracks.iter().map(|track| track.1.clone()));
            if tracks.is_empty() {
                return Err(input.failure(&listing));
            }
            let wanted = tracks::choose(&tracks, choice).map_err(ReadError::Other)?;
            if wanted != index && std::mem::take(&mut may_restart) {
                index = wanted;
                continue;
            }
            if wanted != index && choice.is_some() {
                let problem =
                    format!("a pipe's tracks have only numbers; give --track {}", wanted + 1);
                return Err(ReadError::Other(problem));
            }
            if !listing.has_started {
                return Err(input.failure(&listing));
            }
            ffmpeg.is_endless = listing.length == 0.0;
            ffmpeg.length = Some(listing.length).filter(|_| !listing.is_estimated);
            ffmpeg.is_download = !listing.is_playlist
                && matches!(&input, FfmpegInput::Address(it) if it.scheme().starts_with("http"));
            ffmpeg.note = tracks::note(&tracks, index).filter(|_| choice.is_none());
            return Ok((ffmpeg, output));
        }
    }

    /// Waits for it, once its output has ended. Returns the first error that it has read past, or else
    /// why it has failed.
    pub fn finish(&mut self) -> Result<Option<String>, String> {
        let error = self.log.take().and_then(|log| log.join().ok()).flatten();
        let status = self.process.child().wait().map_err(|error| error.to_string())?;
        if status.success() { Ok(error) } else { Err(error.unwrap_or(status.to_string())) }
    }

    fn spawn(input: &mut FfmpegInput, track: usize) -> io::Result<(Self, ChildStdout, Listing)> {
        let mut command = Command::new("ffmpeg");
        command.args("-nostdin -hide_banner -nostats -loglevel level+info -threads 1".split(' '));
        input.add_to(&mut command)?;
        command.args([
            "-map",
            &format!("0:a:{track}"),
            "-c:a",
            "pcm_f32le",
            "-filter_threads",
            "1",
        ]);
        command.args("-map_metadata -1 -map_chapters -1 -f matroska -live 1".split(' '));
        command.args("-cluster_time_limit 100 -flush_packets 1 pipe:1".split(' '));
        command.env("AV_LOG_FORCE_NOCOLOR", "1").env_remove("FFREPORT");
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (stdin, output, log) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (output, log) = output.zip(log).expect("both are piped");
        let process = FfmpegProcess(Arc::new(Mutex::new(child)));
        let mut ffmpeg = Self {
            process,
            log: None,
            is_endless: false,
            length: None,
            is_download: false,
            note: None,
        };

        #[cfg(target_os = "linux")]
        if matches!(input, FfmpegInput::File(_) | FfmpegInput::Pipe(_)) {
            let (id, limit) = (ffmpeg.process.child().id(), (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES));
            rlimit::prlimit(id.cast_signed(), rlimit::Resource::DATA, Some(limit), None)?;
        }
        let thread = || thread::Builder::new().name("sayso-ffmpeg".into());
        if let (FfmpegInput::Pipe(source), Some(mut stdin)) = (&mut *input, stdin)
            && let Some(mut source) = source.take()
        {
            thread().spawn(move || io::copy(&mut source, &mut stdin))?;
        }

        let hidden = input.url();
        let lines = BufReader::new(log).split(b'\n').map_while(Result::ok);
        let mut lines = lines.map(move |line| {
            String::from_utf8_lossy(&line).replace(&*hidden.to_string_lossy(), "the input")
        });
        let mut listing = Listing::default();
        while !listing.has_started
            && let Some(line) = lines.next()
        {
            listing.take(&line);
        }
        let first_error = move || lines.fold(None, |first, line| first.or_else(|| error_in(&line)));
        ffmpeg.log = Some(thread().spawn(first_error)?);
        Ok((ffmpeg, output, listing))
    }
}

impl Drop for Ffmpeg {
    fn drop(&mut self) {
        self.process.kill();
    }
}

impl FfmpegProcess {
    pub fn kill(&self) {
        let mut child = self.child();
        child.kill().and_then(|()| child.wait()).ok();
    }

    fn child(&self) -> MutexGuard<'_, Child> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl FfmpegInput {
    fn url(&self) -> OsString {
        match self {
            Self::Path(path) => OsString::from_iter(["file:".as_ref(), path.as_os_str()]),
            Self::Address(address) => address.url().into(),
            // The cache lets ffmpeg seek, without the right to open a file.
            Self::File(_) => "cache:pipe:0".into(),
            Self::Pipe(_) => "pipe:0".into(),
        }
    }

    fn add_to(&self, command: &mut Command) -> io::Result<()> {
        let (mut formats, mut stdin) = (CONTAINERS.to_string(), Stdio::null());
        let protocols = match self {
            Self::Path(path) => {
                if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("m3u8")) {
                    formats += ",hls";
                }
                "file,crypto"
            }
            Self::Address(address) => {
                formats = format!("{formats},{STREAMS}");
                command.args(match address.scheme() {
                    "rtsp" | "rtsps" => {
                        &["-rtsp_flags", "prefer_tcp", "-timeout", NETWORK_TIMEOUT][..]
                    }
                    "http" | "https" => &["-reconnect", "1", "-rw_timeout", NETWORK_TIMEOUT],
                    _ => &["-rw_timeout", NETWORK_TIMEOUT],
                });
                NETWORK_PROTOCOLS
            }
            Self::File(file) => {
                let mut file = file.try_clone()?;
                file.rewind()?;
                stdin = file.into();
                command.args(["-timelimit", MAX_CPU_SECONDS, "-read_ahead_limit", "-1"]);
                "cache,pipe"
            }
            Self::Pipe(_) => {
                stdin = Stdio::piped();
                "pipe"
            }
        };
        command.args(["-format_whitelist", &formats, "-protocol_whitelist", protocols, "-i"]);
        command.arg(self.url()).stdin(stdin);
        Ok(())
    }

    /// Says why ffmpeg has not begun to decode.
    fn failure(&self, listing: &Listing) -> ReadError {
        let error = listing.error.as_deref().unwrap_or("it gave no reason");
        ReadError::Other(match self {
            _ if listing.has_input && listing.tracks.is_empty() => "it has no audio track".into(),
            _ if listing.has_input => format!("ffmpeg cannot decode its audio ({error})"),
            Self::Address(_) => format!("it cannot be opened ({error}); check the address"),
            _ if error.contains("not on whitelist") => {
                "it is not audio, but a playlist, a picture or a text; give the recording itself"
                    .into()
            }
            _ => format!("it is damaged, or not audio in a known format ({error})"),
        })
    }
}

impl Listing {
    fn take(&mut self, line: &str) {
        self.error = self.error.take().or_else(|| error_in(line));
        self.is_estimated |= line.contains("Estimating duration");
        let Some(text) = line.strip_prefix("[info] ").map(str::trim) else { return };
        self.has_input |= text.starts_with("Input #0");
        self.is_playlist |= matches!(text.split(", ").nth(1), Some("hls" | "dash"));
        self.has_started |= text == "Stream mapping:";
        if let Some((clock, _)) = text.strip_prefix("Duration: ").and_then(|it| it.split_once(','))
        {
            let parts = clock.split(':').map(|part| part.parse().unwrap_or(0.0));
            self.length = parts.fold(0.0, |seconds, part: f64| 60.0 * seconds + part);
        }
        // Such a line is `Stream #0:1[0x101](eng): Audio: ac3, 48000 Hz, stereo (default)`.
        if let Some((name, codec)) = text.split_once(": Audio: ")
            && let Some(name) = name.strip_prefix("Stream #0:")
            && let Some(Ok(index)) = name.split(['[', '(']).next().map(str::parse)
        {
            let language = name.strip_suffix(')').and_then(|name| name.split_once('('));
            let track = AudioTrack {
                language: language.map(|(_, code)| code.into()),
                is_default: codec.contains("(default)"),
                can_decode: !codec.starts_with("none") && !codec.contains(" 0 channels"),
            };
            self.tracks.push((index, track));
        }
    }
}

fn error_in(line: &str) -> Option<String> {
    // A packet that is cut short gets only a warning.
    let corrupt = line.split_once("[warning] ").filter(|(_, text)| text.contains("corrupt"));
    let (_, error) = line.split_once("[error] ").or(line.split_once("[fatal] ")).or(corrupt)?;
    let error = error.trim().trim_start_matches("the input: ").replace(char::is_control, " ");
    // The cache reports each seek that it has to make by reading.
    (!line.starts_with("[cache ")).then_some(error)
}
