//! Viewers follow one speaker.

use serde_json::json;

use crate::harness::*;
use crate::server::*;

fn view(server: &Server, room: &str) -> Client {
    server.connect(&format!("/v1/rooms/{room}"), &[]).unwrap()
}

#[test]
fn viewers_get_the_finals_of_their_room_whenever_they_come() {
    let mut server = Server::tiny("");
    let mut early = ["hall", "HALL", "cellar"].map(|room| view(&server, room));
    early.iter_mut().for_each(|viewer| assert_eq!(viewer.next_of("speaker")["present"], false));
    let mut speaker = server.stream("room=Hall");
    speaker.play(&two_sentences());
    server.wait_for_metric("finals_total", 1.0);
    let mut late = view(&server, "hall");
    assert_eq!(late.next_of("speaker"), json!({"type": "speaker", "present": true}));

    server.process.signal("TERM");
    let expected = speaker.fail("shutting_down");
    assert_eq!((expected.len(), late.fail("shutting_down")), (2, expected.clone()));
    assert_eq!(
        early.map(|mut viewer| viewer.fail("shutting_down")),
        [expected.clone(), expected, vec![]]
    );
    server.process.wait().success();
}

#[test]
fn a_room_has_one_speaker_at_a_time() {
    let server = Server::tiny("max_viewers: 1");
    let (mut speaker, mut viewer) = (server.stream("room=hall"), view(&server, "hall"));
    assert_eq!(viewer.next_of("speaker")["present"], true);
    assert_eq!(server.try_stream("room=hall").1["code"], "room_taken");
    view(&server, "hall").fail("overloaded");
    speaker.end();
    assert_eq!(viewer.next_of("speaker")["present"], false);
    server.stream("room=hall").play(&clip(KETTLE));
    assert_eq!(viewer.next_of("speaker")["present"], true);
    drop(viewer);
    server.wait_for_metric("viewers", 0.0);
}
