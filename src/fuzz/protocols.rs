//! Fuzz targets that talk to a server in this process.

use std::fs;
use std::io::{self, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio_tungstenite::tungstenite::{self, Error, Message};

use crate::server::{Ports, Server};
use crate::support::digest;
use crate::testing::{clip, stored_config};

/// A server that has been silent for this long has probably answered.
const QUIET_PERIOD: Duration = Duration::from_millis(5);

struct RunningServer {
    http: SocketAddr,
    wyoming: SocketAddr,
    _runtime: Runtime,
    snapshots: TempDir,
}

static SERVER: LazyLock<RunningServer> = LazyLock::new(|| {
    let (mut config, runtime) = (stored_config("ctc"), Runtime::new().unwrap());
    let serve = &mut config.commands.serve;
    (serve.bind, serve.wyoming_bind) = ("127.0.0.1:0".into(), Some("127.0.0.1:0".into()));
    (serve.max_streams, serve.resume_timeout_ms) = (1000, 100);
    let snapshots = tempfile::tempdir().unwrap();
    serve.snapshot_dir = Some(snapshots.path().into());
    let ports = runtime.block_on(async { Ports::open(&config.commands.serve) }).unwrap();
    let [http, wyoming] =
        [&ports.http, ports.wyoming.as_ref().unwrap()].map(|port| port.local_addr().unwrap());
    runtime.spawn(Server::new(&config).unwrap().run(ports, std::future::pending()));
    RunningServer { http, wyoming, _runtime: runtime, snapshots }
});

/// Takes the bytes for the stored talk of a room, and asks for its subtitles.
pub(super) fn talk(data: &[u8]) {
    static ROOMS: AtomicU64 = AtomicU64::new(0);
    let room = ROOMS.fetch_add(1, Ordering::Relaxed).to_string();
    let name = format!("sayso-room-{}", digest::hex(&Sha256::digest(&room)));
    fs::write(SERVER.snapshots.path().join(name), data).unwrap();
    for (method, query) in [("GET", "?format=srt"), ("DELETE", "")] {
        let request = format!("{method} /v1/rooms/{room}/transcript{query} HTTP/1.0\r\n\r\n");
        send(SERVER.http, request.as_bytes(), false);
    }
}

/// The first line is a websocket's path, and each later one a message: text if it begins with `{`,
/// a word's audio if it is `speech`, and otherwise binary. After a first line of `wyoming` or of
/// `POST PATH TYPE`, the rest is sent as it is.
pub(super) fn run(data: &[u8]) {
    let mut parts = data.splitn(2, |&byte| byte == b'\n');
    let (first, rest) =
        (String::from_utf8_lossy(parts.next().unwrap()), parts.next().unwrap_or(&[]));
    match first.splitn(3, ' ').collect::<Vec<_>>()[..] {
        ["wyoming"] => send(SERVER.wyoming, rest, true),
        ["POST", path, kind] => {
            let head = format!(
                "POST {path} HTTP/1.0\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n\r\n",
                rest.len()
            );
            send(SERVER.http, &[head.as_bytes(), rest].concat(), false);
        }
        _ => send_websocket(&first, rest),
    }
}

/// Sends the bytes, and returns when the server closes the connection.
fn send(address: SocketAddr, bytes: &[u8], then_hang_up: bool) {
    let mut connection = TcpStream::connect(address).unwrap();
    // Writing may fail, because the server may already have refused the request.
    connection.write_all(bytes).ok();
    if then_hang_up {
        connection.shutdown(Shutdown::Write).ok();
    }
    io::copy(&mut connection, &mut io::sink()).ok();
}

fn send_websocket(path: &str, messages: &[u8]) {
    static SPEECH: LazyLock<Vec<i16>> = LazyLock::new(|| {
        clip("tests/fixtures/seven.flac").iter().map(|sample| (sample * 32768.0) as i16).collect()
    });

    // The connection is made here, so the path cannot lead anywhere else.
    let connection = TcpStream::connect(SERVER.http).unwrap();
    connection.set_nodelay(true).unwrap();
    let Ok((mut socket, _)) = tungstenite::client(format!("ws://localhost/{path}"), &connection)
    else {
        return;
    };
    for line in messages.split(|&byte| byte == b'\n') {
        let message = match line {
            b"speech" => Message::binary(bytemuck::cast_slice::<_, u8>(&SPEECH)),
            [b'{', ..] => Message::text(&*String::from_utf8_lossy(line)),
            _ => Message::binary(line.to_vec()),
        };
        socket.send(message).ok();
    }
    let mut receives_close = |timeout| {
        connection.set_read_timeout(timeout).unwrap();
        let is_closed = loop {
            match socket.read() {
                Ok(Message::Close(_)) => break true,
                Ok(_) => {}
                // libFuzzer's timer signal interrupts the read.
                Err(Error::Io(error)) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(_) => break false,
            }
        };
        socket.close(None).ok();
        is_closed
    };
    assert!(
        receives_close(Some(QUIET_PERIOD)) || receives_close(None),
        "the server has dropped the connection"
    );
}
