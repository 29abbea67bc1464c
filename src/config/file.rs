//! Settings from YAML files.

use std::fmt::Display;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_yaml::{Location, Mapping, Value as Yaml};

use crate::support::{paths, text_file};
use crate::{Config, Error, Replacements, Result};

impl Config {
    /// Reads a YAML file. Its paths are relative to it, and a `model` that names a folder beside
    /// it means that folder.
    ///
    /// # Errors
    /// [`Error::Config`] for an unreadable file, an unknown key, or a value out of range.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut config: Self = parse(path)?;
        config.validate().map_err(|error| in_file(path, error))?;
        config.resolve_paths(path, |_| true);
        config.with_replacements()
    }

    /// Returns it with other `settings`, which have the names and the values of a YAML file's top-level keys.
    /// Their paths are relative to the current folder, and `search` and the windows change only the keys that they have.
    /// As on the command line, one of `lm`, `grammar` and `graph` replaces the others, and the model suits the settings unless one has been named.
    ///
    /// ```
    /// let settings = serde_json::json!({"readable": true, "redact": ["card"], "search": {"beam": 20}});
    /// let config = sayso::Config::default().with_settings(settings)?;
    /// assert_eq!((config.model, config.search.beam), (sayso::Config::readable().model, Some(20.0)));
    /// # Ok::<(), sayso::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Config`] for an unknown key, or a value out of range.
    pub fn with_settings(&self, settings: impl Serialize) -> Result<Self> {
        let wrong = |error: &dyn Display| Error::Config(error.to_string());
        let mut settings = serde_yaml::to_value(settings).map_err(|error| wrong(&error))?;
        for (section, own) in [
            ("search", serde_yaml::to_value(self.search)),
            ("file_window", serde_yaml::to_value(self.file_window)),
            ("live_window", serde_yaml::to_value(self.live_window)),
        ] {
            let Some(Yaml::Mapping(given)) = settings.get_mut(section) else { continue };
            for (key, value) in
                own.map_err(|error| wrong(&error))?.as_mapping().into_iter().flatten()
            {
                given.entry(key.clone()).or_insert_with(|| value.clone());
            }
        }
        let mut given: Self =
            serde_path_to_error::deserialize(&settings).map_err(|error| wrong(&error))?;
        given.resolve_paths(Path::new(""), |_| true);
        let (given, mut config, mut chosen) =
            (given.with_replacements()?, self.clone(), self.clone());
        // A program names its model by setting the field.
        chosen.choose_model(false);
        config.commands.names_model.0 |= chosen.model != self.model;
        if given.lm.is_some() || given.grammar.is_some() || given.graph.is_some() {
            config = config.with_open_vocabulary();
        }
        if settings.get("device").is_some() {
            config.devices.clear();
        }
        let keys = settings.as_mapping().into_iter().flat_map(Mapping::keys);
        keys.filter_map(|key| key.as_str()).for_each(|key| config.copy_key(key, &given));
        config.choose_model(false);
        config.validate().map(|()| config)
    }

    /// Each top-level key of the file `over` replaces that of the file `under`.
    pub(crate) fn from_layers(under: &Path, over: &Path) -> Result<Self> {
        // Each file is first read by itself, because errors in the merged settings have no line
        // numbers.
        Self::from_file(under).and(Self::from_file(over))?;
        let (mut merged, upper): (Mapping, Mapping) = (parse(under)?, parse(over)?);
        merged.extend(upper.clone());
        let mut config: Self =
            serde_yaml::from_value(merged.into()).map_err(|error| in_file(over, error))?;
        config.resolve_paths(under, |key| !upper.contains_key(key));
        config.resolve_paths(over, |key| upper.contains_key(key));
        config.with_replacements()
    }

    fn with_replacements(mut self) -> Result<Self> {
        if let Some(file) = self.commands.replace_file.take() {
            self.text.replace = Replacements::from_file(file)?;
        }
        Ok(self)
    }

    /// Resolves paths against the folder of `file`, for each top-level key for which `in_file` is
    /// true.
    fn resolve_paths(&mut self, file: &Path, in_file: impl Fn(&str) -> bool) {
        let folder = file.with_file_name("");
        for (key, path) in [
            ("phrases", &mut self.phrases),
            ("lm", &mut self.lm),
            ("grammar", &mut self.grammar),
            ("graph", &mut self.graph),
            ("words", &mut self.words),
            ("voices", &mut self.voices),
            ("voice_projection", &mut self.voice_projection),
            ("replace", &mut self.commands.replace_file),
        ] {
            if let Some(path) = path.as_mut().filter(|_| in_file(key)) {
                *path = folder.join(paths::with_home(path));
            }
        }
        if in_file("serve") {
            self.commands.serve.resolve_paths(&folder);
        }
        if in_file("inputs") {
            for input in &mut self.commands.job.inputs {
                *input = paths::with_home(input.as_ref()).to_string_lossy().into_owned();
            }
        }
        if in_file("output") {
            self.commands.job.output.dir = paths::with_home(&self.commands.job.output.dir);
        }
        let beside = folder.join(paths::with_home(self.model.as_ref()));
        if in_file("model") && self.commands.names_model.0 && beside.is_dir() {
            self.model = beside.to_string_lossy().into_owned();
        }
    }
}

fn parse<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    let text = text_file::read(path).map_err(|error| in_file(path, error))?;
    let parsed: Option<T> = serde_path_to_error::deserialize(serde_yaml::Deserializer::from_str(
        &text,
    ))
    .map_err(|error| {
        let (key, error) = (error.path().to_string(), error.into_inner());
        let top = key.split(['.', '[']).next().unwrap_or_default();
        let is_unnamed = !["", "?"].contains(&top)
            && !error.to_string().starts_with(top)
            && !error.to_string().starts_with("unknown field");
        if let Some(problem) = misplaced(&key, &error) {
            return in_file(path, problem);
        }
        let is_at_tab = |at: Location| text.as_bytes().get(at.index()) == Some(&b'\t');
        match error.location().is_some_and(is_at_tab) {
            true => in_file(path, format!("{error}; indent with spaces, not tabs")),
            // The parser names the key only in the errors that it makes itself.
            false if is_unnamed => in_file(path, format!("{key}: {error}")),
            false => in_file(path, error),
        }
    })?;
    Ok(parsed.unwrap_or_default())
}

/// Says where the key at this dotted `path` belongs, if it is unknown there and known elsewhere.
fn misplaced(path: &str, error: &serde_yaml::Error) -> Option<String> {
    let is_unknown = |error: &dyn Display| error.to_string().contains("unknown field");
    let (key, line) =
        (path.rsplit('.').next().filter(|_| is_unknown(error))?, error.location()?.line());
    let is_known =
        |settings: Value| Config::deserialize(settings).err().is_none_or(|it| !is_unknown(&it));
    let section =
        ["search", "serve", "output"].into_iter().find(|&it| is_known(json!({it: {key: null}})));
    let place = match section {
        _ if is_known(json!({key: null})) => "at the top, without indentation".into(),
        section => format!("under `{}:`", section?),
    };
    Some(format!("unknown field `{key}` at line {line}; it belongs {place}"))
}

fn in_file(path: &Path, problem: impl Display) -> Error {
    Error::Config(format!("{}: {problem}", path.display()))
}
