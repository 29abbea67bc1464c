//! What the unit tests of several stages share.

#[path = "../tests/support/seeded.rs"]
pub(crate) mod seeded;
#[path = "../tests/support/skip.rs"]
mod skip;

use std::env;
use std::path::PathBuf;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use tempfile::NamedTempFile;

use crate::Config;
use crate::capture::{AudioFile, CheckedSamples, read_samples};
use crate::model::{ModelFile, Precision, Source, VOICE_WIDTH};
pub(crate) use skip::skip;

pub(crate) const FORMATS: &str = "tests/fixtures/formats";

/// Of a very small model, `ctc` or `transducer`, that needs no converting.
pub(crate) fn stored_config(name: &str) -> Config {
    Config::from_file(format!("{FORMATS}/{name}.yaml")).unwrap()
}

pub(crate) fn clip(path: &str) -> Vec<f32> {
    read_samples(AudioFile::open(path).unwrap()).unwrap()
}

pub(crate) fn checked(samples: &[f32]) -> CheckedSamples<'_> {
    CheckedSamples::new(samples).unwrap()
}

/// With `SAYSO_TINY_CHECKPOINT` the checkpoint is kept there, to make its reference from.
pub(crate) fn seeded_model(shape: seeded::Shape, precision: Precision) -> ModelFile {
    let temporary = tempfile::tempdir().unwrap();
    let checkpoint = env::var_os("SAYSO_TINY_CHECKPOINT")
        .map_or(temporary.path().join("checkpoint"), PathBuf::from);
    seeded::write_checkpoint(&checkpoint, shape);
    Source::Checkpoint(checkpoint).export(precision, temporary.path()).unwrap();
    Source::find(temporary.path().to_str().unwrap()).unwrap().open(precision).unwrap()
}

/// The default model or the one that `SAYSO_TEST_MODEL` names, if it is converted already.
pub(crate) fn real_model(precision: Precision) -> Option<ModelFile> {
    let source =
        Source::find(&env::var("SAYSO_TEST_MODEL").unwrap_or(Config::default().model)).unwrap();
    if !source.converted_path(precision).unwrap().exists() {
        skip("MODEL", "the model is not cached; run `sayso model pull`");
        return None;
    }
    Some(source.open(precision).unwrap())
}

/// Returns a file with a seeded table of voices, for the first layer of a model of this `width`.
pub(crate) fn seeded_voice_table(width: usize) -> NamedTempFile {
    let rng = &mut fastrand::Rng::with_seed(0);
    let weights =
        Vec::from_iter((0..VOICE_WIDTH * width).map(|_| half::bf16::from_f32(rng.f32() - 0.5)));
    let bias = Vec::from_iter((0..VOICE_WIDTH).map(|_| rng.f32()));
    let tensors = [
        (
            "weight",
            TensorView::new(Dtype::BF16, vec![VOICE_WIDTH, width], bytemuck::cast_slice(&weights))
                .unwrap(),
        ),
        (
            "bias",
            TensorView::new(Dtype::F32, vec![VOICE_WIDTH], bytemuck::cast_slice(&bias)).unwrap(),
        ),
    ];
    let metadata = ["version", "layer"].map(|key| (key.into(), "1".into()));
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, safetensors::serialize(tensors, Some(metadata.into())).unwrap()).unwrap();
    file
}
