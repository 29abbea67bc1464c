//! `POST /v1/subtitles`.

use serde_json::json;

use crate::harness::*;
use crate::server::*;

#[test]
fn a_transcript_that_is_not_made_of_finals_is_refused() {
    let (server, headers) = (Server::tiny(""), [("Content-Type", "application/json")]);
    let mut finals = offline(&[KETTLE]);
    let status = |format: &str, segments: &[_]| {
        let body = json!({"format": format, "duration": 4, "segments": segments});
        server.request("POST /v1/subtitles", &headers, &body.to_string()).0
    };
    assert_eq!(
        [status("srt", &finals), status("ctm", &finals), status("srt", &[json!({})])],
        [200, 400, 400]
    );
    finals[0]["words"][0]["word"] = "a\n\nb".into();
    assert_eq!(status("vtt", &finals), 400);
}
