//! A server to test, and its clients.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use crate::harness::*;
use crate::process::{PATIENCE, Process, eventually};

pub type Headers<'a> = &'a [(&'static str, &'a str)];

pub struct Server {
    pub process: Process,
    pub address: String,
}

pub struct Client(pub WebSocket<TcpStream>);

impl Server {
    /// With the tiny model on the CPU. `serve` is the content of that section of the configuration.
    pub fn tiny(serve: &str) -> Self {
        Self::start(tiny(&[]), &format!("serve: {{{serve}}}"))
    }

    pub fn real(config: &str) -> Option<Self> {
        Some(Self::start(real(&[])?, config))
    }

    pub fn start(mut command: Command, config: &str) -> Self {
        let scratch = Scratch::new();
        let config = scratch.write("sayso.yaml", config);
        if !command.get_args().any(|argument| argument == "serve") {
            command.args(["serve", "--bind", "127.0.0.1:0"]);
        }
        command.args(["--config", &config]);
        let process = Process::start(command.env("SAYSO_LOG", "sayso=trace"));
        let address =
            process.stderr.after("listening on ").split(['/', ',']).nth(2).unwrap().into();
        Self { process, address }
    }

    pub fn wyoming_address(&self) -> String {
        self.process.stderr.after("Wyoming on tcp://")
    }

    /// Fails with the status of a refused upgrade.
    pub fn connect(&self, path: &str, headers: Headers) -> Result<Client, u16> {
        Client::connect(&format!("ws://{}{path}", self.address), headers)
    }

    /// Opens a stream of f32le, unless `query` says otherwise. Also returns its first event.
    pub fn try_stream(&self, query: &str) -> (Client, Value) {
        let encoding = if query.contains("encoding") { "" } else { "encoding=f32le&" };
        let mut client = self.connect(&format!("/v1/stream?{encoding}{query}"), &[]).unwrap();
        let first = client.next().unwrap();
        (client, first)
    }

    #[track_caller]
    pub fn stream(&self, query: &str) -> Client {
        let (client, first) = self.try_stream(query);
        assert_eq!(first["type"], "ready", "{first}");
        client
    }

    /// Returns the status and the body.
    pub fn request(&self, method_and_path: &str, headers: Headers, body: &str) -> (u16, String) {
        let mut connection = TcpStream::connect(&self.address).unwrap();
        let mut request =
            format!("{method_and_path} HTTP/1.0\r\nContent-Length: {}\r\n", body.len());
        request.extend(headers.iter().flat_map(|&(name, value)| [name, ": ", value, "\r\n"]));
        connection.write_all([&request, "\r\n", body].concat().as_bytes()).unwrap();
        let mut response = String::new();
        connection.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
    }

    pub fn metric(&self, name: &str) -> f64 {
        let (prefix, report) = (format!("sayso_{name} "), self.request("GET /metrics", &[], "").1);
        report
            .lines()
            .find_map(|line| line.strip_prefix(&prefix))
            .map_or(0.0, |value| value.parse().unwrap())
    }

    #[track_caller]
    pub fn wait_for_metric(&self, name: &str, value: f64) {
        eventually(|| ((self.metric(name) - value).abs() < 1e-3).then_some(()));
    }
}

impl Client {
    pub fn connect(url: &str, headers: Headers) -> Result<Self, u16> {
        let mut request = url.into_client_request().unwrap();
        let connection = TcpStream::connect(request.uri().authority().unwrap().as_str()).unwrap();
        connection.set_read_timeout(Some(PATIENCE)).and(connection.set_nodelay(true)).unwrap();
        for &(name, value) in headers {
            request.headers_mut().insert(name, value.parse().unwrap());
        }
        match tungstenite::client(request, connection) {
            Ok((socket, _)) => Ok(Self(socket)),
            Err(tungstenite::HandshakeError::Failure(tungstenite::Error::Http(response))) => {
                Err(response.status().into())
            }
            Err(error) => panic!("{error}"),
        }
    }

    pub fn send(&mut self, message: impl Into<Message>) {
        self.0.send(message.into()).unwrap();
    }

    pub fn say(&mut self, command: Value) {
        self.send(command.to_string());
    }

    pub fn play(&mut self, samples: &[f32]) {
        samples
            .chunks(4 * RATE)
            .for_each(|packet| self.send(bytemuck::cast_slice::<_, u8>(packet)));
    }

    /// `None` once the server has closed.
    pub fn next(&mut self) -> Option<Value> {
        let start = Instant::now();
        loop {
            // Pings would otherwise keep a test that has failed waiting for ever.
            assert!(start.elapsed() < PATIENCE, "no message came");
            match self.0.read().unwrap() {
                Message::Text(text) => return Some(serde_json::from_str(&text).unwrap()),
                Message::Close(_) => {
                    self.0.flush().ok();
                    return None;
                }
                _ => {}
            }
        }
    }

    #[track_caller]
    pub fn next_of(&mut self, kind: &str) -> Value {
        std::iter::from_fn(|| self.next()).find(|event| event["type"] == kind).unwrap()
    }

    pub fn rest(&mut self) -> Vec<Value> {
        std::iter::from_fn(|| self.next()).collect()
    }

    /// Returns the finals.
    #[track_caller]
    pub fn end(&mut self) -> Vec<Value> {
        self.say(json!({"type": "end"}));
        let events = self.rest();
        assert_eq!(events.last(), Some(&json!({"type": "done"})));
        finals(events)
    }

    /// Returns the finals before the error.
    #[track_caller]
    pub fn fail(&mut self, code: &str) -> Vec<Value> {
        let events = self.rest();
        assert_eq!(events.last().unwrap()["code"], code, "{events:?}");
        finals(events)
    }
}

pub fn finals(events: Vec<Value>) -> Vec<Value> {
    events.into_iter().filter(|event| event["type"] == "final").collect()
}

/// The finals of `transcribe --stream` with the tiny model.
pub fn offline(arguments: &[&str]) -> Vec<Value> {
    finals(
        run(tiny(&["transcribe", "--stream", "--format", "json"]).args(arguments)).success().json(),
    )
}

pub fn offline_samples(samples: &[f32]) -> Vec<Value> {
    offline(&[&Scratch::new().write("a.wav", wav(samples, 1, RATE as u32))])
}

pub fn texts(finals: &[Value]) -> Vec<&str> {
    finals.iter().map(|event| event["text"].as_str().unwrap()).collect()
}
