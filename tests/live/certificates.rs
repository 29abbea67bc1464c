//! Certificates for servers that speak TLS.

use crate::harness::*;

/// Returns the paths of a certificate for 127.0.0.1 that has signed itself, and of its key.
pub fn certificate(scratch: &Scratch, name: &str) -> Option<[String; 2]> {
    let files = ["crt", "key"].map(|kind| scratch.path(&format!("{name}.{kind}")));
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sayso \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let mut openssl = tool("openssl")?;
    run(openssl.args(request.split_whitespace()).args(["-out", &files[0], "-keyout", &files[1]]))
        .success();
    Some(files)
}
