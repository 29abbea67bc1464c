//! Several models on one server, and what a request may choose.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::*;
use crate::process::alone;
use crate::server::*;

/// The tiny model is the default, and the stored transducer is beside it.
fn two_models(more: &str) -> (Server, String) {
    let config = sayso::Config::from_file("tests/fixtures/formats/transducer.yaml").unwrap();
    let model = absolute(&config.model);
    (Server::tiny(&format!("models: ['{model}', '{}'], {more}", *TINY_MODEL)), model)
}

fn name_of(model: &str) -> &str {
    model.rsplit('/').next().unwrap()
}

fn finals_of(mut command: Command) -> Vec<Value> {
    finals(
        run(command.args(["transcribe", "--stream", "--format", "json", HARBOUR])).success().json(),
    )
}

#[test]
fn every_protocol_chooses_its_model_and_says_which_it_has_used() {
    let scratch = Scratch::new();
    let (server, model) =
        two_models(&format!("grammars: {{orders: {}}}", scratch.write("a.txt", "a b\n")));
    let (name, mut other) = (name_of(&model), sayso());
    let list: Value = serde_json::from_str(&server.request("GET /v1/models", &[], "").1).unwrap();
    let listed = list["data"].as_array().unwrap().iter().map(|it| json!([it["id"], it["model"]]));
    assert_eq!(
        Value::from_iter(listed),
        json!([["tiny", "tiny"], [name, name], ["orders", "tiny"]])
    );

    other.args(["--model", &model, "--device", "cpu"]);
    let mut clients = [name, "whisper-1"].map(|name| server.stream(&format!("model={name}")));
    clients.iter_mut().for_each(|client| client.play(&clip(HARBOUR)));
    assert_eq!(clients.map(|mut client| client.end()), [finals_of(other), offline(&[HARBOUR])]);

    for (asked, used) in
        [(&name.to_uppercase()[..], name), ("parakeet-tdt", "tiny"), ("orders", "tiny")]
    {
        let first = |path: &str, message: Option<Value>| {
            let mut client = server.connect(&format!("{path}?model={asked}"), &[]).unwrap();
            message.into_iter().for_each(|message| client.say(message));
            client.next().unwrap()
        };
        let query = format!("POST /v1/listen?model={asked}&encoding=mulaw&sample_rate=8000");
        let upload: Value = serde_json::from_str(&server.request(&query, &[], "~~").1).unwrap();
        let said = [
            &first("/v1/stream", None)["model"],
            &first("/v2/listen", None)["model"],
            &first("/v1/realtime", None)["session"]["audio"]["input"]["transcription"]["model"],
            &first("/v1/listen", Some(json!({"type": "CloseStream"})))["models"][0],
            &first("/vosk", Some(json!({"eof": 1})))["model"],
            &upload["metadata"]["models"][0],
        ];
        assert_eq!(said, [used; 6], "{asked}");
    }
    assert_eq!(server.try_stream(&format!("model={name}&grammar=orders")).1["code"], "bad_request");
    assert_eq!(server.process.stderr.text().matches("asked for parakeet-tdt").count(), 1);
}

#[test]
fn another_replica_resumes_a_stream_with_its_model() {
    let scratch = Scratch::new();
    let [(mut first, model), (second, _)] =
        [(); 2].map(|()| two_models(&format!("snapshot_dir: {}", scratch.path("streams"))));
    let query = format!("model={}&nbest=1", name_of(&model));
    let (mut whole, speech) = (second.stream(&query), clip(HARBOUR));
    whole.play(&speech);

    let (mut client, ready) = first.try_stream(&format!("{query}&resumable=true"));
    client.play(&speech[..RATE]);
    first.wait_for_metric("audio_seconds_total", 1.0);
    first.process.signal("TERM");
    assert!(client.fail("suspended").is_empty());
    first.process.wait().success();
    let mut client = second.stream(&format!("resume={}", ready["token"].as_str().unwrap()));
    client.play(&speech[RATE..]);
    assert_eq!(client.end(), whole.end());
}

#[test]
fn a_language_finds_the_model_that_has_it_and_holds_the_text_to_it() {
    let (_turn, transducer) =
        (alone(), real_model("SAYSO_TEST_TRANSDUCER", "nvidia/parakeet-tdt-0.6b-v3"));
    let Some(server) = transducer.map(|model| Server::tiny(&format!("models: ['{model}']"))) else {
        return;
    };
    assert_eq!(server.try_stream("language=en-GB").1["model"], "tiny");
    for query in ["language=ja", "language=de&model=tiny"] {
        assert_eq!(server.try_stream(query).1["code"], "bad_request");
    }
    let [russian, english] = ["ru", "en"].map(|language| {
        let model = server.try_stream("language=de").1["model"].as_str().unwrap().to_owned();
        let mut client =
            server.stream(&format!("model={model}&language={language}&partials=false"));
        client.play(&clip(KETTLE));
        texts(&client.end()).concat()
    });
    assert!(!russian.contains(|it: char| it.is_ascii_alphabetic()), "{russian}");
    assert!(english.contains("kettle"), "{english}");
}

#[test]
fn a_stream_without_partials_has_the_finals_of_a_file() {
    let (server, scratch, speech) = (Server::tiny(""), Scratch::new(), two_sentences().repeat(8));
    let audio = scratch.write("a.wav", wav(&speech, 1, RATE as u32));
    let file =
        run(&mut tiny(&["transcribe", "--format", "json", &audio])).success().json().remove(0);
    let mut client = server.stream("partials=false");
    client.play(&speech);
    client.say(json!({"type": "end"}));
    let events = client.rest();
    assert!(events.iter().all(|event| event["type"] != "partial"));
    assert_eq!(texts(&finals(events)), texts(file["segments"].as_array().unwrap()));
    assert_eq!(server.try_stream("partials=false&turns=true").1["code"], "bad_request");
}
