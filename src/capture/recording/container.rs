//! Reads the packets of one audio track through Symphonia, each with its time in seconds.

use std::collections::VecDeque;
use std::io::ErrorKind;

use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::errors::Error as MediaError;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatReader, Track};
use symphonia::core::io::{MediaSource, MediaSourceStream};
use symphonia::core::packet::Packet;
use symphonia::core::units::{Duration, TimeBase};

use super::codecs::{ReadError, contain_panic};
use super::signature::FileKind;

/// An MP3's padding takes fewer packets than this.
const PADDING_PACKETS: usize = 4;

pub(super) struct Container {
    reader: Box<dyn FormatReader>,
    kind: FileKind,
    track: u32,
    /// The time of the first picture or sound, which a player calls 0.
    origin: Option<f64>,
    /// For each fragment that has not begun, the number of packets before it and its time.
    fragments: VecDeque<(u64, f64)>,
    packets: u64,
    last_timestamp: Option<i64>,
    /// Where the packets so far end.
    reached: f64,
    /// The packets that an MP3's header calls padding wait here until it is known whether more follow.
    padding: VecDeque<Packet>,
    /// Whether an MP3's delay and padding are played, as they are within a file.
    pub keeps_padding: bool,
}

pub(super) enum Demuxed {
    Packet(Packet, Option<f64>),
    /// Another stream follows in the same file, as in a recording of Ogg radio.
    NextStream,
    End,
}

impl Container {
    pub fn open(source: Box<dyn MediaSource>, kind: FileKind) -> Result<Self, ReadError> {
        let stream = MediaSourceStream::new(source, Default::default());
        let probe = symphonia::default::get_probe();
        let reader = contain_panic(|| {
            probe.probe(&Hint::new(), stream, Default::default(), Default::default())
        })?;
        Ok(Self {
            reader: reader.map_err(|error| match kind {
                FileKind::Unknown => ReadError::Unknown,
                _ => error.into(),
            })?,
            kind,
            track: 0,
            origin: None,
            fragments: VecDeque::new(),
            packets: 0,
            last_timestamp: None,
            reached: 0.0,
            padding: VecDeque::new(),
            keeps_padding: false,
        })
    }

    pub fn tracks(&self) -> &[Track] {
        self.reader.tracks()
    }

    pub fn track(&self, id: u32) -> Option<&Track> {
        self.tracks().iter().find(|track| track.id == id)
    }

    pub fn parameters(&self, id: u32) -> Option<&AudioCodecParameters> {
        self.track(id)?.codec_params.as_ref()?.audio()
    }

    /// Without an `origin`, the first packet of any track gives that.
    pub fn select(&mut self, track: u32, origin: Option<f64>, fragments: &[(u64, f64)]) {
        (self.track, self.origin, self.last_timestamp) = (track, origin, None);
        self.fragments = fragments.iter().copied().collect();
    }

    /// Goes on with the same track, in a `source` that has the same header and then later packets.
    pub fn resume_in(&mut self, source: Box<dyn MediaSource>) -> Result<(), ReadError> {
        self.reader = Self::open(source, self.kind)?.reader;
        Ok(())
    }

    /// `has_next_file` is asked only when this one has ended.
    pub fn next(
        &mut self,
        has_next_file: impl FnOnce() -> Result<bool, ReadError>,
    ) -> Result<Demuxed, ReadError> {
        if self.kind != FileKind::MpegAudio {
            return self.next_of_track();
        }
        let demuxed = match self.padding.pop_front() {
            Some(packet) => Demuxed::Packet(packet, None),
            None => self.next_of_track()?,
        };
        let Demuxed::Packet(mut packet, _) = demuxed else { return Ok(demuxed) };
        // The header may be that of only the first of several files, or simply wrong.
        if packet.trim_end.get() > 0 && !self.keeps_padding && self.padding.is_empty() {
            while self.padding.len() < PADDING_PACKETS
                && let Demuxed::Packet(packet, _) = self.next_of_track()?
            {
                self.padding.push_back(packet);
            }
            self.keeps_padding = self.padding.len() == PADDING_PACKETS || has_next_file()?;
        }
        if self.keeps_padding {
            (packet.trim_start, packet.trim_end) = (Duration::ZERO, Duration::ZERO);
        }
        Ok(Demuxed::Packet(packet, None))
    }

    /// Returns whether the header promised more than was read. Call it after the last packet.
    pub fn was_cut_short(&self) -> bool {
        let (media, track) = (self.reader.media_info(), self.track(self.track));
        // Encoder delay and padding make the lengths differ a little, and a last picture may have none.
        let (length, base, slack) = match (self.kind, track) {
            (FileKind::Matroska, _) => (media.duration, media.time_base, 2.0),
            (FileKind::Unknown | FileKind::Ogg, _) | (_, None) => return false,
            (_, Some(track)) => (track.duration, track.time_base, 0.5),
        };
        let promised = length.zip(base).map(|(length, base)| seconds(length.get() as f64, base));
        promised.is_some_and(|promised| promised > self.reached + slack)
    }

    fn next_of_track(&mut self) -> Result<Demuxed, ReadError> {
        loop {
            let packet = match contain_panic(|| self.reader.next_packet())? {
                Ok(Some(packet)) => packet,
                Ok(None) => return Ok(Demuxed::End),
                Err(MediaError::ResetRequired) => return Ok(Demuxed::NextStream),
                // A live recording has no end mark, and an index may point beyond a file that is cut short.
                Err(MediaError::IoError(error))
                    if matches!(
                        error.kind(),
                        ErrorKind::UnexpectedEof | ErrorKind::InvalidInput
                    ) =>
                {
                    return Ok(Demuxed::End);
                }
                Err(error) => return Err(error.into()),
            };
            let is_own = packet.track_id == self.track;
            let base = self.track(packet.track_id).and_then(|track| track.time_base);
            let start = base.filter(|_| is_own || self.kind == FileKind::Matroska).map(|base| {
                let start = seconds(packet.pts.get() as f64 + packet.trim_start.get() as f64, base);
                self.reached = self.reached.max(start + seconds(packet.dur.get() as f64, base));
                // The first sound may be stored after a picture that is shown a little later.
                let is_first = is_own && self.last_timestamp.is_none();
                self.origin = Some(self.origin.map_or(start, |origin| match is_first {
                    true => origin.min(start),
                    false => origin,
                }));
                start
            });
            if is_own {
                let start = start.and_then(|start| self.time_of(&packet, start));
                return Ok(Demuxed::Packet(packet, start));
            }
        }
    }

    /// Returns the time since the origin of the track's next `packet`, which Symphonia puts at `start`.
    fn time_of(&mut self, packet: &Packet, start: f64) -> Option<f64> {
        while let Some((_, time)) = self.fragments.pop_front_if(|it| it.0 <= self.packets) {
            self.origin = Some(start - time);
        }
        self.packets += 1;
        // The packets of one Matroska block may share its timestamp.
        let is_new = self.last_timestamp.replace(packet.pts.get()) != Some(packet.pts.get());
        self.origin.filter(|_| is_new).map(|origin| start - origin)
    }
}

fn seconds(ticks: f64, base: TimeBase) -> f64 {
    ticks * f64::from(base.numer.get()) / f64::from(base.denom.get())
}
