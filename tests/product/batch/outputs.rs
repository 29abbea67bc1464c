//! What a job writes, as other programs read it.

use serde_json::json;

use super::*;

#[test]
fn each_output_is_what_transcribe_gives() {
    let archive =
        Archive::new("inputs: [a.wav]\noutput: {formats: [text, json, srt, vtt, ctm, lattice]}");
    let path = archive.0.write("a.wav", wav(&two_sentences(), 1, 16_000));
    archive.run(&[]).success();
    for (format, extension) in
        [("text", "txt"), ("json", "json"), ("srt", "srt"), ("vtt", "vtt"), ("ctm", "ctm")]
    {
        let expected = transcribed(&path, format).replace(&path, "a.wav");
        assert_eq!(archive.read(&format!("out/a.{extension}")), expected);
    }
    run(&mut tiny(&["transcribe", &path, "--lattices", &archive.0.path("a.lat")])).success();
    for name in ["a.lat", "a.lat.words.txt"] {
        assert_eq!(archive.read(&format!("out/{name}")), archive.read(name));
    }
    let mut expected = archive.lines("out/a.json");
    expected[0]["output"] = "a".into();
    assert_eq!(archive.results(), expected);
}

#[test]
fn each_channel_of_a_call_is_transcribed_under_its_label() {
    let archive = Archive::new(
        "inputs: ['*.wav']\nchannels: [agent, caller]\noutput: {formats: [text, srt]}",
    );
    let silence = vec![0.0; 2 * RATE];
    let sides = [[silence.clone(), speech(0)].concat(), [speech(9), silence].concat()];
    archive.0.write("call.wav", stereo(&sides[0], &sides[1]));
    archive.clip("mono.wav", 0);
    assert!(archive.run(&[]).success().stderr.contains("mono.wav: it has only one channel"));
    assert_eq!(archive.read("out/mono.txt"), text_of(&speech(0)) + "\n");

    let [agent, caller] = [&sides[0], &sides[1]].map(|samples| text_of(samples));
    assert_eq!(archive.read("out/call.txt"), format!("caller: {caller}\nagent: {agent}\n"));
    let alone = archive.0.write("agent.audio", wav(&sides[0], 1, 16_000));
    assert_eq!(archive.read("out/call.agent.srt"), transcribed(&alone, "srt"));
    let call = &archive.results()[0];
    assert!(
        call["channels"] == json!(["agent", "caller"]) && call["segments"][1]["channel"] == "agent"
    );

    archive.0.write("job.yaml", "inputs: ['*.wav']\nchannels: split\noutput: {formats: [srt]}");
    assert_eq!(archive.tally(&[]), [2, 0, 0]);
    let names = ["call.1.srt", "call.2.srt", "mono.1.srt", "results.jsonl"];
    assert!(archive.outputs().keys().eq(names));
}

#[test]
fn sclite_scores_the_ctm_of_excerpts_in_the_recording_s_time() {
    let Some(mut sctk) = tool("sctk") else { return };
    let archive = Archive::new("inputs: [wav.scp]\noutput: {formats: [ctm]}");
    archive.0.write("a.wav", wav(&[speech(0), speech(5), speech(9)].concat(), 1, 16_000));
    archive.0.write("wav.scp", "call-B a.wav");
    archive.0.write("segments", "u1 call-B 0 1\nu2 call-B 2 3");
    archive.0.write("reco2file_and_channel", "call-B call B");
    archive.run(&[]).success();

    let [first, second] = [0, 9].map(|seed| text_of(&speech(seed)));
    let stm =
        archive.0.write("a.stm", format!("call B s 0 1 {first}\ncall B s 2 3 {second} more\n"));
    let ctm = archive.0.write("a.ctm", archive.read("out/u1.ctm") + &archive.read("out/u2.ctm"));
    let arguments = ["sclite", "-r", &stm, "stm", "-h", &ctm, "ctm", "-o", "rsum", "stdout"];
    let report = run(sctk.args(arguments)).success().stdout;
    let sum = report.lines().find(|line| line.contains("| Sum ")).unwrap();
    let counts: Vec<usize> = sum.split([' ', '|']).filter_map(|field| field.parse().ok()).collect();
    let words = format!("{first} {second}").split(' ').count();
    // Sentences, words, right, substituted, deleted and inserted.
    assert_eq!(counts[..6], [2, words + 1, words, 0, 1, 0], "{report}");
}

#[test]
fn the_report_aligns_the_differences_and_keeps_names_as_text() {
    let archive = Archive::new("inputs: [set.jsonl]");
    archive.clip("<b>&.wav", 0);
    let text = text_of(&speech(0));
    let (first, rest) = text.split_once(' ').unwrap_or((&text, ""));
    let line = json!({"audio_filepath": "<b>&.wav", "text": format!("zzz {rest}")});
    let manifest = archive.0.write("set.jsonl", line.to_string());
    assert!(archive.run(&[]).success().stdout.contains("1 substituted, 0 deleted, 0 inserted"));
    let report = archive.read("out/report.html");
    assert!(report.contains(&format!("<del>zzz</del><ins>{first}</ins>")), "{report}");
    assert!(report.contains("&lt;b&gt;&amp;.wav") && !report.contains("<b>"));

    run(&mut tiny(&["eval", &manifest, "--report", &archive.0.path("eval.html")])).success();
    assert_eq!(archive.read("eval.html").replace(&archive.0.path(""), ""), report);
}

#[test]
fn a_dry_run_lists_the_work_and_changes_nothing() {
    let archive = Archive::new("inputs: [a.wav, b.wav]");
    archive.clip("a.wav", 0);
    let listed = archive.run(&["--dry-run"]).failure(1, &["b.wav", "no such file"]).stdout;
    assert!(listed.starts_with("transcribe a.wav -> a\n") && listed.contains("2 to transcribe"));
    assert!(!fs::exists(archive.0.path("out")).unwrap());

    assert_eq!(archive.tally(&[]), [1, 0, 1]);
    archive.clip("b.wav", 1);
    let listed = archive.run(&["--dry-run", "--format", "json"]).success().json();
    assert!(listed.iter().map(|task| &task["action"]).eq(["skip", "transcribe"]));
}
