//! A caller's socket.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::activity::Activity;

/// How long a caller may go on sending after the gateway has had its last word, and may pause.
const LINGER: Duration = Duration::from_secs(30);
const LINGER_PAUSE: Duration = Duration::from_secs(5);
/// Up to this size, a copy and a `send` cost less than a `writev`.
const SMALL_WRITE: usize = 4096;

/// Reports its traffic to an [`Activity`]. hyper and the service get clones, and the server keeps
/// one to watch and to close.
#[derive(Clone)]
pub(super) struct Socket {
    pub(super) activity: Arc<Activity>,
    stream: Arc<Mutex<TcpStream>>,
}

impl Socket {
    pub(super) fn new(stream: TcpStream) -> Self {
        Self {
            activity: Arc::default(),
            stream: Arc::new(Mutex::new(stream)),
        }
    }

    /// Ready once the caller has closed its sending side, and all that it sent has been read.
    pub(super) fn poll_end_of_input(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match ready!(self.stream().poll_peek(cx, &mut ReadBuf::new(&mut [0])))? {
            0 => Poll::Ready(Ok(())),
            _ => Poll::Pending,
        }
    }

    /// From here on only hyper's shutdown, which follows a whole answer, closes it cleanly.
    pub(super) fn reset_unless_shut_down(&self) {
        let _ = self.stream().set_zero_linger();
    }

    /// Closing with input unread resets the connection, which can wipe an early answer before the
    /// caller has read it. So stop writing, and read until the caller stops (RFC 9112, 9.6).
    pub(super) async fn close(self, last_words: &[u8]) -> io::Result<()> {
        // Another clone lives on in a WebSocket's tunnel.
        let Some(mut stream) = Arc::into_inner(self.stream).map(Mutex::into_inner) else {
            return Ok(());
        };
        if stream.linger()?.is_some() {
            return Ok(());
        }
        let close = async {
            stream.write_all(last_words).await?;
            stream.shutdown().await?;
            let mut unwanted = vec![0; 8192];
            while timeout(LINGER_PAUSE, stream.read(&mut unwanted)).await?? > 0 {}
            Ok(())
        };
        timeout(LINGER, close).await?
    }

    fn stream(&self) -> Pin<MutexGuard<'_, TcpStream>> {
        Pin::new(self.stream.lock())
    }

    fn noted(&self, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if written.is_ready() {
            self.activity.note_output();
        }
        written
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(self.stream().as_mut().poll_read(cx, buf))?;
        self.activity.note_input(buf.filled());
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.noted(self.stream().as_mut().poll_write(cx, buf))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let length = bufs.iter().map(|buf| buf.len()).sum();
        match bufs {
            [only] => self.poll_write(cx, only),
            _ if length <= SMALL_WRITE => {
                let mut joined = Vec::with_capacity(length);
                bufs.iter().for_each(|buf| joined.extend_from_slice(buf));
                self.poll_write(cx, &joined)
            }
            _ => self.noted(self.stream().as_mut().poll_write_vectored(cx, bufs)),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// TCP has nothing to flush.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        SockRef::from(&*self.stream()).set_linger(None)?;
        self.stream().as_mut().poll_shutdown(cx)
    }
}
