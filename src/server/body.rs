//! The bodies of requests, other than uploads.

use axum::body::{Bytes, to_bytes};
use axum::extract::Request;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::Server;
use super::refusal::{Code, Refusal};
use crate::Word;

pub(super) async fn read(
    server: &Server,
    request: Request,
    max_bytes: usize,
) -> Result<Bytes, Refusal> {
    let body = timeout(server.config.idle_timeout(), to_bytes(request.into_body(), max_bytes));
    let body = body.await.map_err(|_| Refusal::idle(&server.config, "send the request again"))?;
    body.map_err(|_| {
        Code::TooLarge
            .because(format_args!("the request is broken or over {} KiB", max_bytes >> 10))
    })
}

pub(super) async fn read_json<T: DeserializeOwned>(
    server: &Server,
    request: Request,
    max_bytes: usize,
) -> Result<T, Refusal> {
    let body = read(server, request, max_bytes).await?;
    serde_json::from_slice(&body).map_err(|error| Code::BadRequest.because(error))
}

/// A client's word with a line break in it could pass for a cue or a row of its own.
pub(super) fn check_words<'a>(words: impl IntoIterator<Item = &'a Word>) -> Result<(), Refusal> {
    // A space that does not break is part of a word, as in the French "25 000".
    let is_break = |sign: char| sign.is_control() || " \u{2028}\u{2029}".contains(sign);
    let is_broken = |word: &Word| word.word.is_empty() || word.word.contains(is_break);
    if words.into_iter().any(is_broken) {
        return Err(Code::BadRequest.because("a word is empty or has a space; send each by itself"));
    }
    Ok(())
}
