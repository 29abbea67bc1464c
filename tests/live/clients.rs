//! Other services' own clients, unmodified. The scripts in `tests/clients` do the asserting.

use std::path::Path;
use std::process::Command;

use crate::harness::*;
use crate::process::{Process, alone};
use crate::server::Server;
use crate::skip::skip;

const KEY: &str = "a-key-for-tests";
/// `scripts/test` installs the clients there.
const PYTHON: &str = "target/clients/bin/python";
const NODE_MODULES: &str = "target/clients/node_modules";

fn run_client(name: &str) {
    if !Path::new(if name == "deepgram_js" { NODE_MODULES } else { PYTHON }).exists() {
        return skip("TOOLS", "the clients are not installed; run scripts/test");
    }
    let (_turn, scratch) = (alone(), Scratch::new());
    let grammar = scratch.write("orders.txt", "one tea\n");
    let limits = "max_upload_bytes: 1000000, wyoming_bind: '127.0.0.1:0'";
    let config = format!("serve: {{api_keys: [{KEY}], grammars: {{orders: {grammar}}}, {limits}}}");
    let (Some(server), Some(mut ffmpeg)) = (Server::real(&config), tool("ffmpeg")) else { return };

    let audio = scratch.write("speech.wav", wav(&two_sentences(), 1, RATE as u32));
    ffmpeg.args(["-i", &audio, "-f", "s16le", &scratch.path("speech.raw")]);
    run(ffmpeg.args(["-c:a", "libopus", "-live", "1", &scratch.path("speech.webm")])).success();
    let expected = run(&mut real(&["transcribe", "--format", "json", &audio]).unwrap()).success();
    assert_eq!(expected.json()[0]["text"], format!("{KETTLE_TEXT} {HARBOUR_TEXT}"));
    scratch.write("speech.json", expected.stdout);

    scratch.write("dialogue.wav", wav(&dialogue(), 1, RATE as u32));
    let payment =
        [clip("tests/fixtures/payment.flac"), vec![0.0; 4 * RATE], card_number()].concat();
    let payment = scratch.write("payment.wav", wav(&payment, 1, RATE as u32));
    run(tool("ffmpeg").unwrap().args([
        "-i",
        &payment,
        "-sample_fmt",
        "s16",
        &scratch.path("payment.flac"),
    ]))
    .success();

    let address = if name == "wyoming" { server.wyoming_address() } else { server.address.clone() };
    let (mut client, script) = match name {
        "deepgram_js" => (Command::new("node"), "deepgram.cjs".into()),
        _ => (Command::new(PYTHON), format!("{name}.py")),
    };
    client.args([&format!("tests/clients/with_{script}"), &address, KEY, &scratch.path("")]);
    client.envs([("NODE_PATH", NODE_MODULES), ("PYTHONDONTWRITEBYTECODE", "1")]);
    Process::start(client.env("NO_PROXY", "*").env("no_proxy", "*")).wait().success();
    let log = server.process.stderr.text().to_lowercase();
    assert!(!log.contains(KEY) && !log.contains("kettle"), "{log}");
}

#[test]
fn openai() {
    run_client("openai");
}

#[test]
fn deepgram() {
    run_client("deepgram");
}

#[test]
fn livekit() {
    run_client("livekit");
}

#[test]
fn wyoming() {
    run_client("wyoming");
}

#[test]
fn openai_realtime() {
    run_client("openai_realtime");
}

#[test]
fn deepgram_flux() {
    run_client("deepgram_flux");
}

#[test]
fn deepgram_js() {
    run_client("deepgram_js");
}

#[test]
fn livekit_turns() {
    run_client("livekit_turns");
}

#[test]
fn pipecat() {
    run_client("pipecat");
}

#[test]
fn openapi() {
    run_client("openapi");
}
