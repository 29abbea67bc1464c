//! From the lattices that the search settles to partials and finals.

mod boundary;
mod channels;
mod confidence;
mod continuation;
mod cuts;
mod dialogue;
mod endings;
mod evidence;
mod finals;
mod formatter;
mod language;
mod lapses;
mod last_word;
mod nbest;
mod noise;
mod other_talkers;
mod overlap;
mod partials;
mod saved;
mod speaker_labels;
mod speech;
mod stable;
mod step;
mod text_stage;
mod transcript;
mod turns;
mod voice_state;
mod word_lattice;
mod words;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use tracing::{debug, warn};

use crate::resources::Resources;
use crate::search::{Counts, Kind, Lattice, Link, Outcome, ROOT};
use crate::support::units::{SAMPLES_PER_FRAME, sample_at, seconds};
use crate::{Config, Endpointing, Mode};
pub(crate) use boundary::is_never_last;
pub(crate) use continuation::delayed;
pub use dialogue::TalkTime;
pub(crate) use endings::EndRate;
pub(crate) use evidence::Evidence;
use formatter::WordFormatter;
pub(crate) use language::LanguageTracker;
use lapses::KnownWords;
use last_word::LastWord;
pub(crate) use noise::{MAX_PAUSE_IN_SENTENCE, is_sure};
pub(crate) use saved::{SavedPhraseLists, SavedWriter};
use stable::StablePrefix;
pub(crate) use step::{Speech, Step};
use text_stage::TextStages;
pub(crate) use text_stage::{TextStage, TextStageFactory};
pub use transcript::{Alternative, Event, Partial, Segment, TextBreak, Transcript, Word};
use turns::TurnDetector;
pub(crate) use voice_state::VoiceState;
pub(crate) use word_lattice::WordLattice;
use words::SpelledWord;
pub(crate) use words::joined;

#[derive(Clone, Copy)]
pub(crate) struct WriterOptions {
    pub samples_per_frame: u64,
    /// Whether a long utterance is cut into several segments.
    pub cuts: bool,
    pub writes_partials: bool,
    pub times_partials: bool,
    pub nbest: usize,
    pub keeps_lattices: bool,
    /// Whether segments that look like noise are left out.
    pub drops_noise: bool,
    pub min_confidence: f32,
    pub reports_turns: bool,
}

/// Turns the search's outcomes for one channel into partials and finals.
pub(crate) struct HypothesisWriter {
    name: String,
    options: WriterOptions,
    formatter: WordFormatter,
    /// The samples that the search has seen since it last started. Frames count from there.
    utterance: Option<Range<u64>>,
    /// The part of the lattice that has settled since the last final.
    lattice: Lattice,
    /// The best path through the lattice, without the blanks that have no output and no cost.
    path: Vec<Link>,
    /// The frame at which the speech of the utterance's finals ends, if they have any.
    spoken_until: Option<u32>,
    /// The second at which the last sure final ended. Those of the second pass do not count, since they
    /// come at no fixed step.
    sure_until: Option<f64>,
    /// The sample at which the latest window ended.
    heard: u64,
    stable: StablePrefix,
    known_words: KnownWords,
    last_word: Option<LastWord>,
    turns: TurnDetector,
    /// Only a stream that needs voices has one.
    voices: Option<Box<VoiceState>>,
    /// The latest partial that was written, unless it had no words or a final has replaced it.
    shown: Option<Partial>,
    /// These have yet to pass through the text stages.
    events: VecDeque<Event>,
    text_stages: TextStages,
    has_warned: bool,
}

impl WriterOptions {
    pub fn new(config: &Config, mode: Mode) -> Self {
        Self {
            samples_per_frame: SAMPLES_PER_FRAME as u64,
            cuts: true,
            writes_partials: mode == Mode::Live,
            times_partials: false,
            nbest: config.nbest,
            keeps_lattices: config.keeps_lattices,
            drops_noise: true,
            min_confidence: config.min_confidence,
            reports_turns: config.turns && mode == Mode::Live,
        }
    }
}

impl HypothesisWriter {
    pub fn new(name: &str, resources: Arc<Resources>, options: WriterOptions) -> Self {
        Self {
            name: name.into(),
            options,
            formatter: WordFormatter::new(resources),
            utterance: None,
            lattice: Lattice::default(),
            path: Vec::new(),
            spoken_until: None,
            sure_until: None,
            heard: 0,
            stable: StablePrefix::default(),
            known_words: KnownWords::default(),
            last_word: None,
            turns: TurnDetector::default(),
            voices: None,
            shown: None,
            events: VecDeque::new(),
            text_stages: TextStages::default(),
            has_warned: false,
        }
    }

