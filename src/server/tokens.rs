//! Short-lived tokens, which stand in for the key that has minted them.
//!
//! A token holds its own rights, signed with that key. So the server stores nothing, every replica that
//! has the key accepts it, and it is void once the key is removed.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::Sha256;

use super::refusal::{Code, Refusal, json};
use crate::config::ApiKey;

/// OpenAI's client for browsers takes only a key that begins like this.
const PREFIX: &str = "ek_";
const LONGEST_LIFE_SECONDS: u32 = 86_400;
/// A token travels in a header, which proxies hold to 8 KB.
const MAX_TOKEN_BYTES: usize = 4096;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Grant {
    /// In seconds since 1970.
    pub expires_at: i64,
    /// If it has a room, it may only watch that one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watch: Option<String>,
    /// The settings that a session of `/v1/realtime` begins with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<Value>,
}

impl Grant {
    pub fn lasting(seconds: u32) -> Result<Self, Refusal> {
        if !(1..=LONGEST_LIFE_SECONDS).contains(&seconds) {
            return Err(Code::BadRequest
                .because(format_args!("a token lasts from 1 to {LONGEST_LIFE_SECONDS} seconds")));
        }
        Ok(Self {
            expires_at: Timestamp::now().as_second() + i64::from(seconds),
            ..Self::default()
        })
    }

    pub fn has_expired(&self) -> bool {
        Timestamp::now().as_second() > self.expires_at
    }

    pub fn sign(&self, key: &ApiKey) -> Result<String, Refusal> {
        let signed = format!("{PREFIX}{}", BASE64.encode(json(self).as_bytes()));
        let token =
            format!("{signed}.{}", BASE64.encode(mac(key, &signed).finalize().into_bytes()));
        Some(token).filter(|token| token.len() <= MAX_TOKEN_BYTES).ok_or_else(|| {
            Code::TooLarge
                .because("these settings do not fit into a token; send them in the session")
        })
    }

    /// Returns `None` unless the `token` was signed with this `key`.
    pub fn verify(token: &[u8], key: &ApiKey) -> Option<Self> {
        let token = str::from_utf8(token).ok().filter(|token| token.len() <= MAX_TOKEN_BYTES)?;
        let (signed, signature) = token.split_once('.')?;
        let content = signed.strip_prefix(PREFIX)?;
        mac(key, signed).verify_slice(&BASE64.decode(signature).ok()?).ok()?;
        serde_json::from_slice(&BASE64.decode(content).ok()?).ok()
    }
}

fn mac(key: &ApiKey, signed: &str) -> Hmac<Sha256> {
    Hmac::new_from_slice(key.0.as_bytes())
        .expect("a key of any length will do")
        .chain_update(signed)
}
