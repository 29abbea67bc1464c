//! Why the server turns a request away, in terms that every protocol can render.

use std::fmt::Display;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::ws::close_code;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tokio_tungstenite::tungstenite::Utf8Bytes;

use crate::Error;
use crate::config::ServeConfig;

/// The error that ends a stream or a request, as the client is told it.
#[derive(Debug, Serialize)]
#[serde(tag = "type", rename = "error")]
pub(super) struct Refusal {
    pub code: Code,
    pub message: String,
    /// When the server stops: the seconds of the stream's audio that its finals account for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transcribed_until: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Code {
    Unauthorized,
    Forbidden,
    ForbiddenOrigin,
    BadRequest,
    BadMessage,
    BadAudio,
    TooLarge,
    Idle,
    SlowReader,
    RoomTaken,
    CannotResume,
    KeyLimit,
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
        Refusal { code: self, message: message.to_string(), transcribed_until: None }
    }

    pub fn name(self) -> String {
        json(&self).trim_matches('"').into()
    }

    pub fn status(self) -> StatusCode {
        match self {
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden | Self::ForbiddenOrigin => StatusCode::FORBIDDEN,
            Self::KeyLimit => StatusCode::TOO_MANY_REQUESTS,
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
            Self::Overloaded | Self::KeyLimit => close_code::AGAIN,
            Self::ShuttingDown | Self::Suspended => close_code::RESTART,
            Self::Internal => close_code::ERROR,
            _ => close_code::POLICY,
        }
    }
}

impl Refusal {
    /// Gives the `code` to an error that the client caused. Any other error is internal.
    pub fn of(error: Error, code: Code) -> Self {
        match error {
            Error::Input { problem, .. } | Error::Config(problem) => code.because(problem),
            other => Code::Internal.because(other),
        }
    }

    /// Returns the message, with all that sayso's own protocol has further fields for.
    pub fn explanation(&self) -> String {
        let until = |time| format!(", and send the audio from {time:.2} s on");
        self.message.clone() + &self.transcribed_until.map(until).unwrap_or_default()
    }

    pub fn too_large(most: usize) -> Self {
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

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Code::BadRequest.because(rejection.body_text())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.code.status(), Json(self)).into_response()
    }
}
