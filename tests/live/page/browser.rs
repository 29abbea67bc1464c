//! Headless Chromium and Firefox, driven through WebDriver BiDi.

use std::cell::RefCell;
use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::harness::{Scratch, tool};
use crate::process::{Process, eventually};
use crate::server::Client;
use crate::studio::Studio;

const CHROMIUM_FLAGS: &str = "--headless --disable-gpu --disable-quic --disable-sync --no-first-run \
    --disable-background-networking --disable-component-update --remote-debugging-port=0 \
    --no-proxy-server --ignore-certificate-errors --disable-renderer-backgrounding \
    --disable-backgrounding-occluded-windows --autoplay-policy=no-user-gesture-required";
const FIREFOX_SETTINGS: &str = r#"
    user_pref("media.navigator.permission.disabled", true);
    user_pref("media.cubeb.sandbox", false);
    user_pref("browser.download.alwaysOpenPanel", false);
    user_pref("network.proxy.type", 0);
    user_pref("network.captive-portal-service.enabled", false);
    user_pref("network.connectivity-service.enabled", false);
"#;

pub struct Browser {
    connection: RefCell<BidiConnection>,
    _processes: Vec<Process>,
    pub folder: Scratch,
}

struct BidiConnection {
    client: Client,
    calls: u64,
    events: Vec<Value>,
}

impl Browser {
    /// `microphone` is a WAV file, which is played once each time that a page opens it.
    pub fn chromium(microphone: &str) -> Option<Self> {
        let file = format!("--use-file-for-fake-audio-capture={microphone}%noloop");
        let flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream", &file];
        Self::chromium_with(&flags, None)
    }

    pub fn chromium_with(flags: &[&str], studio: Option<&Studio>) -> Option<Self> {
        let (mut command, mut driver) = (tool("chromium")?, tool("chromedriver")?);
        let folder = Scratch::new();
        let is_root = fs::metadata(folder.path("")).unwrap().uid() == 0;
        command.args(CHROMIUM_FLAGS.split(' ')).args(flags).args(is_root.then_some("--no-sandbox"));
        command.arg(format!("--user-data-dir={}", folder.path("profile")));
        // Without this locale, Chromium cannot save a download under a name that is not ASCII.
        command.env("LC_ALL", "C.UTF-8");
        studio.inspect(|studio| _ = studio.enter(&mut command));
        let (browser, driver) =
            (Process::start(&mut command), Process::start(driver.arg("--port=0")));
        let address = browser.stderr.after("DevTools listening on ws://");
        let options = json!({"goog:chromeOptions": {"debuggerAddress": address.split('/').next()}});
        let port = driver.stdout.after("started successfully on port ");
        let address = format!("127.0.0.1:{}", port.trim_end_matches('.'));
        Some(Self::connect(&address, options, vec![driver, browser], folder))
    }

    /// Its microphone hears what the `studio` plays.
    pub fn firefox(studio: &Studio) -> Option<Self> {
        let (mut command, folder) = (tool("firefox-esr")?, Scratch::new());
        folder.write("profile/user.js", FIREFOX_SETTINGS);
        command.args([
            "--headless",
            "--remote-debugging-port=0",
            "--profile",
            &folder.path("profile"),
        ]);
        let browser = Process::start(studio.enter(command.env("HOME", folder.path(""))));
        let address = browser.stderr.after("WebDriver BiDi listening on ws://");
        Some(Self::connect(&address, json!({"acceptInsecureCerts": true}), vec![browser], folder))
    }

    fn connect(
        address: &str,
        mut options: Value,
        processes: Vec<Process>,
        folder: Scratch,
    ) -> Self {
        let client = Client::connect(&format!("ws://{address}/session"), &[]).unwrap();
        let connection = RefCell::new(BidiConnection { client, calls: 0, events: Vec::new() });
        let browser = Self { connection, _processes: processes, folder };
        options["unhandledPromptBehavior"] = json!({"default": "accept", "file": "ignore"});
        browser.call("session.new", json!({"capabilities": {"alwaysMatch": options}}));
        let events = ["log.entryAdded", "browsingContext.userPromptOpened"];
        browser.call("session.subscribe", json!({"events": events}));
        let downloads = json!({"type": "allowed", "destinationFolder": browser.folder.path("")});
        browser.call("browser.setDownloadBehavior", json!({"downloadBehavior": downloads}));
        browser
    }

    #[track_caller]
    pub fn call(&self, method: &str, parameters: Value) -> Value {
        let mut answer = self.try_call(method, parameters);
        assert_eq!(answer["type"], "success", "{method}: {answer}");
        answer["result"].take()
    }

    pub fn try_call(&self, method: &str, parameters: Value) -> Value {
        let BidiConnection { client, calls, events } = &mut *self.connection.borrow_mut();
        *calls += 1;
        client.say(json!({"id": calls, "method": method, "params": parameters}));
        loop {
            let mut message = client.next().unwrap();
            if message["id"] == *calls {
                return message;
            }
            events.push(message["params"].take());
        }
    }

    /// Counts the prompts of a `kind` so far. Each has been accepted.
    pub fn prompts(&self, kind: &str) -> usize {
        self.connection.borrow().events.iter().filter(|event| event["type"] == kind).count()
    }

    /// Waits for a download, and removes it so that the next can have its name.
    #[track_caller]
    pub fn downloaded(&self, name: &str) -> Vec<u8> {
        let path = self.folder.path(name);
        let content = eventually(|| fs::read(&path).ok().filter(|bytes| !bytes.is_empty()));
        fs::remove_file(path).unwrap();
        content
    }
}

/// Every test fails if a script has thrown an exception that nothing caught.
impl Drop for Browser {
    fn drop(&mut self) {
        let events = &self.connection.get_mut().events;
        let is_exception = |event: &&Value| {
            // Firefox reports a failed connection in the same way, but without a script's stack.
            event["type"] == "javascript" && event["stackTrace"]["callFrames"][0].is_object()
        };
        let exceptions = Vec::from_iter(events.iter().filter(is_exception));
        if std::thread::panicking() {
            eprintln!("{exceptions:#?}");
        } else {
            assert!(exceptions.is_empty(), "{exceptions:#?}");
        }
    }
}
