//! Models, clips and ways to run the binary.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, OnceLock};
use std::{env, fs};

use sayso::{Config, Device, Engine, Mode, Transcript};
use serde_json::Value;
use tempfile::TempDir;

use crate::seeded::{TINY, write_checkpoint};
use crate::skip::skip;

pub const KETTLE: &str = "tests/fixtures/kettle.flac";
pub const KETTLE_TEXT: &str = "please put the kettle on before the guests arrive";
pub const HARBOUR: &str = "samples/harbour.flac";
pub const HARBOUR_TEXT: &str = "the morning ferry left the island ten minutes late and nobody on board seemed to mind the delay";
pub const FORMATS: &str = "tests/fixtures/formats";
pub const RATE: usize = 16_000;

/// A converted folder.
pub static TINY_MODEL: LazyLock<String> = LazyLock::new(|| {
    let (checkpoint, folder) = (Scratch::new(), format!("{}/tiny", env!("CARGO_TARGET_TMPDIR")));
    write_checkpoint(checkpoint.0.path(), TINY);
    run(sayso().args(["model", "convert", &checkpoint.path(""), &folder])).success();
    folder
});

/// The path of a stored format's fixture. `make` is how it was made.
pub fn fixture(name: &str, make: impl FnOnce(&str)) -> String {
    let path = format!("{FORMATS}/{name}");
    if !Path::new(&path).exists() {
        assert!(env::var_os("SAYSO_NEW_FIXTURES").is_some(), "{path} is missing");
        make(&path);
    }
    path
}

pub fn tiny_config() -> Config {
    let mut config = Config::default();
    (config.model, config.device) = (TINY_MODEL.clone(), Device::Cpu);
    config
}

/// The default model, or the one that `SAYSO_TEST_MODEL` names, on the best device.
pub fn real_engine() -> Option<&'static Engine> {
    static ENGINE: OnceLock<Engine> = OnceLock::new();
    let config = real_config()?;
    Some(ENGINE.get_or_init(|| Engine::new(&config).unwrap()))
}

pub fn real_config() -> Option<Config> {
    let mut config = Config::default();
    config.model = real_model("SAYSO_TEST_MODEL", &config.model)?;
    Some(config)
}

/// The folder that `variable` names, or else `name` if that is cached.
pub fn real_model(variable: &str, name: &str) -> Option<String> {
    static LIST: LazyLock<String> = LazyLock::new(|| run(sayso().args(["model", "list"])).stdout);
    let cached = || LIST.contains(&format!("{name} (ready")).then(|| name.into());
    let model = env::var(variable).ok().or_else(cached);
    if model.is_none() {
        skip("MODEL", format!("the model is not cached; run `sayso model pull {name}`"));
    }
    model
}

pub fn transcribe(engine: &Engine, mode: Mode, samples: &[f32]) -> Transcript {
    let mut stream = engine.stream(mode, RATE as u32).unwrap();
    stream.push(samples).unwrap();
    stream.finish().unwrap()
}

/// The samples of one of the project's own FLAC clips.
pub fn clip(path: &str) -> Vec<f32> {
    use symphonia::core::io::MediaSourceStream;
    let source =
        MediaSourceStream::new(Box::new(fs::File::open(path).unwrap()), Default::default());
    let probe = symphonia::default::get_probe();
    let mut reader =
        probe.probe(&Default::default(), source, Default::default(), Default::default()).unwrap();
    let parameters = reader.tracks()[0].codec_params.as_ref().unwrap().audio().unwrap();
    let mut decoder = symphonia::default::get_codecs()
        .make_audio_decoder(parameters, &Default::default())
        .unwrap();
    let (mut samples, mut part) = (Vec::new(), Vec::<f32>::new());
    while let Some(packet) = reader.next_packet().unwrap() {
        decoder.decode(&packet).unwrap().copy_to_vec_interleaved(&mut part);
        samples.append(&mut part);
    }
    samples
}

pub fn two_sentences() -> Vec<f32> {
    [clip(KETTLE), vec![0.0; RATE], clip(HARBOUR)].concat()
}

