//! Downloading, converting and caching models, against a hub that the test serves on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::harness::*;
use crate::seeded::{TINY, write_checkpoint};

struct Hub {
    home: Scratch,
    endpoint: String,
    requests: Arc<AtomicUsize>,
    /// Whether the connection is dropped half way through the weights.
    breaks: Arc<AtomicBool>,
}

impl Hub {
    /// Serves the tiny checkpoint as `test/tiny`.
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let hub = Self {
            home: Scratch::new(),
            endpoint,
            requests: Arc::default(),
            breaks: Arc::default(),
        };
        let (files, requests, breaks) =
            (hub.home.path("files"), hub.requests.clone(), hub.breaks.clone());
        write_checkpoint(files.as_ref(), TINY);
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                requests.fetch_add(1, SeqCst);
                let lines = BufReader::new(&socket).lines().map_while(Result::ok);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                socket.write_all(&respond(&request[0], &files, breaks.load(SeqCst))).ok();
            }
        });
        hub
    }

    fn sayso(&self, arguments: &[&str]) -> Command {
        let mut command = sayso();
        command
            .env_clear()
            .env("HF_ENDPOINT", &self.endpoint)
            .env("HF_HOME", self.home.path("hub"));
        command
            .env("SAYSO_CACHE_DIR", self.home.path("cache"))
            .args(["--device", "cpu"])
            .args(arguments);
        command
    }
}

fn respond(request: &str, files: &str, breaks: bool) -> Vec<u8> {
    let path = request.split(' ').nth(1).unwrap();
    let name = path.rsplit('/').next().unwrap();
    let Some(body) =
        fs::read(format!("{files}/{name}")).ok().filter(|_| path.starts_with("/test/tiny/"))
    else {
        return b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
            .into();
    };
    let (len, commit) = (body.len(), "a".repeat(40));
    let head = format!(
        "HTTP/1.1 200 OK\r\nContent-Length: {len}\r\nETag: \"{len}\"\r\nX-Repo-Commit: {commit}\r\nConnection: close\r\n\r\n"
    );
    let sent = match request {
        _ if request.starts_with("HEAD") => 0,
        _ if breaks && name == "model.safetensors" => len / 2,
        _ => len,
    };
    [head.as_bytes(), &body[..sent]].concat()
}

#[test]
fn a_broken_download_is_named_the_next_try_works_and_then_no_network_is_needed() {
    let hub = Hub::start();
    let transcribe = || run(&mut hub.sayso(&["transcribe", "--model", "test/tiny", KETTLE]));
    hub.breaks.store(true, SeqCst);
    transcribe().failure(2, &["test/tiny", "model.safetensors", "try again"]);
    hub.breaks.store(false, SeqCst);
    assert_eq!(transcribe().success().stdout, run(&mut tiny(&["transcribe", KETTLE])).stdout);

    let requests = hub.requests.load(SeqCst);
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
    assert_eq!(hub.requests.load(SeqCst), requests);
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
