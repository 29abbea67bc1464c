//! Accepts HTTP connections. `axum::serve` is not used, because it never closes a connection that
//! sends no request.

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Method};
use axum::middleware::map_response;
use axum::response::Response;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;
use tracing::debug;

use super::ports;
use super::tasks::TaskGroup;

/// Once the `group` stops, each connection ends after its request in progress.
pub(super) async fn accept(
    port: TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    idle: Duration,
    group: TaskGroup,
) {
    let router = router.layer(map_response(close_after_refusal));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(idle);
    while let Some(socket) = group.stopping.run_until_cancelled(ports::accept(&port)).await {
        let service = TowerToHyperService::new(router.clone());
        let (http, tls, stopping) = (http.clone(), tls.clone(), group.stopping.clone());
        group.tasks.spawn(async move {
            let socket = match tls {
                None => Either::Left(socket),
                Some(tls) => match stopping
                    .run_until_cancelled(timeout(idle, tls.accept(socket)))
                    .await
                {
                    Some(Ok(Ok(secured))) => Either::Right(Box::new(secured)),
                    Some(Ok(Err(error))) => return debug!("a TLS handshake has failed ({error})"),
                    _ => return,
                },
            };
            let connection = http.serve_connection(TokioIo::new(socket), service).with_upgrades();
            let mut connection = pin!(connection);
            if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                connection.await.ok();
            }
        });
    }
}

/// The body of a refused request may be left unread, which ends its connection. Without this
/// header, the client would send its next request on that dead connection.
async fn close_after_refusal(method: Method, mut response: Response) -> Response {
    if method == Method::POST && !response.status().is_success() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}
