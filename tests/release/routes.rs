//! Every route of the server, with its parameters and JSON fields, and the Wyoming protocol.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::harness::*;
use crate::patterns::*;
use crate::process::PATIENCE;
use crate::server::{Client, Headers, Server, offline};

const KEY: &str = "a-key-for-tests";

struct Response {
    status: u16,
    /// The status line and the headers, in lower case.
    head: String,
    body: String,
}

impl Response {
    #[track_caller]
    fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    fn has_type(&self, kind: &str) -> bool {
        self.status == 200 && self.head.contains(&format!("content-type: {kind}"))
    }
}

fn request(server: &Server, method_and_path: &str, headers: Headers, body: &[u8]) -> Response {
    let mut connection = TcpStream::connect(&server.address).unwrap();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut head = format!("{method_and_path} HTTP/1.0\r\nContent-Length: {}\r\n", body.len());
    head.extend(headers.iter().flat_map(|&(name, value)| [name, ": ", value, "\r\n"]));
    connection.write_all(&[head.as_bytes(), b"\r\n", body].concat()).unwrap();
    let mut response = String::new();
    connection.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    Response { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.into() }
}

fn get(server: &Server, path: &str) -> Response {
    request(server, &format!("GET {path}"), &[], &[])
}

/// The server has a grammar called `orders`, which the clip is outside of, and a language model
/// called `words`.
fn server_with_vocabularies(settings: &str) -> Server {
    let scratch = Scratch::new();
    let (grammar, lm) = (scratch.write("a.txt", "a b"), trained_lm(&scratch, "a b\n"));
    Server::tiny(&format!("grammars: {{orders: {grammar}}}, lms: {{words: {lm}}}, {settings}"))
}

/// Returns the clip as 16-bit samples at 16 kHz.
fn pcm() -> Vec<u8> {
    clip(KETTLE).iter().flat_map(|sample| ((sample * 32768.0) as i16).to_le_bytes()).collect()
}

fn printed(format: &str) -> String {
    run(&mut tiny(&["transcribe", KETTLE, "--format", format])).success().stdout
}

fn file_text() -> String {
    printed("text").trim().into()
}

fn live_text() -> String {
    offline(&[KETTLE])[0]["text"].as_str().unwrap().into()
}

/// Returns the first word in capitals. As a phrase it comes out like that, which it never does
/// otherwise.
fn phrase_from(text: &str) -> String {
    text.split(' ').next().unwrap().to_uppercase()
}

#[track_caller]
fn assert_has_word(text: &Value, word: &str) {
    assert!(text.as_str().unwrap().split(' ').any(|own| own == word), "{word} is not in {text}");
}

fn error(code: &str) -> Value {
    json!({"type": "error", "code": code, "message": TEXT})
}

#[test]
fn the_page_its_files_and_the_probes_are_served() {
    let server = Server::tiny("");
    let scripts = "audio captions connection main speaker stream takes ui viewer worklet";
    let scripts = scripts.split(' ').map(|name| (format!("/page/{name}.js"), "text/javascript"));
    let others =
        [("/", "text/html"), ("/page/style.css", "text/css"), ("/page/icon.svg", "image/svg+xml")];
    for (path, kind) in scripts.chain(others.map(|(path, kind)| (path.into(), kind))) {
        let response = get(&server, &path);
        assert!(response.has_type(kind) && !response.body.is_empty(), "{path}");
    }
    assert_eq!(server.request("GET /healthz", &[], ""), (200, "ok\n".into()));
    assert_eq!(server.request("GET /readyz", &[], ""), (200, "ready\n".into()));
    assert_eq!(get(&server, "/no-such-route").status, 404);
}

