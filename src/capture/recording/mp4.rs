//! Reads what Symphonia leaves out of an MP4 file: edit lists, the times of fragments, which track is the
//! default, and where one file ends if several are joined. All times here are in seconds.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use symphonia::core::io::MediaSource;

use super::matroska::big_endian;
use super::timeline::TrackEdit;

/// An index takes about 4 MB for an hour of video.
const MAX_INDEX_BYTES: u64 = 256 << 20;

/// One MP4 file.
pub(super) struct Movie {
    pub bytes: Range<u64>,
    pub tracks: Vec<MovieTrack>,
    /// Whether the file ends within a box.
    pub is_cut_short: bool,
}

pub(super) struct MovieTrack {
    pub id: u32,
    handler: [u8; 4],
    pub is_enabled: bool,
    pub language: Option<String>,
    ticks_per_second: f64,
    edits: Vec<TrackEdit>,
    /// For each fragment, the number of packets before it and its time.
    pub fragments: Vec<(u64, f64)>,
    packets: u64,
}

impl Movie {
    /// Reads the one that begins at the byte `start`.
    pub fn read(mut file: &File, start: u64) -> io::Result<Self> {
        let (len, mut at, mut tracks) = (file.metadata()?.len(), start, Vec::new());
        let mut is_cut_short = false;
        while at < len {
            let mut header = Vec::new();
            file.seek(SeekFrom::Start(at)).and_then(|_| file.take(16).read_to_end(&mut header))?;
            let Some((name, header_len, size)) = box_header(&header, len - at) else { break };
            if name == b"ftyp" && at > start {
                return Ok(Self { bytes: start..at, tracks, is_cut_short: false });
            }
            if matches!(name, b"moov" | b"moof") && size <= MAX_INDEX_BYTES {
                let mut body = Vec::new();
                file.seek(SeekFrom::Start(at + header_len))?;
                file.take(size - header_len).read_to_end(&mut body)?;
                match name {
                    b"moov" => tracks = read_tracks(&body).unwrap_or_default(),
                    _ => boxes(&body, b"traf").for_each(|it| _ = add_fragment(it, &mut tracks)),
                }
            }
            let stated = box_header(&header, u64::MAX).map_or(size, |header| header.2);
            is_cut_short =
                matches!(name, b"mdat" | b"moof") && (size + 1..u64::MAX).contains(&stated);
            at += size;
        }
        Ok(Self { bytes: start..len, tracks, is_cut_short })
    }

    /// Returns a track's edits, with times from the start of the first picture or sound.
    pub fn edits(&self, track: &MovieTrack) -> Vec<TrackEdit> {
        let played = self.tracks.iter().filter(|it| it.is_audio() || &it.handler == b"vide");
        let origin = played.map(MovieTrack::start).fold(track.start(), f64::min);
        let mut edits = track.edits.clone();
        edits.iter_mut().for_each(|edit| edit.at -= origin);
        // Fragments are written after the edit list, which cannot know their length.
        if let Some(last) = edits.last_mut().filter(|_| !track.fragments.is_empty()) {
            last.track.end = f64::INFINITY;
        }
        edits
    }
}

impl MovieTrack {
    pub fn is_audio(&self) -> bool {
        &self.handler == b"soun"
    }

    fn start(&self) -> f64 {
        let first = self.fragments.first().filter(|it| it.0 == 0).map_or(0.0, |it| it.1);
        self.edits[0].at + (first - self.edits[0].track.start).max(0.0)
    }
}

fn read_tracks(movie: &[u8]) -> Option<Vec<MovieTrack>> {
    let movie_ticks = Fields::after_times(find(movie, &[b"mvhd"])?)?.take(4)?.max(1) as f64;
    let read = |track| {
        let header = find(track, &[b"tkhd"])?;
        let mut media = Fields::after_times(find(track, &[b"mdia", b"mdhd"])?)?;
        let ticks_per_second = media.take(4)?.max(1) as f64;
        let letters = media.take_wide().and(media.take(2))?;
        let language = [10, 5, 0].map(|shift| char::from(0x60 + (letters >> shift & 31) as u8));
        let edits = find(track, &[b"edts", b"elst"])
            .and_then(|list| read_edits(list, movie_ticks, ticks_per_second));
        let listed =
            find(track, &[b"mdia", b"minf", b"stbl", b"stsz"]).and_then(|it| it.get(8..12));
        Some(MovieTrack {
            id: Fields::after_times(header)?.take(4)? as u32,
            handler: *find(track, &[b"mdia", b"hdlr"])?.get(8..)?.first_chunk()?,
            is_enabled: header.get(3)? & 1 == 1,
            language: language
                .iter()
                .all(char::is_ascii_lowercase)
                .then(|| language.iter().collect()),
            ticks_per_second,
            edits: edits.unwrap_or_else(|| vec![TrackEdit::whole(0.0)]),
            fragments: Vec::new(),
            packets: listed.map_or(0, big_endian),
        })
    };
    Some(boxes(movie, b"trak").filter_map(read).collect())
}

