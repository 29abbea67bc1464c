//! A PulseAudio null sink, which stands in for a room with a microphone.

use std::process::Command;

use crate::harness::*;
use crate::process::{Process, eventually};

/// An audio server of the test's own. What is played on it is what its microphone hears.
pub struct Studio {
    pub daemon: Option<Process>,
    pub folder: Scratch,
}

impl Studio {
    pub fn open() -> Option<Self> {
        let mut studio = Self { daemon: None, folder: Scratch::new() };
        studio.plug_in()?;
        Some(studio)
    }

    pub fn plug_in(&mut self) -> Option<()> {
        let socket = format!("socket={} auth-anonymous=1", self.folder.path("socket"));
        let mut daemon = tool("pulseaudio")?;
        self.enter(&mut daemon).args([
            "-n",
            "--exit-idle-time=-1",
            "--use-pid-file=no",
            "--disable-shm",
        ]);
        daemon.args(["-L", "module-null-sink norewinds=1", "-L"]);
        self.daemon =
            Some(Process::start(daemon.arg(format!("module-native-protocol-unix {socket}"))));
        eventually(|| {
            (run(self.enter(Command::new("pactl").arg("info"))).code == Some(0)).then_some(())
        });
        Some(())
    }

    pub fn enter<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let folder = self.folder.path("");
        let folders = ["XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"].map(|name| (name, &folder));
        command.env("PULSE_COOKIE", self.folder.write("cookie", [1; 256]));
        command.envs(folders).env("PULSE_SERVER", format!("unix:{folder}/socket"))
    }

    pub fn play(&self, path: &str) {
        run(self.enter(Command::new("paplay").arg(path))).success();
    }
}
