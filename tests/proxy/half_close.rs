//! A caller that closes its sending side behind its request, as `nc` does.

use http_body_util::BodyExt;
use testkit::standin::StandIn;
use testkit::{Caller, Gateway};
use tokio::net::TcpStream;

use crate::wire::Wire;

#[tokio::test]
async fn its_rename_is_written_answered_and_logged() {
    let api = StandIn::legacy();
    let (server, data) = (api.serve(), tempfile::tempdir().unwrap());
    let args = [
        format!("--upstream={}", server.url()),
        format!("--data-dir={}", data.path().display()),
    ];
    let gateway = Gateway::start(env!("CARGO_BIN_EXE_nameguard"), args).await;

    let (head, body) = Caller::BROWSER.rename("s1", "Q3 plan").into_parts();
    let body = body.collect().await.unwrap().to_bytes();
    let mut request = format!("{} {} HTTP/1.1\r\nhost: a\r\n", head.method, head.uri);
    for (name, value) in &head.headers {
        request += &format!("{name}: {}\r\n", value.to_str().unwrap());
    }
    request += &format!("content-length: {}\r\n\r\n", body.len());

    let mut caller = Wire::new(TcpStream::connect(gateway.addr).await.unwrap());
    caller.send([request.as_bytes(), &body].concat()).await;
    caller.half_close().await;
    assert_eq!(caller.message().await.0.all("nameguard"), ["applied"]);
    assert_eq!(caller.rest().await, "");
    assert_eq!(api.name("s1").unwrap(), "Q3 plan");
    assert_eq!(gateway.event("verdict").await["verdict"], "applied");
}
