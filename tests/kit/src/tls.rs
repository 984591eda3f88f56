//! The server's side of an HTTPS upstream.

use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;

/// A self-signed certificate for this name or address, as PEM, and a server that presents it.
pub fn self_signed(name: &str) -> (String, TlsAcceptor) {
    let identity = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    let chain = vec![identity.cert.der().clone()];
    #[allow(deprecated)]
    let config = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(chain, identity.signing_key.into());
    (identity.cert.pem(), Arc::new(config.unwrap()).into())
}
