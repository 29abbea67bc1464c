//! Snapshots of a stream, restoring from them, and parking its state on the host.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::{InputState, StreamMachine};
use crate::acoustic::Fill;
use crate::device::LoadedModel;
use crate::hypothesis::SavedPhraseLists;
use crate::pipeline::{StateBounds, StateFault};
use crate::stream::StreamOptions;
use crate::stream::snapshot::Snapshot;
use crate::support::sealed::DAMAGED;
use crate::{Error, Mode, Resources, Result};

const TOO_WIDE: &str =
    "it was taken with wider windows or a wider search; restore it with those settings";

impl StreamMachine {
    /// The snapshot decides the mode, the sample rate, the windows, the endpoint and the phrases.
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
        require(saved.front_end.is_valid() && saved.tail_buffer.is_valid(), DAMAGED)?;
        let window = saved.front_end.window();
        require(window.frames() <= model.spec.positions.max_frames(window.left_frames), TOO_WIDE)?;
        let lists =
            SavedPhraseLists::restore(saved.phrase_lists, &resources).ok_or(refuse(DAMAGED))?;

        let mode = if saved.is_live { Mode::Live } else { Mode::File };
        let mut machine = Self::new(model, resources, options, mode, saved.front_end)?;
        require(machine.writer.restore(saved.writer, &lists), DAMAGED)?;
        (machine.phrases, machine.tail_buffer) = (lists.get(saved.phrases), saved.tail_buffer);
        let Some(state) = saved.channel else {
            require(!machine.front_end.is_in_utterance(), DAMAGED)?;
            machine.input = InputState::Ended;
            return Ok(machine);
        };

        let Self { front_end, writer, channel, model, resources, .. } = &mut machine;
        let fill = Fill {
            left_frames: window.left_frames,
            committed_frames: front_end.committed_frames(),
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
        let (start, utterance_frames) = front_end.utterance().unzip();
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
            tail_buffer: &self.tail_buffer,
            channel: self.channel.parked_state().filter(|_| is_open).map(|state| state.serialise()),
            writer: self.writer.save(&mut lists),
            phrases: lists.place(&self.phrases),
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
