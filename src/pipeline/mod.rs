//! The actors that take windows through an encoder and a decoder.
//!
//! ```text
//! channels ─► batcher ─► encoder actor ─► decoder actor ─► channels
//!                            stored scores ──┘
//! ```
//!
//! The actors know neither the device nor the model. Each job names the [`Stages`] that it is for,
//! which are an [`Encoder`] and a [`Decoder`], so one pipeline serves any number of models. While the
//! decoder works on one batch, the encoder works on the next.
//!
//! Sending a job never blocks. Instead a sender waits for room before it sends more, which is what
//! bounds the queue: see [`backlog`].

mod actors;
mod backlog;
mod batcher;
mod channel;
mod failure;
mod fair_queue;
mod interfaces;
mod job;
mod rehearsal;
mod stages;
mod stored;

pub(crate) use actors::Pipeline;
pub(crate) use channel::{Channel, Route};
pub(crate) use failure::Failure;
pub(crate) use interfaces::{Decoder, DecoderState, Encoder, EncoderOutput, EncoderState};
pub(crate) use job::ChannelOptions;
pub(crate) use rehearsal::rehearse;
pub(crate) use stages::{SerialisedState, StagePair, Stages, StateBounds, StateFault};
pub(crate) use stored::{ScoreDecoder, StoredBatch, StoredStages};
