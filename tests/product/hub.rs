//! A hub on loopback, which serves the tiny checkpoint as `test/tiny` and misbehaves on request.

use std::collections::VecDeque;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use sha2::{Digest, Sha256};

use crate::harness::*;
use crate::seeded::{TINY, write_checkpoint};

pub struct Hub {
    pub home: Scratch,
    endpoint: String,
    state: Arc<Mutex<HubState>>,
}

#[derive(Default)]
pub struct HubState {
    pub requests: usize,
    /// What befalls the next downloads of the weights.
    pub faults: VecDeque<Fault>,
    /// When each download of the weights was asked for, and from which byte.
    pub downloads: Vec<(Instant, usize)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// The connection is dropped after half of the file.
    Break,
    /// Nothing follows three quarters of the file.
    Stall,
    /// The status is 429, and asks for a wait of 2 s.
    Busy,
}

impl Hub {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let hub = Self { home: Scratch::new(), endpoint, state: Arc::default() };
        let (files, state) = (hub.home.path("files"), hub.state.clone());
        write_checkpoint(files.as_ref(), TINY);
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|it| respond(it, &files, &state))
        });
        hub
    }

    pub fn state(&self) -> MutexGuard<'_, HubState> {
        self.state.lock().unwrap()
    }

    pub fn sayso(&self, arguments: &[&str]) -> Command {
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

fn respond(mut socket: TcpStream, files: &str, state: &Mutex<HubState>) {
    let lines = BufReader::new(&socket).lines().map_while(Result::ok);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let (path, is_head) = (request[0].split(' ').nth(1).unwrap(), request[0].starts_with("HEAD"));
    let file = fs::read(format!("{files}/{}", path.rsplit('/').next().unwrap()));
    let range =
        request.iter().find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-'));
    let (from, mut state) = (range.map_or(0, |from| from.parse().unwrap()), state.lock().unwrap());
    state.requests += 1;
    let mut fault = None;
    if path.ends_with("model.safetensors") && !is_head {
        state.downloads.push((Instant::now(), from));
        fault = state.faults.pop_front();
    }
    drop(state);

    let (status, file) = match file.ok().filter(|_| path.starts_with("/test/tiny/")) {
        None => ("401 Unauthorized", Vec::new()),
        _ if fault == Some(Fault::Busy) => {
            ("429 Too Many Requests\r\nRetry-After: 2", vec![0; from])
        }
        Some(file) => (if range.is_some() { "206 Partial Content" } else { "200 OK" }, file),
    };
    let etag = String::from_iter(Sha256::digest(&file).iter().map(|byte| format!("{byte:02x}")));
    let (len, commit) = (file.len() - from, "a".repeat(40));
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Length: {len}\r\nETag: \"{etag}\"\r\nX-Repo-Commit: {commit}\r\nConnection: close\r\n\r\n"
    );
    let end = match fault {
        _ if is_head => 0,
        Some(Fault::Break) => file.len() / 2,
        Some(Fault::Stall) => file.len() * 3 / 4,
        _ => file.len(),
    };
    socket.write_all(&[head.as_bytes(), &file[from..end.max(from)]].concat()).ok();
    if fault == Some(Fault::Stall) {
        socket.read_to_end(&mut Vec::new()).ok();
    }
}
