//! Headless Chromium, driven through its DevTools protocol.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::harness::{Scratch, tool};
use crate::process::{Process, eventually};
use crate::server::Client;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --disable-sync --no-first-run \
    --disable-background-networking --disable-component-update --remote-debugging-port=0 \
    --use-fake-ui-for-media-stream --use-fake-device-for-media-stream";

pub struct Browser {
    address: String,
    control: Tab,
    _process: Process,
    folder: Scratch,
}

pub struct Tab {
    client: Client,
    calls: u64,
    /// Exceptions, and loads that failed or were blocked.
    pub complaints: Vec<Value>,
}

impl Browser {
    /// `microphone` is a WAV file, which is played once each time that a page opens it.
    pub fn start(microphone: &str) -> Option<Self> {
        let (mut command, folder) = (tool("chromium")?, Scratch::new());
        command.args(FLAGS.split(' ')).arg(format!("--user-data-dir={}", folder.path("profile")));
        command.arg(format!("--use-file-for-fake-audio-capture={microphone}%noloop"));
        let is_root = fs::metadata(folder.path("")).unwrap().uid() == 0;
        let process = Process::start(command.args(is_root.then_some("--no-sandbox")));
        let url = process.stderr.after("DevTools listening on ");
        let mut control = Tab::connect(&url);
        let downloads = json!({"behavior": "allow", "downloadPath": folder.path("")});
        control.call("Browser.setDownloadBehavior", downloads);
        Some(Self { address: url.split('/').nth(2)?.into(), control, _process: process, folder })
    }

    pub fn open(&mut self, url: &str) -> Tab {
        let target =
            self.control.call("Target.createTarget", json!({"url": "", "newWindow": true}));
        let mut tab = Tab::connect(&format!(
            "ws://{}/devtools/page/{}",
            self.address,
            target["targetId"].as_str().unwrap()
        ));
        tab.call("Runtime.enable", json!({}));
        tab.call("Log.enable", json!({}));
        tab.call("Page.navigate", json!({"url": url}));
        tab.wait_until("location.protocol == 'http:' && document.readyState == 'complete'");
        tab
    }

    pub fn downloaded(&self, name: &str) -> String {
        eventually(|| {
            fs::read_to_string(self.folder.path(name)).ok().filter(|text| !text.is_empty())
        })
    }
}

impl Tab {
    fn connect(url: &str) -> Self {
        Self { client: Client::connect(url, &[]).unwrap(), calls: 0, complaints: Vec::new() }
    }

    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        self.client.say(json!({"id": self.calls, "method": method, "params": parameters}));
        loop {
            let mut message = self.client.next().unwrap();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{message}");
                return message["result"].take();
            }
            if message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["level"] == "error"
            {
                self.complaints.push(message);
            }
        }
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let parameters =
            json!({"expression": expression, "returnByValue": true, "userGesture": true});
        self.call("Runtime.evaluate", parameters)["result"]["value"].take()
    }

    #[track_caller]
    pub fn wait_until(&mut self, condition: &str) {
        eventually(|| (self.evaluate(condition) == true).then_some(()));
    }

    #[track_caller]
    pub fn wait_for_text(&mut self, id: &str, text: &str) {
        self.wait_until(&format!("document.getElementById('{id}').textContent.includes({text:?})"));
    }

    pub fn finals(&mut self) -> Value {
        self.evaluate(
            "[...document.querySelectorAll('[role=log] p')].map((line) => line.textContent)",
        )
    }

    pub fn type_in(&mut self, selector: &str, text: &str) {
        self.evaluate(&format!("document.querySelector('{selector}').focus()"));
        self.call("Input.insertText", json!({"text": text}));
    }

    /// With the keyboard.
    pub fn press(&mut self, selector: &str) {
        self.evaluate(&format!("document.querySelector('{selector}').focus()"));
        let enter =
            json!({"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13});
        self.call("Input.dispatchKeyEvent", enter);
    }

    pub fn drop_file(&mut self, path: &str) {
        let data = json!({"items": [], "files": [path], "dragOperationsMask": 1});
        for kind in ["dragEnter", "dragOver", "drop"] {
            self.call(
                "Input.dispatchDragEvent",
                json!({"type": kind, "x": 200, "y": 200, "data": data}),
            );
        }
    }
}
