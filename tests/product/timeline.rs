//! A recording is read whole and at a player's times. The oracle is ffmpeg's timeline.

use std::fs;

use sayso::AudioFile;

use crate::harness::*;

const TOLERANCE: f64 = 0.08;
const PICTURE: &str = "-f lavfi -i color=s=32x32:r=5:d=16";

/// Runs ffmpeg with `arguments` in which `@` stands for the scratch folder. Returns the last one's path.
pub fn ffmpeg(scratch: &Scratch, arguments: &str) -> Option<String> {
    let arguments =
        Vec::from_iter(arguments.split_whitespace().map(|it| it.replace('@', &scratch.path(""))));
    run(tool("ffmpeg")?.args(["-y", "-v", "error"]).args(&arguments)).success();
    arguments.last().cloned()
}

/// Writes `@tones.wav`: 12 s with a short tone every second, whose times are easy to find in any codec.
fn tones() -> Scratch {
    let tone = |at: usize| if at % RATE >= 12_000 { 0.5 * (at as f32 * 0.2).sin() } else { 0.0 };
    let scratch = Scratch::new();
    scratch.write("tones.wav", wav(&Vec::from_iter((0..12 * RATE).map(tone)), 1, 16_000));
    scratch
}

/// Returns when each tone begins.
#[track_caller]
fn onsets(file: sayso::Result<AudioFile>) -> Vec<f64> {
    let (mut file, mut onsets, mut at, mut loud) = (file.unwrap(), Vec::new(), 0_u32, f64::MIN);
    let rate = f64::from(file.sample_rate());
    while let Some(samples) = file.read().unwrap() {
        for sample in samples {
            let time = f64::from(at) / rate;
            if sample.abs() > 0.1 {
                onsets.extend((time - loud > 0.3).then_some(time));
                loud = time;
            }
            at += 1;
        }
    }
    onsets
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], case: &str) {
    let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= TOLERANCE);
    assert!(
        is_near && found.len() == expected.len() && found.len() > 3,
        "{case}: {found:?} {expected:?}"
    );
}

fn on_ffmpeg_s_timeline(scratch: &Scratch, path: &str) -> String {
    ffmpeg(scratch, &format!("-i {path} -af aresample=async=1:first_pts=0 -ac 1 @oracle.wav"))
        .unwrap()
}

#[test]
fn late_starts_trims_and_holes_are_where_ffmpeg_has_them() {
    let (scratch, mut random) = (tones(), fastrand::Rng::with_seed(0));
    for (extension, codec) in [
        ("mp4", "aac"),
        ("mp4", "aac -movflags frag_keyframe+empty_moov+delay_moov -frag_duration 2000000"),
        ("mp4", "libmp3lame"),
        ("mp4", "ac3 -ar 48000"),
        ("mov", "alac"),
        ("mkv", "aac"),
        ("mkv", "flac"),
        ("mkv", "libvorbis"),
        ("mkv", "eac3 -ar 48000"),
        ("webm", "libopus -ar 48000"),
        ("ts", "mp2"),
        ("flv", "aac"),
    ] {
        let rate = [16_000, 22_050, 44_100, 48_000][random.usize(..4)];
        let [late, hole, trim] = [0; 3].map(|_| 0.3 + 3.0 * random.f64());
        let filter = format!("-af asetpts=PTS+gte(T\\,6.2)*{hole:.2}/TB");
        let source = format!("{PICTURE} -itsoffset {late:.2} -i @tones.wav");
        for (name, arguments) in [
            ("late", format!("{source} -ar {rate} -c:a {codec}")),
            ("hole", format!("{source} {filter} -ar {rate} -ac 2 -c:a {codec}")),
            ("trimmed", format!("-ss {:.2} -i @late.{extension} -t 7 -c copy", late + trim)),
        ] {
            let Some(path) = ffmpeg(&scratch, &format!("{arguments} @{name}.{extension}")) else {
                return;
            };
            let expected = onsets(AudioFile::open(on_ffmpeg_s_timeline(&scratch, &path)));
            assert_near(&onsets(AudioFile::open(&path)), &expected, &arguments);
            if name == "hole" {
                let piped = AudioFile::from_reader(name, fs::File::open(&path).unwrap());
                assert_near(&onsets(piped), &expected, &format!("piped {arguments}"));
            }
        }
    }
}

#[test]
fn joined_files_are_read_through_changes_of_rate_and_channels() {
    let scratch = tones();
    for name in [
        "a.wav",
        "a.aiff",
        "a.flac",
        "a.mp3",
        "-id3v2_version 0 @a.mp3",
        "a.aac",
        "a.ogg",
        "a.opus",
        "a.m4a",
        "a.mka",
        "-live 1 @a.webm",
        "a.ts",
    ] {
        let (mut joined, mut output) = (Vec::new(), name.to_string());
        if !name.contains('@') {
            output.insert(0, '@');
        }
        for format in ["-ar 48000", "-ar 48000", "-ar 24000 -ac 2"] {
            let Some(path) = ffmpeg(&scratch, &format!("-i @tones.wav -t 3 {format} {output}"))
            else {
                return;
            };
            joined.extend(fs::read(path).unwrap());
        }
        let found = onsets(AudioFile::open(scratch.write("joined", &joined)));
        assert_eq!(
            onsets(AudioFile::from_reader(name, std::io::Cursor::new(joined))),
            found,
            "{name}"
        );
        // A lossy codec adds its delay and padding to each file.
        let steps = Vec::from_iter(found.windows(2).map(|pair| pair[1] - pair[0]));
        assert!(
            found.len() == 9 && steps.iter().all(|step| (0.9..1.2).contains(step)),
            "{name}: {found:?}"
        );
    }
}

