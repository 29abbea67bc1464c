//! Programs that run beside a test.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle, sleep};
use std::time::{Duration, Instant};

use crate::harness::{Ran, run};

/// No test measures time. This only keeps one that has failed from hanging.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Tests that need the cores to keep up with the clock take turns.
pub fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[track_caller]
pub fn eventually<T>(mut found: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "it never happened");
        sleep(Duration::from_millis(20));
    }
}

/// It is killed when dropped.
pub struct Process {
    child: Child,
    pub stdout: Output,
    pub stderr: Output,
}

pub struct Output {
    text: Arc<Mutex<String>>,
    reader: JoinHandle<()>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        Self { child, stdout: Output::new(stdout), stderr: Output::new(stderr) }
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        run(Command::new("sh").args(["-c", &kill])).success();
    }

    /// Sends the signal twice, as `timeout` does, with time for the first to be handled.
    pub fn signal_twice(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        run(Command::new("sh").args(["-c", &format!("{kill}; sleep 0.03; {kill}")])).success();
    }

    pub fn wait(&mut self) -> Ran {
        let code = eventually(|| self.child.try_wait().unwrap()).code();
        let whole =
            |output: &Output| eventually(|| output.reader.is_finished().then(|| output.text()));
        Ran { code, stdout: whole(&self.stdout), stderr: whole(&self.stderr) }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and(self.child.wait()).ok();
        if thread::panicking() {
            eprintln!("{}{}", self.stdout.text(), self.stderr.text());
        }
    }
}

impl Output {
    fn new(pipe: impl Read + Send + 'static) -> Self {
        let text = Arc::<Mutex<String>>::default();
        let shared = text.clone();
        let reader = thread::spawn(move || {
            for line in BufReader::new(pipe).lines().map_while(Result::ok) {
                shared.lock().unwrap().extend([&line, "\n"]);
            }
        });
        Self { text, reader }
    }

    pub fn text(&self) -> String {
        self.text.lock().unwrap().clone()
    }

    /// Waits for `start`, and returns the rest of its line.
    #[track_caller]
    pub fn after(&self, start: &str) -> String {
        let rest = eventually(|| {
            let (has_ended, text) = (self.reader.is_finished(), self.text());
            let rest =
                text.split_once(start).map(|(_, rest)| rest.lines().next().unwrap_or_default());
            (has_ended || rest.is_some()).then(|| rest.map(String::from))
        });
        rest.unwrap_or_else(|| panic!("`{start}` never came"))
    }
}
