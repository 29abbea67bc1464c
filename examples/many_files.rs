//! Transcribes many files at once, and stops cleanly on Ctrl-C.
//!
//! ```sh
//! cargo run --release --example many_files -- calls/*.wav
//! ```

use sayso::{AudioFile, Cancellation, Config, Engine, Error, Mode, StreamOptions};
use signal_hook::consts::SIGINT;
use signal_hook::iterator::Signals;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let paths = Vec::from_iter(std::env::args().skip(1));
    let engine = Engine::new(&Config::default())?;

    let (cancellation, mut signals) = (Cancellation::default(), Signals::new([SIGINT])?);
    let mut options = StreamOptions::new(Mode::File);
    options.cancellation = Some(cancellation.clone());
    std::thread::spawn(move || signals.forever().for_each(|_| cancellation.cancel()));

    let finished = engine.transcribe_each(
        &paths,
        |path| engine.submit(AudioFile::open(path)?, &options),
        |path, result| {
            // A file that cannot be read does not stop the others.
            match result {
                Ok(transcript) => println!("{path}: {}", transcript.text()),
                Err(error) => eprintln!("{error}"),
            }
            Ok(())
        },
    );
    match finished {
        Err(Error::Cancelled) => eprintln!("stopped"),
        other => other?,
    }
    Ok(())
}
