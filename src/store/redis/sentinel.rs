//! Asking Sentinel which server is the primary.
//!
//! The `redis` crate's own client opens a new connection to the primary with every question,
//! which is too dear to do each second.

use futures_util::future::select_ok;
use redis::aio::MultiplexedConnection;
use redis::{ErrorKind, RedisResult};

use super::connection::Dialer;
use super::url::{Host, Login};

pub(super) struct Sentinels<'a> {
    dialer: &'a Dialer,
    service: &'a str,
    login: &'a Login,
    /// The one that answered last.
    known: Option<MultiplexedConnection>,
}

impl<'a> Sentinels<'a> {
    pub(super) fn new(dialer: &'a Dialer, service: &'a str, login: &'a Login) -> Self {
        Self {
            dialer,
            service,
            login,
            known: None,
        }
    }

    pub(super) async fn primary(&mut self) -> RedisResult<Host> {
        let (primary, sentinel) = match self.known.take() {
            Some(sentinel) => self.ask(sentinel).await?,
            None => {
                let this = &*self;
                let ask = |host| {
                    Box::pin(async move {
                        this.ask(this.dialer.connect(host, this.login, 0).await?)
                            .await
                    })
                };
                let first = select_ok(self.dialer.url.hosts.iter().map(ask)).await;
                // Otherwise it would read as the primary's own error.
                first
                    .map_err(|error| {
                        (
                            error.kind(),
                            "no sentinel named a primary",
                            error.to_string(),
                        )
                    })?
                    .0
            }
        };
        self.known = Some(sentinel);
        Ok(primary)
    }

    async fn ask(
        &self,
        mut sentinel: MultiplexedConnection,
    ) -> RedisResult<(Host, MultiplexedConnection)> {
        let address: Option<(String, u16)> = redis::cmd("SENTINEL")
            .arg("GET-MASTER-ADDR-BY-NAME")
            .arg(self.service)
            .query_async(&mut sentinel)
            .await?;
        let (name, port) = address.ok_or_else(|| {
            let kind = ErrorKind::MasterNameNotFoundBySentinel;
            (
                kind,
                "Sentinel knows no such service",
                self.service.to_owned(),
            )
        })?;
        Ok((Host { name, port }, sentinel))
    }
}
