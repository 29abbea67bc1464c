//! NeMo's manifests: a JSON object on each line.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::{Error, Result, text_file};

#[derive(Debug, Deserialize)]
pub(crate) struct Item {
    /// Relative to the manifest in the file, and ready to open here.
    pub audio_filepath: PathBuf,
    pub text: Option<String>,
    /// With an offset, the item is the `duration` seconds from there.
    pub offset: Option<f64>,
    pub duration: Option<f64>,
    /// To listen for in this item.
    #[serde(default)]
    pub phrases: Vec<String>,
    /// Words of `text` whose misses are also counted by themselves.
    #[serde(default)]
    pub rare_words: Vec<String>,
    #[serde(skip)]
    pub line: usize,
}

pub(crate) fn read(path: &Path) -> Result<Vec<Item>> {
    let text = text_file::read(path).map_err(|error| Error::input(path.display(), error))?;
    let parse = |(line, json): (usize, &str)| {
        let item: Item = serde_json::from_str(json).map_err(|error| {
            let problem = error.to_string().replace(" at line 1 ", " at ");
            let expected = r#"each line must be like {"audio_filepath": "a.wav", "text": "…"}"#;
            Error::input(
                format_args!("{}:{line}", path.display()),
                format!("{problem}; {expected}"),
            )
        })?;
        Ok(Item {
            audio_filepath: path.with_file_name("").join(&item.audio_filepath),
            line,
            ..item
        })
    };
    let items: Vec<Item> = (1..)
        .zip(text.lines())
        .filter(|(_, json)| !json.trim().is_empty())
        .map(parse)
        .collect::<Result<_>>()?;
    if items.is_empty() {
        return Err(Error::input(path.display(), "it is empty; list one recording on each line"));
    }
    Ok(items)
}

impl Item {
    pub fn open(&self) -> Result<crate::capture::AudioFile> {
        let file = crate::capture::AudioFile::open(&self.audio_filepath)?;
        Ok(match self.offset {
            Some(offset) => file.excerpt(offset, self.duration),
            None => file,
        })
    }
}
