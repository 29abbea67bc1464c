//! The real model with phrases, language models, grammars and alternatives.

use sayso::Mode;
use serde_json::{Value, json};

use crate::harness::*;

/// The finals, which must have the same text in both modes.
fn finals(arguments: &[&str]) -> Option<Vec<Value>> {
    let arguments = [&["transcribe", "--format", "json"], arguments].concat();
    let from_file =
        run(&mut real(&arguments)?).success().json().remove(0)["segments"].as_array()?.clone();
    let live = run(real(&arguments)?.arg("--stream")).success().json();
    let live = live.iter().filter(|event| event["type"] == "final");
    assert!(live.map(|event| &event["text"]).eq(from_file.iter().map(|segment| &segment["text"])));
    Some(from_file)
}

#[test]
fn phrases_steer_doubtful_words_and_come_out_as_written() {
    let scratch = Scratch::new();
    let list = "\u{feff}# Places\r\n\r\nMörning Ferry\r\nbored:3\r\n<10> & \"co\" --> = ten minutes\r\nKubernetes\r\nC++\r\n";
    let phrases = scratch.write("phrases.txt", list);
    let Some(finals) = finals(&["--phrases", &phrases, HARBOUR]) else { return };
    let expected = HARBOUR_TEXT.replace("morning ferry", "Mörning Ferry").replace("board", "bored");
    assert_eq!(finals[0]["text"], expected.replace("ten minutes", "<10> & \"co\" -->"));

    let ran =
        run(&mut real(&["transcribe", "--format", "vtt", "--phrases", &phrases, HARBOUR]).unwrap())
            .success();
    assert!(
        ran.stdout.contains("&lt;10&gt;") && ran.stderr.contains("`C++` is left out"),
        "{ran:?}"
    );
}

#[test]
fn each_stream_has_its_own_phrases_and_can_replace_them_while_speech_goes_on() {
    let Some(engine) = real_engine() else { return };
    let speech = [clip(KETTLE), clip(HARBOUR)].concat();
    let [mut own, mut other] = [(); 2].map(|()| engine.stream(Mode::Live, 16_000).unwrap());
    for list in ["Kettle", "Guests"] {
        own.set_phrases(&[list]).unwrap();
        own.push(&speech).and(other.push(&speech)).unwrap();
    }
    assert!(own.set_phrases(&vec!["many"; 20_001]).is_err());
    let plain = format!("{KETTLE_TEXT} {HARBOUR_TEXT}");
    assert_eq!(
        own.finish().unwrap().text(),
        format!("{} {}", plain.replace("kettle", "Kettle"), plain.replace("guests", "Guests"))
    );
    assert_eq!(other.finish().unwrap().text(), format!("{plain} {plain}"));
}

#[test]
fn an_arpa_word_may_end_with_a_space_that_does_not_break() {
    let (scratch, words) = (Scratch::new(), "-1\t<s>\n-1\t</s>\n-1\ta\n-1\t\u{a0}\n-1\tb\u{a0}\n");
    let arpa =
        scratch.write("a.arpa", format!("\\data\\\nngram 1=5\n\n\\1-grams:\n{words}\n\\end\\\n"));
    run(&mut tiny(&["transcribe", "--lm", &arpa, KETTLE])).success();
}

#[test]
fn a_language_model_steers_doubtful_words_and_lets_unknown_ones_through() {
    let scratch = Scratch::new();
    let arpa =
        trained_lm(&scratch, &"Nobody on bored seemed to mind. The guests arrive!\n".repeat(50));
    let config = scratch.write(
        "sayso.yaml",
        "lm: trained.arpa\nsearch: {lm_weight: 1, word_bonus: 6, unknown_word_cost: 6}\n",
    );
    let Some(steered) = finals(&["--config", &config, HARBOUR]) else { return };
    assert_eq!(steered[0]["text"], HARBOUR_TEXT.replace("board", "bored"));
    assert_eq!(finals(&["--lm", &arpa, "tests/fixtures/seven.flac"]).unwrap()[0]["text"], "seven");
}

#[test]
fn a_grammar_matches_its_sentences_and_no_other_speech() {
    let scratch = Scratch::new();
    let audio = scratch
        .write("a.wav", wav(&[clip(KETTLE), vec![0.0; RATE], clip(HARBOUR)].concat(), 1, 16_000));
    let jsgf = "#JSGF V1.0;\r\ngrammar home;\r\npublic <order> = [Please] put the (kettle | oven) (on | off) [<when>];\r\n\
                <when> = (before | after) the guests arrive;\r\n";
    let list = "Please put the kettle on before the guests arrive.\n\nThe morning ferry left.\n";
    for grammar in [jsgf, list] {
        let Some(finals) = finals(&["--grammar", &scratch.write("grammar", grammar), &audio])
        else {
            return;
        };
        let found: Vec<_> =
            finals.iter().map(|segment| json!([segment["text"], segment["no_match"]])).collect();
        assert_eq!(found, [json!([KETTLE_TEXT.replacen('p', "P", 1), null]), json!(["", true])]);
    }
}

#[test]
fn alternatives_are_distinct_and_in_order() {
    let Some(finals) = finals(&["--nbest", "5", HARBOUR]) else { return };
    let alternatives = finals[0]["alternatives"].as_array().unwrap();
    assert!(
        alternatives[0]["text"] == HARBOUR_TEXT
            && alternatives.is_sorted_by(|a, b| a["score"].as_f64() >= b["score"].as_f64())
    );
    assert_eq!(
        alternatives
            .iter()
            .map(|other| other["text"].as_str())
            .collect::<std::collections::HashSet<_>>()
            .len(),
        5
    );
}

#[test]
fn a_recording_that_a_grammar_rejects_whole_gets_a_warning() {
    let scratch = Scratch::new();
    let grammar = scratch.write("grammar", KETTLE_TEXT);
    for (audio, is_rejected) in [(HARBOUR, true), (KETTLE, false)] {
        let Some(mut command) = real(&["transcribe", "--grammar", &grammar, audio]) else { return };
        let ran = run(&mut command).success();
        assert_eq!(
            ran.stderr.contains("none of its speech matches"),
            is_rejected,
            "{}",
            ran.stderr
        );
    }
}
