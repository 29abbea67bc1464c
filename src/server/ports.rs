//! The ports that the server listens on.

use std::fmt::Display;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;
use tracing::warn;

use super::tls;
use crate::config::ServeConfig;
use crate::{Error, Result};

/// The listen queue is long, because all the clients of a replica that stops may arrive at once.
const BACKLOG: u32 = 4096;

/// The pause after an error such as running out of files.
const RETRY: Duration = Duration::from_secs(1);

pub(crate) struct Ports {
    pub http: TcpListener,
    /// Where that listens.
    pub address: SocketAddr,
    /// With it, that port speaks HTTPS.
    pub tls: Option<TlsAcceptor>,
    pub wyoming: Option<TcpListener>,
}

impl Ports {
    /// Call this before the model is loaded, so that a wrong address fails at once.
    pub fn open(config: &ServeConfig) -> Result<Self> {
        // Each connection takes a file descriptor, and the usual limit is 1,024.
        if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
            warn!("the limit on open files cannot be raised ({error})");
        }
        let http_remedy = (!config.has_keys() && !config.allow_unauthenticated)
            .then_some("set SAYSO_API_KEY, or give --allow-unauthenticated");
        let wyoming_remedy = (!config.wyoming_allow_remote)
            .then_some("Wyoming has no keys, so give --wyoming-allow-remote if that is meant");
        let wyoming = |address| listen(address, "--wyoming-bind", wyoming_remedy);
        let files = config.tls_certificate.as_ref().zip(config.tls_key.as_ref());
        let tls = files.map(|(certificate, key)| tls::acceptor(certificate, key)).transpose()?;
        let http = listen(&config.bind, "--bind", http_remedy)?;
        Ok(Self {
            address: http
                .local_addr()
                .map_err(|error| Error::Config(format!("{}: {error}", config.bind)))?,
            tls,
            http,
            wyoming: config.wyoming_bind.as_deref().map(wyoming).transpose()?,
        })
    }
}

/// Waits for the next connection, and logs whatever keeps it from being accepted.
pub(super) async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((connection, _)) => {
                // A partial is a small packet, which must not wait for the next.
                connection.set_nodelay(true).ok();
                return connection;
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                warn!(
                    "connections cannot be accepted ({error}); raise `ulimit -n` if files have run out"
                );
                sleep(RETRY).await;
            }
        }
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
    // A restart must not wait for old connections. On Windows it never does, and this option would let
    // two servers have one port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