#[test]
fn each_metric_is_reported() {
    let server = Server::tiny("max_streams: 3");
    let mut client = server.stream("");
    client.play(&clip(KETTLE));
    client.end();
    server.try_stream("no_such_parameter=1");
    get(&server, "/v1/models");
    server.wait_for_metric("streams", 0.0);

    let report = get(&server, "/metrics");
    assert!(report.has_type("application/openmetrics-text"));
    for start in [
        "streams 0\n",
        "max_streams 3\n",
        "channels ",
        "uploads 0\n",
        "viewers 0\n",
        "streams_opened_total 1\n",
        "finals_total 1\n",
        "overloads_total ",
        "resumes_total 0\n",
        "suspensions_total 0\n",
        "audio_seconds_total 2.",
        "errors_total{code=\"bad_request\"} 1\n",
        "requests_total{protocol=\"openai\"} 1\n",
        "step_delay_seconds_bucket{le=",
        "step_delay_seconds_count ",
        "step_delay_seconds_sum ",
    ] {
        assert!(report.body.contains(&format!("\nsayso_{start}")), "{start} in {}", report.body);
    }
}

#[test]
fn a_stream_gives_ready_partials_a_final_and_done() {
    let server = Server::tiny("");
    let mut client = server.connect("/v1/stream", &[]).unwrap();
    assert_matches(
        &client.next().unwrap(),
        json!({"type": "ready", "sample_rate": 16_000, "encoding": "s16le", "received_bytes": 0}),
    );
    client.send(pcm());
    let mut partial = partial_event();
    partial["heard"] = NUMBER.into();
    assert_matches(&client.next_of("partial"), partial);
    client.say(json!({"type": "flush"}));
    let segment = client.next_of("final");
    assert_matches(&segment, final_event());
    assert_eq!(segment["text"], live_text());
    client.say(json!({"type": "end"}));
    assert_matches(&json!(client.rest()), json!([{"type": "done"}]));
}

#[test]
fn a_stream_takes_each_encoding_a_rate_phrases_a_grammar_and_a_language_model() {
    let server = server_with_vocabularies("");
    for encoding in ["s16le", "f32le", "mulaw", "alaw"] {
        let ready = server.try_stream(&format!("encoding={encoding}&sample_rate=8000")).1;
        assert_matches(&ready, json!({"type": "ready", "encoding": encoding, "sample_rate": 8000}));
    }
    let finals_of = |mut client: Client| {
        client.play(&clip(HARBOUR));
        json!(client.end())
    };
    assert_matches(&finals_of(server.stream("grammar=orders")), json!([{"no_match": true}]));
    let (scratch, plain) = (Scratch::new(), offline(&[HARBOUR]));
    let expected = offline(&[HARBOUR, "--lm", &trained_lm(&scratch, "a b\n")]);
    assert_ne!(expected, plain);
    assert_matches(&finals_of(server.stream("lm=words")), json!(expected));

    let (mut client, phrase) = (server.stream(""), phrase_from(plain[0]["text"].as_str().unwrap()));
    client.say(json!({"type": "configure", "phrases": [phrase, "日本"]}));
    assert_matches(&client.next().unwrap(), json!({"type": "warning", "message": TEXT}));
    assert_has_word(&finals_of(client)[0]["text"], &phrase);
}

#[test]
fn a_stream_is_suspended_and_then_resumed_at_another_server() {
    let scratch = Scratch::new();
    let settings = format!("snapshot_dir: {}", scratch.path("snapshots"));
    let (old, new, samples) = (Server::tiny(&settings), Server::tiny(&settings), clip(KETTLE));
    let (mut client, ready) = old.try_stream("resumable=true");
    let (mut other, token) = (old.stream(""), ready["token"].as_str().unwrap());
    client.play(&samples);
    client.say(json!({"type": "flush"}));
    let first = client.next_of("final");
    old.process.signal("TERM");
    assert_matches(client.rest().last().unwrap(), error("suspended"));
    assert_matches(other.rest().last().unwrap(), error("shutting_down"));

    // The client says that it has no final, so the first is sent again.
    let (mut client, ready) = new.try_stream(&format!("resume={token}&finals=0"));
    assert_matches(&ready, json!({"type": "ready", "received_bytes": 4 * samples.len()}));
    assert_eq!(client.next_of("final"), first);
    let token = ready["token"].as_str().unwrap();
    assert!(new.stream(&format!("resume={token}&finals=1")).end().is_empty());
    assert_matches(&new.try_stream("resume=unknown").1, error("cannot_resume"));
}

