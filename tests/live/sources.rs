//! Addresses, uploads that need ffmpeg, and a folder that is watched.

use std::fs;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::thread;

use serde_json::Value;

use crate::harness::*;
use crate::process::{Process, alone, eventually};
use crate::server::Server;

/// Serves the files of a folder on loopback, and returns the address.
fn serve(folder: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let request = Vec::from_iter(lines.take_while(|line| !line.is_empty())).concat();
            let file =
                fs::read(format!("{folder}{}", request.split(' ').nth(1).unwrap_or_default()));
            let (status, body) =
                file.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
            let head = format!(
                "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                body.len()
            );
            socket.write_all(&[head.as_bytes(), &body].concat()).ok();
        }
    });
    address
}

#[test]
fn a_recording_at_an_address_is_read_like_a_file_and_its_password_is_not_shown() {
    let (Some(_), scratch) = (tool("ffmpeg"), Scratch::new()) else { return };
    scratch.write("talk.flac", fs::read(KETTLE).unwrap());
    let (host, out) = (serve(scratch.path("")), scratch.path("out"));
    run(&mut tiny(&["transcribe", &format!("http://{host}/talk.flac"), "--output-dir", &out]))
        .success();
    let expected = run(&mut tiny(&["transcribe", KETTLE])).stdout;
    assert_eq!(fs::read_to_string(out + "/talk.txt").unwrap(), expected);
    let ran = run(&mut tiny(&["transcribe", &format!("http://me:secret@{host}/other.flac")]));
    assert!(!ran.failure(1, &["404", "check the address"]).stderr.contains("secret"));
}

#[test]
fn a_live_playlist_is_captioned_through_a_restart_of_its_source_and_nothing_comes_twice() {
    let (_turn, scratch) = (alone(), Scratch::new());
    let (playlist, address) =
        (scratch.path("live.m3u8"), format!("http://{}/live.m3u8", serve(scratch.path(""))));
    let arguments = ["transcribe", &address, "--format", "json", "--reconnect", "15"];
    let (Some(_), Some(mut command)) = (tool("ffmpeg"), real(&arguments)) else { return };
    let broadcast = |speech: &str, after_ms: u32| {
        let filter = format!("adelay={after_ms},apad,arealtime");
        let mut ffmpeg = Command::new("ffmpeg");
        ffmpeg.args([
            "-nostdin",
            "-v",
            "error",
            "-i",
            speech,
            "-af",
            &filter,
            "-hls_time",
            "1",
            &playlist,
        ]);
        Process::start(&mut ffmpeg)
    };
    let first = broadcast(KETTLE, 5000);
    eventually(|| fs::exists(&playlist).unwrap().then_some(()));
    let mut captions = Process::start(&mut command);
    let wait_for_final = |text: &str| {
        let is_final = |line: &str| line.contains("\"final\"") && line.contains(text);
        eventually(|| captions.stdout.text().lines().any(is_final).then_some(()));
    };
    wait_for_final(KETTLE_TEXT);
    first.signal("KILL");
    // The dead source's playlist is still there, and is read again before the new one replaces it.
    eventually(|| captions.stderr.text().contains("stalled").then_some(()));
    thread::sleep(std::time::Duration::from_secs(2));
    let second = broadcast(HARBOUR, 9000);
    wait_for_final("delay");
    second.signal("TERM");

    let events = captions.wait().success().json();
    let of = |kind: &'static str| events.iter().filter(move |event| event["type"] == kind);
    let text = Vec::from_iter(of("final").map(|event| event["text"].as_str().unwrap())).join(" ");
    assert_eq!(text, format!("{KETTLE_TEXT} {HARBOUR_TEXT}"));
    let gaps = Vec::from_iter(of("gap").map(|gap| [&gap["start"], &gap["end"]].map(Value::as_f64)));
    assert!(matches!(gaps[..], [[Some(start), Some(end)]] if end - start > 2.0), "{gaps:?}");
}

