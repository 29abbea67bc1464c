//! The words that a client still gets when its stream ends with an error.

use super::Connection;
use crate::server::protocol::{Output, Protocol};
use crate::server::refusal::{Code, Refusal};
use crate::{Event, Segment};

/// A word that ends within so many seconds of the audio's end may have been cut there, since times are early near a
/// window's edge. One that has begun in that time may not have been recognised yet.
const MAY_BE_CUT: f64 = 0.5;
/// A word's sound may begin so long before its time, and last so long after it.
const WORD_MARGIN: f64 = 0.12;
/// The last word before a pause may sound for so long after its time. A stream that begins in that tail has nothing
/// else to hear, and a transducer then makes up words such as "Thank you".
const LONGEST_TAIL: f64 = 0.4;
/// Two words with so long between them can be parted without harm to either. A shorter gap may be the rest of a long
/// word that is one piece.
const CLEAR_GAP: f64 = 0.4;
/// How far back from the audio's end such a gap is looked for, since a client might lose those words. One that can
/// resume is sure to have kept its audio, and has no such limit.
const LOOK_BACK: f64 = 0.7;

/// Where the server has stopped in the middle of speech that its client will send again.
struct SpeechCut {
    duration: f64,
    look_back: f64,
    /// How long after a segment's end the next stream begins at the earliest, if no word follows.
    tail: f64,
    /// The end of the last word that the client gets, and the start of the first that it does not.
    kept_until: f64,
    withheld_from: Option<f64>,
}

impl<P: Protocol> Connection<'_, P> {
    /// Gives the client the words that were spoken before the `refusal`, and returns that.
    pub(super) async fn finish_after(&mut self, refusal: Refusal) -> Refusal {
        let is_stop = refusal.code == Code::ShuttingDown;
        let mut cut =
            (is_stop && self.may_cut_a_word() && self.is_still_sending()).then(|| SpeechCut {
                duration: self.streams.duration(),
                look_back: if self.rules.is_resumable { f64::INFINITY } else { LOOK_BACK },
                tail: if self.rules.is_resumable { LONGEST_TAIL } else { WORD_MARGIN },
                kept_until: self.streams.last_final_end(),
                withheld_from: None,
            });
        let until = match self.render_last_events(&mut cut).await {
            Ok(()) => cut.map_or(self.streams.duration(), |cut| cut.resume_at()),
            Err(_) => cut.map_or(self.streams.last_final_end(), |cut| cut.kept_until),
        };
        Refusal { transcribed_until: is_stop.then(|| (until * 1000.0).floor() / 1000.0), ..refusal }
    }

    async fn render_last_events(&mut self, cut: &mut Option<SpeechCut>) -> Result<(), Refusal> {
        if self.protocol.end_audio() {
            // A second error in this audio is ignored, so that the client still gets the earlier
            // finals.
            while let Ok(Some(packet)) = self.protocol.next_packet().await
                && self.push(packet).await.is_ok()
            {}
        }
        self.streams.end()?;
        loop {
            while let Some((channel, event)) = self.streams.next_event()? {
                let event = match (event, &mut *cut) {
                    (Event::Final(segment), Some(cut)) => {
                        cut.whole_words(segment).map(Event::Final)
                    }
                    (event, _) => Some(event),
                };
                event
                    .into_iter()
                    .try_for_each(|event| self.render(Output::Event { channel, event }))?;
            }
            self.render(Output::CaughtUp)?;
            if self.streams.is_settled() {
                return self.finish_waiting().map(drop);
            }
            self.streams.progress().await;
        }
    }
}

impl SpeechCut {
    /// Returns the `segment` up to the latest clear gap before any word that may have been cut, or else the widest.
    fn whole_words(&mut self, mut segment: Segment) -> Option<Segment> {
        let is_whole = |end: f64| end <= self.duration - MAY_BE_CUT;
        // Its tail must end before any word that may have begun unrecognised.
        if !is_whole(segment.end + self.tail - WORD_MARGIN) {
            let words = &segment.words;
            let whole = words
                .iter()
                .take_while(|word| is_whole(word.end))
                .count()
                .min(words.len().saturating_sub(1));
            let gap_before = |&at: &usize| {
                at.checked_sub(1)
                    .map_or(CLEAR_GAP, |last| CLEAR_GAP.min(words[at].start - words[last].end))
            };
            let places = (0..=whole)
                .filter(|&at| at == whole || words[at].start >= self.duration - self.look_back);
            let kept = places.max_by(|a, b| gap_before(a).total_cmp(&gap_before(b))).unwrap_or(0);
            self.withheld_from
                .get_or_insert(segment.words.get(kept).map_or(segment.start, |word| word.start));
            segment.words.truncate(kept);
            segment = Segment { language: segment.language, ..Segment::of(segment.words)? };
        }
        self.kept_until = segment.end;
        Some(segment)
    }

    fn resume_at(&self) -> f64 {
        let after_kept = (self.kept_until + self.tail).max(self.duration - MAY_BE_CUT);
        let before_withheld = self.withheld_from.map_or(self.duration, |start| start - WORD_MARGIN);
        after_kept.min(before_withheld).max(self.kept_until).min(self.duration)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Word;

    #[test]
    fn a_resumable_stream_never_goes_on_in_the_tail_of_its_last_word() {
        let words =
            [(1.0, 1.5), (1.5, 2.0)].map(|(start, end)| Word::new("a".into(), start, end, 1.0));
        for step in 0..100 {
            let (duration, look_back, tail) =
                (2.0 + f64::from(step) / 50.0, f64::INFINITY, LONGEST_TAIL);
            let mut cut =
                SpeechCut { duration, look_back, tail, kept_until: 0.0, withheld_from: None };
            match cut.whole_words(Segment::of(words.to_vec()).unwrap()) {
                Some(kept) => assert!(kept.words == words && cut.resume_at() >= 2.4, "{duration}"),
                None => assert!(cut.resume_at() < 1.0 && duration < 2.8, "{duration}"),
            }
        }
    }
}