    pub fn with_text_stages(self, stages: Vec<Box<dyn TextStage>>) -> Self {
        Self { text_stages: TextStages::new(stages), ..self }
    }

    pub fn with_voices(self, state: Option<VoiceState>) -> Self {
        Self { voices: state.map(Box::new), ..self }
    }

    pub fn needs_voices(&self) -> bool {
        self.voices.is_some()
    }

    /// Returns a writer of finals alone, without text stages, for the second pass of a `step`. Unless it
    /// `is_choosy`, it keeps every segment, however doubtful.
    pub fn sibling(&self, step: &Step, is_choosy: bool) -> Self {
        let options = WriterOptions {
            writes_partials: false,
            reports_turns: false,
            drops_noise: is_choosy,
            min_confidence: if is_choosy { self.options.min_confidence } else { 0.0 },
            ..self.options
        };
        let main_speaker = step.main_speaker.as_deref().copied().filter(|_| is_choosy);
        let voices = self.needs_voices().then(|| VoiceState::for_second_pass(main_speaker));
        Self::new(&self.name, self.formatter.resources.clone(), options).with_voices(voices)
    }

    pub fn options(&self) -> &WriterOptions {
        &self.options
    }

    pub fn has_event(&self) -> bool {
        !self.events.is_empty() || self.text_stages.has_event()
    }

    pub fn next_event(&mut self) -> Option<Event> {
        self.text_stages.next_event(&mut self.events)
    }

    /// Says that no more outcomes will come, so that the text stages hold nothing back.
    pub fn finish(&mut self) {
        self.deliver_held();
        self.text_stages.finish(&mut self.events);
    }

    /// Whether a text stage holds a final back.
    pub fn holds_text(&self) -> bool {
        self.text_stages.is_holding()
    }

    /// Tells the text stages that the stream has been flushed.
    pub fn flush_text(&mut self) {
        self.text_stages.flush(&mut self.events);
    }

    /// Tells them that the stream has been `heard` up to that sample, unless more words are on their way.
    pub fn expire_text(&mut self, heard: u64) {
        if self.events.is_empty() && self.shown.is_none() {
            self.text_stages.expire(seconds(heard));
        }
    }

    /// Takes the outcome of a window.
    pub fn take(
        &mut self,
        step: &Step,
        Outcome { settled, tentative, counts, voices, .. }: Outcome,
    ) -> Speech {
        let earlier = self.utterance.as_ref().filter(|_| !step.is_first);
        let start = earlier.map_or(step.span.start, |samples| samples.start);
        (self.utterance, self.heard) = (Some(start..step.span.end), step.span.end);
        let first_frame = (step.span.start - start) / self.options.samples_per_frame;
        self.formatter.use_phrases(first_frame as u32, &step.phrases);
        self.report(counts);
        if let Some(state) = &mut self.voices {
            // No word can begin before the search did.
            state.frames.forget_before(start);
            state.frames.add(step.span.start, &voices, &step.powers);
        }
        let (settled_from, has_news) = (self.lattice.end(), !settled.links.is_empty());
        if self.lattice.links.is_empty() {
            self.lattice = settled;
        } else {
            self.lattice.append(settled.links);
        }
        self.lattice.extend_with_best_path(settled_from, is_informative, &mut self.path);
        self.restore_other_talkers();
        self.drop_settled_overlap(step);
        self.judge_talkers(step, &tentative);
        self.drop_other_talkers(0);

        while let Some(node) = self.next_cut(step).or_else(|| self.cut_at_speaker_change(has_news))
        {
            let before = self.lattice.split_off_before(node);
            self.path.clear();
            before.extend_with_best_path(ROOT, is_informative, &mut self.path);
            self.drop_other_talkers(0);
            self.write_final(&before, Counts { unfinished: 0, ..counts });
            self.forget_path();
            self.lattice.extend_with_best_path(ROOT, is_informative, &mut self.path);
            self.drop_other_talkers(0);
        }
        let settled_links = self.path.len();
        tentative.extend_with_best_path(ROOT, is_informative, &mut self.path);
        self.drop_tentative_overlap(step, settled_links);
        self.drop_other_talkers(settled_links);
        let mut speech = self.find_speech(start, step);
        if step.is_last {
            let (rest, known_words) = (std::mem::take(&mut self.lattice), self.known_words.take());
            match Segment::of(known_words).filter(|_| speech.has_lapsed) {
                Some(segment) => {
                    speech.end = Some(sample_at(segment.end));
                    self.write_known_words(segment);
                }
                None => self.write_final(&rest, counts),
            }
            self.last_word = self.last_word.map(LastWord::for_next_search);
            self.forget_path();
            self.withdraw_partial();
            (self.utterance, self.spoken_until) = (None, None);
        } else if self.options.writes_partials && !speech.has_lapsed {
            self.write_partial(settled_links, counts.least_piece_cost);
        }
        self.path.truncate(settled_links);
        speech
    }