/// Returns at least one edit, or `None`.
fn read_edits(list: &[u8], movie_ticks: f64, track_ticks: f64) -> Option<Vec<TrackEdit>> {
    let (mut fields, mut at, mut edits) = (Fields::new(list)?, 0.0, Vec::new());
    let empty = if fields.is_wide { u64::MAX } else { u32::MAX.into() };
    for _ in 0..fields.take(4)? {
        let (length, start) = (fields.take_wide()? as f64 / movie_ticks, fields.take_wide()?);
        fields.take(4)?;
        if start != empty {
            let start = start as f64 / track_ticks;
            let end = if length == 0.0 { f64::INFINITY } else { start + length };
            edits.push(TrackEdit { at, track: start..end });
        }
        at += length;
    }
    (!edits.is_empty()).then_some(edits)
}

fn add_fragment(fragment: &[u8], tracks: &mut [MovieTrack]) -> Option<()> {
    let first_field = |body| Fields::new(body)?.take(4);
    let id = first_field(find(fragment, &[b"tfhd"])?)?;
    let track = tracks.iter_mut().find(|track| u64::from(track.id) == id)?;
    let ticks = find(fragment, &[b"tfdt"]).and_then(|time| Fields::new(time)?.take_wide());
    track
        .fragments
        .extend(ticks.map(|ticks| (track.packets, ticks as f64 / track.ticks_per_second)));
    track.packets += boxes(fragment, b"trun").filter_map(first_field).sum::<u64>();
    Some(())
}

/// Returns a box's name, the length of its header, and its whole size, which is at most what is `left`.
fn box_header(bytes: &[u8], left: u64) -> Option<(&[u8; 4], u64, u64)> {
    let (header_len, size) = match big_endian(bytes.get(..4)?) {
        0 => (8, left),
        1 => (16, big_endian(bytes.get(8..16)?)),
        size => (8, size),
    };
    (size >= header_len).then_some((bytes[4..].first_chunk()?, header_len, size.min(left)))
}

/// Returns the body of each box that has this `name`.
fn boxes<'a>(mut bytes: &'a [u8], name: &[u8; 4]) -> impl Iterator<Item = &'a [u8]> {
    let all = std::iter::from_fn(move || {
        let (own, header_len, size) = box_header(bytes, bytes.len() as u64)?;
        Some((own, bytes.split_off(..size as usize)?.get(header_len as usize..)?))
    });
    all.filter(move |(own, _)| *own == name).map(|(_, body)| body)
}

fn find<'a>(bytes: &'a [u8], path: &[&[u8; 4]]) -> Option<&'a [u8]> {
    path.iter().try_fold(bytes, |bytes, name| boxes(bytes, name).next())
}

/// The fields of a box whose version says whether its times have 4 bytes or 8.
struct Fields<'a> {
    bytes: &'a [u8],
    is_wide: bool,
}

impl<'a> Fields<'a> {
    fn new(body: &'a [u8]) -> Option<Self> {
        Some(Self { bytes: body.get(4..)?, is_wide: body[0] == 1 })
    }

    /// Skips the times at which the box was made and changed.
    fn after_times(body: &'a [u8]) -> Option<Self> {
        let mut fields = Self::new(body)?;
        fields.take_wide().and(fields.take_wide()).map(|_| fields)
    }

    fn take(&mut self, len: usize) -> Option<u64> {
        self.bytes.split_off(..len).map(big_endian)
    }

    fn take_wide(&mut self) -> Option<u64> {
        self.take(if self.is_wide { 8 } else { 4 })
    }
}

/// A span of a file, which Symphonia takes for all of it.
pub(super) struct FileSpan(io::Take<File>, u64);

impl FileSpan {
    pub fn new(file: &File, bytes: &Range<u64>) -> io::Result<Self> {
        let (mut file, len) = (file.try_clone()?, bytes.end - bytes.start);
        file.seek(SeekFrom::Start(bytes.start))?;
        Ok(Self(file.take(len), len))
    }
}

impl Read for FileSpan {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.read(out)
    }
}

impl Seek for FileSpan {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

impl MediaSource for FileSpan {
    fn is_seekable(&self) -> bool {
        true
    }

    fn byte_len(&self) -> Option<u64> {
        Some(self.1)
    }
}
