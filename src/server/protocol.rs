//! What a live protocol must provide to the connection loop: parsing, rendering, and a few facts.

use std::time::Duration;

use super::Server;
use super::audio::Packet;
use super::refusal::Refusal;
use super::request::StreamPlan;
use super::streams::LiveStreams;
use super::transport::Transport;
use crate::{Endpointing, Event, PhraseList};

pub(super) trait Protocol {
    type Transport: Transport;

    fn rules(&self) -> ProtocolRules;

    /// Returns what a message asks of the streams, in order. A message that needs no stream, such as
    /// a request for information, is answered here.
    async fn parse(
        &mut self,
        message: <Self::Transport as Transport>::Message,
        out: &Self::Transport,
    ) -> Result<Vec<Input>, Refusal>;

    /// After [`Input::Audio`], returns the next part of that audio, or `None` once it is used up.
    async fn next_packet(&mut self) -> Result<Option<Packet>, Refusal>;

    /// What the next packet opens, if no streams are open.
    fn plan(&self) -> &StreamPlan;

    fn render(
        &mut self,
        output: Output,
        streams: &LiveStreams,
        out: &Self::Transport,
    ) -> Result<(), Refusal>;

    /// Says that a fault has ended the audio. Returns whether [`Self::next_packet`] may still give
    /// samples that a demuxer was holding back.
    fn end_audio(&mut self) -> bool {
        false
    }

    /// Whether the client is in the middle of a request, for a protocol that has several on one
    /// connection.
    fn is_in_request(&self) -> bool {
        true
    }

    /// Whether others read the results, so that audio is worth transcribing after its client has gone.
    fn has_audience(&self) -> bool {
        false
    }

    /// Whether a client that is told where transcription has stopped sends the rest again. Then it gets no
    /// word that the stop may have cut.
    fn resends_audio(&self) -> bool {
        false
    }

    /// Saves the streams for another server to go on with, if it can. Returns whether it did.
    async fn suspend(&mut self, _streams: &mut LiveStreams) -> bool {
        false
    }
}

/// What a client asks of its streams.
pub(super) enum Input {
    /// The message has audio, which [`Protocol::next_packet`] gives.
    Audio,
    Phrases(PhraseList),
    /// The protocol's rules are read again after it.
    Endpointing(Endpointing),
    /// Ends the speech in progress on one audio channel, or on all. [`Output::Flushed`] follows.
    Flush {
        channel: Option<usize>,
    },
    /// Ends the streams, and frees them after [`Output::Flushed`]. Later audio opens new ones. The
    /// rules are read again after it too.
    Finish,
    /// Ends the streams, and after their last results the connection.
    End,
}

impl StreamPlan {
    /// Returns the inputs that give open streams the phrases and the endpointing of this plan.
    pub fn changes(&self, server: &Server) -> Vec<Input> {
        let phrases = self.options.phrases.clone().map(Input::Phrases);
        phrases.into_iter().chain([Input::Endpointing(self.endpointing(server))]).collect()
    }
}

/// What a protocol may want to tell its client.
#[allow(clippy::large_enum_variant, reason = "nearly all are events, and none is stored")]
pub(super) enum Output {
    Event {
        channel: usize,
        event: Event,
    },
    /// Every event that is ready has been rendered.
    CaughtUp,
    /// All the audio of the last message is in the streams.
    AudioTaken,
    /// The finals that a flush or a finish asked for have been rendered.
    Flushed,
    /// The client has stopped sending audio, and the finals of its speech have been rendered.
    Stalled,
}

/// A protocol's rules for idle clients and stalled audio.
#[derive(Clone, Copy)]
pub(super) struct ProtocolRules {
    /// Tells a client that was refused as idle how to stay.
    pub idle_remedy: &'static str,
    /// Whether a client that sends nothing may stay for as long as it answers pings.
    pub pongs_keep_alive: bool,
    /// This is `None` for a protocol that sends results only when it is asked, since ending the
    /// speech early would gain nothing there.
    pub stall: Option<StallRule>,
    /// Whether a client can come back, so that a lost connection is worth noticing soon.
    pub is_resumable: bool,
    /// Whether messages are still read after [`Input::End`]. If they are not, a client that closes
    /// straight after it still gets its last results.
    pub reads_after_end: bool,
}

/// A client's next audio is expected after as long as its last message was, up to `longest_packet`.
/// When it is `silence` later than that, it has stalled.
#[derive(Clone, Copy)]
pub(super) struct StallRule {
    pub longest_packet: Duration,
    pub silence: Duration,
    /// Whether a message without audio, such as a keep-alive, also starts that time again.
    pub counts_any_message: bool,
}
