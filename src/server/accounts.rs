//! What belongs to one API key: its rights, its limits and its usage.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;

use super::slots::Slots;
use crate::config::{ApiKey, NamedKey, ServeConfig};

pub(super) struct Account {
    /// Only a key that has a name has metrics.
    pub name: Option<String>,
    pub key: ApiKey,
    pub may_speak: bool,
    pub streams: Slots,
    pub uploads: Slots,
    pub requests: Counter,
    pub audio_seconds: Counter<f64, AtomicU64>,
}

impl Account {
    /// A server without keys has one account, which is everybody's.
    pub fn all_of(config: &ServeConfig) -> Vec<Arc<Self>> {
        if !config.has_keys() {
            return vec![Self::anonymous()];
        }
        let unnamed = config.api_keys.iter().map(|key| (None, unlimited(key.clone())));
        let named = config.keys.iter().map(|(name, key)| (Some(name.clone()), key.clone()));
        named.chain(unnamed).map(|(name, key)| Arc::new(Self::new(name, key))).collect()
    }

    /// Returns an account for callers who need no key.
    pub fn anonymous() -> Arc<Self> {
        Arc::new(Self::new(None, unlimited(ApiKey(String::new()))))
    }

    fn new(name: Option<String>, settings: NamedKey) -> Self {
        Self {
            name,
            key: settings.key,
            may_speak: !settings.watch_only,
            streams: Slots::of_key(settings.max_streams, "streams"),
            uploads: Slots::of_key(settings.max_uploads, "uploads"),
            requests: Counter::default(),
            audio_seconds: Counter::default(),
        }
    }
}

fn unlimited(key: ApiKey) -> NamedKey {
    NamedKey { key, max_streams: None, max_uploads: None, watch_only: false }
}
