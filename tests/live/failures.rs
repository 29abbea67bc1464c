//! A GPU that is too old, fails, or makes an actor panic. It is a stand-in that computes nothing.

use std::process::Command;

use crate::harness::*;
use crate::process::{Process, eventually};
use crate::server::*;

/// What befalls the GPU, and what the user is then told.
const FAULTS: [(&str, &str); 2] = [
    ("error", "the GPU failed (an illegal memory access)"),
    ("garbage", "search actor has crashed"),
];

struct StandIn(Scratch);

impl StandIn {
    fn new() -> Option<Self> {
        let folder = Scratch::new();
        let library = folder.path("libcuda.so");
        run(tool("cc")?.args(["-shared", "-fPIC", "tests/support/no_cuda.c", "-o", &library]))
            .success();
        for name in ["libnvrtc.so", "libcublasLt.so"] {
            std::os::unix::fs::symlink(&library, folder.path(name)).unwrap();
        }
        Some(Self(folder))
    }

    fn sayso(&self, device: &str, arguments: &[&str]) -> Command {
        let mut command = sayso();
        command.args(["--model", &TINY_MODEL, "--device", device]).args(arguments);
        command.env("STAND_IN_DRIVER", "13000").env("STAND_IN_NVRTC", "12").envs([
            ("LD_LIBRARY_PATH", self.0.path("")),
            ("SAYSO_CACHE_DIR", self.0.path("cache")),
            ("STAND_IN_ERROR", self.0.path("error")),
            ("STAND_IN_GARBAGE", self.0.path("garbage")),
        ]);
        command
    }
}

#[test]
fn a_driver_that_is_too_old_is_named() {
    let Some(gpu) = StandIn::new() else { return };
    let on =
        |device| run(gpu.sayso(device, &["transcribe", KETTLE]).env("STAND_IN_DRIVER", "11080"));
    let note = on("auto").success().stderr;
    assert!(note.starts_with("using the CPU, as ") && note.contains("for CUDA 11"), "{note}");
    on("cuda").failure(2, &["for CUDA 11", "12 or later"]);
}

#[test]
fn a_library_that_is_too_old_is_named_with_its_minimum() {
    let Some(gpu) = StandIn::new() else { return };
    let on = |device| run(gpu.sayso(device, &["transcribe", KETTLE]).env("STAND_IN_NVRTC", "11"));
    let note = on("auto").success().stderr;
    assert!(note.starts_with("using the CPU, as ") && note.contains("NVRTC is 11.8"), "{note}");
    on("cuda").failure(2, &["NVRTC is 11.8", "12.0 or later"]);
}

#[test]
fn a_server_whose_engine_fails_tells_every_client_stops_being_ready_and_exits() {
    for (fault, cause) in FAULTS {
        let Some(gpu) = StandIn::new() else { return };
        let mut server = Server::start(
            gpu.sayso("cuda", &[]),
            &format!("serve: {{snapshot_dir: {}}}", gpu.0.path("streams")),
        );
        let [mut speaking, mut resumable, mut silent] =
            ["", "resumable=true", ""].map(|query| server.stream(query));
        let mut vosk = server.connect("/vosk", &[]).unwrap();
        resumable.play(&clip(KETTLE));
        assert_eq!(server.request("GET /readyz", &[], "").0, 200);

        gpu.0.write(fault, "");
        speaking.play(&clip(KETTLE));
        eventually(|| (server.request("GET /readyz", &[], "").0 == 503).then_some(()));
        for client in [&mut speaking, &mut resumable, &mut silent] {
            let error = client.rest().pop().unwrap();
            assert!(
                error["code"] == "internal" && error["message"].to_string().contains(cause),
                "{error}"
            );
        }
        assert!(vosk.rest().is_empty());
        let ran = server.process.wait();
        let last = ran.stderr.lines().last().unwrap();
        assert!(
            ran.code == Some(2) && last.starts_with("error: ") && last.contains(cause),
            "{ran:?}"
        );
    }
}

#[test]
fn a_command_whose_engine_fails_ends_with_the_cause_and_no_result() {
    for (fault, cause) in FAULTS {
        let Some(gpu) = StandIn::new() else { return };
        gpu.0.write(fault, "");
        let job = gpu.0.write("job.yaml", format!("inputs: ['{}']", absolute(KETTLE)));
        for arguments in [
            &["transcribe", KETTLE, HARBOUR][..],
            &["transcribe", "--stream", KETTLE],
            &["batch", &job],
        ] {
            let ran = Process::start(&mut gpu.sayso("cuda", arguments)).wait().failure(2, &[cause]);
            assert_eq!(ran.stdout, "");
        }
    }
}
