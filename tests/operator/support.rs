//! Running programs, and a gateway with all that it needs.

use std::net::{SocketAddr, TcpListener};
use std::process::Stdio;
use std::time::Duration;
use std::{env, fmt};

use nameguard::naming::{Ledger, Record, Source};
use nameguard::store::{self, Bid, Commit, Store};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;
use testkit::standin::{Project, Server, StandIn};
use testkit::{Caller, Gateway, patiently};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_nameguard");
pub(crate) const FREE_PORTS: [&str; 4] =
    ["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"];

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

pub(crate) async fn feed(command: &mut Command, input: &str) -> Ran {
    let mut child = spawn(
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped()),
    );
    let mut stdin = child.stdin.take().unwrap();
    // A program that fails may leave its input unread.
    let write = async move { stdin.write_all(input.as_bytes()).await.ok() };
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
    _folder: Option<TempDir>,
}

impl Stack {
    pub(crate) async fn embedded() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = ["--data-dir".into(), folder.path().display().to_string()];
        Self::start(store, Some(folder)).await
    }

    pub(crate) async fn on_redis(url: String) -> Self {
        Self::start(["--redis".into(), url], None).await
    }

    async fn start(store: [String; 2], folder: Option<TempDir>) -> Self {
        let api = StandIn::legacy();
        let server = api.serve();
        let gateway =
            Gateway::start(BINARY, ["--upstream", &server.url(), &store[0], &store[1]]).await;
        Self {
            api,
            server,
            gateway,
            store,
            _folder: folder,
        }
    }

    /// Runs a command on the gateway's store.
    pub(crate) async fn run(&self, args: &[&str]) -> Ran {
        run(nameguard(args).args(&self.store)).await
    }

    pub(crate) async fn rename(&self, caller: Caller, session: &str, name: &str) {
        let reply = self.gateway.send(caller.rename(session, name)).await;
        assert_eq!(reply.verdict(), Some("applied"), "{reply:?}");
    }
}

pub(crate) fn redis_store(url: &str) -> store::Redis {
    store::Redis::new(url.parse().unwrap()).unwrap()
}

/// A ledger with a person's name for a row of project A.
pub(crate) fn ledger(row: &str, name: &str) -> Vec<u8> {
    let record = Record {
        row: row.into(),
        name: name.into(),
        source: Source::Person,
        ..Record::default()
    };
    Ledger {
        records: [(Project::A.id().to_string(), record)].into(),
        ..Ledger::default()
    }
    .encode()
}

/// Takes the session's lease under token 1.
pub(crate) async fn hold(store: &dyn Store, session: &str, term: Duration, note: &[u8]) {
    let bid = Bid {
        token: 1,
        term,
        force: false,
        note,
    };
    store
        .acquire(session, bid)
        .await
        .unwrap()
        .expect("a free lease");
}

/// Whether the holder of token 1 could still commit.
pub(crate) async fn release(store: &dyn Store, session: &str, ledger: &[u8]) -> bool {
    store
        .commit(
            session,
            Commit {
                token: 1,
                ledger,
                keep_for: None,
                renew: None,
            },
        )
        .await
        .unwrap()
}

pub(crate) async fn plant(store: &dyn Store, session: &str, ledger: &[u8]) {
    hold(store, session, Duration::from_secs(60), &[]).await;
    assert!(release(store, session, ledger).await);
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
