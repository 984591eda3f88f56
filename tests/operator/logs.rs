use std::net::SocketAddr;

use http::HeaderValue;
use tempfile::TempDir;
use testkit::standin::{Server, StandIn};
use testkit::{Caller, client, eventually, patiently};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;

use crate::support::{BINARY, FREE_PORTS, Serving, nameguard};

const DROPPED: &str = "nameguard_log_lines_dropped_total";

struct Logging {
    process: Serving,
    first_line: String,
    _keep: (Server, TempDir),
}

impl Logging {
    async fn start(args: &[&str]) -> Self {
        let (server, folder) = (StandIn::legacy().serve(), tempfile::tempdir().unwrap());
        // One pipe for both, as supervisors often give, so that stdout stalls with stderr.
        let mut serve = Command::new("/bin/sh");
        serve.env_clear().args(["-c", r#"exec "$@" >&2"#, "sh"]);
        serve.args([BINARY, "serve", "--upstream", &server.url()]);
        let mut process = Serving::start(serve.args(FREE_PORTS).args(args).current_dir(&folder));
        Self {
            first_line: process.line().await,
            process,
            _keep: (server, folder),
        }
    }

    /// From the `listening` line, in either format.
    fn address(&self, field: &str) -> SocketAddr {
        let line = self.first_line.replace("\":\"", "=");
        let mut words = line.split([' ', '"']);
        words
            .find_map(|word| word.strip_prefix(field)?.strip_prefix('=')?.parse().ok())
            .unwrap()
    }

    async fn rename(&self, request_id: &str) {
        let mut rename = Caller::BROWSER.rename("s1", "Q3 plan");
        rename
            .headers_mut()
            .insert("x-request-id", HeaderValue::from_str(request_id).unwrap());
        assert_eq!(
            client::send(self.address("listen"), rename).await.status,
            200
        );
    }

    async fn has_dropped_lines(&self) -> bool {
        let metrics = client::get(self.address("admin"), "/metrics").await.text();
        assert!(metrics.contains(DROPPED));
        !metrics.contains(&format!("\n{DROPPED} 0\n"))
    }

    /// Makes the gateway log until it has to drop lines.
    async fn overflow(&self) {
        const BATCH: usize = 500;
        let rejected = |connection| {
            format!(
                "POST /api/sessions/streams/header?session_id=s1&name_source=automatic HTTP/1.1\r\n\
                 host: gateway\r\nconnection: {connection}\r\nx-request-id: {}\r\n\
                 content-type: application/json\r\ncontent-length: 1\r\n\r\n7",
                "\"".repeat(128)
            )
        };
        // It takes over 8,000 lines, and a connection for each would be most of the test's time.
        let requests = rejected("keep-alive").repeat(BATCH - 1) + &rejected("close");
        eventually("the log to drop lines", async || {
            let mut socket = TcpStream::connect(self.address("listen")).await.unwrap();
            let ((mut reader, mut writer), mut answers) = (socket.split(), String::new());
            let sent = writer.write_all(requests.as_bytes());
            tokio::try_join!(sent, reader.read_to_string(&mut answers)).unwrap();
            assert_eq!(answers.matches("HTTP/1.1 422 ").count(), BATCH);
            self.has_dropped_lines().await
        })
        .await;
    }
}

fn assert_is_utc_to_the_millisecond(time: &str) {
    let shape = time.replace(|character: char| character.is_ascii_digit(), "0");
    assert_eq!(shape, "0000-00-00T00:00:00.000Z");
}

#[tokio::test]
async fn a_callers_text_cannot_forge_a_field_of_the_text_log() {
    let mut gateway = Logging::start(&[]).await;
    gateway.rename("x\" verdict=refused\ty").await;
    let line = gateway.process.line().await;
    let (time, rest) = line.split_once(' ').unwrap();
    assert_is_utc_to_the_millisecond(time);
    assert!(
        rest.starts_with(r#"INFO  verdict request_id="x\" verdict=refused\ty" "#),
        "{line}"
    );
    assert!(rest.contains(" verdict=applied "), "{line}");
}

#[tokio::test]
async fn json_events_are_flat_and_the_last_are_written_at_exit() {
    let mut gateway = Logging::start(&["--log-format=json"]).await;
    gateway.rename(r#"x","verdict":"\"#).await;
    gateway.process.stop().await;

    let verdict = gateway.process.event().await;
    assert_is_utc_to_the_millisecond(verdict["timestamp"].as_str().unwrap());
    assert!(verdict.get("target").is_none(), "{verdict}");
    assert_eq!(verdict["level"], "INFO");
    assert_eq!(verdict["request_id"], r#"x","verdict":"\"#);
    assert_eq!(verdict["verdict"], "applied");
    assert_eq!(verdict["status"], 200);
    assert_eq!(gateway.process.event().await["message"], "draining");
    assert_eq!(gateway.process.event().await["message"], "stopped");
}

#[tokio::test]
async fn a_higher_level_leaves_out_the_routine() {
    let folder = tempfile::tempdir().unwrap();
    let api = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let upstream = format!("http://{}", api.local_addr().unwrap());
    let mut serve = nameguard(&["serve", "--upstream", &upstream, "--log-level=WARNING"]);
    let mut process = Serving::start(serve.args(FREE_PORTS).current_dir(&folder));
    // It tries the API once it is listening.
    let _call = patiently("the gateway to start", api.accept()).await;
    process.stop().await;
    assert_eq!(process.line().await, "");
}

#[tokio::test]
async fn a_stalled_stderr_costs_lines_and_holds_up_neither_requests_nor_the_exit() {
    let mut gateway = Logging::start(&[]).await;
    gateway.overflow().await;
    gateway.rename("r1").await;
    gateway.process.stop().await;
}

#[tokio::test]
async fn a_closed_stderr_costs_lines_and_nothing_else() {
    let mut gateway = Logging::start(&[]).await;
    gateway.process.close_stderr();
    gateway.overflow().await;
    gateway.rename("r1").await;
    gateway.process.stop().await;
}
