//! One server, and the ways in which it can fail.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rcgen::{BasicConstraints, IsCa};
use redis::{AsyncConnectionConfig, FromRedisValue, InfoDict, RedisResult};
use tempfile::TempDir;

use super::security::Security;
use crate::eventually;

/// A running `redis-server`. It keeps an append-only file, so its data outlives a kill.
pub struct Redis {
    port: u16,
    security: Option<Security>,
    process: Mutex<Child>,
    directory: TempDir,
    args: Vec<String>,
}

impl Redis {
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// Adds to the command line, as in `&["--appendonly", "no"]`.
    pub async fn start_with(args: &[&str]) -> Self {
        Self::launch(None, "", args).await
    }

    /// Speaks only TLS, to a user with no more rights than the gateway needs.
    pub async fn start_secured() -> Self {
        Self::launch(Some(&Security::new()), "", &[]).await
    }

    /// Like [`Self::start_secured`], with a certificate that says `CA:TRUE` or `CA:FALSE`.
    pub async fn start_self_signed(is_authority: bool) -> Self {
        let is_ca = match is_authority {
            true => IsCa::Ca(BasicConstraints::Unconstrained),
            false => IsCa::ExplicitNoCa,
        };
        Self::launch(Some(&Security::self_signed(is_ca)), "", &[]).await
    }

    pub(super) async fn launch(security: Option<&Security>, config: &str, args: &[&str]) -> Self {
        let args: Vec<_> = args.iter().map(ToString::to_string).collect();
        let mut log = String::new();
        // Another process may take the port before the server binds it.
        for _ in 0..5 {
            let port = free_port();
            let directory = tempfile::tempdir().unwrap();
            let mut listen = security.map_or(format!("port {port}"), |it| it.config(port));
            if security.is_some() && !args.iter().any(|arg| arg == "--sentinel") {
                listen = format!("{listen}\n{}", Security::user());
            }
            let base = "bind 127.0.0.1\nunixsocket control\nlogfile log\nsave ''\nappendonly yes\n\
                        appendfsync no\nrepl-diskless-sync-delay 0";
            fs::write(
                directory.path().join("conf"),
                format!("{base}\n{listen}\n{config}\n"),
            )
            .unwrap();
            let process = Mutex::new(spawn(directory.path(), &args));
            let (security, args) = (security.cloned(), args.clone());
            let server = Self {
                port,
                security,
                process,
                directory,
                args,
            };
            if server.comes_up().await {
                return server;
            }
            log = server.log();
        }
        panic!("redis-server did not start:\n{log}");
    }

    /// What to give `--redis`.
    pub fn url(&self) -> String {
        self.url_of("", &format!("127.0.0.1:{}", self.port))
    }

    pub(super) fn url_of(&self, topology: &str, rest: &str) -> String {
        match &self.security {
            Some(security) => security.url(topology, rest),
            None => format!("redis{topology}://{rest}"),
        }
    }

