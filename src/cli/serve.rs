//! `sayso serve`

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use tokio::runtime::Runtime;
use tracing::info;

use super::interrupt;
use super::status::Status;
use crate::config::ApiKey;
use crate::server::{Ports, Server};
use crate::{Config, Error, Result};

/// The environment variable for an API key, which keeps the key out of files and process listings.
pub(super) const KEY_VARIABLE: &str = "SAYSO_API_KEY";

#[derive(clap::Args)]
#[command(
    after_help = "An address that other machines can reach needs a key, in SAYSO_API_KEY or serve.api_keys."
)]
pub(super) struct ServeArguments {
    /// Where to listen [default: 127.0.0.1:8750]
    #[arg(long, value_name = "HOST:PORT")]
    bind: Option<String>,
    /// Only the port of that address
    #[arg(long)]
    port: Option<u16>,
    /// Speak HTTPS with this certificate and its chain, in PEM
    #[arg(long, value_name = "FILE")]
    tls_certificate: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Let other machines connect without an API key
    #[arg(long)]
    allow_unauthenticated: bool,
    /// Also speak Wyoming, for Home Assistant, such as on 127.0.0.1:10300
    #[arg(long, value_name = "HOST:PORT")]
    wyoming_bind: Option<String>,
    /// Let other machines connect to that port, which has no keys
    #[arg(long)]
    wyoming_allow_remote: bool,
}

pub(super) fn run(mut config: Config, arguments: ServeArguments) -> Result<Status> {
    let serve = &mut config.commands.serve;
    serve.bind = arguments.bind.unwrap_or(serve.bind.clone());
    if let Some(port) = arguments.port {
        let has_port = |(_, own): &(&str, &str)| own.parse::<u16>().is_ok();
        let host =
            serve.bind.rsplit_once(':').filter(has_port).map_or(&serve.bind[..], |parts| parts.0);
        serve.bind = format!("{host}:{port}");
    }
    serve.tls_certificate = arguments.tls_certificate.or(serve.tls_certificate.take());
    serve.tls_key = arguments.tls_key.or(serve.tls_key.take());
    serve.allow_unauthenticated |= arguments.allow_unauthenticated;
    serve.wyoming_bind = arguments.wyoming_bind.or(serve.wyoming_bind.take());
    serve.wyoming_allow_remote |= arguments.wyoming_allow_remote;
    serve
        .api_keys
        .extend(env::var_os(KEY_VARIABLE).map(|key| ApiKey(key.to_string_lossy().trim().into())));
    serve.validate()?;

    let runtime = runtime()?;
    let served = runtime.block_on(async {
        let ports = Ports::open(&config.commands.serve)?;
        let (server, stop) = (Server::new(&config)?, interrupt::next().map_err(cannot_start)?);
        if let Some(wyoming) = &ports.wyoming {
            info!("speaking Wyoming on tcp://{}", wyoming.local_addr().map_err(cannot_start)?);
        }
        let scheme = if ports.tls.is_some() { "https" } else { "http" };
        info!("listening on {scheme}://{}, for {}", ports.address, server.describe());
        server.run(ports, async { _ = stop.await }).await
    });
    shut_down(runtime);
    served.map(|()| Status::Success)
}

/// Waits for the server's tasks to be dropped. The last of them frees the engine, which can crash if the
/// process is already unloading CUDA. The wait has a limit, because a task may be stuck on a file.
pub(super) fn shut_down(runtime: Runtime) {
    runtime.shutdown_timeout(Duration::from_secs(2));
}

pub(super) fn runtime() -> Result<Runtime> {
    Runtime::new().map_err(cannot_start)
}

pub(super) fn cannot_start(error: std::io::Error) -> Error {
    Error::Device(format!("the server cannot start ({error})"))
}
