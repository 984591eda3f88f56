//! Opens a socket to the upstream.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::lookup_host;
use tokio_rustls::TlsConnector;

use super::tcp;
use super::upstream::Upstream;

/// Covers name resolution, the TCP handshake and the TLS handshake.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// An HTTPS upstream was named, and there is no root certificate to check it against.
#[derive(Debug, thiserror::Error)]
#[error(
    "found no root certificate to check the HTTPS upstream against; \
     install ca-certificates, or point SSL_CERT_FILE at a PEM file"
)]
pub struct NoRoots(#[source] Option<rustls_native_certs::Error>);

pub(super) struct Connector {
    pub(super) upstream: Upstream,
    tls: Option<TlsConnector>,
}

impl Connector {
    pub(super) fn new(upstream: Upstream) -> Result<Self, NoRoots> {
        let tls = upstream.tls_name().map(|_| system_tls()).transpose()?;
        Ok(Self { upstream, tls })
    }

    /// Resolves the name afresh each time: a recreated container has a new address.
    pub(super) async fn connect(&self) -> io::Result<Socket> {
        let connect = async {
            let stream = tcp::connect(lookup_host(self.upstream.address()).await?).await?;
            tcp::tune(&stream)?;
            Ok(match self.tls.as_ref().zip(self.upstream.tls_name()) {
                Some((tls, name)) => Socket(Box::pin(tls.connect(name.clone(), stream).await?)),
                None => Socket(Box::pin(stream)),
            })
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connect).await?
    }
}

fn system_tls() -> Result<TlsConnector, NoRoots> {
    let mut found = rustls_native_certs::load_native_certs();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        return Err(NoRoots(found.errors.pop()));
    }
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds anywhere"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}

trait Transport: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Transport for T {}

/// A socket, plain or TLS, that reports a hang-up to its reader alone.
///
/// An upstream may answer before it has read the request, and close. The write that then fails
/// must not end the exchange, because the answer is still there to be read (RFC 9112, 9.5).
pub(super) struct Socket(Pin<Box<dyn Transport>>);

/// The hang-up also wakes the reader, which gets the answer or the end of the stream.
fn leave_hang_up_to_reader<T>(written: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
    use io::ErrorKind::{BrokenPipe, ConnectionReset};
    match written {
        Poll::Ready(Err(error)) if matches!(error.kind(), BrokenPipe | ConnectionReset) => {
            Poll::Pending
        }
        other => other,
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_read(cx, buf)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        leave_hang_up_to_reader(self.0.as_mut().poll_write(cx, buf))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        leave_hang_up_to_reader(self.0.as_mut().poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_shutdown(cx)
    }
}
