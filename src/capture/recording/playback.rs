//! Gives the samples of a demuxer's packets as a player plays them.

use symphonia::core::audio::{Channels, Position};

use super::codecs::{self, ReadError};
use super::decode_queue::{DecodeQueue, DecodedPacket};
use super::demuxer::Demuxer;
use super::packet_decoder::PacketSound;
use super::signature::FileKind;
use super::timeline::{Played, Timeline};

const SILENCE_AT_ONCE: u64 = 1 << 15;

pub(super) struct Playback {
    pub demuxer: Demuxer,
    pub timeline: Timeline,
    queue: DecodeQueue,
    /// The samples of the latest packet for each channel, unless they have been given away whole.
    planes: Vec<Vec<f32>>,
    packet_len: usize,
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
        let queue = DecodeQueue::new(demuxer.file.is_some());
        Self {
            demuxer,
            timeline,
            queue,
            planes,
            packet_len: 0,
            rate: 0,
            centre: None,
            damaged_packets: 0,
        }
    }

    pub fn channels(&self) -> usize {
        let promised = || Some(self.demuxer.pending_parameters()?.channels.as_ref()?.count());
        if self.planes.is_empty() { promised().unwrap_or(1) } else { self.planes.len() }
    }

    /// Returns the next samples of each channel, or `None` at the end.
    pub fn read(&mut self) -> Result<Option<Vec<Vec<f32>>>, ReadError> {
        while self.timeline.queue.is_empty() {
            if !self.decode_packet()? {
                return Ok(None);
            }
        }
        let (queue, planes) = (&mut self.timeline.queue, self.planes.iter_mut());
        Ok(Some(match queue.pop_front().expect("it is not empty") {
            Played::Samples(samples) if samples.len() == self.packet_len && queue.is_empty() => {
                planes.map(std::mem::take).collect()
            }
            Played::Samples(samples) => planes.map(|plane| plane[samples.clone()].into()).collect(),
            Played::Silence(len) => {
                if len > SILENCE_AT_ONCE {
                    queue.push_front(Played::Silence(len - SILENCE_AT_ONCE));
                }
                vec![vec![0.0; len.min(SILENCE_AT_ONCE) as usize]; planes.len()]
            }
        }))
    }

    /// Puts at least one sample on the timeline, unless the recording has ended.
    fn decode_packet(&mut self) -> Result<bool, ReadError> {
        while let Some(DecodedPacket { start, edits, sound }) =
            self.queue.next(&mut self.demuxer)?
        {
            edits.into_iter().for_each(|edits| self.timeline.begin_file(edits));
            match sound {
                PacketSound::Samples(spec, planes) => {
                    (self.rate, self.planes) = (spec.rate(), planes);
                    self.centre = centre_of(spec.channels(), self.demuxer.kind);
                }
                PacketSound::Empty => continue,
                PacketSound::Damaged => {
                    // Silence of the last packet's length keeps later times right.
                    self.damaged_packets += 1;
                    self.planes.fill(vec![0.0; self.packet_len]);
                }
            }
            if let Some(plane) = self.planes.first() {
                self.packet_len = plane.len();
                self.timeline.place(start, plane.len(), self.rate);
                return Ok(true);
            }
        }
        Ok(false)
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