    /// Returns the sample at which the open turn ends, if it has no words that are not final.
    pub fn turn_deadline(&self, endpointing: &Endpointing) -> Option<u64> {
        self.turns.deadline(endpointing).filter(|_| self.shown.is_none())
    }

    pub fn is_in_turn(&self) -> bool {
        self.turns.is_in_turn()
    }

    /// Ends the open turn, if there is one, when the stream has been `heard` up to that sample.
    pub fn end_turn(&mut self, heard: u64) {
        self.events.extend(self.turns.end(heard));
    }

    fn events_of_turn(
        &mut self,
        change: impl FnOnce(&mut TurnDetector, u64) -> Option<[Event; 2]>,
    ) {
        self.events.extend(change(&mut self.turns, self.heard).into_iter().flatten());
    }

    fn start_turn(&mut self, start: f64, end: f64) {
        if self.options.reports_turns {
            self.events.extend(self.turns.start(start, end, self.heard));
        }
    }

    /// Takes the events that have not passed through the text stages yet.
    pub fn take_events(&mut self) -> VecDeque<Event> {
        std::mem::take(&mut self.events)
    }

    /// Puts events back in front of any later ones.
    pub fn put_back(&mut self, mut events: VecDeque<Event>) {
        events.append(&mut self.events);
        self.events = events;
    }

    fn forget_path(&mut self) {
        self.path.clear();
        self.stable = StablePrefix::default();
    }

    fn report(&mut self, counts: Counts) {
        if counts.crowded_rounds > 0 {
            debug!("{}: search.max_active was reached {} times", self.name, counts.crowded_rounds);
        }
        let wants_alternatives = self.options.nbest > 1 || self.options.keeps_lattices;
        if counts.history_overflows > 0 && !wants_alternatives {
            debug!("{}: the lattice outgrew its room", self.name);
        } else if counts.history_overflows > 0 && !std::mem::replace(&mut self.has_warned, true) {
            warn!(
                "{}: the lattice outgrew its room, so some alternatives are lost; \
                 lower search.lattice_beam or raise search.max_active",
                self.name
            );
        }
        if counts.dead_frames > 0 && !std::mem::replace(&mut self.has_warned, true) {
            warn!(
                "{}: the graph had no arc for some frames; is it for this model's tokenizer?",
                self.name
            );
        }
    }

    fn timed(&self, spelled: Vec<SpelledWord>) -> Vec<Word> {
        let word = |SpelledWord { text, frames, confidence, .. }| {
            Word::new(text, self.time(frames.start), self.time(frames.end), confidence)
        };
        self.formatter.respell(spelled, 0).0.into_iter().map(word).collect()
    }

    /// Queues an event. A partial or a final replaces a partial that has not been read yet.
    pub fn push(&mut self, event: Event) {
        if let (Some(Event::Partial(_)), Event::Partial(_) | Event::Final(_)) =
            (self.events.back(), &event)
        {
            self.events.pop_back();
        }
        self.events.push_back(event);
    }

    /// Returns when a frame of the utterance begins, in seconds. The time is never past the
    /// utterance's end, since its last frame may be short.
    fn time(&self, frame: u32) -> f64 {
        let samples = self.utterance.as_ref().expect("words come from an utterance");
        seconds(samples.end.min(samples.start + u64::from(frame) * self.options.samples_per_frame))
    }
}

/// Whether a link affects the words or the cost of a path. Most do not, since they are blanks that
/// were their frame's best label.
fn is_informative(link: &Link) -> bool {
    link.kind > Kind::BLANK || link.output != 0 || link.acoustic != 0
}

#[cfg(test)]
mod tests;
