//! `sayso listen`, on a PulseAudio null sink.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::harness::*;
use crate::process::{Process, alone, eventually};
use crate::server::{finals, texts};
use crate::studio::Studio;

impl Studio {
    /// `device` is the ALSA definition of the default input.
    fn listen(&self, mut command: Command, device: &str) -> Process {
        let hint = "hint.description \"Studio microphone\"";
        let devices = format!("pcm.pulse {{ type pulse }}\npcm.default {{ {device} {hint} }}\n");
        command.env("ALSA_CONFIG_PATH", self.folder.write("alsa.conf", devices));
        let listener = Process::start(self.enter(&mut command));
        listener.stderr.after("listening to");
        listener
    }

    /// Makes `command` use a C `function` in place of ALSA's own, which is `REAL(name)` there.
    fn preload(&self, command: &mut Command, function: &str) -> Option<()> {
        let prelude = "#define _GNU_SOURCE
            #include <alsa/asoundlib.h>
            #include <dlfcn.h>
            #define REAL(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))\n";
        let source = self.folder.write("shim.c", [prelude, function].concat());
        let shim = self.folder.path("shim.so");
        run(tool("cc")?.args(["-shared", "-fPIC", &source, "-o", &shim, "-lasound"])).success();
        command.env("LD_PRELOAD", shim);
        Some(())
    }
}

const PLAIN: &str = "type pulse";

#[test]
fn speech_is_transcribed_and_recorded_and_ctrl_c_gives_the_last_words() {
    let (_turn, scratch) = (alone(), Scratch::new());
    let (transcript, recording) = (scratch.path("talk.srt"), scratch.path("talk.wav"));
    let config = scratch.write("sayso.yaml", "endpoint_ms: 10000");
    let arguments =
        ["listen", "--config", &config, "--transcript", &transcript, "--record", &recording];
    let (Some(studio), Some(command)) = (Studio::open(), real(&arguments)) else { return };
    let mut listener = studio.listen(command, PLAIN);
    studio.play(KETTLE);
    listener.signal("INT");
    assert_eq!(listener.wait().success().stdout, format!("{KETTLE_TEXT}\n"));

    let replayed = run(&mut real(&["transcribe", &recording]).unwrap()).success();
    assert_eq!((replayed.stdout.trim(), replayed.stderr.contains("warning")), (KETTLE_TEXT, false));
    assert!(fs::read_to_string(&transcript).unwrap().replace('\n', " ").contains(KETTLE_TEXT));
}

#[test]
fn what_the_computer_plays_is_captioned_though_its_microphone_is_another() {
    let _turn = alone();
    let (Some(studio), Some(command)) = (Studio::open(), real(&["listen", "--system"])) else {
        return;
    };
    for arguments in ["load-module module-null-source source_name=mute", "set-default-source mute"]
    {
        run(studio.enter(Command::new("pactl").args(arguments.split(' ')))).success();
    }
    let listener = studio.listen(command, PLAIN);
    studio.play(KETTLE);
    listener.stdout.after(KETTLE_TEXT);
}

#[test]
fn a_device_is_opened_in_the_only_format_that_it_has() {
    let (_turn, Some(studio)) = (alone(), Studio::open()) else { return };
    // A file stands in for the hardware, at the 48 kHz that a device is opened with if it can be.
    let file = |channels: usize| {
        let samples = [clip(KETTLE), vec![0.0; 2 * RATE]].concat();
        let frames = Vec::from_iter(samples.iter().flat_map(|&sample| vec![sample; 3 * channels]));
        let path = studio.folder.write(&format!("{channels}.raw"), bytemuck::cast_slice(&frames));
        format!("pcm {{ type file slave.pcm {{ type null }} file /dev/null infile \"{path}\" }}")
    };
    let only_integers = format!("type lfloat slave {{ {} format FLOAT_LE }}", file(2));
    let Some(command) = real(&["listen"]) else { return };
    let listener = studio.listen(command, &only_integers);
    assert_eq!(format!("please{}", listener.stdout.after("please")), KETTLE_TEXT);
}

