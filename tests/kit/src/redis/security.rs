//! TLS from a private authority, and an ACL user for the gateway.

use std::fs;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

pub const USER: &str = "nameguard";
pub const PASSWORD: &str = "s3cret-of-the-store";
/// The least that the gateway needs, as the manual gives it.
pub const ACL_RULES: &str = "~nameguard:* +evalsha +eval +get +getrange +set +del +time +ping \
                             +select +scan +mget +cluster|slots +asking";

pub(super) const ADMIN_PASSWORD: &str = "s3cret-of-the-admin";

/// Holds `ca.pem`, and `cert.pem` with `key.pem`, which servers and clients both present.
#[derive(Clone)]
pub(super) struct Security(Arc<TempDir>);

impl Security {
    /// One certificate that is its own authority, and is marked as one or not.
    pub(super) fn self_signed(is_ca: IsCa) -> Self {
        let key = KeyPair::generate().unwrap();
        let mut subject = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        subject.is_ca = is_ca;
        let certificate = subject.self_signed(&key).unwrap().pem();
        Self::save(&certificate, &certificate, &key)
    }

    pub(super) fn new() -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority
            .distinguished_name
            .push(DnType::CommonName, "test authority");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let subject = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        let certificate = subject.signed_by(&key, &authority).unwrap();
        Self::save(&authority.pem(), &certificate.pem(), &key)
    }

    fn save(authority: &str, certificate: &str, key: &KeyPair) -> Self {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("ca.pem"), authority).unwrap();
        fs::write(directory.path().join("cert.pem"), certificate).unwrap();
        fs::write(directory.path().join("key.pem"), key.serialize_pem()).unwrap();
        Self(Arc::new(directory))
    }

    pub(super) fn config(&self, port: u16) -> String {
        let files = self.0.path().display();
        format!(
            "port 0\ntls-port {port}\ntls-replication yes\ntls-cluster yes\n\
             tls-ca-cert-file {files}/ca.pem\ntls-cert-file {files}/cert.pem\n\
             tls-key-file {files}/key.pem\nrequirepass {ADMIN_PASSWORD}\n\
             masterauth {ADMIN_PASSWORD}"
        )
    }

    pub(super) fn user() -> String {
        format!("user {USER} on >{PASSWORD} {ACL_RULES}")
    }

    pub(super) fn url(&self, topology: &str, rest: &str) -> String {
        let files = self.0.path().display();
        format!(
            "rediss{topology}://{USER}:{PASSWORD}@{rest}\
             ?ca={files}/ca.pem&cert={files}/cert.pem&key={files}/key.pem"
        )
    }

    pub(super) fn admin_login() -> String {
        format!("?pass={ADMIN_PASSWORD}")
    }
}
