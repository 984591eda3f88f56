//! An HTTPS upstream.

use std::io;

use tempfile::NamedTempFile;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::ends::problem;
use crate::rig::Rig;
use crate::wire::Wire;

/// A self-signed certificate: its file, and a server that presents it.
fn identity(name: &str) -> (NamedTempFile, TlsAcceptor) {
    let (certificate, server) = testkit::tls::self_signed(name);
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, certificate).unwrap();
    (file, server)
}

async fn start(trusted: &NamedTempFile) -> Rig {
    Rig::start_with(
        "https://localhost",
        &[],
        &[("SSL_CERT_FILE", trusted.path())],
    )
    .await
}

async fn accept(rig: &Rig, server: &TlsAcceptor) -> io::Result<TlsStream<TcpStream>> {
    server.accept(rig.accept().await.0.into_inner()).await
}

#[tokio::test]
async fn an_upstream_that_the_roots_vouch_for_is_used() {
    let (certificate, server) = identity("localhost");
    let rig = start(&certificate).await;
    let mut caller = rig.dial().await;
    caller.get("/api/x").await;

    let stream = accept(&rig, &server).await.unwrap();
    assert_eq!(stream.get_ref().1.server_name(), Some("localhost"));
    let mut api = Wire::new(stream);
    api.head().await;
    let large = "x".repeat(1_000_000);
    let ((), (_, body)) = tokio::join!(api.answer(&large), caller.message());
    assert!(body == large);
}

#[tokio::test]
async fn a_virtual_host_is_sent_its_own_name_and_told_the_callers() {
    let (certificate, server) = identity("localhost");
    let rig = start(&certificate).await;
    for (from_the_front, told) in [("", "agenta"), ("X-Forwarded-Host: public\r\n", "public")] {
        let mut caller = rig.dial().await;
        let request = format!("GET /api/x HTTP/1.1\r\nHost: agenta\r\n{from_the_front}\r\n");
        caller.send(&request).await;

        let stream = accept(&rig, &server).await.unwrap();
        let port = stream.get_ref().0.local_addr().unwrap().port();
        let mut api = Wire::new(stream);
        let head = api.head().await;
        assert_eq!(head.all("host"), [format!("localhost:{port}")]);
        assert_eq!(head.all("x-forwarded-host"), [told]);
        api.send("HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
            .await;
        caller.head().await;
    }
}

#[tokio::test]
async fn an_unknown_or_misnamed_certificate_gets_no_request() {
    let (misnamed, misnamed_server) = identity("other.example");
    let (_, unknown_server) = identity("localhost");
    let rig = start(&misnamed).await;
    for server in [misnamed_server, unknown_server] {
        let mut caller = rig.dial().await;
        caller.get("/api/x").await;
        assert!(accept(&rig, &server).await.is_err());
        assert_eq!(problem(&mut caller, 502).await["code"], "api_unreachable");
    }
    let event = rig.gateway.event("a request got no answer").await;
    assert!(event.to_string().contains("certificate"), "{event}");
}
