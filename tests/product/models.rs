//! Downloading, converting and caching models, against a hub that the test serves on loopback.

use std::fs;
use std::process::Stdio;

use crate::harness::*;
use crate::hub::{Fault, Hub};

#[test]
fn a_broken_download_is_named_the_next_try_works_and_then_no_network_is_needed() {
    let hub = Hub::start();
    let transcribe = || run(&mut hub.sayso(&["transcribe", "--model", "test/tiny", KETTLE]));
    hub.state().faults.extend([Fault::Break; 4]);
    transcribe().failure(2, &["test/tiny", "model.safetensors", "try again"]);
    assert_eq!(transcribe().success().stdout, run(&mut tiny(&["transcribe", KETTLE])).stdout);

    let requests = hub.state().requests;
    assert_eq!(transcribe().success().stderr, "");
    run(&mut hub.sayso(&[
        "model",
        "convert",
        "test/tiny",
        &hub.home.path("out"),
        "--precision",
        "bf16",
    ]))
    .success();
    assert_eq!(hub.state().requests, requests);
}

#[test]
fn a_damaged_cache_is_named_and_pulled_again() {
    let hub = Hub::start();
    let cached = run(&mut hub.sayso(&["model", "pull", "test/tiny"])).success().stdout;
    let whole = fs::read(cached.trim()).unwrap();
    fs::write(cached.trim(), &whole[..whole.len() / 2]).unwrap();
    run(&mut hub.sayso(&["transcribe", "--model", "test/tiny", KETTLE]))
        .failure(2, &[cached.trim(), "cut short"]);
    run(&mut hub.sayso(&["model", "pull", "--force", "test/tiny"])).success();
    assert!(fs::read(cached.trim()).unwrap() == whole);
}

#[test]
fn a_download_goes_on_after_a_break_a_stall_and_the_wait_that_the_hub_asks_for() {
    let hub = Hub::start();
    hub.state().faults.extend([Fault::Break, Fault::Stall, Fault::Busy]);
    run(hub.sayso(&["model", "pull", "test/tiny"]).env("HF_HUB_DOWNLOAD_TIMEOUT", "1")).success();
    let len = fs::metadata(hub.home.path("files/model.safetensors")).unwrap().len() as usize;
    let [first, second, refused, last] = hub.state().downloads[..] else {
        panic!("there must be four")
    };
    assert!(first.1 == 0 && second.1 == len / 2 - 1 && last.1 + 2 >= len * 3 / 4);
    assert!((last.0 - refused.0).as_secs() >= 2);
}

#[test]
fn processes_that_need_the_model_at_once_share_one_download() {
    let hub = Hub::start();
    hub.state().faults.push_back(Fault::Busy);
    let pulls = ["int8", "int8", "bf16"].map(|precision| {
        let mut pull = hub.sayso(&["model", "pull", "test/tiny", "--precision", precision]);
        pull.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    });
    let outputs = pulls.map(|pull| pull.wait_with_output().unwrap());
    assert!(outputs.iter().all(|output| output.status.success()), "{outputs:?}");
    assert!(outputs[2].stdout.ends_with(b".bf16.sayso\n") && hub.state().downloads.len() == 2);
    let messages = String::from_utf8(outputs.map(|output| output.stderr).concat()).unwrap();
    assert_eq!(messages.matches("converting").count(), 2, "{messages}");
}

#[test]
fn offline_no_request_is_sent() {
    let hub = Hub::start();
    let offline = |precision| {
        run(hub
            .sayso(&["model", "pull", "test/tiny", "--precision", precision])
            .env("HF_HUB_OFFLINE", "1"))
    };
    offline("int8").failure(2, &["HF_HUB_OFFLINE"]);
    assert_eq!(hub.state().requests, 0);
    run(&mut hub.sayso(&["model", "pull", "test/tiny"])).success();
    let requests = hub.state().requests;
    offline("bf16").success();
    assert_eq!(hub.state().requests, requests);
}

#[test]
fn damaged_weights_are_reported_and_pull_mends_them() {
    let hub = Hub::start();
    let cached =
        run(&mut hub.sayso(&["model", "pull", "test/tiny"])).success().stdout.trim().to_owned();
    let (whole, commit) = (fs::read(&cached).unwrap(), "a".repeat(40));
    for path in [
        &cached,
        &hub.home.path(&format!("hub/hub/models--test--tiny/snapshots/{commit}/model.safetensors")),
    ] {
        let mut bytes = fs::read(path).unwrap();
        bytes[whole.len() / 2..][..200].fill(1);
        fs::write(path, bytes).unwrap();
    }
    let doctor = run(&mut hub.sayso(&["doctor", "--model", "test/tiny"]));
    assert!(doctor.code == Some(1) && doctor.stdout.contains("damaged"), "{doctor:?}");

    let entry = run(&mut hub.sayso(&["model", "list", "--format", "json"])).json().remove(0);
    let name =
        format!("nvidia--parakeet-ctc-0.6b--{}.int8.sayso", entry["revision"].as_str().unwrap());
    fs::copy(&cached, hub.home.path(&format!("cache/models/{name}"))).unwrap();
    assert!(run(&mut hub.sayso(&["model", "list"])).stdout.contains("ctc-0.6b (damaged in int8"));

    run(&mut hub.sayso(&["model", "pull", "test/tiny"])).success();
    assert!(fs::read(cached).unwrap() == whole);
}

#[test]
fn a_model_that_cannot_be_used_gets_one_line() {
    let hub = Hub::start();
    let with = |model: &str| run(&mut hub.sayso(&["transcribe", "--model", model, KETTLE]));
    with("test/other").failure(2, &["test/other", "sayso model list"]);
    with("./nowhere").failure(2, &["./nowhere", "no such folder"]);

    let folder = hub.home.path("files");
    let (config, weights) =
        (format!("{folder}/config.json"), format!("{folder}/model.safetensors"));
    let settings = fs::read_to_string(&config).unwrap();
    for (from, to, problem) in [
        ("parakeet_ctc", "whisper", "`whisper` is not supported"),
        ("\"hidden_size\":64", "\"hidden_size\":128", "shape"),
        ("\"num_hidden_layers\":2", "\"num_hidden_layers\":3", "is missing"),
        ("{", "", "config.json is damaged"),
    ] {
        fs::write(&config, settings.replace(from, to)).unwrap();
        with(&folder).failure(2, &[&folder, problem]);
    }
    fs::write(&config, settings).unwrap();
    fs::write(&weights, &fs::read(&weights).unwrap()[..50_000]).unwrap();
    with(&folder).failure(2, &["model.safetensors is damaged", "copy it again"]);
}

#[test]
fn the_list_shows_each_model_with_its_licence() {
    let list = run(&mut Hub::start().sayso(&["model", "list"])).success().stdout;
    assert!(list.contains("nvidia/parakeet-ctc-0.6b (not pulled)") && list.contains("CC BY 4.0"));
}

#[test]
fn the_list_and_the_path_of_a_pulled_model_come_as_json() {
    let hub = Hub::start();
    let json = |arguments| run(hub.sayso(arguments).args(["--format", "json"])).success().json();
    let listed = &json(&["model", "list"])[1];
    assert!(listed["short_name"] == "parakeet-tdt" && listed["ready"] == serde_json::json!([]));
    let pulled = &json(&["model", "pull", "test/tiny"])[0];
    assert!(fs::read(pulled["path"].as_str().unwrap()).unwrap().starts_with(b"SAYSOMDL"));
}
