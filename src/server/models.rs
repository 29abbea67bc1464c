//! The models that are served, and how a request's names choose a model and its decoding resources.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use tracing::warn;

use super::refusal::{Code, Refusal};
use crate::model::{catalogue, language_code};
use crate::{Config, Engine, Error, Resources, Result};

pub(super) struct Models {
    /// The default comes first.
    all: Vec<Arc<ServedModel>>,
    /// The catalogue's models that have been asked for in vain.
    missed: Mutex<HashSet<&'static str>>,
}

pub(super) struct ServedModel {
    /// The last component of its path or hub name.
    pub name: String,
    pub engine: Engine,
    config: Config,
    /// Those for a language are loaded when it is first asked for, and all others at the start.
    resources: Mutex<HashMap<ResourcesKey, Arc<Resources>>>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct ResourcesKey {
    grammar: Option<String>,
    lm: Option<String>,
    language: Option<&'static str>,
}

/// What a stream has asked for by name. It is part of a suspended stream.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ResourceNames {
    pub grammar: Option<String>,
    pub lm: Option<String>,
    /// A model, a language model or a grammar. Any other name means the default.
    #[serde(default)]
    pub model: String,
    /// The model must have them all. If there is only one, the text is held to it.
    #[serde(default)]
    pub languages: Vec<String>,
}

#[derive(Clone)]
pub(super) struct ModelChoice {
    pub model: Arc<ServedModel>,
    pub resources: Arc<Resources>,
    /// The one language that was asked for, or that the model has.
    pub language: Option<&'static str>,
}

impl Models {
    /// Loads every model, grammar and language model that the settings name.
    pub fn load(config: &Config) -> Result<Self> {
        let (serve, mut all) = (&config.commands.serve, vec![ServedModel::load(config.clone())?]);
        for name in &serve.models {
            if all.iter().any(|model| full_name(&model.config.model) == full_name(name)) {
                continue;
            }
            let model = ServedModel::load_beside(config, name)?;
            if all.iter().any(|other| other.is_called(&model.name)) {
                let name = model.name;
                return Err(Error::Config(format!(
                    "two models are called {name}; rename a folder"
                )));
            }
            all.push(model);
        }
        let for_grammars = all.iter().find(|model| model.takes_grammars()).unwrap_or(&all[0]);
        for name in serve.grammars.keys() {
            for_grammars
                .resources(ResourcesKey { grammar: Some(name.clone()), ..Default::default() })?;
        }
        for model in &all {
            for name in serve.lms.keys() {
                model.resources(ResourcesKey { lm: Some(name.clone()), ..Default::default() })?;
            }
            model.engine.warm_up()?;
        }
        Ok(Self { all: all.into_iter().map(Arc::new).collect(), missed: Mutex::default() })
    }

    pub fn default(&self) -> &ServedModel {
        &self.all[0]
    }

    pub fn engines(&self) -> impl Iterator<Item = &Engine> {
        self.all.iter().map(|model| &model.engine)
    }

    /// Lists the names that a request may give as its model, each with the model that it chooses.
    pub fn names(&self) -> impl Iterator<Item = (&str, &ServedModel)> {
        let serve = &self.default().config.commands.serve;
        let names = self.all.iter().map(|model| &model.name);
        names
            .chain(serve.lms.keys())
            .chain(serve.grammars.keys())
            .map(|name| (&name[..], self.named(name)))
    }

    /// Returns the model of a request that gives only this `name`.
    pub fn named(&self, name: &str) -> &ServedModel {
        let is_grammar = self.default().config.commands.serve.grammars.contains_key(name);
        self.find(name, is_grammar, &BTreeSet::new())
    }

    /// It blocks the first time that a language is asked for.
    pub fn choose(&self, names: &ResourceNames) -> Result<ModelChoice, Refusal> {
        let mut key = self.key_of(names)?;
        let mut codes =
            BTreeSet::from_iter(names.languages.iter().map(|tag| language_code(tag.trim())));
        codes.retain(|code| !["", "auto", "multi"].contains(&&code[..]));
        let model = self.find(&names.model, key.grammar.is_some(), &codes);
        let known = model.languages();
        // A model finds the language by itself, but makes nonsense of one that it lacks.
        if let Some(code) = codes.iter().find(|code| !known.contains(&&code[..])) {
            let (name, known) = (&model.name, known.join(", "));
            return Err(Code::BadRequest.because(format_args!(
                "language is {code}, but the model {name} has only {known}"
            )));
        }
        if key.grammar.is_some() && !model.takes_grammars() {
            return Err(
                Code::BadRequest.because("a grammar needs a CTC model; leave the model out")
            );
        }
        let language = match known {
            [only] => Some(*only),
            _ => known.iter().copied().find(|&own| codes.len() == 1 && codes.contains(own)),
        };
        key.language = language.filter(|_| known.len() > 1);
        Ok(ModelChoice { resources: model.resources(key)?, model: model.clone(), language })
    }

