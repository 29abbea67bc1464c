//! NIST's Rich Transcription Time Marked format, which says who speaks when.

use super::id;
use crate::Segment;

/// Returns a line for each segment that has words. Without a speaker, its audio channel stands for one.
pub(crate) fn rttm(recording: &str, offset: f64, segments: &[Segment]) -> String {
    let line = |segment: &Segment| {
        let speaker =
            segment.speaker.as_deref().or(segment.channel.as_deref()).map_or("<NA>".into(), id);
        let (start, length) = (offset + segment.start, segment.end - segment.start);
        format!("SPEAKER {recording} 1 {start:.3} {length:.3} <NA> <NA> {speaker} <NA> <NA>\n")
    };
    segments.iter().filter(|segment| !segment.words.is_empty()).map(line).collect()
}
