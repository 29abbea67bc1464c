//! What Symphonia lacks for Matroska: the tracks' marks, and going on after damage.

use std::io::{self, BufReader, Cursor, Read};

use memchr::memmem;

const SEGMENT: u64 = 0x1853_8067;
const TRACKS: u64 = 0x1654_AE6B;
const TRACK_ENTRY: u64 = 0xAE;
const TRACK_NUMBER: u64 = 0xD7;
const TRACK_TYPE: u64 = 0x83;
const FLAG_DEFAULT: u64 = 0x88;
const CLUSTER: [u8; 4] = [0x1F, 0x43, 0xB6, 0x75];
const AUDIO: u64 = 2;

/// Returns the number of each audio track in the `head` of a file, and whether it is a default one. That
/// mark is set unless a file clears it, and Symphonia takes it to be clear unless a file sets it.
pub(super) fn audio_tracks(head: &[u8]) -> Vec<(u32, bool)> {
    let tracks = children(head, SEGMENT).take(1).flat_map(|segment| children(segment, TRACKS));
    let describe = |entry| {
        let field = |id| children(entry, id).next().map(big_endian);
        let number = u32::try_from(field(TRACK_NUMBER)?).ok()?;
        (field(TRACK_TYPE)? == AUDIO).then_some((number, field(FLAG_DEFAULT) != Some(0)))
    };
    tracks.flat_map(|tracks| children(tracks, TRACK_ENTRY)).filter_map(describe).collect()
}

/// Returns the length that a `header` gives its file's content. A live recording's gives none.
pub(super) fn promised_bytes(header: &[u8]) -> Option<u64> {
    let mut rest = &header[memmem::find(header, &SEGMENT.to_be_bytes()[4..])? + 4..];
    let marked = take_integer(&mut rest)?;
    (!(marked + 1).is_power_of_two()).then(|| marked ^ (1 << marked.ilog2()))
}

/// Returns what comes before the first cluster of packets.
pub(super) fn header(mut head: Vec<u8>) -> Vec<u8> {
    head.truncate(memmem::find(&head, &CLUSTER).unwrap_or(0));
    head
}

/// Returns the `header` followed by the `rest` of a file from its next cluster on, if there is one.
pub(super) fn after_damage<R: Read>(
    header: &[u8],
    rest: R,
) -> io::Result<Option<impl Read + use<R>>> {
    let (mut rest, mut latest) = (BufReader::new(rest), [0; 4]);
    while latest != CLUSTER {
        latest.rotate_left(1);
        if header.is_empty() || rest.read(&mut latest[3..])? == 0 {
            return Ok(None);
        }
    }
    Ok(Some(Cursor::new([header, &CLUSTER].concat()).chain(rest)))
}

/// Returns the body of each element that has this `id`, as far as `bytes` hold it.
fn children(mut bytes: &[u8], id: u64) -> impl Iterator<Item = &[u8]> {
    let elements = std::iter::from_fn(move || {
        let (own, size) = (take_integer(&mut bytes)?, take_integer(&mut bytes)?);
        // A size's first set bit only marks its length.
        let size = usize::try_from(size ^ (1 << size.ilog2())).unwrap_or(usize::MAX);
        Some((own, bytes.split_off(..size.min(bytes.len()))?))
    });
    elements.filter(move |element| element.0 == id).map(|element| element.1)
}

fn take_integer(bytes: &mut &[u8]) -> Option<u64> {
    let len = bytes.first().filter(|&&first| first != 0)?.leading_zeros() as usize + 1;
    bytes.split_off(..len).map(big_endian)
}

pub(super) fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
