//! Callers that each send their next request when the last is answered, and check every answer.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join_all;
use http::header::{ACCEPT, HOST, USER_AGENT};
use http::{HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use testkit::PATIENCE;
use tokio::net::TcpStream;

/// What the callers ask for, and what they must get.
pub(crate) struct Work {
    /// Makes a request from the caller's number and the count of its earlier requests.
    pub(crate) request: Box<dyn Fn(usize, usize) -> Request<Full<Bytes>>>,
    pub(crate) status: u16,
    pub(crate) min_length: usize,
}

pub(crate) struct Callers(Vec<Caller>);

impl Callers {
    /// One connection each.
    pub(crate) async fn http1(to: SocketAddr, count: usize) -> Self {
        let mut callers = Vec::new();
        for _ in 0..count {
            let (sender, connection) = http1::handshake(connect(to).await).await.unwrap();
            tokio::spawn(connection);
            callers.push(Caller::new(Sender::Http1(sender)));
        }
        Self(callers)
    }

    /// All on one connection.
    pub(crate) async fn http2(to: SocketAddr, count: usize) -> Self {
        let handshake = http2::handshake(TokioExecutor::new(), connect(to).await);
        let (sender, connection) = handshake.await.unwrap();
        tokio::spawn(connection);
        Self(
            (0..count)
                .map(|_| Caller::new(Sender::Http2(sender.clone())))
                .collect(),
        )
    }

    pub(crate) async fn run_for(&mut self, time: Duration, work: &Work) -> Outcome {
        let end = Instant::now() + time;
        let run = self.run(work, |_| Instant::now() < end);
        tokio::time::timeout(time + PATIENCE, run)
            .await
            .expect("an answer to every request")
    }

    /// Each caller sends `count` requests.
    pub(crate) async fn run_each(&mut self, count: usize, work: &Work) -> Outcome {
        self.run(work, |done| done < count).await
    }

    async fn run(&mut self, work: &Work, goes_on: impl Fn(usize) -> bool) -> Outcome {
        let began = Instant::now();
        let callers = self.0.iter_mut().enumerate().map(async |(number, caller)| {
            let mut latencies = Vec::new();
            while goes_on(latencies.len()) {
                latencies.push(caller.exchange(number, work).await);
            }
            latencies
        });
        let latencies = join_all(callers).await.concat();
        Outcome {
            elapsed: began.elapsed(),
            latencies,
        }
    }
}

async fn connect(to: SocketAddr) -> TokioIo<TcpStream> {
    let stream = TcpStream::connect(to).await.unwrap();
    stream.set_nodelay(true).unwrap();
    TokioIo::new(stream)
}

struct Caller {
    sender: Sender,
    sent: usize,
}

impl Caller {
    fn new(sender: Sender) -> Self {
        Self { sender, sent: 0 }
    }

    async fn exchange(&mut self, number: usize, work: &Work) -> Duration {
        let mut request = (work.request)(number, self.sent);
        self.sent += 1;
        for (name, value) in [
            (HOST, "agenta"),
            (ACCEPT, "*/*"),
            (USER_AGENT, "benchmark/1.0"),
        ] {
            request
                .headers_mut()
                .insert(name, HeaderValue::from_static(value));
        }

        let began = Instant::now();
        let (head, mut body) = self
            .sender
            .send(request)
            .await
            .expect("an answer")
            .into_parts();
        assert_eq!(
            head.status,
            work.status,
            "{:?}",
            body.collect().await.map(|body| body.to_bytes())
        );
        let mut length = 0;
        while let Some(frame) = body.frame().await {
            length += frame
                .expect("a whole body")
                .data_ref()
                .map_or(0, Bytes::len);
        }
        assert!(length >= work.min_length, "a body of only {length} bytes");
        began.elapsed()
    }
}

enum Sender {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

impl Sender {
    async fn send(
        &mut self,
        mut request: Request<Full<Bytes>>,
    ) -> hyper::Result<Response<Incoming>> {
        match self {
            Self::Http1(sender) => {
                sender.ready().await?;
                sender.send_request(request).await
            }
            Self::Http2(sender) => {
                *request.uri_mut() = format!("http://agenta{}", request.uri()).parse().unwrap();
                sender.send_request(request).await
            }
        }
    }
}

pub(crate) struct Outcome {
    pub(crate) elapsed: Duration,
    latencies: Vec<Duration>,
}

impl Outcome {
    pub(crate) fn per_request(&self, total: f64) -> f64 {
        total / self.latencies.len() as f64
    }

    pub(crate) fn per_second(&self) -> f64 {
        self.latencies.len() as f64 / self.elapsed.as_secs_f64()
    }

    /// In microseconds.
    pub(crate) fn percentile(&mut self, percent: usize) -> f64 {
        let rank = self.latencies.len() * percent / 100;
        micros(*self.latencies.select_nth_unstable(rank).1)
    }
}

pub(crate) fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}
