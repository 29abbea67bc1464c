//! Drives one stream for each audio channel of a source that is not mixed.
//!
//! It uses only the public methods of [`AsyncStream`]. Callers on threads of their own block on it.

use std::task::{Context, Poll};

use super::AsyncStream;
use crate::{Event, Result};

/// A source that is mixed to mono has one stream.
#[derive(Default)]
pub(crate) struct MultiStream(Vec<AsyncStream>);

impl MultiStream {
    /// Calls `open` for each channel.
    pub fn open<E>(
        channels: usize,
        open: impl FnMut(usize) -> Result<AsyncStream, E>,
    ) -> Result<Self, E> {
        (0..channels).map(open).collect::<Result<_, E>>().map(Self)
    }

    pub fn channels(&self) -> &[AsyncStream] {
        &self.0
    }

    pub fn channels_mut(&mut self) -> &mut [AsyncStream] {
        &mut self.0
    }

    /// Takes as many samples for each channel, once it has room for them.
    pub async fn push(&mut self, channels: impl IntoIterator<Item: AsRef<[f32]>>) -> Result<()> {
        for (stream, samples) in self.0.iter_mut().zip(channels) {
            stream.push(samples.as_ref()).await?;
        }
        Ok(())
    }

    pub fn end(&mut self) -> Result<()> {
        self.0.iter_mut().try_for_each(AsyncStream::end)
    }

    pub fn has_room(&self) -> bool {
        self.0.iter().all(AsyncStream::has_room)
    }

    pub async fn wait_for_room(&mut self) -> Result<()> {
        for stream in &mut self.0 {
            stream.wait_for_room().await?;
        }
        Ok(())
    }

    pub fn is_settled(&self) -> bool {
        self.0.iter().all(AsyncStream::is_settled)
    }

    /// The length of the audio so far, in seconds.
    pub fn duration(&self) -> f64 {
        self.0.first().map_or(0.0, AsyncStream::duration)
    }

    /// Returns an event that is ready, with the index of its channel.
    pub fn try_next(&mut self) -> Result<Option<(usize, Event)>> {
        for (channel, stream) in self.0.iter_mut().enumerate() {
            if let Some(event) = stream.try_next()? {
                return Ok(Some((channel, event)));
            }
        }
        Ok(None)
    }

    /// After [`Self::end`], waits for each remaining event, one channel after another.
    pub async fn next_remaining(&mut self) -> Result<Option<(usize, Event)>> {
        for (channel, stream) in self.0.iter_mut().enumerate() {
            if let Some(event) = stream.next_event().await? {
                return Ok(Some((channel, event)));
            }
        }
        Ok(None)
    }

    /// Is ready when [`Self::try_next`] has something to do.
    pub fn poll_progress(&mut self, context: &mut Context) -> Poll<()> {
        let has_progress = self.0.iter_mut().any(|stream| stream.poll_progress(context).is_ready());
        if has_progress { Poll::Ready(()) } else { Poll::Pending }
    }
}
