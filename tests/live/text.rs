//! The text options in the server.

use serde_json::json;

use crate::harness::*;
use crate::process::alone;
use crate::server::*;

#[test]
fn a_stream_chooses_its_style_and_cannot_undo_the_server_s_redaction() {
    let _turn = alone();
    let Some(server) = Server::real("redact: card") else { return };
    let mut viewer = server.connect("/v1/rooms/hall", &[]).unwrap();
    let mut speaker = server.stream("room=hall&readable=true&redact=&replace=kettle%3D%3Eurn");
    speaker.play(&card_number());
    speaker.say(json!({"type": "end"}));
    let events = speaker.rest();
    // A room's ids are random hexadecimal digits.
    let mut without_ids = events.clone();
    for event in &mut without_ids {
        let fields = event.as_object_mut().unwrap();
        for id in ["talk", "recording"].into_iter().filter_map(|key| fields.remove(key)) {
            let id = id.as_str().unwrap();
            assert!(id.chars().all(|sign| sign.is_ascii_hexdigit() || sign == '-'), "{id}");
        }
    }
    assert!(!has_spoken_digits(&json!(without_ids).to_string()), "{events:?}");
    let finals = finals(events);
    assert_eq!(
        texts(&finals),
        ["My card number is [card].", "Please put the urn on before the guests arrive."]
    );
    assert_eq!([viewer.next_of("final"), viewer.next_of("final")][..], finals);

    for query in ["redact=names", "numerals=perhaps", "replace=kettle"] {
        assert_eq!(server.try_stream(query).1["code"], "bad_request");
    }
}

#[test]
fn a_held_final_comes_when_the_client_stops_sending() {
    let _turn = alone();
    let Some(server) = Server::real("") else { return };
    let mut client = server.stream("numerals=true");
    client.play(&[clip("tests/fixtures/card/first.flac"), vec![0.0; 2 * RATE]].concat());
    assert_eq!(client.next_of("final")["text"], "my card number is 45321851");
}