#[test]
fn a_viewer_follows_the_speaker_of_a_room() {
    let server = Server::tiny("max_viewers: 1");
    let mut viewer = server.connect("/v1/rooms/hall", &[]).unwrap();
    assert_matches(&viewer.next().unwrap(), json!({"type": "ready"}));
    assert_matches(&viewer.next().unwrap(), json!({"type": "speaker", "present": false}));
    let mut second = server.connect("/v1/rooms/hall", &[]).unwrap();
    assert_matches(&second.next().unwrap(), error("overloaded"));

    let mut speaker = server.stream("room=hall");
    assert_matches(&viewer.next().unwrap(), json!({"type": "speaker", "present": true}));
    assert_matches(&server.try_stream("room=hall").1, error("room_taken"));
    speaker.play(&clip(KETTLE));
    assert_eq!(speaker.end(), [viewer.next_of("final")]);
}

#[test]
fn a_bad_message_or_one_over_a_limit_gets_its_code() {
    let server = Server::tiny("max_message_bytes: 1024, max_phrases: 1");
    assert_matches(&server.try_stream("sample_rate=1").1, error("bad_request"));
    let after = |send: fn(&mut Client)| {
        let mut client = server.stream("");
        send(&mut client);
        client.next().unwrap()
    };
    assert_matches(&after(|client| client.say(json!({"type": "other"}))), error("bad_message"));
    assert_matches(&after(|client| client.play(&[f32::NAN])), error("bad_audio"));
    assert_matches(&after(|client| client.play(&[0.0; 300])), error("too_large"));
    let too_many = after(|client| client.say(json!({"type": "configure", "phrases": ["a", "b"]})));
    assert_matches(&too_many, error("too_large"));

    let server = Server::tiny("max_streams: 1, max_upload_bytes: 1024");
    let upload = request(&server, "POST /v1/listen", &[], &[0; 1025]);
    assert_eq!(upload.json(413)["err_code"], "TOO_LARGE");
    let _first = server.stream("");
    assert_matches(&server.try_stream("").1, error("overloaded"));

    let server = Server::tiny("max_uploads: 0, idle_timeout_ms: 2000");
    assert_eq!(request(&server, "POST /v1/listen", &[], &[]).json(503)["err_code"], "OVERLOADED");
    assert_matches(&server.stream("").next().unwrap(), error("idle"));
}

#[test]
fn an_upload_waits_in_tmpdir() {
    let (scratch, mut command) = (Scratch::new(), tiny(&[]));
    command.env("TMPDIR", scratch.path("uploads"));
    let server = Server::start(command, "");
    let upload = || request(&server, "POST /v1/listen", &[], &wav(&[0.0; 100], 1, RATE as u32));
    assert_eq!(upload().json(500)["err_code"], "INTERNAL");
    fs::create_dir(scratch.path("uploads")).unwrap();
    assert_eq!(upload().json(200)["metadata"]["channels"], 1);
}

#[test]
fn a_key_is_taken_in_each_of_its_places_and_origins_are_checked() {
    let server = Server::tiny(&format!(
        "api_keys: [{KEY}], allowed_origins: ['https://example.com'], public_rooms: true"
    ));
    let [bearer, token, offer] = ["Bearer", "Token", "token,"].map(|kind| format!("{kind} {KEY}"));
    let first = |path, headers: Headers| server.connect(path, headers).unwrap().next().unwrap();
    assert_matches(&first("/v1/stream", &[]), error("unauthorized"));
    assert_eq!(first("/v1/stream", &[("Authorization", &bearer)])["type"], "ready");
    assert_eq!(first("/v1/stream", &[("Sec-WebSocket-Protocol", &offer)])["type"], "ready");
    assert_eq!(first("/v1/rooms/hall", &[])["type"], "ready");

    assert_matches(&get(&server, "/metrics").json(401), error("unauthorized"));
    assert_eq!(server.request("GET /metrics", &[("Authorization", &bearer)], "").0, 200);
    assert_eq!(server.connect("/v1/listen", &[]).err(), Some(401));
    assert!(server.connect("/v1/listen", &[("Authorization", &token)]).is_ok());
    assert_eq!(server.connect("/vosk", &[]).err(), Some(401));
    assert!(server.connect(&format!("/vosk?key={KEY}"), &[]).is_ok());

    let from = |origin| [("Authorization", &bearer[..]), ("Origin", origin)];
    assert_eq!(first("/v1/stream", &from("https://example.com"))["type"], "ready");
    let refused = request(&server, "POST /v1/subtitles", &from("https://example.org"), &[]);
    assert_matches(&refused.json(403), error("forbidden_origin"));
}

