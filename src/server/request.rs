//! What a client asks of the engine, in any protocol, and how that becomes a stream's options.

use std::sync::Arc;

use super::Server;
use super::refusal::{Code, Refusal};
use crate::{Diarisation, Mode, PhraseList, Resources, StreamOptions, TextOptions};

const MAX_ALTERNATIVES: usize = 100;

/// The options of another service's request, as the client gave them.
#[derive(Default)]
pub(super) struct RequestOptions {
    /// The name of a language model or a grammar. An unknown name selects the default.
    pub model: String,
    /// Each is like a line of a phrases file.
    pub phrases: Vec<String>,
    pub alternatives: usize,
    pub endpoint_ms: Option<u32>,
    pub turn_patience: Option<f32>,
    /// The names and values of text options.
    pub text: Vec<(&'static str, String)>,
    /// The same for speakers. Only a request that asks for labels gets them.
    pub speakers: Vec<(&'static str, String)>,
}

impl RequestOptions {
    /// Takes a parameter if it has the `name` of one of sayso's options for text or for speakers.
    pub fn add_option(&mut self, name: &str, value: &str) {
        let among = |names: &[&'static str]| {
            names.iter().find(|own| **own == name).map(|own| (*own, value.into()))
        };
        self.text.extend(among(&TextOptions::NAMES));
        self.speakers.extend(among(&Diarisation::NAMES));
    }

    /// Returns the options of a real-time stream, or the reason why the request cannot be met.
    pub async fn validate(&self, server: &Server, mode: Mode) -> Result<StreamOptions, Refusal> {
        if self.alternatives > MAX_ALTERNATIVES {
            return Err(Code::BadRequest
                .because(format_args!("there can be at most {MAX_ALTERNATIVES} alternatives")));
        }
        let resources = server.resources.of_model(&self.model);
        Ok(StreamOptions {
            // None of these protocols has a place for the list's warnings.
            phrases: Some(server.phrase_list(&resources, &self.phrases).await?),
            endpoint_ms: self.endpoint_ms,
            turn_patience: self.turn_patience,
            nbest: Some(self.alternatives),
            text: Some(server.text_options(&self.text)?),
            diarisation: Some(
                server.diarisation_from(server.diarisation.unlabelled(), &self.speakers)?,
            ),
            ..server.stream_options(mode, resources)
        })
    }
}

impl Server {
    /// The options of a real-time stream that asks for nothing but these `resources`.
    pub(super) fn stream_options(&self, mode: Mode, resources: Arc<Resources>) -> StreamOptions {
        StreamOptions {
            resources: Some(resources),
            real_time: true,
            extra_partials: self.extra_partials,
            ..StreamOptions::new(mode)
        }
    }

    /// Returns the server's text options with a client's changes.
    pub(super) fn text_options(&self, changes: &[(&str, String)]) -> Result<TextOptions, Refusal> {
        let (rules, others): (Vec<_>, Vec<_>) =
            changes.iter().partition(|change| change.0 == "replace");
        let rules = ("replace", Vec::from_iter(rules.iter().map(|rule| &rule.1[..])).join("\n"));
        let mut text = self.text.clone();
        for (name, value) in others.into_iter().chain((!rules.1.is_empty()).then_some(&rules)) {
            text.set(name, value).map_err(|error| Refusal::of(error, Code::BadRequest))?;
        }
        Ok(text)
    }

    /// Returns the `settings` with a client's changes.
    pub(super) fn diarisation_from(
        &self,
        mut settings: Diarisation,
        changes: &[(&str, String)],
    ) -> Result<Diarisation, Refusal> {
        let changed = changes.iter().try_for_each(|(name, value)| settings.set(name, value));
        if settings.needs_voices() && !self.engine.can_tell_speakers_apart() {
            return Err(Code::BadRequest.because("this server's model cannot tell speakers apart"));
        }
        let checked = changed.and_then(|()| settings.validate());
        checked.map(|()| settings).map_err(|error| Refusal::of(error, Code::BadRequest))
    }

    /// Compiles a client's phrases. The list's warnings are not logged, since they quote the
    /// client.
    pub(super) async fn phrase_list(
        &self,
        resources: &Arc<Resources>,
        phrases: &[String],
    ) -> Result<PhraseList, Refusal> {
        let most = self.config.max_phrases;
        if phrases.len() > most {
            return Err(Code::TooLarge
                .because(format_args!("there are more than {most} phrases; send fewer")));
        }
        let prepare = || PhraseList::new(resources, phrases);
        let list = if phrases.is_empty() { prepare() } else { self.run_blocking(prepare).await };
        list.map_err(|error| Refusal::of(error, Code::BadMessage))
    }
}
