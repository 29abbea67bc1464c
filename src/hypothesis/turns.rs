//! Groups a live stream's segments into turns.
//!
//! A turn starts with the first word that the model is sure of. It ends at an endpoint if its words
//! sound finished, and otherwise only after a longer pause.

use serde::{Deserialize, Serialize};

use super::boundary::Boundary;
use super::{Event, Segment};
use crate::Endpointing;
use crate::support::units::{sample_at, samples_in_ms, seconds};

/// At a patience of 1, a turn stays open for so many seconds beyond the endpoint after words that are
/// unfinished, after digits, after words that leave it in doubt, and after a finished sentence.
const WAIT_IF_UNFINISHED: f32 = 3.0;
const WAIT_AFTER_DIGITS: f32 = 2.5;
const WAIT_IF_DOUBTFUL: f32 = 2.0;
const WAIT_IF_FINISHED: f32 = 1.0;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct TurnDetector(Option<Turn>);

/// Its times are in seconds.
#[derive(Clone, Serialize, Deserialize)]
struct Turn {
    start: f64,
    end: f64,
    /// The place after its last final. Without one, its words may only have been too few to keep.
    boundary: Boundary,
    has_final: bool,
    /// The speaker of the last final that has been given one, and its end.
    #[serde(default)]
    labelled: Option<(String, f64)>,
}

impl TurnDetector {
    pub fn is_in_turn(&self) -> bool {
        self.0.is_some()
    }

    /// Takes the times of words that were found by the sample `heard`. Returns an event if they start
    /// a turn.
    pub fn start(&mut self, start: f64, end: f64, heard: u64) -> Option<Event> {
        if self.is_in_turn() {
            return None;
        }
        self.0 = Some(Turn {
            start,
            end,
            boundary: Boundary::Unfinished,
            has_final: false,
            labelled: None,
        });
        Some(Event::TurnStart { start, heard: seconds(heard) })
    }

    /// A final of the second pass may come after later ones.
    pub fn add_final(&mut self, segment: &Segment, boundary: Boundary) {
        let Some(turn) = &mut self.0 else { return };
        if !turn.has_final || segment.end > turn.end {
            (turn.end, turn.boundary, turn.has_final) = (segment.end, boundary, true);
        }
    }

    /// Takes a final with its speaker. If that is a new one, returns the events that must come before it.
    pub fn note_speaker(&mut self, segment: &Segment, heard: u64) -> Option<[Event; 2]> {
        let speaker = segment.speaker.as_ref()?;
        let is_other = self.0.as_ref()?.labelled.as_ref().is_some_and(|last| last.0 != *speaker);
        let events = is_other.then(|| self.hand_over(segment.start, heard)).flatten();
        self.0.as_mut()?.labelled = Some((speaker.clone(), segment.end));
        events
    }

    /// Ends the turn with its last labelled final, and starts that of somebody who begins at `start`.
    pub fn hand_over(&mut self, start: f64, heard: u64) -> Option<[Event; 2]> {
        let (turn, heard) = (self.0.as_mut()?, seconds(heard));
        let (_, end) = turn.labelled.take()?;
        let ended = Event::TurnEnd { start: turn.start, end, heard };
        (turn.start, turn.end) = (start, turn.end.max(start));
        Some([ended, Event::TurnStart { start, heard }])
    }

    /// Returns the sample at which the turn ends, unless more words come.
    pub fn deadline(&self, settings: &Endpointing) -> Option<u64> {
        let (turn, patience) = (self.0.as_ref()?, settings.turn_patience);
        let wait = match turn.boundary {
            Boundary::Unfinished | Boundary::Clause => patience * WAIT_IF_UNFINISHED,
            Boundary::Digit => patience * WAIT_AFTER_DIGITS,
            Boundary::Doubtful => patience * WAIT_IF_DOUBTFUL,
            // Only the upper half of the range delays the answer to a finished sentence.
            Boundary::Sentence | Boundary::Unknown => (2.0 * patience - 1.0) * WAIT_IF_FINISHED,
        };
        let pause_ends = sample_at(turn.end + f64::from(wait));
        Some(if wait > 0.0 {
            pause_ends.saturating_add(samples_in_ms(settings.endpoint_ms))
        } else {
            0
        })
    }

    pub fn end(&mut self, heard: u64) -> Option<Event> {
        let Turn { start, end, .. } = self.0.take()?;
        Some(Event::TurnEnd { start, end, heard: seconds(heard) })
    }
}
