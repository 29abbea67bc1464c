//! The handshake that turns a request into a [`Socket`]. That of axum is not used, because a socket needs the
//! bare connection.

use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::header::SEC_WEBSOCKET_PROTOCOL;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Request};
use axum::response::Response;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use super::access::{KEY_PROTOCOLS, offered_protocols};
use super::refusal::{Code, Refusal};
use super::socket::Socket;
use super::tasks::TaskGroup;
use crate::config::ServeConfig;

pub(super) struct SocketUpgrade {
    response: Response,
    connection: OnUpgrade,
    protocols: Vec<String>,
}

impl<S: Sync> FromRequestParts<S> for SocketUpgrade {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let response =
            create_response_with_body(&Request::from_parts(parts.clone(), ()), Body::empty);
        let (response, connection) =
            response.ok().zip(parts.extensions.remove()).ok_or_else(|| {
                Code::BadRequest
                    .because("this is a websocket; a proxy must pass on the headers of its upgrade")
            })?;
        Ok(Self {
            response,
            connection,
            protocols: offered_protocols(&parts.headers).map(String::from).collect(),
        })
    }
}

impl SocketUpgrade {
    /// Lets `serve` have the socket, in a task of the `group`. It agrees to the first of the protocol's own
    /// `subprotocols` that is offered, or else to one that carries a browser's key.
    pub fn accept<F: Future<Output = ()> + Send>(
        mut self,
        config: &ServeConfig,
        group: &TaskGroup,
        subprotocols: &[&'static str],
        serve: impl FnOnce(Socket) -> F + Send + 'static,
    ) -> Response {
        let is_offered = |name: &&&str| self.protocols.iter().any(|offered| offered == **name);
        if let Some(name) = subprotocols.iter().chain(&KEY_PROTOCOLS).find(is_offered) {
            self.response
                .headers_mut()
                .insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(name));
        }
        let (max_message_bytes, max_waiting_bytes) =
            (config.max_message_bytes, config.max_upload_bytes);
        group.tasks.spawn(async move {
            if let Ok(connection) = self.connection.await {
                serve(
                    Socket::new(TokioIo::new(connection), max_message_bytes, max_waiting_bytes)
                        .await,
                )
                .await;
            }
        });
        self.response
    }
}
