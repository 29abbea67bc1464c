//! The caption page in real browsers. A browser takes much of the cores, so each test runs alone.

mod browser;
mod files;
mod main_path;
mod outages;
mod relay;
mod sharing;
mod speaker;
mod tab;
mod viewer;

use crate::harness::*;
use crate::server::Server;

/// Returns the path of a WAV file, with time for the page to connect before the speech.
fn microphone(scratch: &Scratch, speech: &[f32]) -> String {
    scratch.write("microphone.wav", wav(&[&[0.0; RATE], speech].concat(), 1, RATE as u32))
}

fn page_of(server: &Server, query: &str) -> String {
    format!("http://{}/{query}", server.address)
}

/// Starts a server at the `address` of one that has stopped.
fn tiny_at(address: &str, serve: &str) -> Server {
    Server::start(tiny(&["serve", "--bind", address]), &format!("serve: {{{serve}}}"))
}

fn stop(mut server: Server, signal: &str) -> String {
    server.process.signal(signal);
    server.process.wait();
    server.address.clone()
}

/// Returns the words without their case and punctuation.
fn plain_words(lines: &[String]) -> String {
    let text = lines.join(" ").to_lowercase().replace([',', '.'], "");
    Vec::from_iter(text.split_whitespace()).join(" ")
}