#[test]
fn a_device_that_loses_samples_in_silence_gives_a_gap_and_gets_longer_periods() {
    let (_turn, Some(studio)) = (alone(), Studio::open()) else { return };
    let only_integers =
        "type lfloat slave { pcm { type mmap_emul slave.pcm pulse } format FLOAT_LE }".into();
    let slave = "slaves.a { pcm { type plug slave.pcm pulse } channels 3 }";
    let channels = (0..3).map(|index| format!("bindings.{index} {{ slave a channel {index} }} "));
    for device in [only_integers, format!("type multi {slave} {}", channels.collect::<String>())] {
        let Some(command) = real(&["listen", "--format", "json"]) else { return };
        let listener = studio.listen(command, &device);
        listener.stdout.after("too few samples");
        eventually(|| {
            studio.play(KETTLE);
            listener.stdout.text().contains(KETTLE_TEXT).then_some(())
        });
    }
}

#[test]
fn a_device_that_is_unplugged_or_stalls_gives_a_gap_and_is_opened_again() {
    let (_turn, Some(mut studio)) = (alone(), Studio::open()) else { return };
    let Some(command) = real(&["listen", "--format", "json"]) else { return };
    let mut listener = studio.listen(command, PLAIN);
    let wait_for = |part: &str, count: usize| {
        eventually(|| (listener.stderr.text().matches(part).count() >= count).then_some(()));
    };
    listener.stderr.after("muted");
    studio.daemon = None;
    wait_for("being lost", 1);
    studio.plug_in();
    wait_for("were lost", 1);
    studio.play(KETTLE);
    listener.stdout.after("final");

    studio.daemon.as_ref().unwrap().signal("STOP");
    listener.stderr.after("stalled");
    listener.signal("INT");
    let events = listener.wait().success().json();
    let settled: Vec<&Value> = events.iter().filter(|event| event["type"] != "partial").collect();
    assert_eq!(
        settled.iter().map(|event| &event["type"]).collect::<Vec<_>>(),
        ["gap", "final", "gap"]
    );
    assert!(
        settled
            .iter()
            .flat_map(|event| [event["start"].as_f64(), event["end"].as_f64()])
            .is_sorted()
    );
    assert_eq!(texts(&finals(events)), [KETTLE_TEXT]);
}

#[test]
fn inputs_are_listed_and_a_wrong_name_or_file_is_refused() {
    let scratch = Scratch::new();
    let devices = "pcm.desk { type null hint.description \"Desk microphone\" }\n";
    let listen = |arguments: &[&str]| {
        run(tiny(&["listen"])
            .args(arguments)
            .env("ALSA_CONFIG_PATH", scratch.write("alsa.conf", devices)))
    };
    assert!(listen(&["--list"]).success().stdout.contains("Desk microphone"));
    listen(&["--input", "headset"]).failure(2, &["headset", "--list"]);
    listen(&[]).failure(1, &["--list"]);
    let old = scratch.write("old.txt", "keep");
    listen(&["--input", "DESK", "--transcript", &old]).failure(2, &["old.txt", "exists"]);
    assert_eq!(fs::read_to_string(old).unwrap(), "keep");
    let (new, nowhere) = (scratch.path("new.srt"), scratch.path("none/a.wav"));
    listen(&["--input", "desk", "--transcript", &new, "--record", &nowhere]).failure(1, &["a.wav"]);
    assert!(!fs::exists(new).unwrap());
}

#[test]
fn subtitles_have_each_final_at_once() {
    let (_turn, Some(studio)) = (alone(), Studio::open()) else { return };
    let transcript = studio.folder.path("talk.srt");
    let Some(command) = real(&["listen", "--transcript", &transcript]) else { return };
    let listener = studio.listen(command, PLAIN);
    for (clip, word) in [(HARBOUR, "delay"), (KETTLE, "guests")] {
        studio.play(clip);
        listener.stdout.after(word);
        assert!(fs::read_to_string(&transcript).unwrap().contains(word));
    }
}