    /// Returns the model of that `name`, or else the first that can do what is asked.
    fn find(
        &self,
        name: &str,
        has_grammar: bool,
        languages: &BTreeSet<String>,
    ) -> &Arc<ServedModel> {
        let name = name.trim();
        if let Some(model) = self.all.iter().find(|model| model.is_called(name)) {
            return model;
        }
        let suits = |model: &&Arc<ServedModel>| match has_grammar {
            true => model.takes_grammars(),
            false => languages.iter().all(|code| model.languages().contains(&&code[..])),
        };
        let model = self.all.iter().find(suits).unwrap_or(&self.all[0]);
        let known = catalogue::ENTRIES.iter().find(|entry| is_name_of(&entry.name, name));
        if let Some(known) = known.map(|entry| &entry.short_name[..])
            && self.missed.lock().expect("no holder panics").insert(known)
        {
            warn!(
                "a client has asked for {known}, and gets {}; add it to serve.models",
                model.name
            );
        }
        model
    }

    fn key_of(&self, names: &ResourceNames) -> Result<ResourcesKey, Refusal> {
        let (serve, name) = (&self.default().config.commands.serve, &names.model);
        let key = |grammar: Option<&String>, lm: Option<&String>| {
            Ok(ResourcesKey { grammar: grammar.cloned(), lm: lm.cloned(), language: None })
        };
        let unknown = |kind: &str, name: &str, known: Vec<&String>| {
            Err(Code::BadRequest.because(format_args!(
                "there is no {kind} called {name:?}; serve.{kind}s has {known:?}"
            )))
        };
        match (names.grammar.as_ref(), names.lm.as_ref()) {
            (Some(_), Some(_)) => {
                Err(Code::BadRequest.because("grammar and lm exclude each other; give one"))
            }
            (Some(name), _) if !serve.grammars.contains_key(name) => {
                unknown("grammar", name, serve.grammars.keys().collect())
            }
            (_, Some(name)) if !serve.lms.contains_key(name) => {
                unknown("lm", name, serve.lms.keys().collect())
            }
            (None, None) if serve.lms.contains_key(name) => key(None, Some(name)),
            (None, None) if serve.grammars.contains_key(name) => key(Some(name), None),
            (grammar, lm) => key(grammar, lm),
        }
    }
}

impl ServedModel {
    pub fn languages(&self) -> &[&'static str] {
        self.engine.profile().languages()
    }

    fn load(config: Config) -> Result<Self> {
        let engine = Engine::new(&config)?;
        let resources = [(ResourcesKey::default(), engine.resources().clone())];
        let name = last_component(&config.model).into();
        Ok(Self { name, engine, config, resources: Mutex::new(resources.into()) })
    }

    /// A further model has the `default`'s settings, but for those that belong to one model.
    fn load_beside(default: &Config, name: &str) -> Result<Self> {
        let (model, lm) = (name.into(), default.lm.clone());
        let config = Config { model, lm, voice_projection: None, ..default.with_open_vocabulary() };
        let mut model =
            Self::load(Config { language: None, ..config }).map_err(|error| match error {
                Error::Config(problem) => {
                    Error::Config(format!("serve.models has {name}: {problem}"))
                }
                other => other,
            })?;
        let is_own = |tag: &String| model.languages().contains(&&language_code(tag)[..]);
        if let Some(language) = default.language.clone().filter(is_own) {
            model.config.language = Some(language);
            model.resources = Mutex::default();
            model.resources(ResourcesKey::default())?;
        }
        Ok(model)
    }

    fn is_called(&self, name: &str) -> bool {
        is_name_of(&self.config.model, name)
    }

    fn takes_grammars(&self) -> bool {
        self.engine.profile().require_frame_scores("grammars").is_ok()
    }

    fn resources(&self, key: ResourcesKey) -> Result<Arc<Resources>> {
        let loaded = || self.resources.lock().expect("no holder panics");
        if let Some(resources) = loaded().get(&key) {
            return Ok(resources.clone());
        }
        let (mut config, serve) = (self.config.clone(), &self.config.commands.serve);
        if key.grammar.is_some() || key.lm.is_some() {
            config = config.with_open_vocabulary();
            config.grammar = key.grammar.as_ref().map(|name| serve.grammars[name].clone());
            config.lm = key.lm.as_ref().map(|name| serve.lms[name].clone());
        }
        config.language = key.language.map(String::from).or(config.language);
        let resources = self.engine.load_resources(&config)?;
        Ok(loaded().entry(key).or_insert(resources).clone())
    }
}

/// Whether a client may mean the `model` of a configuration by this `name`.
fn is_name_of(model: &str, name: &str) -> bool {
    let model = full_name(model);
    [model, last_component(model)].iter().any(|own| own.eq_ignore_ascii_case(full_name(name)))
}

fn full_name(model: &str) -> &str {
    catalogue::find(model).map_or(model, |entry| &entry.name)
}

fn last_component(model: &str) -> &str {
    Path::new(model).file_name().and_then(|name| name.to_str()).unwrap_or("sayso")
}
