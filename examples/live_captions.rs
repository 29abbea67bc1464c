//! Captions audio as it arrives, in async code. A file that is played at its own pace stands in for a
//! microphone or a call. Any further arguments are phrases to listen for.
//!
//! ```sh
//! cargo run --release --example live_captions -- samples/harbour.flac "Morning Ferry"
//! ```

use std::time::Duration;

use sayso::{AudioFile, Config, Engine, Event, Mode, PhraseList, StreamOptions};
use tokio::sync::mpsc;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let (path, phrases) = arguments.split_first().ok_or("give an audio file")?;
    let (audio, engine) = (AudioFile::open(path)?, Engine::new(&Config::default())?);
    engine.warm_up()?;

    let mut options = StreamOptions::new(Mode::Live);
    options.real_time = true;
    options.phrases = Some(PhraseList::new(engine.resources(), phrases)?);
    let mut stream = engine.stream_with(&options, audio.sample_rate())?.into_async();

    let (mut packets, mut is_playing) = (play(audio), true);
    loop {
        tokio::select! {
            packet = packets.recv(), if is_playing => match packet {
                Some(samples) => stream.push(&samples?).await?,
                None => {
                    is_playing = false;
                    stream.end()?;
                }
            },
            event = stream.next_event() => match event? {
                Some(Event::Partial(partial)) => eprintln!("… {}", partial.text),
                Some(Event::Final(segment)) => println!("{:6.2}  {}", segment.start, segment.text),
                Some(other) => eprintln!("{other:?}"),
                None => return Ok(()),
            },
        }
    }
}

/// Sends each packet when it would have been recorded.
fn play(mut audio: AudioFile) -> mpsc::Receiver<sayso::Result<Vec<f32>>> {
    let ((sender, packets), rate) = (mpsc::channel(16), audio.sample_rate());
    std::thread::spawn(move || {
        while let Some(packet) = audio.read().transpose() {
            let samples = packet.as_ref().map_or(0, |samples| samples.len());
            std::thread::sleep(Duration::from_secs(samples as u64) / rate);
            if sender.blocking_send(packet.map(<[f32]>::to_vec)).is_err() {
                return;
            }
        }
    });
    packets
}