#[test]
fn the_joins_of_a_stream_take_the_time_that_ffmpeg_gives_them() {
    let scratch = tones();
    for name in ["-ar 16000 @a.mp3", "-ar 44100 @a.mp3", "@a.aac", "@a.ts"] {
        let Some(path) = ffmpeg(&scratch, &format!("-i @tones.wav -t 3 {name}")) else { return };
        fs::write(&path, fs::read(&path).unwrap().repeat(3)).unwrap();
        let expected = onsets(AudioFile::open(on_ffmpeg_s_timeline(&scratch, &path)));
        assert_near(&onsets(AudioFile::open(&path)), &expected, name);
    }
}

#[test]
fn words_have_a_player_s_times() {
    let (Some(engine), scratch) = (real_engine(), Scratch::new()) else { return };
    for name in ["late.mp4", "late.mkv", "-c:a ac3 @late.mov"] {
        let output = if name.contains('@') { name.into() } else { format!("@{name}") };
        let Some(path) =
            ffmpeg(&scratch, &format!("{PICTURE} -itsoffset 5 -i {KETTLE} -ar 48000 {output}"))
        else {
            return;
        };
        let starts = |path: &str| {
            Vec::from_iter(engine.transcribe_file(path).unwrap().words().map(|it| it.start))
        };
        assert_near(&starts(&path), &starts(&on_ffmpeg_s_timeline(&scratch, &path)), name);
    }
}

#[test]
fn a_file_that_ends_early_gets_a_warning_in_any_container() {
    let scratch = tones();
    for name in [
        "@a.flac",
        "@a.mp3",
        "@a.aiff",
        "@a.mka",
        "-movflags faststart @a.m4a",
        "-movflags empty_moov -frag_duration 1000000 @a.m4a",
        "-c:a aac @a.flv",
        "-c:a ac3 -ar 48000 @a.mka",
    ] {
        let Some(path) = ffmpeg(&scratch, &format!("-i @tones.wav {name}")) else { return };
        assert!(
            !run(&mut tiny(&["transcribe", &path])).success().stderr.contains("cut short"),
            "{name}"
        );
        let bytes = fs::read(&path).unwrap();
        fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
        let ran = run(&mut tiny(&["transcribe", &path, "--format", "json"])).success();
        assert!(
            ran.stderr.contains("cut short") && ran.json()[0]["duration"].as_f64() > Some(3.0),
            "{name}: {ran:?}"
        );
    }
}

#[test]
fn what_follows_a_damaged_spot_is_read_at_its_times_with_a_warning() {
    let scratch = tones();
    for name in ["@a.flac", "@a.opus", "@a.webm", "-c:a aac @a.mka"] {
        let Some(path) = ffmpeg(&scratch, &format!("-stream_loop 9 -i @tones.wav {name}")) else {
            return;
        };
        let (mut bytes, whole) = (fs::read(&path).unwrap(), onsets(AudioFile::open(&path)));
        let middle = bytes.len() / 2;
        bytes[middle..][..4096].fill(0);
        fs::write(&path, bytes).unwrap();
        let found = onsets(AudioFile::open(&path));
        assert_near(&found[found.len() - 20..], &whole[100..], name);
        assert!(
            run(&mut tiny(&["transcribe", &path])).success().stderr.contains("damaged"),
            "{name}"
        );
    }
}

/// A pipe is decoded packet by packet on the caller's thread.
#[test]
fn a_long_file_has_the_samples_of_a_pipe_although_many_threads_read_it() {
    fn samples(file: sayso::Result<AudioFile>) -> Vec<f32> {
        let (mut file, mut all) = (file.unwrap(), Vec::new());
        while let Some(samples) = file.read().unwrap() {
            all.extend_from_slice(samples);
        }
        all
    }
    let scratch = Scratch::new();
    let mut files = Vec::new();
    for options in [
        "@a.wav",
        "-ac 2 @a.flac",
        "-ar 44100 -ac 2 -q:a 9 @a.mp3",
        "-ar 24000 -ac 2 -b:a 8k @b.mp3",
        "-ar 48000 -c:a mp3 @a.mkv",
    ] {
        let arguments = format!("-stream_loop -1 -i {HARBOUR} -t 70 {options}");
        let Some(path) = ffmpeg(&scratch, &arguments) else { return };
        files.push(fs::read(path).unwrap());
    }
    let mut damaged = files[1].clone();
    damaged[files[1].len() / 10 * 9..][..100].fill(0);
    files.extend([damaged, files[2..4].concat(), files[1].repeat(2)]);
    for (index, bytes) in files.into_iter().enumerate() {
        let from_file = samples(AudioFile::open(scratch.write("long", &bytes)));
        let from_pipe = samples(AudioFile::from_reader("a pipe", std::io::Cursor::new(bytes)));
        assert!(from_file.len() > 69 * RATE && from_file == from_pipe, "file {index}");
    }

    // Many channels make the threads' shares short, and very many leave none.
    let mut rng = fastrand::Rng::with_seed(0);
    for channels in [20, 130] {
        let noise = Vec::from_iter((0..70_000 * channels).map(|_| rng.f32() - 0.5));
        let bytes = wav(&noise, channels, 8_000);
        let from_file = samples(AudioFile::open(scratch.write("wide", &bytes)));
        let pipe = AudioFile::from_reader("a pipe", std::io::Cursor::new(bytes));
        assert!(from_file.len() == 70_000 && from_file == samples(pipe), "{channels} channels");
    }
}
