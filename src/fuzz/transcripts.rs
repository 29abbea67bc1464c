//! Fuzz targets for the subtitles that `align` reads, and the results that `render` reads.

use clap::ValueEnum;

use crate::config::OutputFormat;
use crate::job::{OutputFile, Record};
use crate::output::SubtitleFile;
use crate::text::rewrite_segments;
use crate::{Config, Word};

pub(super) fn subtitles(data: &[u8]) {
    let Ok(Some(mut file)) = SubtitleFile::parse(&String::from_utf8_lossy(data)) else { return };
    let timed = |(word, index): (&str, u32)| {
        Word::new(word.into(), f64::from(index), f64::from(index) + 0.5, 1.0)
    };
    let words = Vec::from_iter(file.speech().split_whitespace().zip(0..).map(timed));
    file.retime(words.iter(), words.len() as f64);
    drop((file.write(true), file.write(false)));
}

pub(super) fn results(data: &[u8]) {
    let Ok(record) = serde_json::from_slice::<Record>(data) else { return };
    let mut config = Config::readable();
    config.layout.word_times = true;
    let record = record.rewritten(|segments| rewrite_segments(segments, &config.text, None));
    let outputs = OutputFile::all(OutputFormat::value_variants(), &record.channels);
    for output in outputs.iter().filter(|output| !output.needs_audio()) {
        output.write(&mut Vec::new(), &record.item(), &record, &config, &mut []).unwrap();
    }
}
