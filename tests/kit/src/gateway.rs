//! The built binary, as a process.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tokio::sync::watch;

use crate::{Reply, client, eventually, patiently};

/// A running `nameguard serve` on free loopback ports. It is killed when dropped, and shows the
/// end of its log if the test is failing.
pub struct Gateway {
    pub addr: SocketAddr,
    pub admin: SocketAddr,
    command: Command,
    process: Process,
}

impl Gateway {
    /// Starts it and waits until it listens. The arguments name the upstream and the store.
    pub async fn start(
        binary: impl AsRef<Path>,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Self {
        Self::start_with_env(binary, args, [("", ""); 0]).await
    }

    /// As [`start`](Self::start), with these variables added to its environment.
    pub async fn start_with_env(
        binary: impl AsRef<Path>,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        env: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        let mut command = Command::new(binary.as_ref());
        for (variable, _) in std::env::vars_os() {
            if variable.as_encoded_bytes().starts_with(b"NAMEGUARD_") {
                command.env_remove(variable);
            }
        }
        command
            .args(["serve", "--log-format", "json"])
            .args(["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"])
            .args(args)
            .envs(env)
            .stdin(Stdio::null())
            .stderr(Stdio::piped());
        let process = Process::spawn(&mut command);
        let (addr, admin) = process.addresses().await;
        Self {
            addr,
            admin,
            command,
            process,
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.addr)
    }

    pub fn pid(&self) -> u32 {
        self.process.child.id()
    }

    pub async fn send(&self, request: client::Request) -> Reply {
        client::send(self.addr, request).await
    }

    /// What it has written to stderr so far.
    pub fn log(&self) -> String {
        self.process.log.borrow().join("\n")
    }

    /// The JSON events in the log so far.
    pub fn events(&self) -> Vec<Value> {
        events(&self.process.log.borrow()).collect()
    }

    /// Waits for the first event with this message.
    pub async fn event(&self, message: &str) -> Value {
        self.process.event(message).await
    }

    /// The text of `/metrics`.
    pub async fn metrics(&self) -> String {
        client::get(self.admin, "/metrics").await.text()
    }

    /// The sum of a metric's series that have all these labels.
    pub async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let wanted = |series: &str| {
            let has = |(label, value): &(_, _)| series.contains(&format!("{label}=\"{value}\""));
            series.split('{').next() == Some(name) && labels.iter().all(has)
        };
        let metrics = self.metrics().await;
        let samples = metrics.lines().filter_map(|line| line.rsplit_once(' '));
        samples
            .filter(|(series, _)| wanted(series))
            .map(|(_, value)| value.parse::<f64>().expect("a number"))
            .sum()
    }

    /// Resident memory, in bytes.
    pub fn rss(&self) -> u64 {
        self.memory("VmRSS:")
    }

    /// The most resident memory it has had, in bytes. The kernel counts lazily, so it can dip.
    pub fn peak_rss(&self) -> u64 {
        self.memory("VmHWM:")
    }

    /// Sends SIGTERM. [`exited`](Self::exited) waits for the end.
    pub fn terminate(&self) {
        self.signal(Signal::SIGTERM);
    }

    pub fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::SIGCONT);
    }

    /// Waits for the process to end, and for the rest of its log.
    pub async fn exited(&mut self) -> ExitStatus {
        let Process { child, log } = &mut self.process;
        let ended = async || child.try_wait().is_ok_and(|status| status.is_some());
        eventually("the gateway to exit", ended).await;
        while log.changed().await.is_ok() {}
        child.wait().expect("an exit status")
    }

    /// `kill -9`. The process is gone when this returns.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Kills it if it still runs, and starts it again with the same arguments, on new ports.
    pub async fn restart(&mut self) {
        self.kill();
        self.process = Process::spawn(&mut self.command);
        (self.addr, self.admin) = self.process.addresses().await;
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid().cast_signed()), signal).expect("a running gateway");
    }

    fn memory(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid()));
        let status = status.expect("a running gateway, and /proc");
        let line = status.lines().find_map(|line| line.strip_prefix(field));
        let kib = line.and_then(|line| line.trim_end_matches("kB").trim().parse::<u64>().ok());
        kib.expect("a size in kB") * 1024
    }
}

struct Process {
    child: Child,
    log: watch::Receiver<Vec<String>>,
}

impl Process {
    fn spawn(command: &mut Command) -> Self {
        let child = command.spawn();
        let mut child =
            child.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let stderr = BufReader::new(child.stderr.take().expect("a piped stderr"));
        let (lines, log) = watch::channel(Vec::new());
        // A thread, not a task: a test that blocks its runtime must not block the gateway's log.
        thread::spawn(move || {
            for line in stderr.lines().map_while(Result::ok) {
                lines.send_modify(|lines| lines.push(line));
            }
        });
        Self { child, log }
    }

    async fn addresses(&self) -> (SocketAddr, SocketAddr) {
        let listening = self.event("listening").await;
        let address = |field: &str| {
            let address = listening[field].as_str().and_then(|text| text.parse().ok());
            address.unwrap_or_else(|| panic!("no `{field}` address in {listening}"))
        };
        (address("listen"), address("admin"))
    }

    async fn event(&self, message: &str) -> Value {
        let mut found = None;
        let mut log = self.log.clone();
        let search = log.wait_for(|lines| {
            found = events(lines).find(|event| event["message"] == message);
            found.is_some()
        });
        drop(patiently(&format!("the gateway to log `{message}`"), search).await);
        found.unwrap_or_else(|| panic!("the gateway ended without logging `{message}`"))
    }

    fn kill(&mut self) {
        // Either fails only for a process that has already ended.
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let log = self.log.borrow();
            let tail = log[log.len().saturating_sub(30)..].join("\n");
            eprintln!("--- gateway {} ---\n{tail}", self.child.id());
        }
    }
}

fn events(lines: &[String]) -> impl Iterator<Item = Value> {
    lines
        .iter()
        .filter_map(|line| serde_json::from_str(line).ok())
}