/// Two people have two turns each, with no pause that would end a segment. They say 20 and 23 words.
pub fn dialogue() -> Vec<f32> {
    let turn = |name| {
        let samples = clip(&format!("tests/fixtures/{name}.flac"));
        let is_loud = |sample: &f32| sample.abs() > 0.02;
        let (first, last) = (samples.iter().position(is_loud), samples.iter().rposition(is_loud));
        [&[0.0; RATE / 8], &samples[first.unwrap()..last.unwrap()]].concat()
    };
    ["kettle", "john/garden", "breakfast", "john/lamp"].map(turn).concat()
}

/// A card number in two halves, with 2 s between them and a sentence after them.
pub fn card_number() -> Vec<f32> {
    let [first, second] =
        ["first", "second"].map(|half| clip(&format!("tests/fixtures/card/{half}.flac")));
    [first, vec![0.0; 2 * RATE], second, vec![0.0; RATE], clip(KETTLE)].concat()
}

/// Whether some JSON has a digit in any of its texts, as a word or as a figure.
pub fn has_spoken_digits(json: &str) -> bool {
    let texts = json.split('"').skip(1).step_by(2).filter(|text| !text.contains('/'));
    let mut words =
        texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric())).map(str::to_lowercase);
    words.any(|word| {
        word.contains(char::is_numeric)
            || "one two three four five six seven eight nine".split(' ').any(|it| it == word)
    })
}

/// A WAV file of 32-bit floats, whose `samples` are interleaved.
pub fn wav(samples: &[f32], channels: u32, rate: u32) -> Vec<u8> {
    let bytes = 4 * samples.len() as u32;
    let name = |name: &[u8; 4]| u32::from_le_bytes(*name);
    let format = [3 | channels << 16, rate, 4 * channels * rate, (4 * channels) | (32 << 16)];
    let header = [
        &[name(b"RIFF"), bytes + 36, name(b"WAVE"), name(b"fmt "), 16],
        &format[..],
        &[name(b"data"), bytes],
    ];
    [bytemuck::cast_slice(&header.concat()), bytemuck::cast_slice(samples)].concat()
}

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    /// Returns the file's path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = PathBuf::from(self.path(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self.path(name)
    }
}

pub fn absolute(path: &str) -> String {
    Path::new(path).canonicalize().unwrap().to_str().unwrap().into()
}

pub fn sayso() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sayso"));
    command.stdin(Stdio::null());
    command
}

/// With the tiny model on the CPU.
pub fn tiny(arguments: &[&str]) -> Command {
    let mut command = sayso();
    command.args(["--model", &TINY_MODEL, "--device", "cpu"]).args(arguments);
    command
}

pub fn real(arguments: &[&str]) -> Option<Command> {
    let mut command = sayso();
    command.args(["--model", &real_config()?.model]).args(arguments);
    Some(command)
}

/// Returns the path of an ARPA file.
pub fn trained_lm(scratch: &Scratch, text: &str) -> String {
    let arpa = scratch.path("trained.arpa");
    run(sayso().args(["lm", "train", &scratch.write("text.txt", text), "-o", &arpa])).success();
    arpa
}

/// `None` if the program is not installed.
pub fn tool(name: &str) -> Option<Command> {
    let found = env::split_paths(&env::var_os("PATH")?).any(|folder| folder.join(name).exists());
    if !found {
        skip("TOOLS", format!("{name} is not installed"));
    }
    found.then(|| Command::new(name))
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Ran {
    #[track_caller]
    pub fn success(self) -> Self {
        assert_eq!(self.code, Some(0), "{self:?}");
        self
    }

    /// Asserts the exit code, and one line of error that has all of `parts`.
    #[track_caller]
    pub fn failure(self, code: i32, parts: &[&str]) -> Self {
        let errors: Vec<_> =
            self.stderr.lines().skip_while(|line| !line.starts_with("error: ")).collect();
        assert!(self.code == Some(code) && errors.len() == 1, "{self:?}");
        assert!(
            parts.iter().all(|part| errors[0].contains(part)),
            "{self:?} lacks some of {parts:?}"
        );
        self
    }

    pub fn json(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