#[test]
fn a_live_rtmp_stream_is_read_through_its_only_connection() {
    let Some(mut ffmpeg) = tool("ffmpeg") else { return };
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let address = format!("rtmp://{port}/live/talk");
    ffmpeg.args([
        "-nostdin", "-v", "error", "-re", "-i", KETTLE, "-c:a", "aac", "-f", "flv", "-listen", "1",
        &address,
    ]);
    let _source = Process::start(&mut ffmpeg);
    // It is refused until the source listens.
    let ran = eventually(|| {
        let ran = run(&mut tiny(&["transcribe", &address, "--reconnect", "0", "--format", "json"]));
        (!ran.stderr.contains("Connection refused")).then_some(ran)
    });
    assert!(ran.success().json().iter().any(|event| event["type"] == "final"));
}

fn upload(server: &Server, body: &[u8]) -> String {
    let (mut socket, mut response) = (TcpStream::connect(&server.address).unwrap(), String::new());
    let (host, len) = (&server.address, body.len());
    let head = format!(
        "POST /v1/listen HTTP/1.1\r\nHost: {host}\r\nContent-Length: {len}\r\nConnection: close\r\n\r\n"
    );
    socket.write_all(&[head.as_bytes(), body].concat()).unwrap();
    socket.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn an_upload_may_need_ffmpeg_but_cannot_make_it_read_anything_else() {
    let (Some(mut ffmpeg), scratch, server) = (tool("ffmpeg"), Scratch::new(), Server::tiny(""))
    else {
        return;
    };
    let surround = scratch.path("a.m4a");
    run(ffmpeg.args(["-i", KETTLE, "-ac", "6", &surround])).success();
    let response = upload(&server, &fs::read(surround).unwrap());
    assert!(response.starts_with("HTTP/1.1 200") && response.contains("\"word\""), "{response}");

    // Whoever opens the pipe for reading lets the thread go on.
    let (pipe, mock) = (scratch.path("secret.ts"), TcpListener::bind("127.0.0.1:0").unwrap());
    run(Command::new("mkfifo").arg(&pipe)).success();
    let writer = thread::spawn({
        let pipe = pipe.clone();
        move || drop(fs::File::create(pipe))
    });
    let address = format!("http://{}/a.ts", mock.local_addr().unwrap());
    for target in [&pipe, &format!("file://{pipe}"), &address] {
        for list in [
            format!(
                "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:9,\n{target}\n#EXT-X-ENDLIST\n"
            ),
            format!("ffconcat version 1.0\nfile '{target}'\n"),
        ] {
            let response = upload(&server, list.as_bytes());
            assert!(
                response.starts_with("HTTP/1.1 400") && response.contains("playlist"),
                "{response}"
            );
        }
    }
    mock.set_nonblocking(true).unwrap();
    assert!(!writer.is_finished() && mock.accept().unwrap_err().kind() == ErrorKind::WouldBlock);
    fs::read(pipe).unwrap();
}

#[test]
fn a_watched_folder_s_files_are_taken_once_they_have_stopped_growing() {
    let (_turn, scratch) = (alone(), Scratch::new());
    let job = scratch.write("job.yaml", "inputs: [in]\noutput: {formats: [text]}");
    scratch.write("in/broken.wav", "no audio");
    let watcher = Process::start(&mut tiny(&["batch", &job, "--watch"]));
    watcher.stdout.after("1 input: 0 transcribed");
    let mut file = fs::File::create(scratch.path("in/a.flac")).unwrap();
    for part in fs::read(KETTLE).unwrap().chunks(4000) {
        file.write_all(part).unwrap();
        thread::sleep(std::time::Duration::from_millis(300));
    }
    watcher.stdout.after("2 inputs: 1 transcribed");
    let expected = run(&mut tiny(&["transcribe", KETTLE])).stdout;
    assert_eq!(fs::read_to_string(scratch.path("out/in/a.txt")).unwrap(), expected);
    let messages = watcher.stderr.text();
    assert!(
        messages.matches("broken.wav").count() == 1 && !messages.contains("a.flac"),
        "{messages}"
    );
}
