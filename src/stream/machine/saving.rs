//! Snapshots of a stream, restoring from them, and parking its state on the host.

use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use super::{InputState, StreamMachine};
use crate::acoustic::Fill;
use crate::config::check_min_confidence;
use crate::device::LoadedModel;
use crate::hypothesis::SavedPhraseLists;
use crate::pipeline::{StateBounds, StateFault};
use crate::stream::StreamOptions;
use crate::stream::endpointer::Endpointer;
use crate::stream::lead::Lead;
use crate::stream::settings::{SettingsQueue, StreamSettings};
use crate::stream::snapshot::Snapshot;
use crate::support::sealed::DAMAGED;
use crate::{Endpointing, Error, Mode, Resources, Result};

const TOO_WIDE: &str =
    "it was taken with wider windows or a wider search; restore it with those settings";

impl StreamMachine {
    /// The snapshot decides the mode, the sample rate, the windows, the endpointing, the phrases, the
    /// text options and the speakers.
    pub fn restore(
        model: Arc<LoadedModel>,
        resources: Arc<Resources>,
        options: &StreamOptions,
        bytes: &[u8],
    ) -> Result<Self> {
        let refuse = |problem: &str| Error::input("the snapshot", problem);
        let require = |holds: bool, problem| if holds { Ok(()) } else { Err(refuse(problem)) };
        require(
            !options.alignable,
            "it holds nothing to align with; restore it without `alignable`",
        )?;
        let saved =
            Snapshot::open(bytes, resources.profile.decoding).map_err(|why| refuse(&why))?;
        require(
            saved.model_checksum == model.checksum,
            "it was taken with another model; restore it with that one",
        )?;
        require(
            saved.resources_checksum == resources.checksum(),
            "it was taken with another language model, grammar or graph; restore it with that one",
        )?;
        let own_table = model.spec.voices.as_ref().map(|table| table.checksum);
        require(
            saved.voice_checksum.is_none() || saved.voice_checksum == own_table,
            "it was taken with another voice_projection; restore it with that one",
        )?;
        require(saved.diarisation.is_none_or(|settings| settings.validate().is_ok()), DAMAGED)?;
        let window = saved.front_end.window();
        let endpointing = saved.endpointing.unwrap_or_else(|| Endpointing {
            endpoint_ms: saved.front_end.endpoint_ms(),
            ..options.endpointing(model.spec.config.endpointing())
        });
        require(
            saved.front_end.is_valid(usize::MAX)
                && saved.tail_buffer.is_valid()
                && saved.preceding_speech.is_valid()
                && saved.endpointer.as_ref().is_none_or(Endpointer::is_valid)
                && endpointing.validate().is_ok(),
            DAMAGED,
        )?;
        let max_frames = model.spec.positions.max_frames(window.left_frames);
        require(window.frames() <= max_frames && saved.front_end.is_valid(max_frames), TOO_WIDE)?;
        let lists =
            SavedPhraseLists::restore(saved.phrase_lists, &resources).ok_or(refuse(DAMAGED))?;

        let min_confidence = saved.min_confidence.filter(|it| check_min_confidence(*it).is_ok());
        let own_text = options.text.as_ref().unwrap_or(&model.spec.config.text);
        let mut text = saved.text.unwrap_or_else(|| own_text.clone());
        text.also_redact(&own_text.redact);
        let options = &StreamOptions {
            text: Some(text),
            diarisation: saved.diarisation.or(options.diarisation),
            turns: options.turns.or(saved.reports_turns),
            min_confidence: options.min_confidence.or(min_confidence),
            ..options.clone()
        };
        let mode = if saved.is_live { Mode::Live } else { Mode::File };
        let mut machine = Self::new(model, resources, options, mode, saved.front_end, endpointing)?;
        require(machine.writer.restore(saved.writer, &lists), DAMAGED)?;
        machine.settings =
            SettingsQueue::new(StreamSettings { phrases: lists.get(saved.phrases), endpointing });
        machine.endpointer = machine.endpointer.map(|fresh| saved.endpointer.unwrap_or(fresh));
        machine.second_pass.language.resume(saved.language.as_deref());
        machine.lead = machine.lead.map(|_| Lead::after_a_stall(Instant::now()));
        machine.second_pass.audio = saved.tail_buffer;
        machine.second_pass.before = saved.preceding_speech;
        let Some(state) = saved.channel else {
            require(!machine.front_end.has_sound(), DAMAGED)?;
            machine.input = InputState::Ended;
            return Ok(machine);
        };

        let Self { front_end, writer, channel, model, resources, .. } = &mut machine;
        let fill = Fill {
            left_frames: window.left_frames,
            committed_frames: front_end.windower.committed_frames(),
        };
        let bounds = StateBounds {
            size: &model.spec.file.dimensions(),
            fill,
            space: &resources.space,
            phrases: writer.latest_phrases().map(|list| list.trie.clone()),
        };
        let (state, frontier) =
            channel.stages().deserialise(&state, bounds).map_err(|fault| match fault {
                StateFault::TooLarge => refuse(TOO_WIDE),
                StateFault::Damaged => refuse(DAMAGED),
            })?;
        let (start, utterance_frames) = front_end
            .windower
            .utterance()
            .map(|it| (it.search_start(), it.searched_frames()))
            .unzip();
        require(
            frontier.frames as usize <= utterance_frames.unwrap_or(0)
                && writer.is_consistent_with(start, &frontier)
                && writer.has_words_for(&frontier.history.links),
            DAMAGED,
        )?;
        channel.resume(state, fill.committed_frames);
        Ok(machine)
    }

    /// Is ready once all the work is done, and the channel's state has come back from the stages.
    pub fn poll_snapshot(&mut self, context: &mut Context) -> Poll<Result<Vec<u8>>> {
        ready!(self.poll_until(context, Self::is_settled))?;
        self.channel.park();
        ready!(self.poll_until(context, |machine| !machine.channel.is_leaving()))?;
        let (mut lists, is_open) = (SavedPhraseLists::default(), self.input == InputState::Open);
        let snapshot = Snapshot {
            model_checksum: self.model.checksum,
            resources_checksum: self.resources.checksum(),
            is_live: self.mode == Mode::Live,
            front_end: &self.front_end,
            tail_buffer: &self.second_pass.audio,
            channel: self.channel.parked_state().filter(|_| is_open).map(|state| state.serialise()),
            writer: self.writer.save(&mut lists),
            phrases: lists.place(&self.settings.latest().phrases),
            endpointing: Some(self.endpointing()),
            reports_turns: Some(self.writer.options().reports_turns),
            min_confidence: Some(self.writer.options().min_confidence),
            language: self.second_pass.language.current().map(String::from),
            text: Some(self.text.clone()),
            diarisation: Some(self.diarisation),
            voice_checksum: self
                .model
                .spec
                .voices
                .as_ref()
                .filter(|_| self.writer.needs_voices())
                .map(|table| table.checksum),
            endpointer: self.endpointer.clone(),
            preceding_speech: self.second_pass.before.clone(),
            phrase_lists: lists.forms(),
        };
        Poll::Ready(Ok(snapshot.seal()))
    }

    /// Takes the channel's state off a device that has its own memory, if it has no work there.
    pub fn park(&mut self) {
        if self.is_settled() && self.model.runtime.backend().traits().has_own_memory {
            self.channel.park();
        }
    }
}
