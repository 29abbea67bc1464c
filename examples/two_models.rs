//! Runs two models side by side on one device, which they share. One listens for a spoken digit with a
//! grammar, while the other writes punctuated text in the time that is left.
//!
//! ```sh
//! cargo run --release --example two_models -- tests/fixtures/seven.flac samples/harbour.flac
//! ```

use sayso::{AudioFile, Config, Engine, Mode, Priority, StreamOptions};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [answer, recording] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        return Err("give a file with a spoken digit, and any other recording".into());
    };
    let mut config = Config::default();
    let commands = Engine::new(&config)?;
    config.model = "parakeet-tdt".into();
    let dictation = Engine::new(&config)?;

    let mut in_background = StreamOptions::new(Mode::File);
    in_background.priority = Priority::Background;
    let pending = dictation.submit(AudioFile::open(recording)?, &in_background)?;

    let (mut digits, mut options) = (Config::default(), StreamOptions::new(Mode::File));
    digits.grammar = Some("config/digits.gram".into());
    options.resources = Some(commands.load_resources(&digits)?);
    println!("{}", commands.transcribe(AudioFile::open(answer)?, &options)?.text());
    println!("{}", pending.finish()?.text());
    Ok(())
}
