//! Decodes a demuxer's packets, and gives their samples as a player plays them.

use symphonia::core::audio::{Channels, Position};
use symphonia::core::codecs::audio::well_known::{CODEC_ID_MP1, CODEC_ID_MP2, CODEC_ID_MP3};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder};
use symphonia::core::errors::Error as MediaError;
use symphonia::core::packet::Packet;

use super::codecs::{self, ReadError};
use super::demuxer::Demuxer;
use super::signature::FileKind;
use super::timeline::{Played, Timeline};

const SILENCE_AT_ONCE: u64 = 1 << 15;

pub(super) struct Playback {
    pub demuxer: Demuxer,
    pub timeline: Timeline,
    decoder: Option<(AudioCodecParameters, Box<dyn AudioDecoder>)>,
    /// The samples of the latest packet, for each channel.
    planes: Vec<Vec<f32>>,
    pub rate: u32,
    /// The index of surround sound's centre channel.
    pub centre: Option<usize>,
    pub damaged_packets: usize,
}

impl Playback {
    /// Decodes the first packet, since only that tells the true rate and channels.
    pub fn start(&mut self) -> Result<(), ReadError> {
        if let Some(parameters) = self.demuxer.pending_parameters() {
            codecs::decoder(Some(parameters))?;
            self.rate = parameters.sample_rate.unwrap_or_default();
        }
        if !self.decode_packet()? && (self.damaged_packets > 0 || self.demuxer.was_cut_short) {
            return Err(ReadError::Damaged("it holds no audio that decodes".into()));
        }
        Ok(())
    }

    pub fn new(demuxer: Demuxer) -> Self {
        let (timeline, planes) = Default::default();
        Self { demuxer, timeline, decoder: None, planes, rate: 0, centre: None, damaged_packets: 0 }
    }

    pub fn channels(&self) -> usize {
        let promised = || Some(self.demuxer.pending_parameters()?.channels.as_ref()?.count());
        if self.planes.is_empty() { promised().unwrap_or(1) } else { self.planes.len() }
    }

    /// Fills `out` with the next samples of each channel. Returns whether there were any.
    pub fn read(&mut self, out: &mut Vec<Vec<f32>>) -> Result<bool, ReadError> {
        while self.timeline.queue.is_empty() {
            if !self.decode_packet()? {
                return Ok(false);
            }
        }
        out.resize(self.planes.len(), Vec::new());
        out.iter_mut().for_each(Vec::clear);
        match self.timeline.queue.pop_front().expect("it is not empty") {
            Played::Samples(samples) => {
                let parts = self.planes.iter().map(|plane| &plane[samples.clone()]);
                out.iter_mut().zip(parts).for_each(|(out, part)| out.extend_from_slice(part));
            }
            Played::Silence(len) => {
                out.iter_mut().for_each(|out| out.resize(len.min(SILENCE_AT_ONCE) as usize, 0.0));
                if len > SILENCE_AT_ONCE {
                    self.timeline.queue.push_front(Played::Silence(len - SILENCE_AT_ONCE));
                }
            }
        }
        Ok(true)
    }

    /// Puts at least one sample on the timeline, unless the recording has ended.
    fn decode_packet(&mut self) -> Result<bool, ReadError> {
        while let Some((packet, start, change)) = self.demuxer.next()? {
            if let Some(parameters) = change.parameters {
                let decoder = codecs::decoder(Some(&parameters))?;
                self.decoder = Some((parameters, decoder));
            }
            change.edits.into_iter().for_each(|edits| self.timeline.begin_file(edits));
            let len = match self.decode(&packet) {
                Ok(len) => len,
                Err(MediaError::DecodeError(_) | MediaError::IoError(_)) => {
                    // Silence of the last packet's length keeps later times right.
                    self.damaged_packets += 1;
                    self.planes.iter_mut().for_each(|plane| plane.fill(0.0));
                    self.planes.first().map_or(0, Vec::len)
                }
                Err(error) => return Err(error.into()),
            };
            if len > 0 {
                self.timeline.place(start, len, self.rate);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the number of samples that the `packet` has put in each plane.
    fn decode(&mut self, packet: &Packet) -> Result<usize, MediaError> {
        let (parameters, decoder) = self.decoder.as_mut().expect("a first packet has parameters");
        if let Err(error) = decoder.decode(packet) {
            // An MP3 decoder refuses a frame whose rate or channels are not those of its first.
            let is_mpeg = [CODEC_ID_MP1, CODEC_ID_MP2, CODEC_ID_MP3].contains(&parameters.codec);
            let spec = decoder.last_decoded().spec().clone();
            let mut fresh = is_mpeg.then(|| codecs::decoder(Some(parameters)).ok()).flatten();
            let differs = |fresh: &mut Box<dyn AudioDecoder>| {
                fresh.decode(packet).is_ok_and(|audio| *audio.spec() != spec)
            };
            *decoder = fresh.take_if(differs).ok_or(error)?;
        }
        let audio = decoder.last_decoded();
        if !audio.is_empty() {
            self.rate = audio.spec().rate();
            self.centre = centre_of(audio.spec().channels(), self.demuxer.kind);
            audio.copy_to_vecs_planar(&mut self.planes);
        }
        Ok(audio.frames())
    }
}

fn centre_of(channels: &Channels, kind: FileKind) -> Option<usize> {
    match channels {
        _ if channels.count() < 3 => None,
        Channels::Positioned(_) => {
            channels.get_canonical_index_for_positioned_channel(Position::FRONT_CENTER)
        }
        // A film's container only counts the channels, and their order is then the usual one.
        _ => (matches!(kind, FileKind::Matroska | FileKind::Mp4) && channels.count() >= 5)
            .then_some(2),
    }
}
