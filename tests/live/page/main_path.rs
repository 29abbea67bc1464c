//! A whole event over TLS, in each browser, with an audio server for a microphone.

use serde_json::json;

use super::browser::Browser;
use super::tab::{ENTER, LEFT, Tab};
use super::*;
use crate::certificates::certificate;
use crate::process::alone;
use crate::studio::Studio;

#[test]
fn an_event_is_captioned_in_chromium() {
    hold_an_event(|studio| {
        Browser::chromium_with(&["--use-fake-ui-for-media-stream"], Some(studio))
    });
}

#[test]
fn an_event_is_captioned_in_firefox() {
    hold_an_event(Browser::firefox);
}

fn hold_an_event(start: impl Fn(&Studio) -> Option<Browser>) {
    let (_turn, scratch) = (alone(), Scratch::new());
    let (Some(studio), Some([certificate, key])) = (Studio::open(), certificate(&scratch, "own"))
    else {
        return;
    };
    // Chromium does not list a sink's monitor as a microphone.
    for arguments in [
        "load-module module-remap-source master=null.monitor source_name=desk",
        "set-default-source desk",
    ] {
        run(studio.enter(std::process::Command::new("pactl").args(arguments.split(' ')))).success();
    }
    let config = format!(
        "serve: {{tls_certificate: {certificate}, tls_key: {key}, api_keys: ['a/long+key(1)=%'], snapshot_dir: {}}}",
        scratch.path("snapshots")
    );
    let (Some(browser), Some(server)) = (start(&studio), Server::real(&config)) else { return };
    let speaker = Tab::open(&browser, &format!("https://{}/", server.address));
    speaker.press("#enter-key");
    speaker.type_in("#key", "a/long+key(1)=%\n");
    speaker.press("summary");
    speaker.type_in("#phrases", "\n<b>Kettle</b> = kettle\n");
    speaker.type_in("#room", "St Mary’s");
    speaker.wait_for_text("viewers", "0 viewers");
    speaker.wait_until("!$('#share').hidden");
    let [viewer, overlay] = ["viewer", "overlay"]
        .map(|kind| Tab::open(&browser, &speaker.string(&format!("$('#{kind}-link').href"))));
    viewer.wait_for_text("status", "Waiting for the speaker");
    speaker.wait_for_text("viewers", "2 viewers");

    speaker.start_or_stop();
    speaker.wait_for_text("status", "Listening");
    speaker.wait_until("$('#level').checkVisibility()");
    studio.play(KETTLE);
    let first = KETTLE_TEXT.replace("kettle", "<b>Kettle</b>");
    for tab in [&overlay, &speaker, &viewer] {
        tab.wait_for_text("finals", "arrive");
        assert_eq!(tab.finals(), [first.as_str()]);
    }
    let address = stop(server, "TERM");
    speaker.wait_for_text("status", "The audio is kept");
    studio.play(HARBOUR);
    let _server = Server::start(real(&["serve", "--bind", &address]).unwrap(), &config);
    speaker.wait_for_text("finals", "delay");
    speaker.start_or_stop();
    speaker.wait_for_text("status", "Done");
    assert!(!speaker.is_microphone_open());

    speaker.focus("#captions");
    speaker.keys(&[LEFT, ENTER, "wait --> &\n"].concat());
    let expected = [first, HARBOUR_TEXT.replace("delay", "wait --> &")];
    viewer.wait_for_text("finals", "wait --> &");
    assert_eq!([speaker.finals(), viewer.finals()], [expected.clone(), expected.clone()]);
    for tab in [&speaker, &viewer] {
        tab.reload();
        tab.wait_for_text("finals", "wait --> &");
        assert_eq!(tab.finals(), expected);
    }
    let cues = speaker.download("Microphone", "vtt");
    assert!(cues.contains("&lt;b&gt;Kettle") && cues.contains("--&gt; &amp;"), "{cues}");
    assert_eq!(viewer.download("St Mary’s", "txt"), expected.join("\n") + "\n");
    let times = |cues: &str| cues.lines().filter(|line| line.contains(" --> ")).count();
    assert_eq!(times(&viewer.download("St Mary’s", "vtt")), times(&cues));

    speaker.open_file(&absolute(KETTLE));
    speaker.wait_for_text("status", "Done");
    viewer.wait_until("$('#finals').children.length == 3");
    assert_eq!(speaker.finals(), expected[..1]);
    for tab in [&speaker, &viewer, &overlay] {
        assert_eq!(tab.evaluate("seen.blocked"), json!([]));
    }
}
