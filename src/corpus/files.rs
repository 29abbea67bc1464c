//! Finds the files that a folder or a glob stands for, in the order of their names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use tracing::{info, warn};
use walkdir::{DirEntry, WalkDir};

use crate::capture::is_named_like_audio;
use crate::support::paths::normalise;
use crate::{Error, Result};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

struct Finder<'a> {
    folder: &'a Path,
    output: Option<PathBuf>,
    found: Vec<PathBuf>,
    other_extensions: BTreeSet<String>,
}

/// Returns the files that `input` names. A plain path is returned even if nothing is there, so that
/// it is reported as a failed input.
pub(super) fn find(folder: &Path, input: &str, output: &Path) -> Result<Vec<PathBuf>> {
    let mut finder = Finder {
        folder: if folder.as_os_str().is_empty() { Path::new(".") } else { folder },
        output: output.canonicalize().ok(),
        found: Vec::new(),
        other_extensions: BTreeSet::new(),
    };
    let is_there = finder.folder.join(input).exists();
    let path =
        normalise(Path::new(&if is_there { input.into() } else { input.replace('\\', "/") }));
    if is_there || !input.contains(WILDCARDS) {
        finder.add(path);
    } else {
        finder.add_matches(&path)?;
    }

    if !finder.other_extensions.is_empty() {
        let extensions = Vec::from_iter(finder.other_extensions.into_iter().take(10)).join(", ");
        info!("{input}: files that are not named like audio are left out ({extensions})");
    }
    if finder.found.is_empty() {
        warn!("{input}: no audio file is there");
    }
    Ok(finder.found)
}

pub(super) fn is_glob(path: &Path) -> bool {
    path.to_string_lossy().contains(WILDCARDS)
}

impl Finder<'_> {
    fn add(&mut self, path: PathBuf) {
        if !self.folder.join(&path).is_dir() {
            return self.found.push(path);
        }
        for (path, _) in self.walk(&path, usize::MAX).into_iter().filter(|entry| !entry.1) {
            self.add_if_audio(path);
        }
    }

    fn add_if_audio(&mut self, path: PathBuf) {
        // A folder comes here only if it cannot be listed, and is then reported as a failed input.
        if is_named_like_audio(&path) || self.folder.join(&path).is_dir() {
            self.found.push(path);
        } else {
            let extension = path.extension().map(|own| format!(".{}", own.to_string_lossy()));
            self.other_extensions.insert(extension.unwrap_or("no extension".into()));
        }
    }

    fn add_matches(&mut self, pattern: &Path) -> Result<()> {
        // The search starts at the deepest folder that exists, whose name may itself contain
        // brackets.
        let is_root = |root: &&Path| self.folder.join(root).is_dir();
        let root = pattern.ancestors().find(is_root).unwrap_or(Path::new(""));
        let rest = pattern.strip_prefix(root).unwrap_or(pattern);
        let text = rest.to_string_lossy();
        let glob = GlobBuilder::new(&text).case_insensitive(true).literal_separator(true).build();
        let glob = glob.map_err(|error| Error::Config(format!("inputs: {error}")))?;

        let depth = if text.contains("**") { usize::MAX } else { rest.components().count() };
        let (matcher, mut entered) = (glob.compile_matcher(), None::<PathBuf>);
        for (path, is_folder) in self.walk(root, depth) {
            if !matcher.is_match(path.strip_prefix(root).unwrap_or(&path)) {
                continue;
            }
            if !is_folder && text.ends_with('*') {
                self.add_if_audio(path);
            } else if !is_folder {
                self.found.push(path);
            } else if !entered.as_ref().is_some_and(|folder| path.starts_with(folder)) {
                self.add(entered.insert(path).clone());
            }
        }
        Ok(())
    }

    /// Lists everything below `root` that is not hidden, each with whether it is a folder.
    fn walk(&self, root: &Path, depth: usize) -> Vec<(PathBuf, bool)> {
        let start = self.folder.join(root);
        let is_wanted = |entry: &DirEntry| {
            let is_output = entry.file_type().is_dir()
                && self.output.is_some()
                && entry.path().canonicalize().ok() == self.output;
            !is_output && !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let relative = |path: &Path| root.join(path.strip_prefix(&start).unwrap_or(path));
        let walk = WalkDir::new(&start).follow_links(true).min_depth(1).max_depth(depth);

        let mut entries = Vec::new();
        for entry in walk.sort_by_file_name().into_iter().filter_entry(is_wanted) {
            match entry {
                Ok(entry) => entries.push((relative(entry.path()), entry.file_type().is_dir())),
                // A broken link and a folder that cannot be listed count as files, which will fail.
                Err(error) => match error.path().filter(|_| error.io_error().is_some()) {
                    Some(path) => entries.push((relative(path), false)),
                    None => warn!("{error}"),
                },
            }
        }
        entries
    }
}
