//! Certificates as people really make and save them.

use nameguard::store::Store;
use testkit::redis::{Cluster, Redis};

use crate::support::*;

async fn refusal(url: &str) -> String {
    connect(url).load("s").await.unwrap_err().to_string()
}

#[tokio::test]
async fn a_server_from_an_unknown_authority_is_not_trusted() {
    let (server, cluster) = tokio::join!(Redis::start_secured(), Cluster::start_secured());
    for url in [server.url(), cluster.url()] {
        let error = refusal(url.split('?').next().unwrap()).await;
        assert!(error.contains("name its authority with ca="), "{error}");
    }
}

#[tokio::test]
async fn a_certificate_for_another_name_is_not_trusted() {
    let server = Redis::start_secured().await;
    let error = refusal(&server.url().replace("127.0.0.1", "localhost")).await;
    assert!(error.contains("subjectAltName"), "{error}");
}

#[tokio::test]
async fn a_self_signed_authority_is_named_with_a_remedy_that_works() {
    let server = Redis::start_self_signed(true).await;
    let error = refusal(&server.url()).await;
    assert!(
        error.contains("ca.pem") && error.contains("CA:FALSE"),
        "{error}"
    );

    let server = Redis::start_self_signed(false).await;
    put(&connect(&server.url()), "s", "x").await;
}

#[tokio::test]
async fn a_version_1_client_certificate_is_named_with_its_remedy() {
    let server = Redis::start_secured().await;
    let url = server.url();
    let certificate = url.split(['=', '&']).nth(3).unwrap();
    std::fs::write(certificate, include_str!("version-1.pem")).unwrap();
    let error = refusal(&url).await;
    assert!(
        error.contains("cert.pem is a version 1") && error.contains("CA:FALSE"),
        "{error}"
    );
}

#[tokio::test]
async fn the_options_of_pythons_client_work() {
    let server = Redis::start_secured().await;
    let url = server
        .url()
        .replace("?ca=", "?ssl_cert_reqs=required&ssl_ca_certs=");
    let url = url
        .replace("&cert=", "&ssl_certfile=")
        .replace("&key=", "&ssl_keyfile=");
    put(&connect(&url), "s", "x").await;
}

#[tokio::test]
async fn an_authority_saved_on_windows_is_read_and_any_other_file_is_named() {
    let server = Redis::start_secured().await;
    let url = server.url();
    let authority = url.split(['=', '&']).nth(1).unwrap();
    let pem = std::fs::read_to_string(authority).unwrap();
    std::fs::write(authority, format!("\u{feff}{}", pem.replace('\n', "\r\n"))).unwrap();
    put(&connect(&url), "s", "x").await;

    let refusal = || try_connect(&url).unwrap_err().to_string();
    std::fs::write(authority, [0x30, 0x82]).unwrap();
    assert!(
        refusal().contains("ca.pem: it is not in PEM format"),
        "{}",
        refusal()
    );
    std::fs::remove_file(authority).unwrap();
    assert!(refusal().contains("ca.pem: No such file"), "{}", refusal());
}
