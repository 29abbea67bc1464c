//! The messages of the websockets, other than the engine's own events.

use std::fmt::Display;

use axum::Json;
use axum::extract::ws::{Utf8Bytes, close_code};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::capture::Encoding;
use crate::config::ServeConfig;
use crate::hypothesis::LiveEvent;
use crate::units::SAMPLE_RATE;

/// The query of `/v1/stream`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StreamQuery {
    #[serde(default = "default_rate")]
    pub sample_rate: u32,
    #[serde(default)]
    pub encoding: Encoding,
    pub grammar: Option<String>,
    pub lm: Option<String>,
    pub room: Option<String>,
    #[serde(default)]
    pub resumable: bool,
    /// The token of a stream to go on with, whose own options then hold.
    pub resume: Option<String>,
    /// How many of its finals the client has.
    #[serde(default)]
    pub finals: u64,
}

fn default_rate() -> u32 {
    SAMPLE_RATE
}

/// A client's text message.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Command {
    Configure { phrases: Vec<String> },
    Flush,
    End,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Notice<'a> {
    Ready {
        sample_rate: u32,
        encoding: Encoding,
        received_bytes: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        token: Option<&'a str>,
    },
    #[serde(rename = "ready")]
    ReadyToView,
    /// Whether a room has one.
    Speaker {
        present: bool,
    },
    Warning {
        message: &'a str,
    },
    Done,
}

/// With the seconds of audio that it takes into account.
#[derive(Serialize)]
pub(super) struct Heard<'a> {
    #[serde(flatten)]
    pub event: &'a LiveEvent,
    pub heard: f64,
}

/// Why a stream or a request goes no further.
#[derive(Debug, Serialize)]
#[serde(tag = "type", rename = "error")]
pub(super) struct Refusal {
    pub code: Code,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Code {
    Unauthorized,
    ForbiddenOrigin,
    BadRequest,
    BadMessage,
    BadAudio,
    TooLarge,
    Idle,
    SlowReader,
    RoomTaken,
    CannotResume,
    Overloaded,
    ShuttingDown,
    Suspended,
    Internal,
}

pub(super) fn json(message: &impl Serialize) -> Utf8Bytes {
    serde_json::to_string(message).expect("messages have only string keys").into()
}

impl Code {
    pub fn because(self, message: impl Display) -> Refusal {
        Refusal { code: self, message: message.to_string() }
    }

    pub fn name(self) -> String {
        json(&self).trim_matches('"').into()
    }

    pub fn status(self) -> StatusCode {
        match self {
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::ForbiddenOrigin => StatusCode::FORBIDDEN,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Idle => StatusCode::REQUEST_TIMEOUT,
            Self::Overloaded | Self::ShuttingDown => StatusCode::SERVICE_UNAVAILABLE,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        }
    }

    pub fn close_code(self) -> u16 {
        match self {
            Self::TooLarge => close_code::SIZE,
            Self::Overloaded => close_code::AGAIN,
            Self::ShuttingDown | Self::Suspended => close_code::RESTART,
            Self::Internal => close_code::ERROR,
            _ => close_code::POLICY,
        }
    }
}

impl Refusal {
    /// `code` is for an error that is the client's.
    pub fn of(error: Error, code: Code) -> Self {
        match error {
            Error::Input { problem, .. } | Error::Config(problem) => code.because(problem),
            other => Code::Internal.because(other),
        }
    }

    pub fn too_large(config: &ServeConfig) -> Self {
        let most = config.max_message_bytes;
        Code::TooLarge.because(format_args!("a message is over {most} bytes; send it in parts"))
    }

    pub fn idle(config: &ServeConfig, remedy: &str) -> Self {
        Code::Idle.because(format_args!("nothing came for {} ms; {remedy}", config.idle_timeout_ms))
    }

    pub fn suspended() -> Self {
        Code::Suspended.because("the server is stopping; resume the stream at another")
    }

    pub fn shutting_down() -> Self {
        Code::ShuttingDown.because("the server is stopping; connect again")
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Code::Internal.because(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.code.status(), Json(self)).into_response()
    }
}