#[test]
fn subtitles_are_those_of_the_command_line() {
    let server = Server::tiny("");
    let record: Value = serde_json::from_str(&printed("json")).unwrap();
    for format in ["srt", "vtt"] {
        let body = json!({
            "format": format, "duration": record["duration"], "segments": record["segments"],
        });
        let headers = [("Content-Type", "application/json")];
        let response = server.request("POST /v1/subtitles", &headers, &body.to_string());
        assert_eq!(response, (200, printed(format)));
    }
}

/// Posts the clip to OpenAI's route, with the other fields of the form.
fn post_form(server: &Server, fields: &[(&str, &str)]) -> Response {
    let head = |name| format!("--boundary\r\nContent-Disposition: form-data; name=\"{name}\"");
    let mut form = String::new();
    form.extend(fields.iter().map(|&(name, value)| format!("{}\r\n\r\n{value}\r\n", head(name))));
    form += &format!("{}; filename=\"a.flac\"\r\n\r\n", head("file"));
    let body = [form.as_bytes(), &fs::read(KETTLE).unwrap(), b"\r\n--boundary--\r\n"].concat();
    let headers = [("Content-Type", "multipart/form-data; boundary=boundary")];
    request(server, "POST /v1/audio/transcriptions", &headers, &body)
}

#[test]
fn openai_s_models_are_listed_and_described() {
    let server = server_with_vocabularies("");
    let model = |id| json!({"id": id, "object": "model", "created": 0, "owned_by": "sayso"});
    assert_matches(
        &get(&server, "/v1/models").json(200),
        json!({"object": "list", "data": [model("tiny"), model("words"), model("orders")]}),
    );
    assert_matches(&get(&server, "/v1/models/any/name").json(200), model("any/name"));
}

#[test]
fn openai_s_transcriptions_come_in_each_format() {
    let (server, text) = (Server::tiny(""), file_text());
    let plain = json!({"text": text, "usage": {"type": "duration", "seconds": 3}});
    assert_matches(&post_form(&server, &[("model", "whisper-1")]).json(200), plain.clone());
    assert_matches(&post_form(&server, &[("response_format", "json")]).json(200), plain);
    for (format, kind) in [("text", "text/plain"), ("srt", "text/plain"), ("vtt", "text/vtt")] {
        let response = post_form(&server, &[("response_format", format)]);
        assert!(response.has_type(kind), "{}", response.head);
        assert_eq!(response.body, printed(format));
    }

    let fields = [("response_format", "verbose_json"), ("timestamp_granularities[]", "word")];
    let verbose = json!({
        "task": "transcribe", "language": "en", "duration": NUMBER, "text": text,
        "words": list_of(json!({"word": TEXT, "start": NUMBER, "end": NUMBER})),
        "segments": [{
            "id": 0, "start": NUMBER, "end": NUMBER, "text": text, "avg_logprob": NUMBER, "seek": 0,
            "tokens": [], "temperature": 0.0, "compression_ratio": 1.0, "no_speech_prob": 0.0,
        }],
    });
    assert_matches(&post_form(&server, &fields).json(200), verbose);

    let streamed = post_form(&server, &[("stream", "true")]);
    assert!(streamed.has_type("text/event-stream"));
    let events = streamed.body.lines().filter_map(|line| line.strip_prefix("data: "));
    assert_matches(
        &events.map(|event| serde_json::from_str::<Value>(event).unwrap()).collect(),
        json!([
            {"type": "transcript.text.delta", "delta": text},
            {"type": "transcript.text.done", "text": text},
        ]),
    );
}

