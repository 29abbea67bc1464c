//! The grammars and language models that clients may name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::refusal::{Code, Refusal};
use crate::{Config, Engine, Resources, Result};

type Named = BTreeMap<String, Arc<Resources>>;

pub(super) struct NamedResources {
    /// The acoustic model's name, which is the last component of its path or hub name.
    pub model: String,
    default: Arc<Resources>,
    grammars: Named,
    lms: Named,
}

/// The grammar or language model that a stream has asked for by name.
#[derive(Serialize, Deserialize)]
pub(super) struct ResourceNames {
    pub grammar: Option<String>,
    pub lm: Option<String>,
}

impl NamedResources {
    pub fn load(config: &Config, engine: &Engine) -> Result<Self> {
        let default = engine.resources().clone();
        let load = |files: &BTreeMap<String, PathBuf>,
                    field: fn(&mut Config) -> &mut Option<PathBuf>| {
            let one = |(name, path): (&String, &PathBuf)| {
                let mut config = config.with_open_vocabulary();
                *field(&mut config) = Some(path.clone());
                Ok((name.clone(), engine.load_resources(&config)?))
            };
            files.iter().map(one).collect::<Result<Named>>()
        };
        Ok(Self {
            grammars: load(&config.commands.serve.grammars, |config| &mut config.grammar)?,
            lms: load(&config.commands.serve.lms, |config| &mut config.lm)?,
            model: Path::new(&config.model)
                .file_name()
                .unwrap_or("sayso".as_ref())
                .to_string_lossy()
                .into(),
            default,
        })
    }

    /// Lists the names that clients of other services' protocols may give as their model.
    pub fn models(&self) -> impl Iterator<Item = &String> {
        [&self.model].into_iter().chain(self.lms.keys()).chain(self.grammars.keys())
    }

    /// Returns the resources for one of [`Self::models`]. Any other name, such as that of another
    /// service's model, selects the default.
    pub fn of_model(&self, name: &str) -> Arc<Resources> {
        self.lms.get(name).or_else(|| self.grammars.get(name)).unwrap_or(&self.default).clone()
    }

    pub fn find(&self, names: &ResourceNames) -> Result<Arc<Resources>, Refusal> {
        let (kind, known, name) = match (&names.grammar, &names.lm) {
            (None, None) => return Ok(self.default.clone()),
            (Some(name), None) => ("grammar", &self.grammars, name),
            (None, Some(name)) => ("lm", &self.lms, name),
            _ => {
                return Err(Code::BadRequest.because("grammar and lm exclude each other; give one"));
            }
        };
        known.get(name).cloned().ok_or_else(|| {
            let known: Vec<_> = known.keys().collect();
            Code::BadRequest.because(format_args!(
                "there is no {kind} called {name:?}; serve.{kind}s has {known:?}"
            ))
        })
    }
}
