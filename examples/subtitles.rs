//! Writes subtitles for a recording that comes from a pipe, or from any other reader.
//!
//! ```sh
//! cargo run --release --example subtitles < talk.mp3 > talk.srt
//! ```

use sayso::{AudioFile, Config, Engine, Mode, StreamOptions};

fn main() -> sayso::Result<()> {
    let engine = Engine::new(&Config::default())?;
    let audio = AudioFile::from_reader("standard input", std::io::stdin())?;
    print!("{}", engine.transcribe(audio, &StreamOptions::new(Mode::File))?.to_srt());
    Ok(())
}
