//! The page for an audience, and the overlay.

use std::time::Instant;

use serde_json::json;

use super::browser::Browser;
use super::relay::{Network, Relay};
use super::tab::Tab;
use super::*;
use crate::process::alone;
use crate::server::texts;
use crate::talks::*;

const NEXT_FRAMES: &str = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))))";
const IS_AT_END: &str =
    "$('#captions').scrollHeight - $('#captions').scrollTop - $('#captions').clientHeight < 2";

fn speak(server: &Server) -> String {
    let mut speaker = server.stream("room=hall");
    speaker.play(&clip(KETTLE));
    texts(&speaker.end()).concat()
}

#[test]
fn the_text_stays_through_a_cut_the_talk_s_end_and_a_restart_and_nothing_comes_twice() {
    let _turn = alone();
    let (Some(browser), folder) = (Browser::chromium(""), Scratch::new()) else { return };
    let setting = store_talk(&folder, 31);
    let mut server = Server::tiny(&setting);
    let relay = Relay::to(&server.address);
    let viewer = Tab::open(&browser, &format!("http://{}/?room=hall", relay.address));
    viewer.wait_for_text("finals", &sentence(31));
    let mut expected = Vec::from_iter((1..=31).map(sentence));
    // The last server has lost the talk.
    for restart in [None, Some(&setting[..]), Some("")] {
        relay.set(Network::Cut);
        viewer.wait_for_text("status", "cannot be reached");
        assert_eq!(viewer.finals(), expected);
        if let Some(setting) = restart {
            server = tiny_at(&stop(server, "KILL"), setting);
        }
        expected.push(speak(&server));
        relay.set(Network::Up);
        viewer.wait_until(&format!("$('#finals').children.length >= {}", expected.len()));
        viewer.wait_for_text("status", "Waiting for the speaker");
        assert_eq!(viewer.finals(), expected);
    }
    viewer.download("hall", "srt");
    viewer.wait_for_text("problem", "The server has lost part of this talk");
    drop(server);
    assert_eq!(viewer.download("hall", "txt"), expected.join("\n") + "\n");
    viewer.press("[value=srt]");
    viewer.wait_for_text("problem", "Only the text can be downloaded now");
    viewer.audit("viewer-outage");
}

#[test]
fn a_reader_keeps_their_sentence_at_any_size_and_can_go_back_to_the_live_end() {
    let _turn = alone();
    let (Some(browser), folder) = (Browser::chromium(""), Scratch::new()) else { return };
    let server = Server::tiny(&store_talk(&folder, THREE_HOURS));
    let viewer = Tab::open(&browser, &page_of(&server, "?room=hall"));
    viewer.resize(390, 844);
    viewer.wait_for_text("finals", &sentence(THREE_HOURS));
    viewer.wait_until(IS_AT_END);
    assert_eq!((viewer.finals().len(), viewer.shows("#to-live")), (THREE_HOURS, false));
    viewer.wait_until("seen.locks.some((lock) => !lock.released)");

    viewer.evaluate("$('#captions').scrollTop = $('#finals').children[899].offsetTop + 10");
    let at_top = "[...$('#finals').children].find((line) => line.getBoundingClientRect().bottom > $('#captions').getBoundingClientRect().top + 1).textContent";
    let changes: [&dyn Fn(); 7] = [
        &|| (),
        &|| (0..3).for_each(|_| viewer.press("#larger")),
        &|| viewer.resize(844, 390),
        &|| (0..6).for_each(|_| viewer.press("#smaller")),
        &|| viewer.resize(390, 844),
        &|| {
            speak(&server);
            viewer.wait_until(&format!("$('#finals').children.length > {THREE_HOURS}"));
        },
        &|| (0..3).for_each(|_| viewer.press("#larger")),
    ];
    for (index, change) in changes.iter().enumerate() {
        change();
        viewer.evaluate(NEXT_FRAMES);
        assert_eq!(viewer.string(at_top), sentence(900), "after change {index}");
    }
    viewer.press("#to-live");
    for (width, height) in [(844, 390), (320, 568)] {
        viewer.wait_until(IS_AT_END);
        viewer.resize(width, height);
        viewer.evaluate(NEXT_FRAMES);
    }
    assert!(viewer.evaluate(IS_AT_END) == true && !viewer.shows("#to-live"));
}

