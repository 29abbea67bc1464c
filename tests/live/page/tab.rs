//! What a user can do and see in one window of a browser.

use std::{env, fs, thread};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::browser::Browser;
use crate::process::eventually;
use crate::skip::skip;

pub const ENTER: &str = "\u{e007}";
pub const TAB: &str = "\u{e004}";
pub const LEFT: &str = "\u{e012}";
pub const RIGHT: &str = "\u{e014}";
const AXE: &str = "target/clients/node_modules/axe-core/axe.min.js";

pub struct Tab<'a> {
    browser: &'a Browser,
    context: Value,
}

impl<'a> Tab<'a> {
    /// Its page notes each stream of media, wake lock and blocked resource in `seen`.
    pub fn open(browser: &'a Browser, url: &str) -> Self {
        let context = browser.call("browsingContext.create", json!({"type": "window"}));
        let tab = Self { browser, context: context["context"].clone() };
        let spy = r#"() => {
            window.seen = { media: [], locks: [], blocked: [] };
            const note = (owner, name, list) => {
                const real = owner?.[name].bind(owner);
                if (real) owner[name] = (...all) => real(...all).then((it) => (list.push(it), it));
            };
            note(navigator.mediaDevices, "getUserMedia", seen.media);
            note(navigator.wakeLock, "request", seen.locks);
            addEventListener("securitypolicyviolation", (it) => seen.blocked.push(it.blockedURI));
        }"#;
        let script = json!({"functionDeclaration": spy, "contexts": [tab.context]});
        browser.call("script.addPreloadScript", script);
        tab.resize(1280, 720);
        tab.call("browsingContext.navigate", json!({"url": url, "wait": "complete"}));
        tab.wait_until("!document.body.hidden");
        tab
    }

    pub fn leave(self) {
        self.call("browsingContext.navigate", json!({"url": "about:blank", "wait": "complete"}));
    }

    pub fn reload(&self) {
        self.call("browsingContext.reload", json!({"wait": "complete"}));
        self.wait_until("!document.body.hidden");
    }

    pub fn resize(&self, width: u32, height: u32) {
        self.call(
            "browsingContext.setViewport",
            json!({"viewport": {"width": width, "height": height}}),
        );
    }

    #[track_caller]
    fn call(&self, method: &str, mut parameters: Value) -> Value {
        parameters["context"] = self.context.clone();
        self.browser.call(method, parameters)
    }

    /// The `expression` can use `$(selector)` and `await`.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        let script = format!(
            "(async ($) => JSON.stringify(await ({expression}) ?? null))((it) => document.querySelector(it))"
        );
        serde_json::from_str(self.run(&script)["value"].as_str().unwrap()).unwrap()
    }

    #[track_caller]
    fn run(&self, script: &str) -> Value {
        let parameters = json!({"expression": script, "target": {"context": self.context}, "awaitPromise": true});
        let mut answer = self.browser.call("script.evaluate", parameters);
        assert_eq!(answer["type"], "success", "{answer}");
        answer["result"].take()
    }

    #[track_caller]
    pub fn wait_until(&self, condition: &str) {
        eventually(|| (self.evaluate(condition) == true).then_some(()));
    }

    #[track_caller]
    pub fn wait_for_text(&self, id: &str, text: &str) {
        self.wait_until(&format!(
            "$('#{id}').checkVisibility() && $('#{id}').textContent.includes({})",
            json!(text)
        ));
    }

    pub fn text(&self, id: &str) -> String {
        self.string(&format!("$('#{id}').textContent.trim()"))
    }

    pub fn string(&self, expression: &str) -> String {
        self.evaluate(expression).as_str().unwrap().into()
    }

    pub fn shows(&self, selector: &str) -> bool {
        self.evaluate(&format!("$('{selector}').checkVisibility()")) == true
    }

    pub fn finals(&self) -> Vec<String> {
        let lines = "[...$('#finals').children].map((line) => line.textContent)";
        serde_json::from_value(self.evaluate(lines)).unwrap()
    }

    pub fn is_microphone_open(&self) -> bool {
        self.evaluate("seen.media.some((media) => media.active)") == true
    }

    /// Presses a key for each character.
    pub fn keys(&self, text: &str) {
        self.call("browsingContext.activate", json!({}));
        let strokes = text
            .replace('\n', ENTER)
            .chars()
            .flat_map(|key| {
                ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key.to_string()}))
            })
            .collect::<Value>();
        self.call(
            "input.performActions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": strokes}]}),
        );
    }

    /// Reaches a control with the Tab key, as one who has no mouse must.
    #[track_caller]
    pub fn focus(&self, selector: &str) {
        self.wait_until(&format!(
            "$('{selector}').checkVisibility() && !$('{selector}').matches(':disabled')"
        ));
        let is_ahead = format!(
            "!!(document.activeElement.compareDocumentPosition($('{selector}')) & Node.DOCUMENT_POSITION_FOLLOWING) && document.activeElement != document.body"
        );
        let has_focus = format!("document.activeElement == $('{selector}')");
        if self.evaluate(&format!("{has_focus} || {is_ahead}")) != true {
            self.evaluate("$('#smaller').focus()");
        }
        for _ in 0..50 {
            if self.evaluate(&has_focus) == true {
                return;
            }
            self.keys(TAB);
        }
        panic!("the Tab key does not reach {selector}");
    }

    #[track_caller]
    pub fn press(&self, selector: &str) {
        self.focus(selector);
        self.keys(ENTER);
    }

    /// Presses Start or Stop, but not so soon after the last time that it would be a double click.
    #[track_caller]
    pub fn start_or_stop(&self) {
        self.evaluate("new Promise((done) => setTimeout(done, 700))");
        self.press("#listen");
    }

    /// Replaces a field's text.
    #[track_caller]
    pub fn type_in(&self, selector: &str, text: &str) {
        self.focus(selector);
        self.evaluate("document.activeElement.select()");
        self.keys(text);
    }

    /// Chooses the option of a list whose name begins with `name`.
    #[track_caller]
    pub fn choose(&self, list: &str, name: &str) {
        self.focus(list);
        let index = format!(
            "[...$('{list}').options].findIndex((it) => it.text.startsWith({}))",
            json!(name)
        );
        self.wait_until(&format!("{index} >= 0"));
        let steps =
            self.evaluate(&format!("{index} - $('{list}').selectedIndex")).as_i64().unwrap();
        let (up, down) = ("\u{e013}", "\u{e015}");
        self.keys(&if steps < 0 { up } else { down }.repeat(steps.unsigned_abs() as usize));
    }

    pub fn click(&self, selector: &str, times: usize) {
        // The page first settles from whatever has come before, and then the user scrolls to the place.
        let frames =
            "await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))";
        self.evaluate(&format!(
            "({frames}, $('{selector}').scrollIntoView({{block: 'center'}}), {frames})"
        ));
        let origin = json!({"type": "element", "element": self.element(selector)});
        let mut actions = vec![json!({"type": "pointerMove", "x": 0, "y": 0, "origin": origin})];
        let click = ["pointerDown", "pointerUp"].map(|kind| json!({"type": kind, "button": 0}));
        (0..times).for_each(|_| actions.extend(click.clone()));
        self.call(
            "input.performActions",
            json!({"actions": [{"type": "pointer", "id": "mouse", "actions": actions}]}),
        );
    }

    pub fn open_file(&self, path: &str) {
        self.call("input.setFiles", json!({"element": self.element("#file"), "files": [path]}));
    }

    fn element(&self, selector: &str) -> Value {
        json!({"sharedId": self.run(&format!("document.querySelector('{selector}')"))["sharedId"]})
    }

    #[track_caller]
    pub fn download(&self, name: &str, extension: &str) -> String {
        self.press(&format!("[value={extension}]"));
        String::from_utf8(self.browser.downloaded(&format!("{name}.{extension}"))).unwrap()
    }

    pub fn screenshot(&self) -> Vec<u8> {
        let picture = self.call("browsingContext.captureScreenshot", json!({}));
        BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap()
    }

    /// Checks what is on the screen with axe-core, and that nothing is cut off or blocked, on a laptop and
    /// on the narrowest phone. With `SAYSO_SCREENSHOTS=FOLDER`, it saves each view there under the `name`.
    #[track_caller]
    pub fn audit(&self, name: &str) {
        match fs::read_to_string(AXE) {
            Ok(axe) => self.run(&format!("{axe};0")),
            Err(_) => return skip("TOOLS", "axe-core is not installed; run scripts/test"),
        };
        let violations = "(await axe.run({preload: false})).violations.flatMap(({id, nodes}) => nodes.map((it) => `${id} ${it.target} ${it.failureSummary}`))";
        let cut_off = "[...document.querySelectorAll('body :not(option)')].filter((it) => it.checkVisibility() && (it.getBoundingClientRect().right > innerWidth + 1 || (it.matches('p:not(.unseen), h1, button') && it.scrollWidth > it.clientWidth + 1))).map((it) => it.outerHTML)";
        for (width, height) in [(320, 568), (1280, 720)] {
            self.resize(width, height);
            self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))");
            if let Ok(folder) = env::var("SAYSO_SCREENSHOTS") {
                fs::write(format!("{folder}/{name}-{width}.png"), self.screenshot()).unwrap();
            }
            let found = self.evaluate(&format!("[...{violations}, ...{cut_off}, ...seen.blocked]"));
            assert_eq!(found, json!([]), "{name} at {width} px");
        }
    }
}

/// A test that fails shows what its user would have seen.
impl Drop for Tab<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            let target = json!({"context": self.context});
            let script = json!({"expression": "document.body.innerText.slice(-1500)", "target": target, "awaitPromise": false});
            eprintln!("{}", self.browser.try_call("script.evaluate", script)["result"]["result"]);
        }
    }
}
