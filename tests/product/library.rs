//! What a program that embeds sayso can do beyond one plain stream, each against the command line or
//! against that plain stream.

use std::cell::Cell;
use std::fs;
use std::io::{self, Read};
use std::time::Duration;

use sayso::{
    AudioFile, Cancellation, Config, Engine, Error, Event, Mode, PhraseList, Priority, Segment,
    Stream, StreamOptions, Transcript,
};

use crate::harness::*;

fn tiny_engine(change: impl FnOnce(&mut Config)) -> Engine {
    let mut config = tiny_config();
    change(&mut config);
    Engine::new(&config).unwrap()
}

fn options(mode: Mode, change: impl FnOnce(&mut StreamOptions)) -> StreamOptions {
    let mut options = StreamOptions::new(mode);
    change(&mut options);
    options
}

fn transcribe_with(engine: &Engine, options: &StreamOptions, samples: &[f32]) -> Transcript {
    let mut stream = engine.stream_with(options, RATE as u32).unwrap();
    stream.push(samples).unwrap();
    stream.finish().unwrap()
}

fn remaining(stream: &mut Stream) -> Vec<Event> {
    std::iter::from_fn(|| stream.wait_next().unwrap()).collect()
}

fn finals(events: Vec<Event>) -> Vec<Segment> {
    let segment = |event| if let Event::Final(segment) = event { Some(segment) } else { None };
    events.into_iter().filter_map(segment).collect()
}

#[test]
fn a_stream_s_options_give_what_the_same_configuration_gives() {
    let (scratch, samples, plain) = (Scratch::new(), two_sentences(), tiny_engine(|_| ()));
    let mut config = tiny_config();
    (config.endpoint_ms, config.nbest, config.search.lm_weight) = (3000, 3, 2.0);
    config.lm = Some(trained_lm(&scratch, "a bad cab\nfed a deaf elf\n").into());
    let resources = plain.load_resources(&config).unwrap();
    let own = options(Mode::File, |options| {
        (options.endpoint_ms, options.nbest) = (Some(3000), Some(3));
        options.phrases = Some(PhraseList::new(&resources, &["Cab:3"]).unwrap());
        options.resources = Some(resources.clone());
    });
    config.phrases = Some(scratch.write("phrases.txt", "Cab:3").into());
    let expected = transcribe(&Engine::new(&config).unwrap(), Mode::File, &samples);
    assert_eq!(transcribe_with(&plain, &own, &samples), expected);
    assert!(expected.segments.len() == 1 && expected.segments[0].alternatives.len() == 3);
    assert_eq!(transcribe(&plain, Mode::File, &samples).segments.len(), 2);
}

#[test]
fn priority_and_real_time_change_no_final() {
    let (engine, samples) = (tiny_engine(|_| ()), two_sentences());
    let expected = transcribe(&engine, Mode::Live, &samples);
    let changes: [fn(&mut StreamOptions); 2] =
        [|it| it.priority = Priority::Background, |it| it.real_time = true];
    for change in changes {
        assert_eq!(transcribe_with(&engine, &options(Mode::Live, change), &samples), expected);
    }
}

#[test]
fn an_option_that_cannot_be_met_is_a_clear_error() {
    let engine = tiny_engine(|_| ());
    let transducer =
        Engine::new(&Config::from_file(format!("{FORMATS}/transducer.yaml")).unwrap()).unwrap();
    let foreign_list = PhraseList::new(transducer.resources(), &["cab"]).unwrap();
    for (engine, options, cause) in [
        (&engine, options(Mode::File, |it| it.endpoint_ms = Some(5)), "endpoint_ms is 5"),
        (&engine, options(Mode::File, |it| it.nbest = Some(101)), "nbest is 101"),
        (&engine, options(Mode::File, |it| it.phrases = Some(foreign_list)), "for other resources"),
        (
            &engine,
            options(Mode::File, |it| it.resources = Some(transducer.resources().clone())),
            "for another model",
        ),
        (&transducer, options(Mode::File, |it| it.alignable = true), "need a CTC model"),
    ] {
        let error = engine.stream_with(&options, 16_000).unwrap_err();
        assert!(
            matches!(error, Error::Config { .. }) && error.to_string().contains(cause),
            "{error}"
        );
    }
    let mut stream = engine.stream(Mode::File, 8000).unwrap();
    assert!(
        stream
            .push_file(&mut AudioFile::open(KETTLE).unwrap())
            .unwrap_err()
            .to_string()
            .contains("16000 Hz")
    );
    assert!(stream.align("a").unwrap_err().to_string().contains("alignable"));
}

