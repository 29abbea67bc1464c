//! A job whose text options change is written again from its records.

use std::fs;

use super::Archive;
use crate::harness::*;

#[test]
fn another_style_needs_no_model_and_only_less_redaction_needs_the_audio() {
    let Some(model) = real_config().map(|config| config.model) else { return };
    let archive = Archive::new("inputs: [a.wav]\noutput: {dir: out, formats: [text, srt, json]}");
    archive.0.write("a.wav", wav(&card_number(), 1, RATE as u32));
    let transcribed = |more: &[&str]| {
        let arguments =
            ["batch", &archive.0.path("job.yaml"), "--model", &model, "--format", "json"];
        // Two transcriptions are compared to the byte, and only the CPU gives the same bits each time.
        run(sayso().args(arguments).args(["--device", "cpu"]).args(more)).success().json()[0]["transcribed"].as_u64().unwrap()
    };
    let files = || {
        ["a.txt", "a.srt", "a.json", "results.jsonl"]
            .map(|name| archive.read(&format!("out/{name}")))
    };
    assert_eq!(transcribed(&[]), 1);
    let plain = files();

    assert_eq!(transcribed(&["--readable", "--line-length", "20"]), 0);
    assert!(
        files()[0].starts_with("My card number is 4532 1851 7283 9365.") && files()[1] != plain[1]
    );
    assert_eq!((transcribed(&[]), files()), (0, plain.clone()));

    assert_eq!(transcribed(&["--numerals", "--redact", "card"]), 0);
    let records = fs::read_dir(archive.0.path("out/.sayso/records"))
        .unwrap()
        .flat_map(|it| fs::read_dir(it.unwrap().path()).unwrap());
    for record in records.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap()) {
        assert!(
            record.contains("[card]") && !has_spoken_digits(record.split_once('\n').unwrap().1),
            "{record}"
        );
    }
    let redacted = files();
    assert_eq!(
        (transcribed(&["--numerals", "--redact", "card", "--force"]), files()),
        (1, redacted)
    );
    assert_eq!((transcribed(&[]), files()), (1, plain));
}
