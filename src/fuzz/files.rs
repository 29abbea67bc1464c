//! Fuzz targets for the files that users supply. Each file is read, and then used in a search.

use std::fs;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::saved::split_index;

use crate::hypothesis::WriterOptions;
use crate::model::Vocabulary;
use crate::resources::Resources;
use crate::resources::toy::{BLANK, PIECES};
use crate::stored::{self, StoredDecoder, StoredUtterance};

use crate::{Config, Device, Mode};

const SCORES: &str = "tests/fixtures/fuzz/scores/text";

pub(super) fn arpa(data: &[u8]) {
    search_with(data, |config| &mut config.lm);
}

/// The checksum is corrected first, because otherwise almost every input would be rejected by it.
pub(super) fn compiled_lm(data: &[u8]) {
    let with_valid_checksum = || {
        let (body, mut index) = split_index::<serde_json::Value>(data)?;
        let mut checksum = crc32fast::Hasher::new();
        for name in ["hashes", "prefixes", "ngrams", "backoffs"] {
            let range = index.get("tensors")?.get(name)?.clone();
            checksum
                .update(body.get(serde_json::from_value::<std::ops::Range<usize>>(range).ok()?)?);
        }
        index["crc32"] = checksum.finalize().into();
        Some([body, index.to_string().as_bytes(), &(body.len() as u64).to_le_bytes()].concat())
    };
    arpa(with_valid_checksum().as_deref().unwrap_or(data));
}

pub(super) fn grammar(data: &[u8]) {
    search_with(data, |config| &mut config.grammar);
}

pub(super) fn graph(data: &[u8]) {
    search_with(data, |config| &mut config.graph);
}

pub(super) fn phrases(data: &[u8]) {
    search_with(data, |config| &mut config.phrases);
}

pub(super) fn scores(data: &[u8]) {
    search(Config::default(), &write_temporary(data).1);
}

pub(super) fn write_temporary(data: &[u8]) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("input");
    fs::write(&path, data).unwrap();
    (folder, path)
}

fn search_with(data: &[u8], key: fn(&mut Config) -> &mut Option<PathBuf>) {
    let ((_folder, path), mut config) = (write_temporary(data), Config::default());
    *key(&mut config) = Some(path);
    search(config, SCORES.as_ref());
}

fn search(config: Config, scores: &Path) {
    let config = Config { device: Device::Cpu, nbest: 3, ..config };
    let resources = Resources::for_ctc(&config, Vocabulary::new(&PIECES, BLANK)).map(Arc::new);
    let (Ok(resources), Ok(matrices)) = (resources, stored::read(scores, PIECES.len() + 1)) else {
        return;
    };
    let decoder =
        StoredDecoder::new(&config, resources.clone(), WriterOptions::new(&config, Mode::Live))
            .unwrap();
    for scores in matrices.flatten() {
        let utterance = [StoredUtterance { scores: &scores, phrases: resources.phrases.clone() }];
        decoder.run(&decoder.plan(&utterance, 1).unwrap()).unwrap();
    }
}
