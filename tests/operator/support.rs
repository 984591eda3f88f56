//! Running programs, and a gateway with all that it needs.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{env, fmt};

use bytes::Bytes;
use nameguard::store::{self, Change, Store};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;
use testkit::record::{self, Harness};
use testkit::session::despite_a_slow_store;
use testkit::standin::{Project, Role, Server, StandIn};
use testkit::{Caller, Gateway, patiently};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_nameguard");
pub(crate) const FREE_PORTS: [&str; 4] =
    ["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"];
pub(crate) const AUDIT: [&str; 1] = ["audit"];

/// The binary, with none of this process's own settings.
pub(crate) fn nameguard(args: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    for (name, _) in
        env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"NAMEGUARD_"))
    {
        command.env_remove(name);
    }
    command.args(args).kill_on_drop(true);
    command
}

pub(crate) fn spawn(command: &mut Command) -> Child {
    let program = command.as_std().get_program().to_owned();
    let child = command.kill_on_drop(true).spawn();
    child.unwrap_or_else(|error| panic!("this test needs {} on PATH: {error}", program.display()))
}

pub(crate) async fn run(command: &mut Command) -> Ran {
    feed(command, "").await
}

pub(crate) async fn feed(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let mut child = spawn(
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped()),
    );
    let mut stdin = child.stdin.take().unwrap();
    // A program that fails may leave its input unread.
    let write = async move { stdin.write_all(input.as_ref()).await.ok() };
    let both = async { tokio::join!(write, child.wait_with_output()).1.unwrap() };
    let output = patiently("a program to end", both).await;
    Ran {
        code: output.status.code(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ran {
    /// Its output, as JSON Lines.
    pub(crate) fn lines(&self) -> Vec<Value> {
        let lines = self.out.lines().map(serde_json::from_str);
        lines.collect::<Result<_, _>>().unwrap()
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    #[track_caller]
    pub(crate) fn says(self, words: &str) -> Self {
        assert!(
            self.to_string().contains(words),
            "expected {words:?} in:\n{self}"
        );
        self
    }

    #[track_caller]
    pub(crate) fn omits(self, words: &str) -> Self {
        assert!(
            !self.to_string().contains(words),
            "expected no {words:?} in:\n{self}"
        );
        self
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.out, self.err)
    }
}

/// A gateway whose stderr is read only when the test says so.
pub(crate) struct Serving {
    pub(crate) child: Child,
    log: Option<BufReader<ChildStderr>>,
}

impl Serving {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = spawn(command.stderr(Stdio::piped()));
        let log = child.stderr.take().map(BufReader::new);
        Self { child, log }
    }

    pub(crate) async fn line(&mut self) -> String {
        let mut line = String::new();
        patiently(
            "a log line",
            self.log.as_mut().unwrap().read_line(&mut line),
        )
        .await
        .unwrap();
        line
    }

    pub(crate) async fn event(&mut self) -> Value {
        let line = self.line().await;
        serde_json::from_str(&line).unwrap_or_else(|_| panic!("expected JSON, got {line:?}"))
    }

    pub(crate) fn close_stderr(&mut self) {
        self.log = None;
    }

    pub(crate) async fn stop(&mut self) {
        kill(
            Pid::from_raw(self.child.id().unwrap().cast_signed()),
            Signal::SIGTERM,
        )
        .unwrap();
        assert!(
            patiently("the gateway to exit", self.child.wait())
                .await
                .unwrap()
                .success()
        );
    }
}

/// A gateway in front of the stand-in.
pub(crate) struct Stack {
    pub(crate) api: StandIn,
    pub(crate) server: Server,
    pub(crate) gateway: Gateway,
    store: [String; 2],
    place: Place,
}

enum Place {
    Redis(String),
    Folder(TempDir),
}

impl Stack {
    pub(crate) async fn embedded() -> Self {
        Self::in_folder(tempfile::tempdir().unwrap()).await
    }

    pub(crate) async fn in_folder(folder: TempDir) -> Self {
        Self::start(Place::Folder(folder), "enforce").await
    }

    pub(crate) async fn on_redis(url: String) -> Self {
        Self::start(Place::Redis(url), "enforce").await
    }

    pub(crate) async fn observing() -> Self {
        Self::start(Place::Folder(tempfile::tempdir().unwrap()), "observe").await
    }

    async fn start(place: Place, mode: &str) -> Self {
        let store = match &place {
            Place::Redis(url) => ["--redis".into(), url.clone()],
            Place::Folder(folder) => ["--data-dir".into(), folder.path().display().to_string()],
        };
        let api = StandIn::legacy();
        let server = api.serve();
        let args = [
            "--upstream",
            &server.url(),
            "--mode",
            mode,
            &store[0],
            &store[1],
        ];
        let gateway = Gateway::start(BINARY, args).await;
        Self {
            api,
            server,
            gateway,
            store,
            place,
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        Path::new(&self.store[1])
    }

    /// The gateway's store, as a variable and its value.
    pub(crate) fn store_variable(&self) -> (&'static str, String) {
        let name = match self.place {
            Place::Redis(_) => "NAMEGUARD_REDIS",
            Place::Folder(_) => "NAMEGUARD_DATA_DIR",
        };
        (name, self.store[1].clone())
    }

    /// A command on the gateway's store and API, with an editor's key of project A.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = nameguard(args);
        command
            .args(&self.store)
            .env("NAMEGUARD_UPSTREAM", self.server.url())
            .env("AGENTA_API_KEY", Project::A.token(Role::Editor));
        command
    }

    pub(crate) async fn run(&self, args: &[&str]) -> Ran {
        run(&mut self.command(args)).await
    }

    pub(crate) async fn inspect(&self, session: &str) -> Value {
        let ran = self.run(&["inspect", session, "--json"]).await;
        serde_json::from_str(&ran.exits(0).out).unwrap()
    }

    /// Makes a session of each kind, whose id says what it is. `silent` has no transcript.
    pub(crate) fn name_sessions_before_the_gateway(&self) {
        for session in ["title", "agent", "person", "killed"] {
            self.api.heartbeat(session, "Plan the launch");
            self.api
                .ingest(session, [record::user_message("Plan the launch")]);
        }
        self.agent_goes_round("agent", "Launch");
        for session in ["person", "killed", "silent"] {
            self.api.write_around(session, "Q3 plan");
        }
        self.api.kill("killed");
        self.api.heartbeat("unnamed", "");
    }

    pub(crate) fn agent_goes_round(&self, session: &str, name: &str) {
        self.api.write_around(session, name);
        self.api
            .ingest(session, record::rename(Harness::Pi, name, name));
    }

    /// The agent's call waits for approval while a person names the session "Q3 plan". The caller
    /// then has it run.
    pub(crate) async fn park_across_rename(&self, session: &str, name: &str) {
        let call = record::rename_call(Harness::Pi, "parked", name);
        self.api
            .ingest(session, [record::user_message("Hello"), call]);
        self.rename(Caller::BROWSER, session, "Q3 plan").await;
        // Records count whole milliseconds.
        tokio::time::sleep(Duration::from_millis(2)).await;
    }

    /// Such a call, which bypasses the gateway when it runs.
    pub(crate) async fn lose_name(&self, session: &str, name: &str) {
        self.park_across_rename(session, name).await;
        self.agent_goes_round(session, name);
    }

    pub(crate) async fn rename(&self, caller: Caller, session: &str, name: &str) {
        let reply = despite_a_slow_store(|| self.gateway.send(caller.rename(session, name))).await;
        assert_eq!(reply.verdict(), Some("applied"), "{reply:?}");
    }
}

/// These fields of each object in an array.
pub(crate) fn fields<const N: usize>(objects: &Value, keys: [&str; N]) -> Value {
    let pick = |object: &Value| Value::from_iter(keys.map(|key| object[key].clone()));
    objects.as_array().unwrap().iter().map(pick).collect()
}

fn redis_store(url: &str) -> store::Redis {
    store::Redis::new(url.parse().unwrap()).unwrap()
}

pub(crate) async fn stored(url: &str, session: &str) -> Bytes {
    redis_store(url).load(session).await.unwrap().bytes
}

/// Stores these bytes for a session that has none.
pub(crate) async fn plant(url: &str, session: &str, bytes: &[u8]) {
    let change = Change {
        expected: &[],
        bytes,
        keep_for: None,
    };
    assert_eq!(
        redis_store(url).replace(session, change).await.unwrap(),
        None
    );
}

/// An address that nothing listens on.
pub(crate) fn vacant_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
}

/// A process's line of `/proc/PID/status`, in bytes.
pub(crate) fn memory(child: &Child, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id().unwrap())).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace()
        .nth(1)
        .unwrap()
        .parse::<u64>()
        .unwrap()
        * 1024
}
