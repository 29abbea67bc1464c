//! The server's settings.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::limits::{MAX_PHRASES, within};
use crate::support::paths;
use crate::{Error, Result};

const SHORTEST_KEY: usize = 8;

/// The settings under the key `serve`. `config/defaults.yaml` describes each field.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ServeConfig {
    pub models: Vec<String>,
    pub bind: String,
    pub tls_certificate: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub wyoming_bind: Option<String>,
    pub wyoming_allow_remote: bool,
    pub api_keys: Vec<ApiKey>,
    pub keys: BTreeMap<String, NamedKey>,
    pub allow_unauthenticated: bool,
    pub allowed_origins: Vec<String>,
    pub public_rooms: bool,
    pub grammars: BTreeMap<String, PathBuf>,
    pub lms: BTreeMap<String, PathBuf>,
    pub snapshot_dir: Option<PathBuf>,
    pub room_lifetime_ms: u64,
    pub max_room_bytes: usize,
    pub max_streams: usize,
    pub max_viewers: usize,
    pub max_message_bytes: usize,
    pub max_uploads: usize,
    pub max_upload_bytes: u64,
    pub max_phrases: usize,
    pub max_delay_ms: u64,
    pub idle_timeout_ms: u64,
    pub park_after_ms: u64,
    pub resume_timeout_ms: u64,
    pub shutdown_timeout_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NamedKey {
    pub key: ApiKey,
    pub max_streams: Option<usize>,
    pub max_uploads: Option<usize>,
    #[serde(default)]
    pub watch_only: bool,
}

/// A secret key. Its `Debug` form is a placeholder, so that it stays out of logs.
#[derive(Clone, PartialEq, Deserialize)]
pub(crate) struct ApiKey(pub String);

impl fmt::Debug for ApiKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(a key)")
    }
}

impl Default for ServeConfig {
    fn default() -> Self {
        Self {
            models: Vec::new(),
            bind: "127.0.0.1:8750".into(),
            tls_certificate: None,
            tls_key: None,
            wyoming_bind: None,
            wyoming_allow_remote: false,
            api_keys: Vec::new(),
            keys: BTreeMap::new(),
            allow_unauthenticated: false,
            allowed_origins: Vec::new(),
            public_rooms: false,
            grammars: BTreeMap::new(),
            lms: BTreeMap::new(),
            snapshot_dir: None,
            room_lifetime_ms: 21_600_000,
            max_room_bytes: 16_000_000,
            max_streams: 0,
            max_viewers: 10_000,
            max_message_bytes: 1 << 20,
            max_uploads: 32,
            max_upload_bytes: 500_000_000,
            max_phrases: 2000,
            max_delay_ms: 3000,
            idle_timeout_ms: 60_000,
            park_after_ms: 20_000,
            resume_timeout_ms: 60_000,
            shutdown_timeout_ms: 25_000,
        }
    }
}

impl ServeConfig {
    pub(super) fn resolve_paths(&mut self, folder: &Path) {
        let files = self.grammars.values_mut().chain(self.lms.values_mut());
        files
            .chain(
                [&mut self.snapshot_dir, &mut self.tls_certificate, &mut self.tls_key]
                    .into_iter()
                    .flatten(),
            )
            .for_each(|path| *path = folder.join(paths::with_home(path)));
        for model in &mut self.models {
            let beside = folder.join(paths::with_home(model.as_ref()));
            if !model.is_empty() && beside.is_dir() {
                *model = beside.to_string_lossy().into_owned();
            }
        }
    }

    pub fn has_keys(&self) -> bool {
        !(self.api_keys.is_empty() && self.keys.is_empty())
    }

    pub fn idle_timeout(&self) -> Duration {
        Duration::from_millis(self.idle_timeout_ms)
    }

    pub fn validate(&self) -> Result<()> {
        const DAY_MS: u64 = 86_400_000;
        within("serve.max_streams", self.max_streams, 0..=1_000_000)?;
        within("serve.max_viewers", self.max_viewers, 0..=1_000_000)?;
        within("serve.max_message_bytes", self.max_message_bytes, 1024..=64 << 20)?;
        within("serve.max_uploads", self.max_uploads, 0..=1024)?;
        within("serve.max_upload_bytes", self.max_upload_bytes, 1024..=1 << 40)?;
        within("serve.max_room_bytes", self.max_room_bytes, 1024..=1 << 30)?;
        within("serve.room_lifetime_ms", self.room_lifetime_ms, 2000..=365 * DAY_MS)?;
        within("serve.max_phrases", self.max_phrases, 0..=MAX_PHRASES)?;
        within("serve.max_delay_ms", self.max_delay_ms, 100..=DAY_MS)?;
        within("serve.idle_timeout_ms", self.idle_timeout_ms, 100..=DAY_MS)?;
        within("serve.park_after_ms", self.park_after_ms, 100..=DAY_MS)?;
        within("serve.resume_timeout_ms", self.resume_timeout_ms, 100..=DAY_MS)?;
        within("serve.shutdown_timeout_ms", self.shutdown_timeout_ms, 100..=DAY_MS)?;

        if self.tls_certificate.is_some() != self.tls_key.is_some() {
            return Err(Error::Config("TLS needs both tls_certificate and tls_key".into()));
        }
        self.validate_keys()?;
        let is_origin = |origin: &&String| {
            let host = origin.split_once("://").map(|(_, host)| host.trim_end_matches('/'));
            host.is_some_and(|host| !host.is_empty() && !host.contains(['/', '*']))
        };
        match self.allowed_origins.iter().find(|origin| !is_origin(origin)) {
            Some(origin) => Err(Error::Config(format!(
                "serve.allowed_origins has `{origin}`; write each like https://example.com:8443"
            ))),
            None => Ok(()),
        }
    }

    fn validate_keys(&self) -> Result<()> {
        let is_key = |ApiKey(key): &ApiKey| {
            key.len() >= SHORTEST_KEY && key.bytes().all(|byte| byte.is_ascii_graphic())
        };
        if !self.api_keys.iter().chain(self.keys.values().map(|named| &named.key)).all(is_key) {
            return Err(Error::Config(format!(
                "an API key must be {SHORTEST_KEY} or more ASCII characters without spaces; \
                 make one with `openssl rand -hex 24`"
            )));
        }
        for (name, NamedKey { key, max_streams, max_uploads, .. }) in &self.keys {
            let wrong = |problem| Err(Error::Config(format!("serve.keys has `{name}`, {problem}")));
            // A name is written into the metrics.
            if name.is_empty()
                || !name.chars().all(|it| it.is_alphanumeric() || "-_. ".contains(it))
            {
                return wrong("but a name may have only letters, digits, spaces, -, _ and .");
            }
            let is_shared = self.keys.iter().any(|(other, its)| other != name && its.key == *key);
            if is_shared || self.api_keys.contains(key) {
                return wrong("whose key is given twice; give each name its own");
            }
            for (what, most) in [("max_streams", max_streams), ("max_uploads", max_uploads)] {
                within(format!("serve.keys.{name}.{what}"), most.unwrap_or(0), 0..=1_000_000)?;
            }
        }
        Ok(())
    }
}