#[test]
fn events_can_be_read_after_the_end_even_from_a_snapshot_but_no_audio_can_follow() {
    let (engine, samples) = (tiny_engine(|_| ()), two_sentences());
    let expected = transcribe(&engine, Mode::Live, &samples);
    let mut stream = engine.stream(Mode::Live, RATE as u32).unwrap();
    stream.push(&samples).and_then(|()| stream.end()).and_then(|()| stream.end()).unwrap();
    let restored = engine.restore(&stream.snapshot().unwrap()).unwrap();
    for mut stream in [stream, restored] {
        assert!(stream.push(&[0.1]).unwrap_err().to_string().contains("after its end"));
        assert_eq!(Transcript::new(stream.duration(), finals(remaining(&mut stream))), expected);
    }
}

#[test]
fn many_async_streams_on_one_thread_give_the_finals_of_blocking_ones() {
    let (engine, samples) = (tiny_engine(|_| ()), two_sentences());
    let speak = async |packet_len: usize| {
        let own = options(Mode::Live, |it| {
            (it.real_time, it.partial_words) = (packet_len % 2 == 1, true)
        });
        let mut stream = engine.stream_with(&own, RATE as u32).unwrap().into_async();
        let (mut packets, mut events) = (samples.chunks(packet_len), Vec::new());
        let mut is_open = true;
        loop {
            tokio::select! {
                () = tokio::task::yield_now(), if is_open => match packets.next() {
                    Some(packet) => stream.push(packet).await.unwrap(),
                    None => is_open = stream.end().map(|()| false).unwrap(),
                },
                event = stream.next_event() => match event.unwrap() {
                    Some(event) => events.push(event),
                    None => return events,
                },
            }
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let all = runtime
        .block_on(futures_util::future::join_all([800, 4001, 16_000, 70_001, 200_000].map(speak)));
    let mut partials = 0;
    for event in all.iter().flatten() {
        let Event::Partial(partial) = event else { continue };
        assert!(
            partial.words.iter().map(|word| &word.word[..]).eq(partial.text.split_whitespace())
        );
        partials += 1;
    }
    let expected = transcribe(&engine, Mode::Live, &samples).segments;
    assert!(partials > 0 && all.into_iter().all(|events| finals(events) == expected));
}

#[test]
fn lost_audio_is_a_gap_between_the_finals_and_counts_in_later_times() {
    let (engine, speech) = (tiny_engine(|_| ()), clip(KETTLE));
    for real_time in [false, true] {
        let mut stream = engine
            .stream_with(&options(Mode::File, |it| it.real_time = real_time), RATE as u32)
            .unwrap();
        stream
            .push(&speech[..2 * RATE])
            .and_then(|()| stream.skip(Duration::from_secs(10), "a tunnel"))
            .unwrap();
        stream.push(&speech).and_then(|()| stream.end()).unwrap();
        let events = remaining(&mut stream);
        let [Event::Final(before), Event::Gap { start, end, reason, .. }, Event::Final(after)] =
            &events[..]
        else {
            panic!("{events:?}")
        };
        assert_eq!((*start, *end, &reason[..]), (2.0, 12.0, "a tunnel"));
        assert!(before.end <= 2.0 && after.start >= 12.0);
    }
}

#[test]
fn audio_from_any_reader_gives_the_subtitles_of_the_command_line() {
    /// It cannot seek, is not `Sync`, and gives a few bytes at a time.
    struct Trickle(Vec<u8>, Cell<usize>);
    impl Read for Trickle {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            let len = (&self.0[self.1.get()..]).take(7).read(out)?;
            self.1.update(|position| position + len);
            Ok(len)
        }
    }
    let audio =
        AudioFile::from_reader("a socket", Trickle(fs::read(HARBOUR).unwrap(), Cell::new(0)))
            .unwrap();
    let transcript =
        tiny_engine(|_| ()).transcribe(audio, &StreamOptions::new(Mode::File)).unwrap();
    for (format, text) in [("srt", transcript.to_srt()), ("vtt", transcript.to_vtt())] {
        assert!(text.contains("-->"));
        assert_eq!(text, run(&mut tiny(&["transcribe", HARBOUR, "--format", format])).stdout);
    }
    let error = AudioFile::from_reader("a socket", &b"no audio in this text"[..]).unwrap_err();
    assert!(error.to_string().starts_with("a socket: "), "{error}");
}

#[test]
fn many_files_come_in_their_order_and_cancelling_ends_the_work() {
    let (engine, cancellation) = (tiny_engine(|_| ()), Cancellation::default());
    let own = options(Mode::File, |it| it.cancellation = Some(cancellation.clone()));
    let submit = |path: &&str| engine.submit(AudioFile::open(path)?, &own);
    let (paths, mut results) = ([HARBOUR, "missing.wav", KETTLE, HARBOUR], Vec::new());
    let keep = |_: &&str, result: sayso::Result<_>| {
        results.push(result.ok());
        Ok(())
    };
    engine.transcribe_each(&paths, submit, keep).unwrap();
    assert_eq!(results, paths.map(|path| engine.transcribe_file(path).ok()));

    engine.transcribe_each(&[], submit, |path, _| panic!("{path} was never given")).unwrap();

    let (endless, mut taken) = (vec![HARBOUR; 100_000], 0);
    let stopped = engine.transcribe_each(&endless, submit, |_, _| {
        cancellation.cancel();
        taken += 1;
        Ok(())
    });
    assert!(matches!(stopped, Err(Error::Cancelled)) && taken < endless.len());
}

#[test]
fn an_alignment_finds_what_the_text_and_the_speech_lack() {
    let Some(engine) = real_engine() else { return };
    let align = |text| engine.align(AudioFile::open(KETTLE).unwrap(), text);
    let alignment = align("Please put the kettle on. Zebras jump quickly.").unwrap();
    assert!(alignment.spoken().text().starts_with("Please put the kettle on."));
    assert!(alignment.fit < Some(0.8) && align(KETTLE_TEXT).unwrap().fit > Some(0.9));
    assert_eq!(
        align("Please put the kettle on").unwrap().extra_speech[0].text,
        "before the guests arrive"
    );
    assert!(align(" ").unwrap_err().to_string().contains("no words"));
}

#[test]
fn each_model_says_what_it_writes_and_two_of_them_run_side_by_side() {
    let mut config = Config::default();
    let Some(model) = real_model("SAYSO_TEST_TRANSDUCER", "nvidia/parakeet-tdt-0.6b-v3") else {
        return;
    };
    config.model = model;
    let (Some(ctc), transducer) = (real_engine(), Engine::new(&config).unwrap()) else { return };
    let facts = |engine: &Engine| {
        let profile = engine.profile();
        (profile.languages().join(" "), profile.is_punctuated(), profile.can_align())
    };
    let european = "bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk";
    assert_eq!(
        [ctc, &transducer].map(facts),
        [("en".into(), false, true), (european.into(), true, false)]
    );

    let own = StreamOptions::new(Mode::Live);
    let streams = [ctc, &transducer]
        .map(|engine| engine.submit(AudioFile::open(KETTLE).unwrap(), &own).unwrap());
    let texts = streams.map(|stream| stream.finish().unwrap().text());
    assert_eq!(texts, [KETTLE_TEXT, "Please put the kettle on before the guests arrive."]);
}

#[test]
fn a_transducer_s_streams_can_have_different_languages_in_one_batch() {
    let mut config = Config::default();
    let Some(model) = real_model("SAYSO_TEST_TRANSDUCER", "nvidia/parakeet-tdt-0.6b-v3") else {
        return;
    };
    config.model = model;
    let engine = Engine::new(&config).unwrap();
    config.language = Some("uk".into());
    let ukrainian = engine.load_resources(&config).unwrap();
    let streams = [None, Some(&ukrainian), None, Some(&ukrainian)].map(|resources| {
        let own = options(Mode::File, |it| it.resources = resources.cloned());
        engine.submit(AudioFile::open(KETTLE).unwrap(), &own).unwrap()
    });
    let has_latin = |stream: Stream| {
        stream.finish().unwrap().text().contains(|it: char| it.is_ascii_alphabetic())
    };
    assert_eq!(streams.map(has_latin), [true, false, true, false]);
}
