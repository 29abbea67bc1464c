//! Fuzz targets for the files that sayso writes itself. The input chooses a fixture and edits its
//! content, and any checksum is kept valid.

use std::fs;
use std::ops::Range;
use std::sync::LazyLock;

use ciborium::Value;
use serde::de::DeserializeOwned;

use super::edits;
use crate::support::mapped::FileFormat;
use crate::support::sealed;
use crate::support::units::SAMPLE_RATE;
use crate::testing::{FORMATS, clip, stored_config};
use crate::{Config, Engine, Mode, Stream};

const MODELS: [&str; 2] = ["ctc", "transducer"];
/// The name of each snapshot, with the index of its model in [`MODELS`].
const SNAPSHOTS: [(&str, usize); 3] = [("speaking", 0), ("idle", 0), ("transducer", 1)];
/// These first bytes have the snapshot taken again, so that it has the fields that are newer than its fixture.
const RETAKING_CHOICES: Range<u8> = 128..192;

pub(super) fn model(data: &[u8]) {
    let Some((&choice, script)) = data.split_first() else { return };
    let name = MODELS[usize::from(choice) % MODELS.len()];
    let file = fs::read(format!("{FORMATS}/{name}-1/model.sayso")).unwrap();
    let ((body, mut index), folder) = (split_index(&file).unwrap(), tempfile::tempdir().unwrap());
    edits::apply(&mut index, script);
    let edited = [body, &serde_json::to_vec(&index).unwrap(), &(body.len() as u64).to_le_bytes()];
    fs::write(folder.path().join("model.sayso"), edited.concat()).unwrap();
    let config = Config { model: folder.path().display().to_string(), ..stored_config(name) };
    if let Ok(engine) = Engine::new(&config) {
        speak(engine.stream(Mode::Live, SAMPLE_RATE).unwrap());
    }
}

pub(super) fn snapshot(data: &[u8]) {
    static ENGINES: LazyLock<[Engine; 2]> =
        LazyLock::new(|| MODELS.map(|name| Engine::new(&stored_config(name)).unwrap()));

    let Some((&choice, script)) = data.split_first() else { return };
    let (name, model) = SNAPSHOTS[usize::from(choice) % SNAPSHOTS.len()];
    let version = 1 + u32::from(choice >> 7);
    let format = FileFormat { magic: b"SAYSOSNP", version };
    let mut file = fs::read(format!("{FORMATS}/{name}-{version}.snapshot")).unwrap();
    if RETAKING_CHOICES.contains(&choice) {
        file = ENGINES[model].restore(&file).unwrap().snapshot().unwrap();
    }
    let mut content: Value = sealed::open(&format, &file).unwrap();
    edits::apply(&mut content, script);
    if let Ok(stream) = ENGINES[model].restore(&sealed::seal(&format, &content)) {
        speak(stream);
    }
}

/// Splits a mapped file into the bytes of its arrays and its parsed index.
pub(super) fn split_index<T: DeserializeOwned>(file: &[u8]) -> Option<(&[u8], T)> {
    let (rest, &offset) = file.split_last_chunk()?;
    let (body, index) = rest.split_at_checked(u64::from_le_bytes(offset) as usize)?;
    Some((body, serde_json::from_slice(index).ok()?))
}

fn speak(mut stream: Stream) {
    static SPEECH: LazyLock<Vec<f32>> = LazyLock::new(|| clip("tests/fixtures/seven.flac"));
    // A snapshot may be that of a stream whose audio has ended, which refuses even an empty packet.
    if stream.push(&[]).is_ok() {
        stream.push(&SPEECH).unwrap();
    }
    stream.finish().unwrap();
}
