//! A room's name, and the links that bring its viewers.

use std::process::Command;

use super::browser::Browser;
use super::tab::Tab;
use super::*;
use crate::process::alone;
use crate::skip::skip;
use crate::talks::*;

#[test]
fn the_qr_code_and_the_copied_link_bring_a_phone_in_without_the_speaker_s_key() {
    let _turn = alone();
    let (Some(browser), Some(_)) = (Browser::chromium(""), tool("zbarimg")) else { return };
    let folder = Scratch::new();
    let server = tiny_at("0.0.0.0:0", &(store_talk(&folder, 2) + ", api_keys: [operator]"));
    let port = server.address.rsplit(':').next().unwrap();
    let speaker = Tab::open(&browser, &format!("http://localhost:{port}/#key=operator"));
    speaker.press("summary");
    speaker.type_in("#room", "Hall");
    speaker.press("#copy");
    speaker.wait_for_text("share-result", "copied");
    if speaker.evaluate("$('#host').length") == 0 {
        return skip("NETWORK", "this machine is on no network");
    }
    let origin = format!("http://localhost:{port}");
    let permission = serde_json::json!({"descriptor": {"name": "clipboard-read"}, "state": "granted", "origin": origin});
    browser.call("permissions.setPermission", permission);
    let link = speaker.string("navigator.clipboard.readText()");
    assert!(
        ["localhost", "127.0.0.1", "0.0.0.0", "operator"].iter().all(|it| !link.contains(it)),
        "{link}"
    );
    speaker.audit("speaker-sharing");
    let picture = folder.write("screen.png", speaker.screenshot());
    let scanned = run(Command::new("zbarimg").args(["--quiet", "--raw", &picture])).success();
    assert_eq!(scanned.stdout.trim(), link);

    let phone = Tab::open(&browser, &link);
    phone.wait_for_text("finals", &sentence(2));
    speaker.wait_for_text("viewers", "Hall: 1 viewer");
    speaker.press("#clear-room");
    phone.wait_for_text("hint", "will appear here");
}

#[test]
fn a_room_s_name_is_checked_as_it_is_typed_in_any_script() {
    let _turn = alone();
    let Some(browser) = Browser::chromium("") else { return };
    let server = Server::tiny("");
    let speaker = Tab::open(&browser, &page_of(&server, ""));
    speaker.press("summary");
    for name in ["हिन्दी कक्षा", "ห้องประชุม", "தமிழ்", "Cafe\u{301}", "St Mary's", "Q&A (2nd)"]
    {
        speaker.type_in("#room", name);
        speaker.wait_for_text("share-notes", "listens only on this computer");
        assert!(!speaker.shows("#qr"));
        let viewer = Tab::open(&browser, &speaker.string("$('#link').value"));
        speaker.wait_for_text("viewers", &format!("{name}: 1 viewer"));
        assert_eq!(viewer.text("title"), name);
    }
    speaker.audit("speaker-only-here");
    speaker.type_in("#room", "<b>a/b");
    speaker.wait_for_text("room-notes", "A room's name is 1 to 64 letters");
    assert!(!speaker.shows("#share"));
    let viewer = Tab::open(&browser, &page_of(&server, "?room=<b>a"));
    viewer.wait_for_text("problem", "A room's name is");
    assert_eq!(viewer.text("title"), "<b>a");
}