#[test]
fn openai_s_other_fields_are_used_or_refused() {
    let (server, phrase) = (server_with_vocabularies(""), phrase_from(&file_text()));
    assert_eq!(post_form(&server, &[("model", "orders")]).json(200)["text"], "");
    let fields = [("keywords[]", &phrase[..]), ("language", "en"), ("languages[]", "en")];
    assert_has_word(&post_form(&server, &fields).json(200)["text"], &phrase);

    let refusal = json!({"error": {
        "message": TEXT, "type": "invalid_request_error", "param": null, "code": "bad_request",
    }});
    // The form has no file, since a refused request's body is left unread.
    for name in ["language", "languages", "known_speaker_references"] {
        let form = format!("--b\r\nContent-Disposition: form-data; name={name}\r\n\r\nde\r\n--b--");
        let headers = [("Content-Type", "multipart/form-data; boundary=b")];
        let response = request(&server, "POST /v1/audio/transcriptions", &headers, form.as_bytes());
        assert_matches(&response.json(400), refusal.clone());
        assert!(response.body.contains("language is de") || response.body.contains(name));
    }
}

fn deepgram_model() -> Value {
    json!({"name": "tiny", "version": env!("CARGO_PKG_VERSION"), "arch": "sayso"})
}

fn deepgram_metadata() -> Value {
    json!({
        "transaction_key": "deprecated", "request_id": TEXT, "created": TEXT, "sha256": TEXT,
        "duration": NUMBER, "channels": 1, "models": ["tiny"],
        "model_info": {"tiny": deepgram_model()},
    })
}

fn deepgram_alternative(text: &str) -> Value {
    json!({"transcript": text, "confidence": NUMBER, "words": list_of(word())})
}

#[test]
fn deepgram_s_file_route_takes_each_parameter() {
    let (server, text, file) =
        (server_with_vocabularies(""), file_text(), fs::read(KETTLE).unwrap());
    let post = |query: &str, body: &[u8]| {
        request(&server, &format!("POST /v1/listen?{query}"), &[], body).json(200)
    };
    let best = |query: &str| post(query, &file)["results"]["channels"][0]["alternatives"][0].take();

    let other = json!({"transcript": TEXT, "confidence": NUMBER, "words": []});
    let utterance = json!({
        "id": TEXT, "channel": 0, "start": NUMBER, "end": NUMBER, "transcript": text,
        "confidence": NUMBER, "words": list_of(word()),
    });
    let results = json!({
        "channels": [{"alternatives": [deepgram_alternative(&text), other]}],
        "utterances": [utterance],
    });
    assert_matches(
        &post("language=en&alternatives=2&utterances=true", &file),
        json!({"metadata": deepgram_metadata(), "results": results}),
    );
    assert_eq!(best("model=orders")["transcript"], "");
    let phrase = phrase_from(&text);
    for query in [
        format!("punctuate=true&keyterm={phrase}"),
        format!("smart_format=true&keywords={phrase}:2"),
    ] {
        let words = best(&query)["words"].take();
        // `smart_format` may end the sentence after it.
        let is_phrase = |word: &Value| {
            word["punctuated_word"].as_str().unwrap().trim_end_matches('.') == phrase
        };
        assert!(words.as_array().unwrap().iter().any(is_phrase), "{words}");
    }
    for encoding in ["flac", "opus", "ogg-opus"] {
        assert_eq!(best(&format!("encoding={encoding}"))["transcript"], text);
    }
    for (encoding, sample_bytes) in [("linear16", 2), ("linear32", 4), ("mulaw", 1), ("alaw", 1)] {
        let query = format!("encoding={encoding}&sample_rate=8000&channels=2&multichannel=true");
        assert_matches(
            &post(&query, &vec![0; 8000 * sample_bytes]),
            json!({"metadata": {"duration": 0.5, "channels": 2}, "results": {"channels": [{}, {}]}}),
        );
    }
}