    pub fn socket(&self) -> PathBuf {
        self.directory.path().join("control")
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn pid(&self) -> u32 {
        self.process.lock().unwrap().id()
    }

    /// `kill -9`.
    pub async fn kill(&self) {
        self.end();
    }

    /// Kills the server if it runs, and starts it on the same port with the same files.
    pub async fn restart(&self) {
        self.end();
        eventually("redis-server to get its port back", async || {
            *self.process.lock().unwrap() = spawn(self.directory.path(), &self.args);
            self.comes_up().await
        })
        .await;
    }

    /// `SIGSTOP`: connections are accepted, and nothing is answered.
    pub fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::SIGCONT);
    }

    pub async fn flush(&self) {
        self.run(&["FLUSHALL"]).await;
    }

    pub async fn flush_scripts(&self) {
        self.run(&["SCRIPT", "FLUSH"]).await;
    }

    pub async fn drop_connections(&self) {
        self.run(&["CLIENT", "KILL", "TYPE", "normal"]).await;
    }

    /// Makes writes fail with `OOM`.
    pub async fn set_full(&self, full: bool) {
        self.run(&["CONFIG", "SET", "maxmemory", if full { "1" } else { "0" }])
            .await;
    }

    /// Makes writes fail with `READONLY`, as the replica of a primary that it can never sync with:
    /// itself.
    pub async fn set_read_only(&self, read_only: bool) {
        if read_only {
            self.run(&["REPLICAOF", "127.0.0.1", &self.port.to_string()])
                .await;
        } else {
            self.run(&["REPLICAOF", "NO", "ONE"]).await;
        }
    }

    /// Holds back every script and write for this long, or until [`Self::unpause`], then runs it.
    pub async fn pause(&self, time: Duration) {
        self.run(&["CLIENT", "PAUSE", &time.as_millis().to_string(), "WRITE"])
            .await;
    }

    pub async fn unpause(&self) {
        self.run(&["CLIENT", "UNPAUSE"]).await;
    }

    /// How many calls the store has had: a `GET` for each load, and a script for each replace.
    pub async fn store_calls(&self) -> u64 {
        self.calls("get").await + self.script_calls().await
    }

    /// How often the store was asked to replace a session.
    pub async fn script_calls(&self) -> u64 {
        self.calls("eval").await + self.calls("evalsha").await
    }

    /// How often a command, in lower case, has run without failing.
    pub async fn calls(&self, command: &str) -> u64 {
        let stats = self
            .info("commandstats", &format!("cmdstat_{command}"))
            .await;
        let count = |name: &str| {
            let value = stats.split(',').find_map(|field| field.strip_prefix(name));
            value.map_or(0, |value| value.parse::<u64>().unwrap())
        };
        count("calls=") - count("failed_calls=")
    }

    /// One field of `INFO`; empty if there is none.
    pub async fn info(&self, section: &str, field: &str) -> String {
        self.query::<InfoDict>(&["INFO", section])
            .await
            .get(field)
            .unwrap_or_default()
    }

    pub async fn run(&self, command: &[&str]) {
        self.query::<()>(command).await;
    }

    /// Runs a command with every right, on a connection of its own.
    pub async fn query<T: FromRedisValue>(&self, command: &[&str]) -> T {
        self.try_query(command)
            .await
            .unwrap_or_else(|error| panic!("{command:?}: {error}"))
    }

    pub(super) async fn try_query<T: FromRedisValue>(&self, command: &[&str]) -> RedisResult<T> {
        let socket = self.socket();
        let login = self
            .security
            .as_ref()
            .map_or(String::new(), |_| Security::admin_login());
        let client = redis::Client::open(format!("unix://{}{login}", socket.display()))?;
        let patience = Some(Duration::from_secs(60));
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(patience)
            .set_response_timeout(patience);
        // Boxed, or its size would swell every test that calls this.
        let connect = Box::pin(client.get_multiplexed_async_connection_with_config(&config));
        let mut connection = connect.await?;
        redis::Cmd::new()
            .arg(command)
            .query_async(&mut connection)
            .await
    }

    /// Waits until this replica holds all that its primary has written.
    pub(super) async fn catch_up_with(&self, primary: &Self) {
        let offset = async |server: &Self| {
            server
                .info("replication", "master_repl_offset")
                .await
                .parse::<u64>()
                .unwrap()
        };
        // An offset above zero shows the others that the replica is fit to be promoted.
        primary.run(&["PUBLISH", "testkit", ""]).await;
        eventually("the replica to catch up", async || {
            let written = offset(primary).await;
            self.info("replication", "master_link_status").await == "up"
                && offset(self).await >= written
        })
        .await;
    }

    async fn comes_up(&self) -> bool {
        let mut up = false;
        eventually("redis-server to answer", async || {
            up = self.try_query::<()>(&["PING"]).await.is_ok();
            up || !self.is_running()
        })
        .await;
        up
    }

    pub(super) fn is_running(&self) -> bool {
        self.process.lock().unwrap().try_wait().unwrap().is_none()
    }

    fn log(&self) -> String {
        let read = |name| fs::read_to_string(self.directory.path().join(name)).unwrap_or_default();
        read("stderr") + &read("log")
    }

    fn signal(&self, signal: Signal) {
        assert!(self.is_running(), "redis-server is not running");
        kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
    }

    fn end(&self) {
        let mut process = self.process.lock().unwrap();
        let _ = process.kill();
        let _ = process.wait();
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.end();
    }
}

fn spawn(directory: &Path, args: &[String]) -> Child {
    let program = std::env::var("NAMEGUARD_TEST_REDIS_SERVER").unwrap_or("redis-server".into());
    Command::new(&program)
        .current_dir(directory)
        .arg(directory.join("conf"))
        .args(args)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(fs::File::create(directory.join("stderr")).unwrap())
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run {program}; is it installed? {error}"))
}

/// Below the ephemeral range, so that no outgoing connection takes it while the server is down.
/// A cluster node listens 10,000 higher as well.
fn free_port() -> u16 {
    let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..19_000));
    ports
        .find(|&port| is_free(port) && is_free(port + 10_000))
        .unwrap()
}
