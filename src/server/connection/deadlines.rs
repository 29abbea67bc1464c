//! Idling, stalled audio and stopping.

use std::time::Duration;

use tokio::time::Instant;

use super::{Awaited, Connection, Ending, Probe};
use crate::AsyncStream;
use crate::server::protocol::Protocol;
use crate::server::refusal::Refusal;
use crate::server::transport::{PING_INTERVAL, Transport};

/// A resumable stream that has not answered a ping for this long has lost its connection.
const PONG_TIMEOUT: Duration = Duration::from_secs(10);
/// A server that is stopping waits for at most this long for more of the audio that the client had
/// sent already.
const STOP_READ_TIMEOUT: Duration = Duration::from_secs(5);
/// It then waits this long to see whether more audio comes. If none does, the speech is over, and has not been cut.
const STILL_SENDING: Duration = Duration::from_secs(1);

impl<P: Protocol> Connection<'_, P> {
    pub(super) async fn begin_to_stop(&mut self) -> Result<Option<Ending>, Refusal> {
        if !self.streams.has_ended() && self.protocol.suspend(self.streams).await {
            return Ok(Some(Ending::Suspended));
        }
        self.stops_reading_at = Some(Instant::now() + STOP_READ_TIMEOUT);
        self.ping().map(|()| None)
    }

    /// Whether a stop now could cut a word that the client would send again.
    pub(super) fn may_cut_a_word(&self) -> bool {
        self.protocol.resends_audio()
            && self.streams.channels().iter().any(AsyncStream::is_in_utterance)
    }

    pub(super) fn is_still_sending(&self) -> bool {
        self.last_audio.0.elapsed() < STILL_SENDING
    }

    fn ping(&mut self) -> Result<(), Refusal> {
        self.pings += 1;
        self.transport.ping(self.pings.to_le_bytes().to_vec().into())
    }

    /// The client has answered the latest ping, so all that it sent before that has been read.
    pub(super) fn handle_pong(&mut self) -> Result<(), Refusal> {
        if self.streams.has_ended() {
            return Ok(());
        }
        if self.stops_reading_at.is_some() {
            self.stops_reading_at = Some(Instant::now() + STILL_SENDING);
            return if self.may_cut_a_word() { Ok(()) } else { Err(Refusal::shutting_down()) };
        }
        if self.is_idle {
            self.note_activity();
        }
        if let Probe::Sent(_) = self.probe {
            self.streams.flush_speech()?;
            (self.probe, self.awaited) = (Probe::Answered, Some(Awaited::Stall));
        }
        Ok(())
    }

    /// Returns when the client will have been silent for too long. There is no deadline while the
    /// server itself is not reading.
    fn idle_deadline(&self) -> Option<Instant> {
        let is_clients_turn = self.is_reading() && !self.streams.has_ended();
        let (idle, is_pinged_first) =
            (self.server.config.idle_timeout(), self.rules.pongs_keep_alive && !self.is_idle);
        is_clients_turn.then(|| {
            self.last_activity + if is_pinged_first { idle.min(PING_INTERVAL) } else { idle }
        })
    }

    /// Returns when the audio counts as stalled or, once a ping has been sent, when its pong is
    /// overdue.
    fn probe_deadline(&self) -> Option<Instant> {
        self.idle_deadline().filter(|_| self.stops_reading_at.is_none())?;
        let (stall, (time, length)) = (self.rules.stall?, self.last_audio);
        match self.probe {
            Probe::Due => Some(time + length.min(stall.longest_packet) + stall.silence),
            Probe::Sent(time) => self.rules.is_resumable.then(|| time + PONG_TIMEOUT),
            Probe::Answered => None,
        }
    }

    fn stop_deadline(&self) -> Option<Instant> {
        let is_waiting = P::Transport::HAS_PINGS && self.is_reading() && !self.streams.has_ended();
        self.stops_reading_at.filter(|_| is_waiting)
    }

    pub(super) fn next_deadline(&self) -> Instant {
        let times = [
            self.idle_deadline(),
            self.probe_deadline(),
            self.stop_deadline(),
            self.streams.park_deadline(),
        ];
        times.into_iter().flatten().min().unwrap_or_else(|| Instant::now() + PONG_TIMEOUT)
    }

    pub(super) fn check_time(&mut self) -> Result<Option<Ending>, Refusal> {
        let has_passed = |time: Option<Instant>| time.is_some_and(|time| time <= Instant::now());
        if has_passed(self.stop_deadline()) {
            return Err(Refusal::shutting_down());
        }
        if has_passed(self.idle_deadline()) {
            if self.is_idle || !self.rules.pongs_keep_alive {
                return Err(Refusal::idle(&self.server.config, self.rules.idle_remedy));
            }
            (self.last_activity, self.is_idle) = (Instant::now(), true);
            self.ping()?;
        }
        if has_passed(self.probe_deadline()) {
            if self.probe != Probe::Due {
                return Ok(Some(Ending::Lost));
            }
            self.probe = Probe::Sent(Instant::now());
            self.ping()?;
        }
        Ok(None)
    }
}