#[test]
fn deepgram_s_unsupported_parameters_are_refused_by_name() {
    let server = Server::tiny("");
    let names = "callback custom_intent custom_topic detect_entities intents \
                 search sentiment summarize topics";
    // The last three are supported, but not with this value.
    for name in names.split(' ').chain(["language", "endpointing", "utterance_end_ms"]) {
        let response = request(&server, &format!("POST /v1/listen?{name}=de"), &[], &[]);
        let refusal = response.json(400);
        assert_matches(&refusal, json!({"err_code": "BAD_REQUEST", "request_id": TEXT}));
        assert!(refusal["err_msg"].as_str().unwrap().starts_with(name), "{refusal}");
        assert!(response.head.contains("dg-error: ") && response.head.contains("dg-request-id: "));
    }
}

#[test]
fn deepgram_s_websocket_gives_each_event() {
    let (server, text) = (Server::tiny(""), live_text());
    let path = "/v1/listen?encoding=linear16&sample_rate=16000&interim_results=true\
                &vad_events=true&endpointing=500&utterance_end_ms=1000";
    let mut client = server.connect(path, &[]).unwrap();
    client.say(json!({"type": "KeepAlive"}));
    // The silence follows the first interim result, which a final could otherwise replace.
    let mut events = Vec::<Value>::new();
    for (audio, awaited) in [(pcm(), "Results"), (vec![0; 6 * RATE], "UtteranceEnd")] {
        client.send(audio);
        while events.last().is_none_or(|event| event["type"] != awaited) {
            events.push(client.next().unwrap());
        }
    }
    client.say(json!({"type": "CloseStream"}));
    let mut metadata = deepgram_metadata();
    metadata["type"] = "Metadata".into();
    assert_matches(client.rest().last().unwrap(), metadata);

    let results = |is_final: bool, alternative: Value| {
        json!({
            "type": "Results", "channel_index": [0, 1], "start": NUMBER, "duration": NUMBER,
            "is_final": is_final, "speech_final": is_final, "from_finalize": false,
            "channel": {"alternatives": [alternative]},
            "metadata": {"request_id": TEXT, "model_uuid": "tiny", "model_info": deepgram_model()},
        })
    };
    for pattern in [
        json!({"type": "SpeechStarted", "channel": [0, 1], "timestamp": NUMBER}),
        results(false, deepgram_alternative(TEXT)),
        results(true, deepgram_alternative(TEXT)),
        json!({"type": "UtteranceEnd", "channel": [0, 1], "last_word_end": NUMBER}),
    ] {
        assert_any_matches(&events, pattern);
    }

    let path = "/v1/listen?encoding=linear16&sample_rate=16000&punctuate=true";
    let (mut client, phrase) = (server.connect(path, &[]).unwrap(), phrase_from(&text));
    client.say(json!({"type": "Configure", "keyterms": [phrase]}));
    assert_matches(
        &client.next().unwrap(),
        json!({"type": "ConfigureSuccess", "keyterms": [phrase], "request_id": TEXT}),
    );
    client.say(json!({"type": "Configure", "features": {"diarize": true}}));
    let failure = json!({
        "type": "ConfigureFailure", "code": "bad_request", "description": TEXT, "request_id": TEXT,
    });
    assert_matches(&client.next().unwrap(), failure);
    client.send(pcm());
    client.say(json!({"type": "Finalize"}));
    let finalized = client.next_of("Results");
    assert_eq!(finalized["from_finalize"], true);
    assert_has_word(&finalized["channel"]["alternatives"][0]["transcript"], &phrase);
    client.send("not JSON");
    let error = json!({"type": "Error", "variant": "bad_message", "description": TEXT});
    assert_matches(client.rest().last().unwrap(), error);

    let path = "/v1/listen?encoding=linear16&sample_rate=16000&channels=2&multichannel=true";
    let mut client = server.connect(path, &[]).unwrap();
    client.say(json!({"type": "Finalize", "channel": 1}));
    assert_eq!(client.next_of("Results")["channel_index"], json!([1, 2]));
}

