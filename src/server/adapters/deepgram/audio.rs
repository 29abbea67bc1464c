//! A live client's audio, which is raw or in a container.

use axum::body::Bytes;

use super::options::DeepgramOptions;
use crate::server::audio::{ContainerDecoder, Packet, RawDecoder};
use crate::server::refusal::Refusal;
use crate::server::request::StreamPlan;
use crate::server::streams::LiveStreams;

pub(super) enum DeepgramAudio {
    Raw(RawDecoder),
    /// The first message tells which container it is.
    Awaited {
        splits: bool,
    },
    Container(ContainerDecoder),
}

impl DeepgramAudio {
    /// It admits the `streams`, and opens those of raw audio, while a refusal can still be sent as an HTTP status.
    pub fn new(
        options: &DeepgramOptions,
        plan: &StreamPlan,
        streams: &mut LiveStreams,
    ) -> Result<Self, Refusal> {
        let (splits, raw) = (options.multichannel, options.raw_decoder()?);
        streams.reserve()?;
        let Some(raw) = raw else { return Ok(Self::Awaited { splits }) };
        streams.open(plan, raw.format.sample_rate, if splits { raw.format.channels } else { 1 })?;
        Ok(Self::Raw(raw))
    }

    pub async fn feed(&mut self, bytes: Bytes) -> Result<(), Refusal> {
        match self {
            Self::Raw(raw) => raw.feed(bytes),
            Self::Container(container) => container.feed(bytes).await?,
            Self::Awaited { splits } => {
                *self = Self::Container(ContainerDecoder::start(bytes, *splits)?)
            }
        }
        Ok(())
    }

    pub async fn next_packet(&mut self) -> Result<Option<Packet>, Refusal> {
        match self {
            Self::Raw(raw) => Ok(raw.next_packet()),
            Self::Container(container) => container.next().await,
            Self::Awaited { .. } => Ok(None),
        }
    }

    /// Returns whether a demuxer may still give samples.
    pub fn end(&mut self) -> bool {
        let Self::Container(container) = self else { return false };
        container.end();
        true
    }
}
