//! Opens a recording with the built-in readers, one file after another if several are joined.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::io::ReadOnlySource;
use symphonia::core::packet::Packet;
use symphonia::core::units::{Duration, Timestamp};

use super::adts::AdtsReader;
use super::codecs::{self, ReadError};
use super::container::{Container, Demuxed};
use super::joined::JoinedFiles;
use super::mp4::{FileSpan, Movie};
use super::signature::{FileKind, SIGNATURE_BYTES, TRANSPORT_BYTES, tag_bytes};
use super::timeline::TrackEdit;
use super::tracks::{self, AudioTrack};
use super::wav::{FILE_PACKET_FRAMES, PIPE_PACKET_FRAMES, WavReader};
use super::{ffmpeg, matroska};
use crate::capture::RawFormat;
use crate::config::TrackChoice;

pub(super) struct Demuxer {
    bytes: JoinedFiles,
    /// The same bytes, if they are in a file. An MP4 or a CAF is copied to one, as its index may come last.
    pub file: Option<File>,
    /// Where the present MP4 ends in that.
    movie_end: Option<u64>,
    reader: Option<PacketReader>,
    choice: Option<TrackChoice>,
    /// Whether ffmpeg may take what the built-in decoders cannot, if it is installed.
    may_delegate: bool,
    /// The ids of the first file's audio tracks, and the index of the one that is read.
    track_ids: Vec<u32>,
    chosen: Option<usize>,
    /// What holds from the next packet on.
    change: TrackChange,
    pub kind: FileKind,
    pub note: Option<String>,
    /// The present Matroska file up to its first packets.
    header: Vec<u8>,
    pub was_cut_short: bool,
    pub has_skipped_damage: bool,
    /// Whether ffmpeg has been given joined files, of which it reads only the first.
    pub has_unread_file: bool,
}

enum PacketReader {
    Wav(WavReader),
    Adts(AdtsReader),
    Other(Box<Container>),
}

/// What differs from the packet before.
#[derive(Default)]
pub(super) struct TrackChange {
    pub parameters: Option<AudioCodecParameters>,
    /// The edits of a file that begins here.
    pub edits: Option<Vec<TrackEdit>>,
}

impl Demuxer {
    pub fn new(
        bytes: JoinedFiles,
        file: Option<File>,
        choice: Option<TrackChoice>,
        may_delegate: bool,
    ) -> Self {
        Self {
            bytes,
            file,
            movie_end: None,
            reader: None,
            choice,
            may_delegate,
            track_ids: Vec::new(),
            chosen: None,
            change: TrackChange::default(),
            kind: FileKind::Unknown,
            note: None,
            header: Vec::new(),
            was_cut_short: false,
            has_skipped_damage: false,
            has_unread_file: false,
        }
    }

    pub fn open_raw(&mut self, format: RawFormat) {
        let (reader, parameters) = WavReader::raw(self.buffered(), self.packet_frames(), format);
        self.begin(PacketReader::Wav(reader), Some(parameters), vec![TrackEdit::whole(0.0)]);
    }

    /// Opens ffmpeg's output, whose timestamps count from the start of the recording.
    pub fn open_decoded(&mut self) -> Result<(), ReadError> {
        self.kind = FileKind::Matroska;
        let mut container = self.container()?;
        let id = container.tracks().first().ok_or(ReadError::Unknown)?.id;
        container.select(id, Some(0.0), &[]);
        self.begin_container(container, id, vec![TrackEdit::whole(0.0)])
    }

    /// Reads the header of the file that comes next. Only a format without one is told by its `path`.
    pub fn open(&mut self, path: Option<&Path>) -> Result<(), ReadError> {
        let mut head = self.bytes.peek(SIGNATURE_BYTES)?;
        if head.is_empty() {
            return Err(ReadError::Other("it is empty; record or copy it again".into()));
        }
        while let Some(len) = tag_bytes(&head) {
            io::copy(&mut (&mut self.bytes).take(len), &mut io::sink())?;
            head = self.bytes.peek(SIGNATURE_BYTES)?;
        }
        self.kind = match FileKind::of(&head, path) {
            FileKind::Unknown => FileKind::of(&self.bytes.peek(TRANSPORT_BYTES)?, path),
            kind => kind,
        };
        let is_first = self.reader.is_none();
        // An MP3's tag may be followed by padding.
        if self.kind == FileKind::Unknown && !is_first {
            self.kind = FileKind::MpegAudio;
        }
        self.bytes.begin(self.kind);
        let whole = vec![TrackEdit::whole(0.0)];
        match self.kind {
            FileKind::Foreign(name) => return Err(ReadError::Foreign(name.into())),
            // Symphonia would find the MP3 frames within a video, but not their times.
            FileKind::Unknown if self.delegates() => return Err(ReadError::Unknown),
            // Nor does it know when the picture of an Ogg video starts.
            FileKind::Ogg if self.bytes.peek(35)?.ends_with(b"theora") && self.delegates() => {
                return Err(ReadError::Unknown);
            }
            FileKind::Wav => {
                self.choose(vec![(0, AudioTrack::default())])?;
                let (reader, parameters) = WavReader::new(self.buffered(), self.packet_frames())?;
                self.begin(PacketReader::Wav(reader), Some(parameters), whole);
            }
            FileKind::Adts => {
                self.choose(vec![(0, AudioTrack::default())])?;
                self.begin(PacketReader::Adts(AdtsReader::new(self.bytes.clone())), None, whole);
            }
            FileKind::Mp4 => self.open_movie(0)?,
            _ => self.open_container(is_first)?,
        }
        Ok(())
    }

