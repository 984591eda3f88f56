//! Plays the parked rename without the gateway, then with it: `cargo run --example demo`.
//!
//! The API is the tests' stand-in for Agenta v0.113. The proxy, the guard and the store are real.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use nameguard::NameGuardLayer;
use nameguard::proxy::Proxy;
use nameguard::store::Embedded;
use serde_json::json;
use testkit::record::user_message;
use testkit::standin::StandIn;
use testkit::{Caller, Reply, client};
use tokio::net::TcpListener;
use tokio::time::sleep;
use tower::Layer;

const FIRST_MESSAGE: &str = "Create a file and run it";
const PERSONS_NAME: &str = "Q3 plan";
const AGENTS_NAME: &str = "file-create-test";
const ASKED_FOR_NAME: &str = "Q4 plan";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let api = StandIn::legacy();
    let server = api.serve();

    println!("Without nameguard");
    let direct = Session::new("direct", &api, server.addr);
    direct.play_the_parked_rename().await;
    ensure!(direct.name() == AGENTS_NAME, "the bug did not show");
    println!("  The person's name is lost.\n");

    println!("With nameguard");
    let data_dir = tempfile::tempdir()?;
    let guard = NameGuardLayer::new(Arc::new(Embedded::open(data_dir.path())?));
    let gateway = start_gateway(&guard, &server.url()).await?;
    let guarded = Session::new("guarded", &api, gateway);
    let refusal = guarded.play_the_parked_rename().await;
    ensure!(guarded.name() == PERSONS_NAME, "the name was lost");
    println!("  The person's name stays. The agent is told:");
    for key in ["message", "next_step"] {
        let sentence = &refusal.json()["detail"][key];
        println!("    {}", sentence.as_str().unwrap_or_default());
    }

    println!("\nThe refusal has the marker {}", refusal.marker());
    let retry = |name| {
        let arguments = json!({"name": name, "description": refusal.marker()});
        Caller::LEGACY_AGENT.edit(guarded.id, arguments)
    };
    guarded
        .step("The agent retries with it, unasked", retry(AGENTS_NAME))
        .await;
    ensure!(guarded.name() == PERSONS_NAME, "the name was lost");
    guarded
        .person_says(&format!("Rename this session to {ASKED_FOR_NAME}"))
        .await;
    guarded
        .step("The agent renames with the marker", retry(ASKED_FOR_NAME))
        .await;
    ensure!(guarded.name() == ASKED_FOR_NAME, "the agent was blocked");

    guard.drain().await;
    Ok(())
}

/// The layer around the proxy, on a free port.
async fn start_gateway(guard: &NameGuardLayer, upstream: &str) -> Result<SocketAddr> {
    let gateway = TowerToHyperService::new(guard.layer(Proxy::new(upstream.parse()?)?));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let socket = TokioIo::new(socket);
            tokio::spawn(http1::Builder::new().serve_connection(socket, gateway.clone()));
        }
    });
    Ok(address)
}

struct Session<'a> {
    id: &'a str,
    api: &'a StandIn,
    /// Where its callers send their requests.
    entrance: SocketAddr,
}

impl<'a> Session<'a> {
    fn new(id: &'a str, api: &'a StandIn, entrance: SocketAddr) -> Self {
        Self { id, api, entrance }
    }

    /// Every caller is as in v0.113: none says whether it is a person. Gives the agent's answer.
    async fn play_the_parked_rename(&self) -> Reply {
        let browser = |name| Caller::LEGACY_BROWSER.rename(self.id, name);
        self.step("The browser titles a new session", browser(FIRST_MESSAGE))
            .await;
        self.person_says(FIRST_MESSAGE).await;
        let parked = Caller::LEGACY_AGENT.rename(self.id, AGENTS_NAME);
        println!("  The agent's rename waits for approval");
        self.step("A person renames the session", browser(PERSONS_NAME))
            .await;
        self.step("The agent's stale rename runs", parked).await
    }

    /// A record's time counts milliseconds, so the message keeps clear of the steps around it.
    async fn person_says(&self, message: &str) {
        sleep(Duration::from_millis(10)).await;
        println!("  The person writes {message:?}");
        self.api.ingest(self.id, [user_message(message)]);
        sleep(Duration::from_millis(10)).await;
    }

    async fn step(&self, what: &str, request: client::Request) -> Reply {
        let reply = client::send(self.entrance, request).await;
        println!("  {what:<40} {}  name: {:?}", reply.status, self.name());
        reply
    }

    fn name(&self) -> String {
        self.api.name(self.id).unwrap_or_default()
    }
}
