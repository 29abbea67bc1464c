//! What the writer is told of a window, and what it tells of its outcome.

use std::ops::Range;
use std::sync::Arc;

use crate::Endpointing;
use crate::resources::Phrases;
use crate::speakers::MainSpeaker;

#[derive(Clone)]
pub(crate) struct Step {
    /// The samples of the stream that the search has taken or peeked at.
    pub span: Range<u64>,
    /// Whether the search had taken no frame since it last started, and so starts where this does.
    pub is_first: bool,
    pub is_last: bool,
    /// Whether it only refreshes the partial. Such steps depend on timing, so no final may depend on
    /// them.
    pub is_extra: bool,
    /// Words that begin before this sample belong to a search that has ended.
    pub resumed_at: Option<u64>,
    /// The phrases that it was searched with.
    pub phrases: Option<Arc<Phrases>>,
    pub endpointing: Endpointing,
    /// If the stream needs voices, the power of each frame of the span.
    pub powers: Vec<f32>,
    /// For a second pass, the main speaker as the first pass knew them after this step.
    pub main_speaker: Option<Box<MainSpeaker>>,
}

/// Where the best path has speech, as far as a step has seen. Positions are samples of the stream.
#[derive(Clone, Copy)]
pub(crate) struct Speech {
    /// Where the last of it ends.
    pub end: Option<u64>,
    /// The samples before that end which are only the duration of a transducer's last piece. At the end
    /// of a sentence, that often reaches far into the pause.
    pub last_duration: u64,
    /// Whether the model has lost several words that it had a step before.
    pub has_lapsed: bool,
    /// Whether a pause follows it, and it is a lone word or does not sound like a whole sentence.
    pub is_unfinished: bool,
    /// Under a grammar, the middle of the first pause that ends a sentence and has more speech after it.
    pub inner_pause: Option<u64>,
}