    /// Returns the next packet, with its time in its file.
    pub fn next(&mut self) -> Result<Option<(Packet, Option<f64>, TrackChange)>, ReadError> {
        loop {
            let (demuxed, was_cut_short) = match &mut self.reader {
                None => return Ok(None),
                Some(PacketReader::Wav(reader)) => {
                    let packet = reader.next_packet()?.map(|packet| Demuxed::Packet(packet, None));
                    (packet.unwrap_or(Demuxed::End), reader.was_cut_short())
                }
                Some(PacketReader::Adts(reader)) => match reader.next_frame()? {
                    Some((data, parameters)) => {
                        self.change.parameters = parameters;
                        let packet = Packet::new(0, Timestamp::ZERO, Duration::ZERO, data);
                        (Demuxed::Packet(packet, None), false)
                    }
                    None => (Demuxed::End, reader.was_cut_short),
                },
                Some(PacketReader::Other(container)) => {
                    let demuxed = match container.next(|| Ok(!self.bytes.peek(1)?.is_empty())) {
                        Err(ReadError::Damaged(_)) => {
                            self.has_skipped_damage = true;
                            let rest = matroska::after_damage(&self.header, self.bytes.clone())?;
                            let rest = rest.map(|rest| Box::new(ReadOnlySource::new(rest)));
                            if rest.is_some_and(|rest| container.resume_in(rest).is_ok()) {
                                continue;
                            }
                            Demuxed::End
                        }
                        demuxed => demuxed?,
                    };
                    let has_ended = matches!(demuxed, Demuxed::End);
                    (demuxed, has_ended && container.was_cut_short())
                }
            };
            match demuxed {
                Demuxed::Packet(packet, start) => {
                    return Ok(Some((packet, start, std::mem::take(&mut self.change))));
                }
                Demuxed::NextStream => {
                    let Some(PacketReader::Other(container)) = self.reader.take() else { continue };
                    self.select_in(*container, 0.0)?;
                }
                Demuxed::End => {
                    self.was_cut_short |= was_cut_short;
                    self.next_file()?;
                }
            }
        }
    }

    fn next_file(&mut self) -> Result<(), ReadError> {
        let opened = match self.movie_end {
            Some(end) => self.has_next_movie()?.then(|| self.open_movie(end)),
            None => {
                let has_next = self.bytes.skip_to_next()?;
                let promised = matroska::promised_bytes(&self.header);
                self.was_cut_short |= promised.is_some_and(|bytes| bytes > self.bytes.taken());
                has_next.then(|| self.open(None))
            }
        };
        match opened {
            None => self.reader = None,
            // What follows an MP3 may be just a tag.
            Some(Err(_)) if self.bytes.peek(1)?.is_empty() && self.kind == FileKind::MpegAudio => {
                self.reader = None;
            }
            Some(opened) => opened?,
        }
        Ok(())
    }

    fn open_container(&mut self, is_first: bool) -> Result<(), ReadError> {
        let mut container = match self.kind {
            FileKind::Caf => {
                let file = self.whole_file()?;
                let whole = FileSpan::new(file, &(0..file.metadata()?.len()))?;
                Container::open(Box::new(whole), self.kind)?
            }
            _ => self.container()?,
        };
        container.keeps_padding = !is_first;
        self.header = match self.kind {
            FileKind::Matroska => matroska::header(self.bytes.head()),
            _ => Vec::new(),
        };
        // Within a file, a player takes the frame of an MP3's header for silence.
        let track = container.tracks().first().filter(|it| it.num_frames.is_some() && !is_first);
        let rate = track.and_then(|track| container.parameters(track.id)?.sample_rate);
        let lead = match rate.filter(|_| self.kind == FileKind::MpegAudio) {
            Some(rate) => f64::from(if rate < 32_000 { 576 } else { 1152 }) / f64::from(rate),
            None => 0.0,
        };
        self.select_in(container, lead)
    }

