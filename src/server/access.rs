//! Who may connect.

use std::net::IpAddr;
use std::sync::Arc;

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, SEC_WEBSOCKET_PROTOCOL};
use axum::http::{HeaderMap, HeaderName, Uri};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use subtle::ConstantTimeEq;

use super::accounts::Account;
use super::refusal::{Code, Refusal};
use super::rooms;
use super::tokens::Grant;
use crate::config::ServeConfig;

/// Browsers cannot set headers on a websocket. They offer one of these subprotocols and then the key, or one that
/// is the key after this prefix.
pub(super) const KEY_PROTOCOLS: [&str; 2] = ["token", "bearer"];
const OPENAI_KEY_PREFIX: &str = "openai-insecure-api-key.";

pub(super) struct Access {
    pub accounts: Vec<Arc<Account>>,
    has_keys: bool,
    has_public_rooms: bool,
}

/// Somebody who has been let in.
pub(super) struct Caller {
    pub account: Arc<Account>,
    /// The settings of a Realtime session, if a token has brought any.
    pub session: Option<Value>,
}

#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    Transcribe,
    /// To follow the room of this name.
    Watch(&'a str),
    /// To mint tokens, read the metrics or delete a talk, which a token may not.
    Operate,
}

impl Access {
    pub fn new(config: &ServeConfig) -> Self {
        Self {
            accounts: Account::all_of(config),
            has_keys: config.has_keys(),
            has_public_rooms: config.public_rooms,
        }
    }

    pub fn check(&self, headers: &HeaderMap, purpose: Purpose) -> Result<Caller, Refusal> {
        self.check_keys(&offered_keys(headers), purpose, "send `Authorization: Bearer KEY`")
    }

    pub fn check_viewer(&self, headers: &HeaderMap, room: &str) -> Result<(), Refusal> {
        match self.check(headers, Purpose::Watch(room)) {
            Err(refusal) if !self.has_public_rooms => Err(refusal),
            _ => Ok(()),
        }
    }

    /// Lets in a caller who has `given` a key or a token, or else tells them the `remedy`.
    pub fn check_keys(
        &self,
        given: &[Vec<u8>],
        purpose: Purpose,
        remedy: &str,
    ) -> Result<Caller, Refusal> {
        let mut pairs =
            given.iter().flat_map(|key| self.accounts.iter().map(move |own| (key, own)));
        let found = pairs.find_map(|(key, account)| {
            match bool::from(account.key.0.as_bytes().ct_eq(key)) {
                true => Some((account, None)),
                false => Grant::verify(key, &account.key).map(|grant| (account, Some(grant))),
            }
        });
        let (account, grant) =
            found.or((!self.has_keys).then(|| (&self.accounts[0], None))).ok_or_else(|| {
                Code::Unauthorized
                    .because(format_args!("the API key is missing or wrong; {remedy}"))
            })?;
        if self.has_keys {
            check_rights(account, grant.as_ref(), purpose)?;
        }
        account.requests.inc();
        Ok(Caller { account: account.clone(), session: grant.and_then(|grant| grant.session) })
    }
}

fn check_rights(account: &Account, grant: Option<&Grant>, purpose: Purpose) -> Result<(), Refusal> {
    if grant.is_some_and(Grant::has_expired) {
        return Err(Code::Unauthorized.because("the token has expired; get another"));
    }
    let problem = match (purpose, grant.and_then(|grant| grant.watch.as_ref())) {
        (Purpose::Watch(room), Some(own)) if rooms::checked_name(room)? != *own => {
            "this token is for another room"
        }
        (Purpose::Watch(_), None) if grant.is_some() => {
            "this token is for speaking; mint one with `watch`"
        }
        (Purpose::Watch(_), _) => return Ok(()),
        (_, room) if room.is_some() || !account.may_speak => "this key or token may only watch",
        (Purpose::Operate, _) if grant.is_some() => "this needs an API key, and not a token",
        _ => return Ok(()),
    };
    Err(Code::Forbidden.because(problem))
}

pub(super) fn offered_protocols(headers: &HeaderMap) -> impl Iterator<Item = &str> + Clone {
    let lines = Vec::from_iter(headers.get_all(SEC_WEBSOCKET_PROTOCOL));
    lines
        .into_iter()
        .filter_map(|line| line.to_str().ok())
        .flat_map(|line| line.split(','))
        .map(str::trim)
}

/// Returns whatever a request has where a key may be.
pub(super) fn offered_keys(headers: &HeaderMap) -> Vec<Vec<u8>> {
    let bearer = text(headers, AUTHORIZATION).and_then(|value| value.split_once(' '));
    let protocols = offered_protocols(headers);
    let after_name = protocols.clone().skip_while(|name| !KEY_PROTOCOLS.contains(name)).nth(1);
    let after_prefix = protocols.clone().find_map(|name| name.strip_prefix(OPENAI_KEY_PREFIX));
    let offered =
        after_name.into_iter().chain(after_prefix).map(|key| percent_decode_str(key).collect());
    bearer.map(|(_, key)| key.trim().as_bytes().to_vec()).into_iter().chain(offered).collect()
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
            && (is_address || page.host() == "localhost" || config.has_keys())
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
