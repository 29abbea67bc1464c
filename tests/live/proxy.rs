//! Two replicas behind nginx, with the configuration in `config/`.

use std::fs;
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::harness::*;
use crate::process::{Process, eventually};
use crate::server::*;

struct Site {
    nginx: Server,
    replicas: [Server; 2],
    folder: Scratch,
}

impl Site {
    fn start() -> Option<Self> {
        let (mut nginx, folder) = (tool("nginx")?, Scratch::new());
        let shared = format!("snapshot_dir: {}", folder.path("streams"));
        let replicas = [(); 2].map(|()| Server::tiny(&shared));
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let site = fs::read_to_string("config/nginx.conf")
            .unwrap()
            .replace("127.0.0.1:8751", &replicas[0].address)
            .replace("127.0.0.1:8752", &replicas[1].address)
            .replace("listen 8750", &format!("listen {address}"))
            .replace("/var/log/nginx/", &folder.path(""));
        let spools = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"));
        let main = format!(
            "daemon off; master_process off; pid pid; events {{}} http {{ {} {site} }}",
            spools.concat()
        );
        nginx.args([
            "-e",
            "stderr",
            "-p",
            &folder.path(""),
            "-c",
            &folder.write("nginx.conf", main),
        ]);
        let process = Process::start(&mut nginx);
        eventually(|| TcpStream::connect(&address).ok());
        Some(Self { nginx: Server { process, address }, replicas, folder })
    }
}

/// Sends the audio from byte `from` on, and returns all that the server says.
fn speak_to_the_end(client: &mut Client, audio: &[u8], from: usize) -> Vec<Value> {
    let end = json!({"type": "end"}).to_string().into();
    // A replica that has said `suspended` may have gone by now.
    client.0.send(audio[from..].into()).and_then(|()| client.0.send(end)).ok();
    client.rest()
}

#[test]
fn streams_of_a_replica_that_stops_in_mid_speech_go_on_at_the_other() {
    let Some(Site { nginx, replicas: [mut old, new], folder }) = Site::start() else { return };
    let samples = two_sentences();
    let (audio, cut) = (bytemuck::cast_slice(&samples), 7 * RATE);
    let mut streams = [(); 6].map(|()| nginx.try_stream("resumable=true"));
    streams.iter_mut().for_each(|(client, _)| client.play(&samples[..cut]));
    old.wait_for_metric("finals_total", 3.0);
    old.process.signal("TERM");
    old.process.stderr.after("stopping");

    // The old replica is there until its last client has left, and must get none of them back.
    for (mut client, ready) in streams {
        let mut events = speak_to_the_end(&mut client, audio, size_of::<f32>() * cut);
        if events.last().unwrap()["code"] == "suspended" {
            let (token, count) = (ready["token"].as_str().unwrap(), finals(events.clone()).len());
            let (mut client, ready) = nginx.try_stream(&format!("resume={token}&finals={count}"));
            let received = ready["received_bytes"].as_u64().unwrap_or_else(|| panic!("{ready}"));
            events.extend(speak_to_the_end(&mut client, audio, received as usize));
        }
        assert_eq!(events.last().unwrap()["type"], "done");
        assert_eq!(finals(events), offline_samples(&samples));
    }
    old.process.wait().success();
    assert_eq!(new.metric("resumes_total"), 3.0);
    (0..2).for_each(|_| assert!(nginx.stream("").end().is_empty()));
    let log = fs::read_to_string(folder.path("sayso.log")).unwrap();
    assert!(log.contains("/v1/stream") && !log.contains("resume"), "{log}");
}

#[test]
fn a_room_s_viewers_meet_its_speaker_and_the_page_may_connect() {
    let Some(Site { nginx, replicas, .. }) = &Site::start() else { return };
    let own_page = format!("http://{}", nginx.address);
    for room in (0..20).map(|number| format!("st%20mary%27s%20caf%C3%A9%20{number}")) {
        let mut viewer = nginx
            .connect(&format!("/v1/rooms/{room}?heartbeat=false"), &[("Origin", &own_page)])
            .unwrap();
        assert_eq!(viewer.next_of("speaker")["present"], false);
        let _speaker = nginx.stream(&format!("room={room}"));
        assert_eq!(viewer.next_of("speaker")["present"], true);
    }
    assert!(replicas.iter().all(|replica| replica.metric("streams_opened_total") > 0.0));
}
