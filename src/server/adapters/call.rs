//! The live streams of one connection: one for each side that is heard by itself.

use std::collections::VecDeque;
use std::future::pending;
use std::sync::Arc;

use futures_util::future::select_all;
use tokio::time::{Instant, sleep_until};

use super::Terms;
use crate::Event;
use crate::engine::Answered;
use crate::hypothesis::LiveEvent;
use crate::server::Server;
use crate::server::admission::Slot;
use crate::server::protocol::Refusal;
use crate::server::served::Served;

/// A long packet is captured in parts, as the engine has room for them.
const SAMPLES_AT_ONCE: usize = 8 << 10;

/// It has no sides until the audio's format is known.
#[derive(Default)]
pub(super) struct Call {
    pub sides: Vec<Served>,
    /// The adapter takes all of it after each message, which bounds it.
    pub news: VecDeque<News>,
}

pub(super) struct News {
    pub side: usize,
    pub event: Event,
    pub answered: Answered,
}

impl Call {
    /// Takes a slot for each side, after the one that the connection may have `reserved`.
    pub fn open(
        &mut self,
        server: &Arc<Server>,
        terms: &Terms,
        (sample_rate, sides): (u32, usize),
        mut reserved: Option<Slot>,
    ) -> Result<(), Refusal> {
        let open = |_| {
            let slot = reserved.take().map_or_else(|| server.admission.new_stream(), Ok)?;
            let mut side = Served::open(server, terms.setup.clone(), sample_rate, slot)?;
            side.live.stream.phrases = terms.phrases.clone();
            Ok(side)
        };
        self.sides = (0..sides).map(open).collect::<Result<_, Refusal>>()?;
        Ok(())
    }

    pub fn is_open(&self) -> bool {
        !self.sides.is_empty()
    }

    /// Takes as many samples for each side. It waits while the engine is far behind.
    pub async fn hear(&mut self, sides: &[Vec<f32>]) -> Result<(), Refusal> {
        let len = sides.first().map_or(0, Vec::len);
        for first in (0..len).step_by(SAMPLES_AT_ONCE) {
            self.wait_until(|side| side.live.wants_audio()).await?;
            for (side, samples) in self.sides.iter_mut().zip(sides) {
                side.hear(&samples[first..len.min(first + SAMPLES_AT_ONCE)])?;
            }
            tokio::task::coop::consume_budget().await;
        }
        self.gather()
    }

    /// Ends the speech in progress on one side or all, and waits for its finals.
    pub async fn settle(&mut self, only: Option<usize>) -> Result<(), Refusal> {
        for (index, side) in self.sides.iter_mut().enumerate() {
            if only.is_none_or(|only| only == index) {
                side.live.flush();
            }
        }
        self.wait_until(|side| side.live.is_settled()).await
    }

    /// Returns when work has moved on. Dropping it before then loses nothing.
    pub async fn progress(&mut self) -> Result<(), Refusal> {
        if !self.is_open() {
            return pending().await;
        }
        let park_at = self.sides.iter().filter_map(|side| side.park_at).min();
        tokio::select! {
            _ = select_all(self.sides.iter().map(|side| Box::pin(side.progress()))) => {}
            () = sleep_until(park_at.unwrap_or_else(Instant::now)), if park_at.is_some() => {}
        }
        self.gather()
    }

    async fn wait_until(&mut self, holds: impl Fn(&Served) -> bool) -> Result<(), Refusal> {
        self.gather()?;
        while !self.sides.iter().all(&holds) {
            self.progress().await?;
        }
        Ok(())
    }

    fn gather(&mut self) -> Result<(), Refusal> {
        for (side, served) in self.sides.iter_mut().enumerate() {
            while let Some(event) = served.next_event()? {
                if let LiveEvent::Text(event) = event {
                    self.news.push_back(News { side, event, answered: served.live.answered });
                }
            }
        }
        Ok(())
    }
}
