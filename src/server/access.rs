//! Who may connect.

use std::net::IpAddr;

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, SEC_WEBSOCKET_PROTOCOL};
use axum::http::{HeaderMap, HeaderName, Uri};
use percent_encoding::percent_decode_str;
use subtle::ConstantTimeEq;

use super::refusal::{Code, Refusal};
use crate::config::ServeConfig;

/// Browsers cannot set headers on a websocket. They offer this subprotocol, and then the key.
pub(super) const KEY_PROTOCOL: &str = "token";

pub(super) fn check_key(config: &ServeConfig, headers: &HeaderMap) -> Result<(), Refusal> {
    let bearer = text(headers, AUTHORIZATION).and_then(|value| value.split_once(' '));
    let mut protocols =
        text(headers, SEC_WEBSOCKET_PROTOCOL).unwrap_or_default().split(',').map(str::trim);
    let offered = protocols.find(|&name| name == KEY_PROTOCOL).and(protocols.next());
    let given = [
        bearer.map(|(_, key)| key.trim().as_bytes().to_vec()),
        offered.map(|key| percent_decode_str(key).collect()),
    ];
    if config.api_keys.is_empty() || given.iter().flatten().any(|key| is_known(config, key)) {
        return Ok(());
    }
    Err(Code::Unauthorized
        .because("the API key is missing or wrong; send `Authorization: Bearer KEY`"))
}

pub(super) fn is_known(config: &ServeConfig, given: &[u8]) -> bool {
    config.api_keys.iter().any(|key| key.0.as_bytes().ct_eq(given).into())
}

/// A browser lets any page open a websocket to any host, and only reports the page's origin. So the
/// server must refuse foreign pages itself.
pub(super) fn check_origin(config: &ServeConfig, headers: &HeaderMap) -> Result<(), Refusal> {
    if !headers.contains_key(ORIGIN) {
        return Ok(());
    }
    let origin = text(headers, ORIGIN).unwrap_or_default();
    let is_listed = |listed: &String| listed.trim_end_matches('/').eq_ignore_ascii_case(origin);
    let is_own = |page: Uri| {
        let Some(page) = page.authority() else { return false };
        // Another site can point its own name at this machine (DNS rebinding). So a page that is
        // served under a name other than localhost is trusted only if keys are required.
        let is_address = page.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        text(headers, HOST).is_some_and(|host| page == host)
            && (is_address || page.host() == "localhost" || !config.api_keys.is_empty())
    };
    if config.allowed_origins.iter().any(is_listed) || origin.parse().is_ok_and(is_own) {
        return Ok(());
    }
    Err(Code::ForbiddenOrigin.because(format_args!(
        "pages of {origin} may not connect; add it to serve.allowed_origins"
    )))
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
