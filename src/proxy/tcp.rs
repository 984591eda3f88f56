//! What the sockets on both sides of the proxy have in common.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio::time::sleep;

/// No request has a time limit, so only these probes find a peer that has vanished.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(60))
    .with_interval(Duration::from_secs(10));

/// How long an address has before the next is tried beside it (RFC 8305, 5).
const HEAD_START: Duration = Duration::from_millis(250);

/// Connects to whichever address answers first, so that one that drops packets costs little.
/// hyper-util's connector can do this too, but starts even its first attempt on a timer's tick.
pub(super) async fn connect(
    addresses: impl IntoIterator<Item = SocketAddr>,
) -> io::Result<TcpStream> {
    let mut untried = addresses.into_iter().peekable();
    let mut attempts = FuturesUnordered::new();
    let mut failure = io::Error::other("the name has no address");
    loop {
        attempts.extend(untried.next().map(TcpStream::connect));
        tokio::select! {
            attempt = attempts.next() => match attempt {
                Some(Ok(stream)) => return Ok(stream),
                Some(Err(error)) => failure = error,
                None => return Err(failure),
            },
            () = sleep(HEAD_START), if untried.peek().is_some() => {}
        }
    }
}

pub(crate) fn tune(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    SockRef::from(stream).set_tcp_keepalive(&KEEPALIVE)
}

// Other systems refuse a connection when the backlog is full.
#[cfg(all(test, target_os = "linux"))]
mod tests {
    use testkit::patiently;
    use tokio::net::{TcpListener, TcpSocket};

    use super::*;

    /// Until it listens, it refuses connections.
    fn bound() -> TcpSocket {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        socket
    }

    #[tokio::test]
    async fn an_address_that_drops_packets_or_refuses_does_not_hide_the_next() {
        let full = bound().listen(0).unwrap();
        let silent = full.local_addr().unwrap();
        let _backlog = TcpStream::connect(silent).await.unwrap();
        let closed = bound();
        let refusing = closed.local_addr().unwrap();
        let open = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let working = open.local_addr().unwrap();

        let addresses = [silent, refusing, silent, working];
        let stream = patiently("a connection", connect(addresses)).await;
        assert_eq!(stream.unwrap().peer_addr().unwrap(), working);

        let failure = connect([refusing, refusing]).await.unwrap_err();
        assert_eq!(failure.kind(), io::ErrorKind::ConnectionRefused);
    }
}
