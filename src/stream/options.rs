//! How one stream differs from its engine's configuration.

use std::fmt::{self, Debug};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::hypothesis::TextStageFactory;
use crate::{Diarisation, Endpointing, Mode, PhraseList, Priority, Resources, TextOptions, Voice};

/// The options of one stream. Start from [`StreamOptions::new`], and change the fields that you need.
#[derive(Clone)]
#[non_exhaustive]
pub struct StreamOptions {
    /// Whether it has long windows, or short ones and partials.
    pub mode: Mode,
    /// What errors and warnings call it. The default is the name of its file, or "the stream".
    pub name: Option<String>,
    /// Replaces [`Config::endpoint_ms`](crate::Config::endpoint_ms).
    pub endpoint_ms: Option<u32>,
    /// Replaces [`Config::max_segment_ms`](crate::Config::max_segment_ms).
    pub max_segment_ms: Option<u32>,
    /// Replaces [`Config::min_confidence`](crate::Config::min_confidence).
    pub min_confidence: Option<f32>,
    /// Replaces [`Config::turns`](crate::Config::turns).
    pub turns: Option<bool>,
    /// Replaces [`Config::turn_patience`](crate::Config::turn_patience).
    pub turn_patience: Option<f32>,
    /// Replaces [`Config::nbest`](crate::Config::nbest). The search keeps its width, so resources
    /// that were loaded with `nbest` find more alternatives, and a transducer needs that for any.
    pub nbest: Option<usize>,
    /// Replaces the engine's language model, grammar or graph, with its phrases and search settings.
    pub resources: Option<Arc<Resources>>,
    /// Phrases to listen for. The list must have been made for the stream's resources.
    pub phrases: Option<PhraseList>,
    /// Replaces [`Config::text`](crate::Config::text).
    pub text: Option<TextOptions>,
    /// Replaces [`Config::diarisation`](crate::Config::diarisation).
    pub diarisation: Option<Diarisation>,
    /// Replaces those of [`Config::voices`](crate::Config::voices). They give names if speakers are labelled.
    pub voices: Option<Vec<Voice>>,
    /// Whether its work waits for that of other streams.
    pub priority: Priority,
    /// Whether the audio arrives as it is spoken, as from a microphone or a call.
    ///
    /// Such a stream has one window in the engine at a time, and does not queue behind files. If its
    /// results are over a second late it reports [an overload](crate::Event::Overload), and takes
    /// larger steps until it has caught up. Only then can its finals depend on timing.
    pub real_time: bool,
    /// Whether a real-time stream becomes [background work](Priority::Background) while its audio comes
    /// faster than it could be spoken and piles up. It then reports no delays. A server
    /// sets this, so that a client which sends a recording delays no speaker.
    pub yields_when_ahead: bool,
    /// Whether a live real-time stream gets partials between its steps while the device has time to
    /// spare. That is the default.
    pub extra_partials: bool,
    /// Whether partials have [their words' times](crate::Partial::words).
    pub partial_words: bool,
    /// Whether it keeps what [`Stream::align`](crate::Stream::align) needs, which is about 2 MB for
    /// an hour of speech.
    pub alignable: bool,
    /// Lets another thread stop it.
    pub cancellation: Option<Cancellation>,
    /// They rewrite its partials and finals, in this order, after those of the text options.
    pub(crate) text_stages: Vec<TextStageFactory>,
}

impl StreamOptions {
    /// The options of [`Engine::stream`](crate::Engine::stream).
    pub fn new(mode: Mode) -> Self {
        Self {
            mode,
            name: None,
            endpoint_ms: None,
            max_segment_ms: None,
            min_confidence: None,
            turns: None,
            turn_patience: None,
            nbest: None,
            resources: None,
            phrases: None,
            text: None,
            diarisation: None,
            voices: None,
            priority: Priority::Normal,
            real_time: false,
            yields_when_ahead: false,
            extra_partials: true,
            partial_words: false,
            alignable: false,
            cancellation: None,
            text_stages: Vec::new(),
        }
    }

    /// Returns the `defaults` with whatever these options replace.
    pub(crate) fn endpointing(&self, defaults: Endpointing) -> Endpointing {
        Endpointing {
            endpoint_ms: self.endpoint_ms.unwrap_or(defaults.endpoint_ms),
            max_segment_ms: self.max_segment_ms.unwrap_or(defaults.max_segment_ms),
            turn_patience: self.turn_patience.unwrap_or(defaults.turn_patience),
        }
    }
}

impl Debug for StreamOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamOptions")
            .field("mode", &self.mode)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

/// A switch that stops every stream that has it in its options. Clones share the switch.
///
/// Calls that wait then return [`Error::Cancelled`](crate::Error::Cancelled) at once. Dropping a
/// stream, cancelled or not, takes its waiting windows out of the engine's queue.
#[derive(Debug, Clone, Default)]
pub struct Cancellation(pub(super) CancellationToken);

impl Cancellation {
    /// Stops the streams. It can be called from any thread, and cannot be undone.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Whether [`Self::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}
