//! Tells a file's format from its first bytes.

use std::path::Path;

/// This many bytes tell every format but MPEG-TS.
pub(super) const SIGNATURE_BYTES: usize = 16;
/// MPEG-TS repeats one byte at the start of each packet, and this many hold three of those.
pub(super) const TRANSPORT_BYTES: usize = 400;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum FileKind {
    Wav,
    Aiff,
    Caf,
    Flac,
    Ogg,
    Matroska,
    Mp4,
    MpegAudio,
    Adts,
    /// Only ffmpeg reads the format that has this name.
    Foreign(&'static str),
    Unknown,
}

const FOREIGN: [(&[u8], &str); 16] = [
    (b"FLV\x01", "FLV"),
    (b"\x30\x26\xB2\x75", "WMA or WMV"),
    (b"#!AMR", "AMR"),
    (b"NIST_1A", "SPHERE"),
    (b"\x0B\x77", "AC-3"),
    (b"\x7F\xFE\x80\x01", "DTS"),
    (b"\0\0\x01\xBA", "MPEG-PS"),
    (b".snd", "Sun AU"),
    (b"riff", "Wave64"),
    (b"wvpk", "WavPack"),
    (b"MAC ", "Monkey's Audio"),
    (b"TTA1", "TTA"),
    (b".RMF", "RealMedia"),
    (b"\x06\x0E\x2B\x34", "MXF"),
    (b"\x03ds", "DSS"),
    (b"\x02ds", "DSS"),
];
/// These have no header, so only a file's extension tells them.
const HEADERLESS: [(&str, &str); 4] =
    [("gsm", "GSM 6.10"), ("g722", "G.722"), ("g729", "G.729"), ("sln", "Asterisk's PCM")];

impl FileKind {
    /// The `head` must follow any ID3 tag.
    pub fn of(head: &[u8], path: Option<&Path>) -> Self {
        let extension = path.and_then(Path::extension).unwrap_or_default();
        let headerless = HEADERLESS.iter().find(|(own, _)| extension.eq_ignore_ascii_case(own));
        let is_transport = |first: usize, step: usize| {
            (0..3).all(|packet| head.get(first + packet * step) == Some(&0x47))
        };
        match (head.get(..4).unwrap_or_default(), head.get(8..12).unwrap_or_default()) {
            (b"RIFF" | b"RIFX" | b"RF64" | b"BW64", b"WAVE") => Self::Wav,
            (b"RIFF", b"AVI ") => Self::Foreign("AVI"),
            (b"FORM", b"AIFF" | b"AIFC") => Self::Aiff,
            (b"caff", _) => Self::Caf,
            (b"fLaC", _) => Self::Flac,
            (b"OggS", _) => Self::Ogg,
            (b"\x1A\x45\xDF\xA3", _) => Self::Matroska,
            _ if matches!(head.get(4..8), Some(b"ftyp" | b"moov" | b"mdat" | b"wide")) => Self::Mp4,
            _ if let Some((_, name)) = headerless => Self::Foreign(name),
            _ if is_transport(0, 188) || is_transport(4, 192) => Self::Foreign("MPEG-TS"),
            _ => match *head {
                [0xFF, second, ..] if second & 0xF6 == 0xF0 => Self::Adts,
                [0xFF, 0xE2..=0xFF, 0..0xF0, ..] => Self::MpegAudio,
                _ => match FOREIGN.iter().find(|(magic, _)| head.starts_with(magic)) {
                    Some((_, name)) => Self::Foreign(name),
                    None => Self::Unknown,
                },
            },
        }
    }

    /// Returns the first bytes of a file that may have been joined to one of this kind. Ogg and ADTS need
    /// no such search, and MP4 tells where it ends.
    pub fn magic_of_next(self) -> Option<&'static [u8]> {
        match self {
            Self::Wav => Some(b"RIFF"),
            Self::Aiff => Some(b"FORM"),
            Self::Flac => Some(b"fLaC"),
            Self::Matroska => Some(b"\x1A\x45\xDF\xA3"),
            Self::MpegAudio => Some(b"ID3"),
            _ => None,
        }
    }

    /// Whether a `head` that has that magic is surely a file's, and not a part of the audio.
    pub fn is_next(self, head: &[u8; SIGNATURE_BYTES]) -> bool {
        match self {
            Self::Flac => matches!(head[4..8], [0 | 0x80, 0, 0, 34]),
            Self::Matroska => head[5..].windows(4).any(|element| element == b"\x42\x86\x81\x01"),
            Self::MpegAudio => tag_bytes(head).is_some(),
            _ => Self::of(head, None) == self,
        }
    }
}

/// Returns the length of the ID3 tag that `head` begins with, if there is one.
pub(super) fn tag_bytes(head: &[u8]) -> Option<u64> {
    let &[b'I', b'D', b'3', 2..=4, 0, flags, ref size @ ..] = head.first_chunk::<10>()? else {
        return None;
    };
    let body = size.iter().fold(0, |body, &seven_bits| body << 7 | u64::from(seven_bits));
    let footer = if flags & 0x10 == 0 { 0 } else { 10 };
    (flags & 0x0F == 0 && size.is_ascii()).then_some(10 + body + footer)
}
