//! Replays an exchange, after doing what was done to the real API off the record.

use bytes::Bytes;
use http::Response;
use http_body_util::{BodyExt, Full};
use testkit::standin::{Held, Kind, On, Server, StandIn, Transcripts};
use testkit::{Caller, Reply, client};
use tower::BoxError;

use crate::capture::Capture;

pub(crate) struct Stage {
    api: StandIn,
    server: Server,
    abandoned: Option<Held>,
}

impl Stage {
    pub(crate) fn new() -> Self {
        let api = StandIn::legacy();
        Self {
            server: api.serve(),
            api,
            abandoned: None,
        }
    }

    pub(crate) async fn replay(&mut self, capture: &Capture) -> Result<Reply, BoxError> {
        self.api.set_kind(match &*capture.server {
            "native" => Kind::Native,
            _ => Kind::Legacy,
        });
        self.prepare(&capture.label, capture.session()).await;
        if capture.label.starts_with("f SSE") {
            return self.watch(capture).await;
        }
        client::try_send(self.server.addr, capture.request()?).await
    }

    async fn prepare(&mut self, label: &str, session: &str) {
        let api = self.api.clone();
        let is = |start: &str| label.starts_with(start);
        match label {
            _ if is("a name/body") => api.write_around(session, "base"),
            "c present" => self.name(session, "Here").await,
            "e ingest message" => api.set_transcripts(Transcripts::Lagging),
            "e query" => api.set_transcripts(Transcripts::Prompt),
            _ if is("f late write: GET after the writer") => {
                self.name(session, "before").await;
                self.abandon(session, "X late").await;
            }
            _ if is("f overtake: Y") => self.abandon(session, "X abandoned").await,
            _ if is("f late write") || is("f overtake") => {
                self.abandoned.take().expect("a write").release();
            }
            _ if is("f write of the stored name") => {
                self.name(session, "X").await;
                api.next(On::write(), Held::overtaken);
            }
            "n long 120" => self.name(session, &"é".repeat(120)).await,
            "n long 121" => self.name(session, &"N".repeat(121)).await,
            "n quotes" => self.name(session, "a \"q\" é").await,
            "n person keeps filled title" => api.heartbeat(session, "Filled"),
            "n killed" => {
                self.name(session, "P").await;
                api.kill(session);
            }
            "n revived" => api.revive(session),
            "n hard-deleted" => api.delete(session),
            _ if is("n revision 0 refusal") => {
                let create = Caller::SCRIPT.edit(session, serde_json::json!({}));
                client::send(self.server.addr, create).await;
                api.heartbeat(session, "Filled");
                self.name(session, "Filled").await;
            }
            _ if is("n unprotected") => {}
            _ if (is("n ") || is("i native, v0.113")) && api.row(session).is_none() => {
                self.name(session, "P").await;
            }
            _ => {}
        }
    }

    async fn name(&self, session: &str, name: &str) {
        client::send(self.server.addr, Caller::PYTHON.rename(session, name)).await;
    }

    /// Starts a write, and hangs up while the API holds it.
    async fn abandon(&mut self, session: &str, name: &str) {
        let hold = self.api.hold(On::rename(name));
        let mut held = tokio::select! {
            held = hold.arrived() => held,
            () = self.name(session, name) => unreachable!("a held write has no answer"),
        };
        held.abandoned().await;
        self.abandoned = Some(held);
    }

    /// Reads as many events as the capture has, making the change that it shows.
    async fn watch(&self, capture: &Capture) -> Result<Reply, BoxError> {
        let captured = capture.reply()?.text();
        let response = client::open(self.server.addr, capture.request()?).await?;
        if let Some(rest) = captured.split(r#""id": ""#).nth(1) {
            let session = rest.split('"').next().unwrap_or_default();
            self.name(session, "Watched").await;
        }
        let (head, mut body) = response.into_parts();
        let mut stream = String::new();
        while stream.matches("data: ").count() < captured.matches("data: ").count() {
            let frame = body.frame().await.ok_or("the stream ended")??;
            stream += str::from_utf8(frame.data_ref().ok_or("trailers")?)?;
        }
        Reply::read(Response::from_parts(head, Full::<Bytes>::from(stream))).await
    }
}
