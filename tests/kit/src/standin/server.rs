//! The stand-in on a loopback port.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use super::StandIn;
use crate::eventually;

/// Room for the benchmark's thousands of streams to connect at once.
const BACKLOG: u32 = 4096;

/// A listening stand-in, on the runtime that started it. Dropping it closes every connection.
#[must_use]
pub struct Server {
    pub addr: SocketAddr,
    task: JoinHandle<()>,
}

impl StandIn {
    /// Listens on a free port.
    pub fn serve(&self) -> Server {
        self.serve_on(0).expect("a free loopback port")
    }

    pub fn serve_on(&self, port: u16) -> io::Result<Server> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.set_nodelay(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
        let listener = socket.listen(BACKLOG)?;
        Ok(Server {
            addr: listener.local_addr()?,
            task: tokio::spawn(self.clone().accept(listener)),
        })
    }

    async fn accept(self, listener: TcpListener) {
        let mut connections = JoinSet::new();
        loop {
            let (socket, _) = listener.accept().await.expect("a free file descriptor");
            let service = TowerToHyperService::new(self.clone());
            connections.spawn(async move {
                let http = auto::Builder::new(TokioExecutor::new());
                // A reset is a fault that a test asked for, or a caller that hung up.
                let _ = http.serve_connection(TokioIo::new(socket), service).await;
            });
            while connections.try_join_next().is_some() {}
        }
    }
}

impl Server {
    /// For `--upstream`.
    pub fn url(&self) -> String {
        format!("http://{}", self.addr)
    }

    /// Returns once the port refuses connections.
    pub async fn stop(mut self) {
        self.task.abort();
        let _cancelled = (&mut self.task).await;
        // A process that another test is spawning shares the socket until its `exec`.
        let is_closed = async || TcpStream::connect(self.addr).await.is_err();
        eventually("the port to close", is_closed).await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}
