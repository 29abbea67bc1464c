//! Decodes a long FLAC, MP3 or PCM file on several threads, and any other recording as it is read.
//!
//! One thread takes twenty times as long to decode an MP3 as a GPU takes to transcribe it. So packets are
//! cut into runs, each with a decoder of its own. Those give the same samples as one decoder would: the
//! packets of FLAC and PCM stand alone, and an MP3's run begins by decoding the few packets before it.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::sync::LazyLock;
use std::thread::{self, JoinHandle};

use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::codecs::audio::well_known::{CODEC_ID_FLAC, CODEC_ID_MP3};
use symphonia::core::packet::Packet;

use super::codecs::ReadError;
use super::demuxer::{Demuxer, TrackChange};
use super::packet_decoder::{PacketDecoder, PacketSound};
use super::timeline::TrackEdit;

/// A run has about this many samples of each channel. With more than two channels it has fewer, and so takes
/// no more memory.
const RUN_SAMPLES: usize = 1 << 18;
const MP3_FRAME_SAMPLES: usize = 1152;
/// So many runs are decoded as they are read, which spares a short clip the threads.
const FIRST_RUNS: usize = 2;
/// The number of earlier frames that an MP3 frame's samples depend on.
const MP3_OVERLAP_FRAMES: usize = 2;
/// The bit reservoir: the most bytes of a frame's data that may lie in earlier frames.
const MP3_RESERVOIR_BYTES: usize = 511;
/// The most bytes of a frame that are its header and side information.
const MP3_HEADER_BYTES: usize = 38;

/// More threads than sixteen would only wait for the one that mixes their samples.
static MAX_RUNS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from).min(16));

type TimedPacket = (Packet, Option<f64>, TrackChange);

pub(super) struct DecodedPacket {
    /// Its time in its file, and the edits of that file if it begins here.
    pub start: Option<f64>,
    pub edits: Option<Vec<TrackEdit>>,
    pub sound: PacketSound,
}

#[derive(Default)]
pub(super) struct DecodeQueue {
    /// Whether reading ahead cannot block, as it would on a live pipe.
    may_read_ahead: bool,
    decoder: Option<PacketDecoder>,
    /// The packets that this decoder's track has had.
    packets: usize,
    /// The latest packets, as many as the next one depends on.
    recent: VecDeque<Packet>,
    waiting: VecDeque<Waiting>,
    decoded: std::vec::IntoIter<Result<DecodedPacket, ReadError>>,
}

enum Waiting {
    Run(JoinHandle<Vec<Result<DecodedPacket, ReadError>>>),
    /// Whatever the demuxer has given that is not part of a run. Nothing is read past it.
    Other(Box<Result<Option<TimedPacket>, ReadError>>),
}

impl DecodeQueue {
    pub fn new(may_read_ahead: bool) -> Self {
        Self { may_read_ahead, ..Self::default() }
    }

    pub fn next(&mut self, demuxer: &mut Demuxer) -> Result<Option<DecodedPacket>, ReadError> {
        loop {
            if let Some(decoded) = self.decoded.next() {
                return decoded.map(Some);
            }
            self.start_runs(demuxer)?;
            let read = match self.waiting.pop_front() {
                None => demuxer.next(),
                Some(Waiting::Other(read)) => *read,
                Some(Waiting::Run(run)) => {
                    self.decoded = run.join().unwrap_or_else(|it| resume_unwind(it)).into_iter();
                    continue;
                }
            };
            return read?.map(|packet| self.decode(packet)).transpose();
        }
    }

    fn decode(&mut self, (packet, start, change): TimedPacket) -> Result<DecodedPacket, ReadError> {
        if let Some(parameters) = change.parameters {
            (self.decoder, self.packets) = (Some(PacketDecoder::new(parameters)?), 0);
        }
        let sound =
            self.decoder.as_mut().expect("a first packet has parameters").decode(&packet)?;
        self.note(&packet);
        Ok(DecodedPacket { start, edits: change.edits, sound })
    }

    fn start_runs(&mut self, demuxer: &mut Demuxer) -> Result<(), ReadError> {
        while let Some((parameters, len)) = self.next_run()
            && self.waiting.len() < *MAX_RUNS
            && !matches!(self.waiting.back(), Some(Waiting::Other(_)))
        {
            let (parameters, before) = (parameters.clone(), self.recent.clone());
            let (mut run, mut other) = (Vec::new(), None);
            while run.len() < len && other.is_none() {
                match demuxer.next() {
                    Ok(Some((packet, start, TrackChange { parameters: None, edits: None }))) => {
                        self.note(&packet);
                        run.push((packet, start));
                    }
                    read => other = Some(Waiting::Other(read.into())),
                }
            }
            let decode = move || decode_run(parameters, before, run);
            let run = thread::Builder::new()
                .name("sayso-codec".into())
                .spawn(decode)
                .map_err(ReadError::no_thread)?;
            self.waiting.extend([Waiting::Run(run)].into_iter().chain(other));
        }
        Ok(())
    }

    /// Returns the track's parameters and the length of a run, if the next packets should make one.
    fn next_run(&self) -> Option<(&AudioCodecParameters, usize)> {
        let parameters = &self.decoder.as_ref().filter(|_| self.may_read_ahead)?.parameters;
        let packet_samples = match (parameters.codec, parameters.extra_data.as_deref()) {
            // FLAC's STREAMINFO begins with the sizes of the smallest block and of the largest.
            (CODEC_ID_FLAC, Some(&[_, _, high, low, ..])) => u16::from_be_bytes([high, low]).into(),
            (CODEC_ID_MP3, _) => MP3_FRAME_SAMPLES,
            _ if parameters.frames_per_block == Some(1) => {
                parameters.max_frames_per_packet? as usize
            }
            _ => return None,
        };
        let pairs = parameters.channels.as_ref().map_or(1, |it| it.count().div_ceil(2));
        let len = RUN_SAMPLES.checked_div(packet_samples.checked_mul(pairs)?)?;
        (len > 0 && self.packets >= FIRST_RUNS * len).then_some((parameters, len))
    }

    fn note(&mut self, packet: &Packet) {
        self.packets += 1;
        if self.decoder.as_ref().is_none_or(|it| it.parameters.codec != CODEC_ID_MP3) {
            return self.recent.clear();
        }
        self.recent.push_back(packet.clone());
        let mut bytes = 0;
        let is_needed = |packet: &&Packet| {
            let has_enough = bytes >= MP3_RESERVOIR_BYTES;
            bytes += packet.data.len().saturating_sub(MP3_HEADER_BYTES).max(1);
            !has_enough
        };
        let reservoir = self.recent.iter().rev().skip(MP3_OVERLAP_FRAMES).take_while(is_needed);
        let kept = MP3_OVERLAP_FRAMES + reservoir.count();
        self.recent.drain(..self.recent.len().saturating_sub(kept));
    }
}

fn decode_run(
    parameters: AudioCodecParameters,
    before: VecDeque<Packet>,
    run: Vec<(Packet, Option<f64>)>,
) -> Vec<Result<DecodedPacket, ReadError>> {
    let mut decoder = match PacketDecoder::new(parameters) {
        Ok(decoder) => decoder,
        Err(error) => return vec![Err(error)],
    };
    before.iter().for_each(|packet| _ = decoder.decode(packet));
    let decode = |(packet, start)| {
        decoder.decode(&packet).map(|sound| DecodedPacket { start, edits: None, sound })
    };
    run.into_iter().map(decode).collect()
}