#[test]
fn a_phone_shows_whole_why_there_are_no_captions_and_keeps_its_colours() {
    let _turn = alone();
    let Some(browser) = Browser::chromium("") else { return };
    let server = Server::tiny("max_viewers: 1");
    let page = page_of(&server, "?room=The Main Hall of the Old Town Library");
    let first = Tab::open(&browser, &page);
    first.wait_for_text("status", "Waiting for the speaker");
    first.wait_for_text("hint", "The captions will appear here.");
    first.audit("viewer-waiting");
    let paper = "getComputedStyle(document.documentElement).backgroundColor";
    first.choose("#theme", "Contrast");
    let second = Tab::open(&browser, &page);
    second.wait_for_text("status", "all the viewers it can take");
    assert_eq!(second.evaluate(paper), "rgb(0, 0, 0)");
    second.audit("viewer-full");
}

#[test]
fn the_overlay_takes_its_look_from_its_address_and_never_brings_words_back() {
    let _turn = alone();
    let (Some(browser), folder) = (Browser::chromium(""), Scratch::new()) else { return };
    let server = Server::tiny(&store_talk(&folder, 3));
    let query = "?room=hall&overlay&size=40&Lines=3&colour=ffcc00&background=navy";
    let overlay = Tab::open(&browser, &page_of(&server, query));
    let look = "[getComputedStyle($('#finals span')).color, getComputedStyle($('#finals span')).backgroundColor,
        getComputedStyle($('#finals span')).fontSize, $('#captions').clientHeight,
        getComputedStyle(document.documentElement).backgroundColor, $('#finals').children.length]";
    let expected =
        json!(["rgb(255, 204, 0)", "rgb(0, 0, 128)", "40px", 180, "rgba(0, 0, 0, 0)", 1]);
    for reloads in [false, true, false] {
        if reloads {
            overlay.reload();
        }
        overlay.wait_for_text("status", "Waiting");
        assert!(overlay.finals().is_empty());
        // The page itself notes the look, since the line is soon gone.
        overlay.evaluate(&format!(
            "void (window.look = null, new MutationObserver(() => $('#finals span') && (window.look ??= {look})).observe($('#finals'), {{childList: true}}))"
        ));
        speak(&server);
        overlay.wait_until("window.look != null && $('#captions').innerText.trim() == ''");
        assert_eq!(overlay.evaluate("window.look"), expected);
    }
    speak(&server);
    overlay.audit("overlay");
    let wrong = Tab::open(&browser, &page_of(&server, "?room=hall&overlay&color=url(x)&lines=0"));
    wrong.wait_for_text("problem", "color is “url(x)”, but must be a colour");
    wrong.wait_for_text("problem", "lines is “0”");
}

#[test]
#[ignore = "a benchmark: run it with --ignored --nocapture"]
fn time_the_page_after_three_hours() {
    let (_turn, folder) = (alone(), Scratch::new());
    let Some(browser) = Browser::chromium("") else { return };
    let server = Server::tiny(&store_talk(&folder, THREE_HOURS));
    let record = server.request("GET /v1/rooms/hall/transcript?format=json", &[], "").1;
    let speaker = Tab::open(&browser, &page_of(&server, ""));
    speaker.evaluate(&format!(
        "import('./page/take.js').then(({{Take}}) => {{
            const take = Take.begin('Talk', {{}});
            ({record}).segments.forEach((segment) => take.add(segment));
            return take.store();
        }})"
    ));
    let viewer = Tab::open(&browser, &page_of(&server, "?room=hall"));
    for (name, tab) in [("speaker", speaker), ("viewer", viewer)] {
        let start = Instant::now();
        tab.reload();
        tab.wait_until(&format!("$('#finals').children.length == {THREE_HOURS} && {IS_AT_END}"));
        println!("{name}: loaded in {:.2?}", start.elapsed());
        for (what, times, change) in [
            ("a partial", 100, "captions.showPartial({text: 'word '.repeat(at % 30), stable: 0})"),
            ("a final", 100, "captions.append({text: 'word '.repeat(16)})"),
            ("a change of size", 10, "$(at % 2 ? '#smaller' : '#larger').click()"),
        ] {
            let slowest = tab.evaluate(&format!(
                "import('./page/captions.js').then(async (captions) => {{
                    const times = [];
                    for (let at = 0; at < {times}; at++) {{
                        const start = performance.now();
                        {change};
                        await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
                        times.push(Math.round(performance.now() - start));
                    }}
                    return [times.sort((a, b) => a - b)[{times} / 2], times.at(-1)];
                }})"
            ));
            println!(
                "{name}: {what} is drawn in {} ms, and at worst in {}",
                slowest[0], slowest[1]
            );
        }
    }
}
