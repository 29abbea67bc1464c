//! The address of a recording or a live stream on a network.

use std::fmt::{self, Display};

const SCHEMES: [&str; 6] = ["http", "https", "rtsp", "rtsps", "rtmp", "rtmps"];

/// It is shown without its password.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    scheme: &'static str,
    rest: String,
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://")?;
        let scheme = SCHEMES.into_iter().find(|own| own.eq_ignore_ascii_case(scheme))?;
        Some(Self { scheme, rest: rest.into() })
    }

    pub(super) fn scheme(&self) -> &str {
        self.scheme
    }

    pub(super) fn url(&self) -> String {
        format!("{}://{}", self.scheme, self.rest)
    }

    /// Returns the last part of its path, or else its host.
    pub fn file_name(&self) -> &str {
        let path = self.without_user().split(['?', '#']).next().unwrap_or_default();
        path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(self.scheme)
    }

    fn without_user(&self) -> &str {
        let host_end = self.rest.find('/').unwrap_or(self.rest.len());
        &self.rest[self.rest[..host_end].rfind('@').map_or(0, |at| at + 1)..]
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme, self.without_user())
    }
}
