//! What a session holds beside its stream, and the format in which the two are suspended.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::capture::PcmDecoder;
use crate::server::models::ResourceNames;
use crate::server::rooms::RecordingId;
use crate::support::mapped::FileFormat;
use crate::support::sealed;

const FORMAT: FileFormat = FileFormat { magic: b"SAYSOSES", version: 1 };

#[derive(Serialize, Deserialize)]
pub(super) struct SessionRecord {
    pub names: ResourceNames,
    /// A record without it has the server's number of alternatives.
    #[serde(default)]
    pub nbest: Option<usize>,
    /// Whether the client has asked for `partials=false`.
    #[serde(default)]
    pub is_finals_only: bool,
    pub room: Option<String>,
    /// A record of the first release has none.
    #[serde(default)]
    pub recording: Option<RecordingId>,
    /// Whether the client has named its recording, and so can continue it with another stream.
    #[serde(default)]
    pub may_continue: bool,
    /// It is added to all the stream's times.
    #[serde(default)]
    pub offset: f64,
    /// It is added to the number in each speaker's label.
    #[serde(default)]
    pub speaker_offset: u32,
    pub pcm: PcmDecoder,
    pub received_bytes: u64,
    /// The last finals, as they were sent.
    pub finals: VecDeque<String>,
    pub finals_made: u64,
    /// Whether the client has sent `end`.
    pub has_ended: bool,
}

/// The content of a suspended session's file. It borrows its record when it is written, and owns it
/// when it is read.
#[derive(Serialize, Deserialize)]
pub(super) struct SuspendedSession<R = SessionRecord> {
    pub record: R,
    /// The stream's snapshot, which has a version of its own.
    #[serde(with = "serde_bytes")]
    pub stream: Vec<u8>,
}

impl SuspendedSession<&SessionRecord> {
    pub fn seal(&self) -> Vec<u8> {
        sealed::seal(&FORMAT, self)
    }
}

impl SuspendedSession {
    /// Reads a suspended session, or returns the reason why it cannot be read.
    pub fn open(bytes: &[u8]) -> Result<Self, String> {
        sealed::open(&FORMAT, bytes)
    }
}
