//! What the sockets on both sides of the proxy have in common.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::AsyncWrite;
use tokio::net::TcpStream;

/// No request has a time limit, so only these probes find a peer that has vanished.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(60))
    .with_interval(Duration::from_secs(10));

/// Up to this size, a copy and a `send` cost less than a `writev`.
const SMALL_WRITE: usize = 4096;

pub(crate) fn tune(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    SockRef::from(stream).set_tcp_keepalive(&KEEPALIVE)
}

/// A vectored write by the cheapest system call.
pub(crate) fn write_slices<S: AsyncWrite + ?Sized>(
    stream: Pin<&mut S>,
    cx: &mut Context<'_>,
    slices: &[IoSlice<'_>],
) -> Poll<io::Result<usize>> {
    if let [only] = slices {
        return stream.poll_write(cx, only);
    }
    let length = slices.iter().map(|slice| slice.len()).sum();
    if length > SMALL_WRITE {
        return stream.poll_write_vectored(cx, slices);
    }
    let mut joined = Vec::with_capacity(length);
    slices
        .iter()
        .for_each(|slice| joined.extend_from_slice(slice));
    stream.poll_write(cx, &joined)
}
