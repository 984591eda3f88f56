//! A caller's socket.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::activity::{Activity, Sequel};
use super::errors;
use crate::proxy::tcp;

/// How long a caller may go on sending after the gateway has had its last word.
const LINGER: Duration = Duration::from_secs(5);

/// Reports its traffic to an [`Activity`], and closes without losing the last answer.
pub(super) struct Socket {
    /// `None` only while dropping.
    stream: Option<TcpStream>,
    activity: Arc<Activity>,
}

impl Socket {
    pub(super) fn new(stream: TcpStream, activity: Arc<Activity>) -> Self {
        let stream = Some(stream);
        Self { stream, activity }
    }

    fn stream(&mut self) -> Pin<&mut TcpStream> {
        Pin::new(self.stream.as_mut().expect("the socket is open"))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if let Some(stream) = self.stream.take() {
            tokio::spawn(finish(stream, self.activity.take_sequel()));
        }
    }
}

async fn finish(mut stream: TcpStream, sequel: Option<Sequel>) -> io::Result<()> {
    let last_words = match sequel {
        Some(Sequel::Events(subscription)) => {
            subscription.relay(&mut stream).await?;
            Vec::new()
        }
        Some(Sequel::TooSlow) => errors::slow_head(),
        None => Vec::new(),
    };
    // Boxed, so that a subscription's task has no room set aside for it.
    Box::pin(timeout(LINGER, close(stream, last_words))).await?
}

/// Closing with input unread resets the connection, which can wipe an early answer before the
/// caller has read it. So stop writing, and read until the caller stops (RFC 9112, 9.6).
async fn close(mut stream: TcpStream, last_words: Vec<u8>) -> io::Result<()> {
    stream.write_all(&last_words).await?;
    stream.shutdown().await?;
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
    Ok(())
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(self.stream().poll_read(cx, buf))?;
        self.activity.note_input(buf.filled());
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.activity.note_output();
        self.stream().poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.activity.note_output();
        tcp::write_slices(self.stream(), cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        // hyper flushes when all it had is written, and lets go of a socket that fails.
        if self.activity.has_sequel() {
            return Poll::Ready(Err(io::Error::other("the socket is handed over")));
        }
        self.stream().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(cx)
    }
}