    /// Chooses a track of the `container`, which is played after a `lead` of so many seconds.
    fn select_in(&mut self, mut container: Container, lead: f64) -> Result<(), ReadError> {
        let mut listed = match self.kind {
            FileKind::Matroska => matroska::audio_tracks(&self.bytes.head()),
            _ => Vec::new(),
        };
        if listed.is_empty() {
            let audio =
                container.tracks().iter().filter(|it| container.parameters(it.id).is_some());
            listed = audio.map(|track| (track.id, false)).collect();
        }
        let describe = |&(id, is_default): &(u32, bool)| {
            let language = container.track(id).and_then(|track| track.language.clone());
            let can_decode = listed.len() == 1 || self.can_decode(&container, id);
            (id, AudioTrack { language, is_default, can_decode })
        };
        let id = self.choose(listed.iter().map(describe).collect())?;
        container.select(id, None, &[]);
        self.begin_container(container, id, vec![TrackEdit::whole(lead)])
    }

    pub fn has_next_movie(&self) -> io::Result<bool> {
        let len =
            self.file.as_ref().map(File::metadata).transpose()?.map(|metadata| metadata.len());
        Ok(self.movie_end.zip(len).is_some_and(|(end, len)| end < len))
    }

    fn whole_file(&mut self) -> Result<&File, ReadError> {
        if self.file.is_none() {
            let mut whole = self.bytes.take_rewound().ok_or(ReadError::Unknown)?;
            io::copy(&mut whole, self.file.insert(tempfile::tempfile()?))?;
        }
        Ok(self.file.as_ref().expect("there is one now"))
    }

    fn open_movie(&mut self, start: u64) -> Result<(), ReadError> {
        let file = self.whole_file()?;
        let movie = Movie::read(file, start)?;
        let mut container =
            Container::open(Box::new(FileSpan::new(file, &movie.bytes)?), self.kind)?;
        let audio = Vec::from_iter(movie.tracks.iter().filter(|track| track.is_audio()));
        let listed = audio.iter().map(|track| {
            let can_decode = audio.len() == 1 || self.can_decode(&container, track.id);
            let (language, is_default) = (track.language.clone(), track.is_enabled);
            (track.id, AudioTrack { language, is_default, can_decode })
        });
        let id = self.choose(listed.collect())?;
        let track = audio.iter().find(|track| track.id == id).expect("it was listed");
        let edits = movie.edits(track);
        if !edits.is_sorted_by(|before, after| before.track.end <= after.track.start + 0.1) {
            return Err(ReadError::Foreign(
                "a movie whose edits repeat or reorder its sound".into(),
            ));
        }
        container.select(id, Some(0.0), &track.fragments);
        self.movie_end = Some(movie.bytes.end);
        self.was_cut_short |= movie.is_cut_short;
        self.begin_container(container, id, edits)
    }

    /// Returns the id of one of the `listed` tracks. A later file's is the same as the first's, if it can be.
    fn choose(&mut self, listed: Vec<(u32, AudioTrack)>) -> Result<u32, ReadError> {
        let (ids, listed): (Vec<_>, Vec<_>) = listed.into_iter().unzip();
        if ids.is_empty() {
            return Err(match self.kind {
                FileKind::Mp4 | FileKind::Matroska => {
                    ReadError::Other("it has no audio track".into())
                }
                _ => ReadError::Foreign("audio of an unusual codec".into()),
            });
        }
        if let Some(chosen) = self.chosen.filter(|_| ids == self.track_ids) {
            return Ok(ids[chosen]);
        }
        let chosen = tracks::choose(&listed, self.choice.as_ref()).map_err(ReadError::Other)?;
        self.note = tracks::note(&listed, chosen).filter(|_| self.choice.is_none());
        (self.chosen, self.track_ids) = (Some(chosen), ids);
        Ok(self.track_ids[chosen])
    }

    fn can_decode(&self, container: &Container, id: u32) -> bool {
        codecs::decoder(container.parameters(id)).is_ok() || self.delegates()
    }

    fn delegates(&self) -> bool {
        self.may_delegate && self.reader.is_none() && ffmpeg::version().is_some()
    }

    fn container(&self) -> Result<Container, ReadError> {
        Container::open(Box::new(ReadOnlySource::new(self.bytes.clone())), self.kind)
    }

    fn packet_frames(&self) -> usize {
        if self.file.is_some() { FILE_PACKET_FRAMES } else { PIPE_PACKET_FRAMES }
    }

    fn buffered(&self) -> Box<dyn Read + Send + Sync> {
        Box::new(BufReader::with_capacity(1 << 16, self.bytes.clone()))
    }

    fn begin_container(
        &mut self,
        container: Container,
        id: u32,
        edits: Vec<TrackEdit>,
    ) -> Result<(), ReadError> {
        let parameters = container.parameters(id).cloned();
        if parameters.is_none() {
            codecs::decoder(None)?;
        }
        self.begin(PacketReader::Other(Box::new(container)), parameters, edits);
        Ok(())
    }

    fn begin(
        &mut self,
        reader: PacketReader,
        parameters: Option<AudioCodecParameters>,
        edits: Vec<TrackEdit>,
    ) {
        (self.reader, self.change) = (Some(reader), TrackChange { parameters, edits: Some(edits) });
    }

    /// The parameters of a recording that has had no packet.
    pub fn pending_parameters(&self) -> Option<&AudioCodecParameters> {
        self.change.parameters.as_ref()
    }
}
