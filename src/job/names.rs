//! Chooses where each item's outputs go within the output folder.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use crate::corpus::{AudioSource, Item};
use crate::support::paths::normalise;

/// Returns a path without an extension for each item. The paths differ even on a file system that
/// ignores case. `folder` is the job's folder, as an absolute path.
pub(super) fn assign(items: &[Item], folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = items.iter().map(|item| base_name(item, folder, false)).collect();

    let mut sources = HashMap::<_, HashSet<&AudioSource>>::new();
    for (name, item) in names.iter().zip(items) {
        sources.entry(name.to_lowercase()).or_default().insert(&item.source);
    }
    for (name, item) in names.iter_mut().zip(items) {
        if sources[&name.to_lowercase()].len() > 1 {
            *name = base_name(item, folder, true);
        }
    }
    number_repeats(&mut names);
    names
}

/// Returns such names for the `items` of a command line, from the deepest folder that holds all its `arguments`.
pub(crate) fn names_below(items: &[Item], arguments: &[PathBuf]) -> Vec<String> {
    let folders = arguments.iter().filter_map(|path| {
        normalise(path)
            .ancestors()
            .find(|it| it.is_dir() || it.as_os_str().is_empty())
            .map(PathBuf::from)
    });
    let shared = |a: PathBuf, b: PathBuf| {
        a.components().zip(&b).take_while(|(a, b)| a.as_os_str() == *b).map(|it| it.0).collect()
    };
    assign(items, &folders.reduce(shared).unwrap_or_default())
}

/// Returns the names that [`assign`] may give the item, with other inputs beside it. Numbers can follow each.
pub(super) fn possible(item: &Item, folder: &Path) -> [String; 2] {
    [false, true].map(|keeps_extension| base_name(item, folder, keeps_extension))
}

fn base_name(item: &Item, folder: &Path, keeps_extension: bool) -> String {
    if let Some(utterance) = item.utterance() {
        return folder_prefix(&utterance.folder, folder) + &utterance.id.replace(['/', '\\'], "_");
    }
    let path = match &item.source {
        AudioSource::Address(address) => address.file_name().into(),
        AudioSource::Argument(path) if path == Path::new("-") => "stdin".into(),
        source => normalise(source.to_string().as_ref()),
    };
    let file = if keeps_extension { path.file_name() } else { path.file_stem() };
    let times = item.excerpt.map(|excerpt| {
        let milliseconds = [excerpt.start].into_iter().chain(excerpt.end);
        String::from_iter(milliseconds.map(|seconds| format!("-{:08.0}", seconds * 1e3)))
    });
    folder_prefix(&path.with_file_name(""), folder)
        + &file.unwrap_or("_".as_ref()).to_string_lossy()
        + &times.unwrap_or_default()
}

/// Returns each component of `path` followed by a slash. Components that could lead out of the
/// output folder, such as `..`, are left out.
fn folder_prefix(path: &Path, job_folder: &Path) -> String {
    let parts = path.strip_prefix(job_folder).unwrap_or(path).components();
    let names = parts.filter(|part| matches!(part, Component::Normal(_)));
    names.map(|part| format!("{}/", part.as_os_str().to_string_lossy())).collect()
}

fn number_repeats(names: &mut [String]) {
    let original: HashSet<_> = names.iter().map(|name| name.to_lowercase()).collect();
    let mut last_numbers = HashMap::new();
    for name in names {
        let folded = name.to_lowercase();
        let Some(last) = last_numbers.get_mut(&folded) else {
            last_numbers.insert(folded, 1);
            continue;
        };
        *last += 1;
        while original.contains(&format!("{folded}-{last}")) {
            *last += 1;
        }
        *name += &format!("-{last}");
    }
}
