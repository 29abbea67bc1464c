//! Prints when each word of a known text is said, and which of its words are not said at all.
//!
//! ```sh
//! cargo run --release --example align -- chapter.mp3 chapter.txt
//! ```

use sayso::{AudioFile, Config, Engine};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [audio, text] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        return Err("give an audio file and a text file".into());
    };
    let (audio, text) = (AudioFile::open(audio)?, std::fs::read_to_string(text)?);
    let alignment = Engine::new(&Config::default())?.align(audio, &text)?;
    for word in alignment.segments.iter().flat_map(|segment| &segment.words) {
        match word.unspoken {
            true => println!("{:>13}  {}", "not said", word.word),
            false => println!("{:6.2} {:6.2}  {}", word.start, word.end, word.word),
        }
    }
    for extra in &alignment.extra_speech {
        println!("{:6.2} {:6.2}  not in the text: {}", extra.start, extra.end, extra.text);
    }
    Ok(())
}
