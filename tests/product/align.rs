//! `sayso align`, and the fit of transcripts in a batch job.

use serde_json::{Value, json};

use crate::harness::*;

const KETTLE_WRITTEN: &str = "“Please put the kettle on,\r\nbefore the guests arrive.”";
const HARBOUR_WRITTEN: &str = "The morning ferry left the island 10 minutes late — and nobody on board seemed to mind the delay.";
const INVENTED: &str = "Seven purple judges quickly vexed a wizard.";

fn words(record: &Value) -> Vec<&Value> {
    let segments = record["segments"].as_array().unwrap();
    segments.iter().flat_map(|segment| segment["words"].as_array().unwrap()).collect()
}

/// Over the kettle's sentence and then the harbour's.
fn aligned(text: &str, format: &str) -> Option<Ran> {
    let scratch = Scratch::new();
    let audio = scratch.write("a.wav", wav(&two_sentences(), 1, 16_000));
    let text = scratch.write("a.txt", format!("\u{feff}{text}"));
    Some(run(&mut real(&["align", &audio, &text, "--format", format])?).success())
}

#[test]
fn the_text_s_own_words_get_the_times_that_transcription_gives() {
    let text = format!("{KETTLE_WRITTEN}\r\n\r\n{HARBOUR_WRITTEN}\r\n");
    let Some(ran) = aligned(&text, "json") else { return };
    let record = &ran.json()[0];
    let mut words = words(record);
    assert!(words.iter().map(|word| &word["word"]).eq(text.split_whitespace()));
    assert!(record["extra_speech"] == json!([]) && record["fit"].as_f64() > Some(0.95));

    words.retain(|word| word["word"] != "—");
    let heard = transcribe(real_engine().unwrap(), sayso::Mode::File, &two_sentences());
    for (word, heard) in words.iter().zip(heard.words()) {
        let is_near = |key: &str, time: f64| (word[key].as_f64().unwrap() - time).abs() < 0.1;
        assert!(is_near("start", heard.start) && is_near("end", heard.end), "{word} {heard:?}");
    }
}

#[test]
fn what_only_one_side_has_is_flagged_and_left_out_of_subtitles() {
    let text = format!("{HARBOUR_WRITTEN} {INVENTED}");
    let Some(ran) = aligned(&text, "json") else { return };
    let record = &ran.json()[0];
    let unspoken = words(record).into_iter().filter(|word| word["unspoken"] == true);
    assert!(unspoken.map(|word| &word["word"]).eq(INVENTED.split(' ')), "{record}");
    assert_eq!(record["extra_speech"][0]["text"], KETTLE_TEXT);
    assert!(ran.stderr.contains("unspoken words: 7"));

    let table = aligned(&text, "text").unwrap().stdout;
    assert!(
        table.contains(&format!("\textra\t{KETTLE_TEXT}\n"))
            && table.ends_with("\tunspoken\twizard.\n")
    );
    let subtitles = aligned(&text, "srt").unwrap().stdout;
    assert!(subtitles.contains("delay.") && !subtitles.contains("wizard"));
}

#[test]
fn a_text_that_cannot_be_aligned_is_refused() {
    let scratch = Scratch::new();
    let long = "a ".repeat(500_001);
    for (text, cause) in [(" \n", "no words"), ("привет мир", "letters"), (&long, "500000 words")]
    {
        run(&mut tiny(&["align", KETTLE, &scratch.write("a.txt", text)]))
            .failure(1, &["a.txt", cause]);
    }
}

#[test]
fn a_batch_job_finds_the_transcript_that_does_not_fit() {
    let scratch = Scratch::new();
    let lines = [(KETTLE, KETTLE_WRITTEN), (HARBOUR, HARBOUR_WRITTEN), (KETTLE, HARBOUR_WRITTEN)]
        .map(|(audio, text)| {
            format!("{}\n", json!({"audio_filepath": absolute(audio), "text": text}))
        });
    scratch.write("set.jsonl", lines.concat());
    let Some(mut batch) = real(&["batch", &scratch.write("job.yaml", "inputs: set.jsonl")]) else {
        return;
    };
    assert!(run(&mut batch).success().stdout.contains("Suspect references: 1"));
    let results = std::fs::read_to_string(scratch.path("out/results.jsonl")).unwrap();
    let results = results.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let verdicts =
        results.map(|result| (result["fit"].as_f64() > Some(0.9), result["suspect"] == true));
    assert!(verdicts.eq([(true, false), (true, false), (false, true)]));
}

#[test]
fn subtitles_keep_their_cues_and_markup_and_get_new_times() {
    let texts = [
        "<i>Please put the kettle on</i>\n- before the guests arrive.",
        "[a horn]",
        HARBOUR_WRITTEN,
    ];
    let srt = String::from_iter(texts.iter().zip(7..).map(|(text, number)| {
        format!("{number}\n00:01:{number}0,000 --> 00:01:{number}0,500\n{text}\n\n")
    }));
    let vtt = format!(
        "WEBVTT\n\nNOTE kept\n\n{}",
        srt.replace(",500", ".500 line:0").replace(",000", ".000")
    );
    for (text, format) in [(srt, "srt"), (vtt, "vtt")] {
        let Some(ran) = aligned(&text.replace('\n', "\r\n"), format) else { return };
        let (mut times, mut lines) = (Vec::new(), ran.stdout.lines());
        for (old, new) in text.lines().zip(&mut lines) {
            let kept = if old.contains("-->") { 29 } else { 0 };
            assert_eq!(old[kept..], new[kept..]);
            times.extend(
                [6..12, 23..29]
                    .iter()
                    .filter(|_| kept > 0)
                    .map(|at| new[at.clone()].replace(',', ".").parse::<f64>().unwrap()),
            );
        }
        let heard =
            transcribe(real_engine().unwrap(), sayso::Mode::File, &two_sentences()).segments;
        let is_near = |at: usize, time: f64| (times[at] - time).abs() < 0.1;
        assert!(lines.next().is_none() && times.is_sorted(), "{times:?}");
        assert!(
            is_near(0, heard[0].start) && is_near(4, heard[1].start) && is_near(5, heard[1].end),
            "{times:?}"
        );
    }
}

#[test]
fn an_output_file_gets_the_format_of_its_extension_and_is_never_an_input() {
    let scratch = Scratch::new();
    let cue = format!("1\n00:00:30,000 --> 00:00:32,000\n{KETTLE_TEXT}\n");
    let (srt, vtt) = (scratch.write("a.srt", &cue), scratch.path("b.vtt"));
    run(&mut tiny(&["align", KETTLE, &srt, "-o", &srt])).failure(2, &["also an input"]);
    run(&mut tiny(&["align", &srt, KETTLE])).failure(1, &["the recording first"]);
    let Some(mut command) = real(&["align", KETTLE, &srt, "-o", &vtt]) else { return };
    assert_eq!(run(&mut command).success().stdout, "");
    let written = std::fs::read_to_string(vtt).unwrap();
    assert!(written.starts_with("WEBVTT") && written.contains("\n00:00:00."), "{written}");
    assert!(written.contains(KETTLE_TEXT), "{written}");
}
