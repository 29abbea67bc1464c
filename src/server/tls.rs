//! HTTPS, from a certificate and its key.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::support::text_file;
use crate::{Error, Result};

/// The two may be one file.
pub(super) fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
    let unusable = |path: &Path, problem: &dyn Display| {
        Error::Config(format!("{} cannot be used for TLS: {problem}", path.display()))
    };
    let read = |path| text_file::read(path).map_err(|error| unusable(path, &error));
    let chain: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(read(certificate)?.as_bytes()).collect();
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain = chain.ok_or_else(|| unusable(certificate, &"it has no certificate in PEM"))?;
    let secret = PrivateKeyDer::from_pem_slice(read(key)?.as_bytes())
        .map_err(|_| unusable(key, &"it has no private key in PEM that is without a password"))?;
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, secret));
    let config = config.map_err(|error| {
        unusable(key, &format_args!("it does not fit {} ({error})", certificate.display()))
    })?;
    Ok(Arc::new(config).into())
}
