//! What a client asks of the engine, in any protocol, and how that becomes a stream's options.

use std::str::FromStr;
use std::sync::Arc;

use super::Server;
use super::models::{ModelChoice, ResourceNames};
use super::refusal::{Code, Refusal};
use crate::config::check_min_confidence;
use crate::{Diarisation, Endpointing, Mode, PhraseList, Resources, StreamOptions, TextOptions};

const MAX_ALTERNATIVES: usize = 100;

/// The options of a request, as the client gave them.
#[derive(Clone, Default)]
pub(super) struct RequestOptions {
    pub names: ResourceNames,
    /// Each is like a line of a phrases file.
    pub phrases: Vec<String>,
    pub alternatives: usize,
    pub endpoint_ms: Option<u32>,
    pub max_segment_ms: Option<u32>,
    pub min_confidence: Option<f32>,
    pub turn_patience: Option<f32>,
    /// The names and values of text options.
    pub text: Vec<(&'static str, String)>,
    /// The same for speakers. Only a request that asks for labels gets them.
    pub speakers: Vec<(&'static str, String)>,
}

/// All that it takes to open a request's streams.
#[derive(Clone)]
pub(super) struct StreamPlan {
    pub choice: ModelChoice,
    pub options: StreamOptions,
}

impl RequestOptions {
    pub fn from_pairs(pairs: &[(String, String)]) -> Result<Self, Refusal> {
        let mut request = Self::default();
        pairs
            .iter()
            .try_for_each(|(name, value)| request.set(&name.to_ascii_lowercase(), value.trim()))?;
        Ok(request)
    }

    /// Takes a parameter if it has the `name` of one of sayso's own options.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Refusal> {
        match name {
            "model" => self.names.model = value.into(),
            "language" => self.names.languages.push(value.into()),
            "nbest" => self.alternatives = number(name, value)?,
            "endpoint_ms" => self.endpoint_ms = Some(number(name, value)?),
            "max_segment_ms" => self.max_segment_ms = Some(number(name, value)?),
            "min_confidence" => self.min_confidence = Some(number(name, value)?),
            "turn_patience" => self.turn_patience = Some(number(name, value)?),
            _ => self.add_option(name, value),
        }
        Ok(())
    }

    /// The same for only the options for text and for speakers, which are checked later.
    pub fn add_option(&mut self, name: &str, value: &str) {
        let among = |names: &[&'static str]| {
            names.iter().find(|own| **own == name).map(|own| (*own, value.into()))
        };
        self.text.extend(among(&TextOptions::NAMES));
        self.speakers.extend(among(&Diarisation::NAMES));
    }

    /// Returns the plan of a real-time stream, or the reason why the request cannot be met.
    pub async fn validate(&self, server: &Server, mode: Mode) -> Result<StreamPlan, Refusal> {
        self.validate_from(server, mode, server.diarisation.unlabelled()).await
    }

    /// The same for a live stream whose protocol reports turns, with the words of partials.
    pub async fn for_turns(&self, server: &Server) -> Result<StreamPlan, Refusal> {
        let mut plan = self.validate(server, Mode::Live).await?;
        (plan.options.partial_words, plan.options.turns) = (true, Some(true));
        Ok(plan)
    }

    /// The same for a request whose options for speakers change those of `diarisation`.
    pub async fn validate_from(
        &self,
        server: &Server,
        mode: Mode,
        diarisation: Diarisation,
    ) -> Result<StreamPlan, Refusal> {
        if self.alternatives > MAX_ALTERNATIVES {
            return Err(Code::BadRequest
                .because(format_args!("there can be at most {MAX_ALTERNATIVES} alternatives")));
        }
        let mut plan = server.plan(mode, server.choose_model(&self.names).await?);
        plan.options = StreamOptions {
            // Only sayso's own protocol has a place for a list's warnings, and it sends its phrases later.
            phrases: Some(server.phrase_list(&plan.choice.resources, &self.phrases).await?),
            endpoint_ms: self.endpoint_ms,
            max_segment_ms: self.max_segment_ms,
            min_confidence: self.min_confidence,
            turn_patience: self.turn_patience,
            nbest: Some(self.alternatives),
            text: Some(self.text_options(server.text.clone()).map_err(bad_request)?),
            diarisation: Some(self.diarisation(diarisation, &plan.choice)?),
            ..plan.options
        };
        self.min_confidence.map_or(Ok(()), check_min_confidence).map_err(bad_request)?;
        plan.endpointing(server).validate().map_err(bad_request)?;
        Ok(plan)
    }

    fn text_options(&self, mut text: TextOptions) -> crate::Result<TextOptions> {
        let (rules, others): (Vec<_>, Vec<_>) =
            self.text.iter().partition(|change| change.0 == "replace");
        let rules = ("replace", Vec::from_iter(rules.iter().map(|rule| &rule.1[..])).join("\n"));
        for (name, value) in others.into_iter().chain((!rules.1.is_empty()).then_some(&rules)) {
            text.set(name, value)?;
        }
        Ok(text)
    }

    fn diarisation(
        &self,
        mut settings: Diarisation,
        choice: &ModelChoice,
    ) -> Result<Diarisation, Refusal> {
        let changed = self.speakers.iter().try_for_each(|(name, value)| settings.set(name, value));
        if settings.needs_voices() && !choice.model.engine.can_tell_speakers_apart() {
            return Err(Code::BadRequest.because(format_args!(
                "the model {} cannot tell speakers apart",
                choice.model.name
            )));
        }
        changed.and_then(|()| settings.validate()).map(|()| settings).map_err(bad_request)
    }
}

impl StreamPlan {
    pub fn endpointing(&self, server: &Server) -> Endpointing {
        self.options.endpointing(server.endpointing)
    }
}

impl Server {
    pub(super) async fn choose_model(&self, names: &ResourceNames) -> Result<ModelChoice, Refusal> {
        let choose = || self.models.choose(names);
        if names.languages.is_empty() { choose() } else { self.run_blocking(choose).await }
    }

    /// The plan of a real-time stream that asks for nothing but its model.
    pub(super) fn plan(&self, mode: Mode, choice: ModelChoice) -> StreamPlan {
        let options = StreamOptions {
            resources: Some(choice.resources.clone()),
            real_time: true,
            yields_when_ahead: true,
            extra_partials: self.extra_partials,
            ..StreamOptions::new(mode)
        };
        StreamPlan { choice, options }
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

pub(super) fn number<T: FromStr>(name: &str, value: &str) -> Result<T, Refusal> {
    let wrong = |_| {
        Code::BadRequest.because(format_args!("{name} is {value}, which is not a valid number"))
    };
    value.trim().parse().map_err(wrong)
}

fn bad_request(error: crate::Error) -> Refusal {
    Refusal::of(error, Code::BadRequest)
}