#[test]
fn a_listener_that_was_stalled_catches_up_or_accounts_for_the_loss() {
    let (_turn, Some(studio)) = (alone(), Studio::open()) else { return };
    let recording = studio.folder.path("a.wav");
    let mut listener = studio.listen(tiny(&["listen", "--record", &recording]), PLAIN);
    let start = Instant::now();
    // Long enough for two rounds of `Pace` before and after.
    for signal in ["STOP", "CONT", "INT"] {
        std::thread::sleep(Duration::from_secs(5));
        listener.signal(signal);
    }
    let sent = start.elapsed().as_secs_f64();
    listener.wait().success();
    // The recording has zeros for each gap that was reported, and for no other.
    let accounted = fs::metadata(recording).unwrap().len() as f64 / (2 * RATE) as f64;
    assert!((accounted - sent).abs() < 1.5, "{accounted} s of {sent} s");
}

#[test]
fn zeros_are_warned_of_and_a_device_that_stalled_is_opened_again() {
    let (_turn, Some(studio)) = (alone(), Studio::open()) else { return };
    let listener = studio.listen(tiny(&["listen", "--format", "json"]), PLAIN);
    assert!(listener.stderr.after("muted").contains("permission"));
    let daemon = studio.daemon.as_ref().unwrap();
    daemon.signal("STOP");
    listener.stderr.after("stalled");
    daemon.signal("CONT");
    listener.stdout.after("\"gap\"");
    studio.play(KETTLE);
    listener.stdout.after("\"final\"");
}

#[test]
fn a_device_with_only_one_rate_is_resampled() {
    let (_turn, Some(studio)) = (alone(), Studio::open()) else { return };
    for rate in [44_100, 96_000] {
        let one_rate = format!(
            "int snd_pcm_hw_params_any(snd_pcm_t* pcm, snd_pcm_hw_params_t* all) {{
              int error = REAL(snd_pcm_hw_params_any)(pcm, all);
              return error < 0 ? error : snd_pcm_hw_params_set_rate(pcm, all, {rate}, 0);
            }}"
        );
        let Some(mut command) = real(&["listen"]) else { return };
        let Some(()) = studio.preload(&mut command, &one_rate) else { return };
        let listener = studio.listen(command, PLAIN);
        studio.play(KETTLE);
        assert_eq!(format!("please{}", listener.stdout.after("please")), KETTLE_TEXT);
    }
}

#[test]
fn a_device_that_overruns_gives_a_gap_and_goes_on() {
    let (_turn, Some(studio)) = (alone(), Studio::open()) else { return };
    let cue = studio.folder.path("overrun");
    let overruns_on_cue = format!(
        "snd_pcm_sframes_t snd_pcm_readi(snd_pcm_t* pcm, void* to, snd_pcm_uframes_t frames) {{
          return unlink({cue:?}) == 0 ? -EPIPE : REAL(snd_pcm_readi)(pcm, to, frames);
        }}"
    );
    let mut command = tiny(&["listen", "--format", "json"]);
    let Some(()) = studio.preload(&mut command, &overruns_on_cue) else { return };
    let mut listener = studio.listen(command, PLAIN);
    fs::write(cue, "").unwrap();
    listener.stdout.after("overran");
    studio.play(KETTLE);
    listener.signal("INT");
    let events = listener.wait().success().json();
    let gap = events.iter().find(|event| event["reason"] == "the device overran").unwrap().clone();
    let [start, end] = ["start", "end"].map(|key| gap[key].as_f64().unwrap());
    let speech = finals(events)[0]["start"].as_f64().unwrap();
    assert!(gap["type"] == "gap" && start < end && end <= speech, "{gap} {speech}");
}

#[test]
#[ignore = "a benchmark: run it with --ignored --nocapture"]
fn time_ctrl_c_while_the_device_is_stalled() {
    let (_turn, Some(studio)) = (alone(), Studio::open()) else { return };
    let mut listener = studio.listen(tiny(&["listen"]), PLAIN);
    studio.daemon.as_ref().unwrap().signal("STOP");
    listener.stderr.after("stalled");
    let start = Instant::now();
    listener.signal("INT");
    listener.wait().success();
    println!("Ctrl-C took {:?}, and may take 1 s", start.elapsed());
}
