//! The certificate files that a URL names, and what to tell an operator when TLS rejects one.

use std::path::Path;

use redis::{ClientTlsConfig, TlsCertificates};

use super::url::Tls;
use crate::store::Error;

impl Tls {
    pub(super) fn read(&self) -> Result<TlsCertificates, Error> {
        // The `redis` crate takes no provider but the process's, and may panic without one.
        if rustls::crypto::CryptoProvider::get_default().is_none() {
            return Err(Error::new(
                "a rediss URL needs the program to choose its TLS provider first, \
                 with rustls::crypto::CryptoProvider::install_default",
            ));
        }
        let client_tls = match (&self.cert, &self.key) {
            (Some(cert), Some(key)) => Some(ClientTlsConfig {
                client_cert: read_pem(cert)?,
                client_key: read_pem(key)?,
            }),
            _ => None,
        };
        let root_cert = self.ca.as_deref().map(read_pem).transpose()?;
        Ok(TlsCertificates {
            client_tls,
            root_cert,
        })
    }

    /// The `redis` crate keeps only the text of a rustls error, so that is what tells them apart.
    pub(super) fn explain(&self, error: &str) -> Option<String> {
        const REISSUE: &str = "issue it again with the extensions basicConstraints=CA:FALSE and \
                               subjectAltName=DNS:HOST (or IP:ADDRESS)";
        let says = |text| error.contains(text);
        let trusted = self.ca.as_deref().map(Path::display);
        let trusted = trusted.map_or("the system's authorities".into(), |ca| ca.to_string());
        let own = self.cert.as_deref().map(Path::display);
        Some(match own.filter(|_| says("Unable to build client")) {
            Some(cert) if says("UnsupportedCertVersion") => format!(
                "{cert} is a version 1 certificate: issue it again with the extension \
                 basicConstraints=CA:FALSE, which makes it version 3"
            ),
            Some(cert) if says("KeyMismatch") => format!("key= is not the key of {cert}"),
            _ if says("UnsupportedCertVersion") => {
                format!("the server has a version 1 certificate: {REISSUE}")
            }
            _ if says("CaUsedAsEndEntity") => format!(
                "the server's certificate, checked against {trusted}, is marked as an authority \
                 (CA:TRUE, as `openssl req -x509` does): {REISSUE}"
            ),
            _ if says("not valid for name") => format!("{error}: {REISSUE}"),
            _ if says("UnknownIssuer") || says("BadSignature") => format!(
                "the server's certificate was not issued by {trusted}: name its authority with ca="
            ),
            _ => return None,
        })
    }
}

fn read_pem(path: &Path) -> Result<Vec<u8>, Error> {
    let fail = |cause: &dyn std::fmt::Display| {
        Error::new(format!("cannot read {}: {cause}", path.display()))
    };
    let file = std::fs::read(path).map_err(|error| fail(&error))?;
    // Starting at the first marker drops a byte order mark, which would hide the first section.
    let start = memchr::memmem::find(&file, b"-----BEGIN ");
    Ok(file[start.ok_or_else(|| fail(&"it is not in PEM format"))?..].to_vec())
}
