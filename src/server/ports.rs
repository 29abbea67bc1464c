//! The ports that the server listens on.

use std::fmt::Display;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

use tokio::net::{TcpListener, TcpSocket};
use tracing::warn;

use crate::config::ServeConfig;
use crate::{Error, Result};

/// Room for all the clients of a replica that has stopped to arrive at once.
const BACKLOG: u32 = 4096;

pub(crate) struct Ports {
    pub http: TcpListener,
    pub wyoming: Option<TcpListener>,
}

impl Ports {
    /// Comes before the model is loaded, so that a wrong address fails at once.
    pub fn open(config: &ServeConfig) -> Result<Self> {
        // Each stream is a file, and the usual limit is 1,024.
        if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
            warn!("the limit on open files cannot be raised ({error})");
        }
        let lacks_http = (config.api_keys.is_empty() && !config.allow_unauthenticated)
            .then_some("set SAYSO_API_KEY, or give --allow-unauthenticated");
        let lacks_wyoming = (!config.wyoming_allow_remote)
            .then_some("Wyoming has no keys, so give --wyoming-allow-remote if that is meant");
        let wyoming = |address| listen(address, "--wyoming-bind", lacks_wyoming);
        Ok(Self {
            http: listen(&config.bind, "--bind", lacks_http)?,
            wyoming: config.wyoming_bind.as_deref().map(wyoming).transpose()?,
        })
    }
}

/// `lacks` is what the user must still do before other machines may connect.
fn listen(name: &str, flag: &str, lacks: Option<&str>) -> Result<TcpListener> {
    let unusable =
        |problem: &dyn Display| Error::Config(format!("cannot listen on {name}: {problem}"));
    let mut addresses = name.to_socket_addrs().into_iter().flatten();
    let address =
        addresses.next().ok_or_else(|| unusable(&format_args!("give {flag} as HOST:PORT")))?;
    if let Some(remedy) = lacks.filter(|_| !address.ip().is_loopback()) {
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