#[test]
fn vosk_s_websocket_takes_each_setting_and_command() {
    let (server, text) = (server_with_vocabularies(""), live_text());
    let result = |mut config: Value, command: Value| {
        let mut client = server.connect("/vosk", &[("Sec-WebSocket-Protocol", "ws")]).unwrap();
        config["sample_rate"] = 16_000.into();
        client.say(json!({"config": config}));
        client.send(pcm());
        assert!(client.next().unwrap()["partial"].is_string());
        client.say(command);
        client.next().unwrap()
    };
    let with = |config| result(config, json!({"eof": 1}));
    let words = list_of(json!({"word": TEXT, "start": NUMBER, "end": NUMBER, "conf": NUMBER}));
    assert_matches(&with(json!({})), json!({"text": text, "result": words}));
    assert_eq!(result(json!({"words": 0}), json!({"reset": 1})), json!({"text": text}));
    assert_eq!(with(json!({"model": "orders"}))["text"], "");
    let phrase = phrase_from(&text);
    assert_has_word(&with(json!({"phrase_list": [phrase]}))["text"], &phrase);

    let words = list_of(json!({"word": TEXT, "start": NUMBER, "end": NUMBER}));
    let alternatives = json!({"alternatives": [
        {"text": text, "confidence": NUMBER, "result": words},
        {"text": TEXT, "confidence": NUMBER},
    ]});
    assert_matches(&with(json!({"max_alternatives": 2})), alternatives);
}

struct Wyoming(BufReader<TcpStream>);

impl Wyoming {
    fn send(&mut self, header: Value, rest: &[u8]) {
        self.0.get_mut().write_all(&[format!("{header}\n").as_bytes(), rest].concat()).unwrap();
    }

    /// Returns the data of the next event, which must be of the given type.
    #[track_caller]
    fn receive(&mut self, kind: &str) -> Value {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        let header: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(header["type"], kind);
        let mut data = vec![0; header["data_length"].as_u64().unwrap() as usize];
        self.0.read_exact(&mut data).unwrap();
        serde_json::from_slice(&data).unwrap()
    }

    /// `options` is the data of the `transcribe` event.
    fn transcribe(&mut self, options: Value) -> Value {
        let (format, audio) = (json!({"rate": 16_000, "width": 2, "channels": 1}), pcm());
        self.send(json!({"type": "transcribe", "data": options}), &[]);
        self.send(json!({"type": "audio-start", "data": format}), &[]);
        let format = format.to_string();
        let header = json!({
            "type": "audio-chunk", "data_length": format.len(), "payload_length": audio.len(),
        });
        self.send(header, &[format.as_bytes(), &audio].concat());
        self.send(json!({"type": "audio-stop"}), &[]);
        self.receive("transcript")["text"].take()
    }
}

#[test]
fn wyoming_answers_each_event() {
    let (server, text) = (server_with_vocabularies("wyoming_bind: '127.0.0.1:0'"), file_text());
    let connection = TcpStream::connect(server.wyoming_address()).unwrap();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut client = Wyoming(BufReader::new(connection));

    let artifact = |name: &str, field: &str, value: Value| {
        json!({
            "name": name, "description": TEXT, "version": env!("CARGO_PKG_VERSION"),
            "installed": true, "attribution": {"name": "sayso", "url": ""}, field: value,
        })
    };
    let models = ["tiny", "words", "orders"].map(|name| artifact(name, "languages", json!(["en"])));
    client.send(json!({"type": "describe"}), &[]);
    let program = artifact("sayso", "models", json!(models));
    assert_matches(&client.receive("info"), json!({"asr": [program]}));
    client.send(json!({"type": "ping", "data": {"text": "hello"}}), &[]);
    assert_matches(&client.receive("pong"), json!({"text": "hello"}));

    assert_eq!(client.transcribe(json!({"language": "en"})), text);
    assert_eq!(client.transcribe(json!({"name": "orders"})), "");
    let phrase = phrase_from(&text);
    for field in ["transcript_names", "transcript_terms"] {
        assert_has_word(&client.transcribe(json!({field: [phrase]})), &phrase);
    }
    client.send(json!({"type": "transcribe", "data": {"language": "de"}}), &[]);
    assert_matches(&client.receive("error"), json!({"text": TEXT, "code": "bad_request"}));
}
