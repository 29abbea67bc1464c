//! The ports that the server listens on.

use std::fmt::Display;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

use tokio::net::{TcpListener, TcpSocket};
use tracing::warn;

use crate::config::ServeConfig;
use crate::{Error, Result};

/// The listen queue is long, because all the clients of a replica that stops may arrive at once.
const BACKLOG: u32 = 4096;

pub(crate) struct Ports {
    pub http: TcpListener,
    pub wyoming: Option<TcpListener>,
}

impl Ports {
    /// Call this before the model is loaded, so that a wrong address fails at once.
    pub fn open(config: &ServeConfig) -> Result<Self> {
        // Each connection takes a file descriptor, and the usual limit is 1,024.
        if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
            warn!("the limit on open files cannot be raised ({error})");
        }
        let http_remedy = (config.api_keys.is_empty() && !config.allow_unauthenticated)
            .then_some("set SAYSO_API_KEY, or give --allow-unauthenticated");
        let wyoming_remedy = (!config.wyoming_allow_remote)
            .then_some("Wyoming has no keys, so give --wyoming-allow-remote if that is meant");
        let wyoming = |address| listen(address, "--wyoming-bind", wyoming_remedy);
        Ok(Self {
            http: listen(&config.bind, "--bind", http_remedy)?,
            wyoming: config.wyoming_bind.as_deref().map(wyoming).transpose()?,
        })
    }
}

/// `remote_remedy` says what the user must still do before other machines may connect, if anything.
fn listen(name: &str, flag: &str, remote_remedy: Option<&str>) -> Result<TcpListener> {
    let unusable =
        |problem: &dyn Display| Error::Config(format!("cannot listen on {name}: {problem}"));
    let mut addresses = name.to_socket_addrs().into_iter().flatten();
    let address =
        addresses.next().ok_or_else(|| unusable(&format_args!("give {flag} as HOST:PORT")))?;
    if let Some(remedy) = remote_remedy.filter(|_| !address.ip().is_loopback()) {
        return Err(unusable(&format_args!("other machines could connect; {remedy}")));
    }
    bind(address).map_err(|error| unusable(&format_args!("{error}; give another with {flag}")))
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
