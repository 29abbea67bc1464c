//! The caption page. The routes under `/page/` are its own, and may change in any release.

mod file;
mod setup;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::routing::{get, post};
use axum::{Extension, Router};

use super::Server;

macro_rules! scripts {
    ($($name:literal),*) => {
        &[$((
            concat!("/page/", $name, ".js"),
            "text/javascript; charset=utf-8",
            include_str!(concat!("web/", $name, ".js")),
        )),*]
    };
}

/// Each has its path, its type and its content.
type Assets = &'static [(&'static str, &'static str, &'static str)];

const DOCUMENTS: Assets = &[
    ("/", "text/html; charset=utf-8", include_str!("web/index.html")),
    ("/page/style.css", "text/css; charset=utf-8", include_str!("web/style.css")),
    ("/page/icon.svg", "image/svg+xml", include_str!("web/icon.svg")),
];
const SCRIPTS: Assets = scripts![
    "audio",
    "captions",
    "connection",
    "downloads",
    "editor",
    "file",
    "kept-audio",
    "live",
    "main",
    "overlay",
    "scroll",
    "offer",
    "phrases",
    "settings",
    "sharing",
    "speaker",
    "store",
    "stream",
    "take",
    "takes",
    "ui",
    "view",
    "viewer",
    "worklet"
];
/// The QR code and an opened file's sound are blobs.
const POLICY: &str = "default-src 'self'; img-src 'self' blob:; media-src blob:; base-uri 'none'; \
    frame-ancestors 'none'";

/// The server listens at that `address`.
pub(super) fn router(address: SocketAddr) -> Router<Arc<Server>> {
    let router = Router::new()
        .route("/page/server", get(setup::describe_server).layer(Extension(address)))
        .route("/page/room", get(setup::describe_room))
        .route("/page/phrases", post(setup::check_phrases))
        .route("/page/qr", post(setup::qr_code))
        .route(
            "/page/file",
            get(file::check).post(file::transcribe).layer(DefaultBodyLimit::disable()),
        );
    DOCUMENTS.iter().chain(SCRIPTS).fold(router, |router, &(path, kind, content)| {
        let headers = [
            (CONTENT_TYPE, kind),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (REFERRER_POLICY, "same-origin"),
            (CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get((headers, content)))
    })
}
