//! Files, terminals and users as operators have them.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, chown};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use nix::fcntl::OFlag;
use nix::pty::{PtyMaster, grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::unistd::{Uid, User};
use serde_json::json;
use tempfile::TempDir;
use testkit::redis::Redis;
use testkit::session::Session;
use testkit::standin::{Project, Role};
use testkit::{Caller, Gateway, eventually, patiently};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::postgres::Postgres;
use crate::support::{
    AUDIT, BINARY, FREE_PORTS, Ran, Serving, Stack, feed, nameguard, plant, run, spawn,
};

const SESSIONS: [&str; 3] = ["s1", "s2", "s3"];

async fn named(stack: Stack) -> Stack {
    for session in SESSIONS {
        stack.rename(Caller::BROWSER, session, "Plan für Q3").await;
    }
    stack
}

/// The command, on the embedded store in this folder.
fn on(folder: &Path, command: &str) -> Command {
    let mut command = nameguard(&[command, "--data-dir"]);
    command.arg(folder);
    command
}

/// The rows of `list`, in order.
fn rows(list: Ran) -> Vec<String> {
    let mut rows = Vec::from_iter(list.exits(0).out.lines().map(str::to_owned));
    rows.sort();
    rows
}

/// What `docker exec -t COMMAND > FILE` saves: both streams, through one terminal.
async fn through_a_terminal(mut command: Command) -> String {
    let (screen, terminal) = pty();
    command.stdout(terminal.try_clone().unwrap());
    let _child = spawn(command.stderr(terminal));
    drop(command);
    let saved = tokio::task::spawn_blocking(move || {
        let mut saved = Vec::new();
        // Linux ends a terminal's output with an error.
        (&screen).read_to_end(&mut saved).ok();
        String::from_utf8(saved).unwrap()
    });
    patiently("the command to end", saved).await.unwrap()
}

/// Unlike `openpty`, this opens the program's end so that no other test's program inherits it.
pub(crate) fn pty() -> (PtyMaster, File) {
    let screen = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY).unwrap();
    grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
    let mut options = File::options();
    options
        .read(true)
        .write(true)
        .custom_flags(OFlag::O_NOCTTY.bits());
    let terminal = options.open(ptsname_r(&screen).unwrap()).unwrap();
    (screen, terminal)
}

/// Loads a file into a new store, and returns the outcome and what that store then lists.
async fn load_afresh(file: &[u8]) -> (Ran, Vec<String>) {
    let folder = TempDir::new().unwrap();
    let loaded = feed(&mut on(folder.path(), "load"), file).await;
    (loaded, rows(run(&mut on(folder.path(), "list")).await))
}

#[tokio::test]
async fn a_dump_loads_when_a_terminal_or_powershell_saved_it() {
    let stack = named(Stack::embedded().await).await;
    let clean = stack.run(&["dump"]).await.exits(0).out;
    let from_terminal = through_a_terminal(stack.command(&["dump"])).await;
    assert!(from_terminal.ends_with(": 3\r\n"), "{from_terminal}");
    let from_powershell = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let from_powershell = from_powershell.encode_utf16().flat_map(u16::to_le_bytes);

    for saved in [from_terminal.into_bytes(), from_powershell.collect()] {
        let (loaded, listed) = load_afresh(&saved).await;
        loaded.exits(0);
        assert_eq!(listed, rows(stack.run(&["list"]).await));
    }
}

#[tokio::test]
async fn an_incomplete_dump_from_a_terminal_still_fails_and_loads_the_rest() {
    let redis = Redis::start().await;
    let stack = named(Stack::on_redis(redis.url()).await).await;
    let whole = rows(stack.run(&["list"]).await);
    plant(&redis.url(), "damaged", b"2{").await;
    let saved = through_a_terminal(stack.command(&["dump"])).await;
    let (loaded, listed) = load_afresh(saved.as_bytes()).await;
    loaded.exits(1).says("the last line is missing");
    assert_eq!(listed, whole);
}

#[tokio::test]
async fn an_export_that_a_terminal_saved_runs_with_its_messages_in_it() {
    let (stack, postgres) = tokio::join!(Stack::embedded(), Postgres::start());
    let stack = named(stack).await;
    // An unanswered write makes `export` warn.
    let session = Session::at(stack.gateway.addr, &stack.api, "unanswered");
    let _late = session.leave_unanswered(Caller::AGENT, "Late").await;
    let row = stack.api.row("s1").unwrap();
    let project = Project::A.id();
    let row = json!({"project_id": project, "id": row.id, "session_id": "s1", "name": row.name});
    postgres.insert(&[row]).await;

    let saved = through_a_terminal(stack.command(&["export"])).await;
    assert!(saved.contains("session unanswered"), "{saved}");
    postgres.psql(&saved).await.exits(0).omits("ERROR");
    assert_eq!(postgres.tags().await["s1"]["ag.name.source"], "manual");
}

#[tokio::test]
async fn a_bad_line_is_named_and_the_lines_after_it_are_loaded() {
    let stack = named(Stack::embedded().await).await;
    let clean = stack.run(&["dump"]).await.exits(0).out;
    let (_, rest) = clean.split_once('\n').unwrap();
    let mut others = rows(stack.run(&["list"]).await);
    others.retain(|row| !row.contains(" s1 "));
    let oversize = format!("{{{}", "x".repeat(65 << 20));
    for (line, why) in [(&*oversize, "longer than 64 MiB"), ("{\"ses", "cut short")] {
        let (loaded, listed) = load_afresh(format!("{line}\n{rest}").as_bytes()).await;
        let loaded = loaded.exits(1).says(&format!("line 1: it is {why}"));
        loaded.omits("line 2").omits("line 4");
        assert_eq!(listed, others);
    }
}

#[tokio::test]
async fn load_says_what_is_wrong_with_input_that_is_no_dump() {
    let folder = TempDir::new().unwrap();
    for (input, cause) in [
        (&b""[..], "nothing came on stdin"),
        (b"names.jsonl\n", "is not from `nameguard dump`"),
        (b"{\"name\": \"Q3\"}\n", "is not from `nameguard dump`"),
        (b"\x1f\x8b\x08\x00", "pass it through gunzip"),
    ] {
        let loaded = feed(nameguard(&["load"]).current_dir(&folder), input).await;
        loaded.exits(1).says(cause);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0, "a new store");
}

#[tokio::test]
async fn a_gateway_starts_while_a_first_load_is_running() {
    let stack = named(Stack::embedded().await).await;
    let dump = stack.run(&["dump"]).await.exits(0).out;
    let (first, rest) = dump.split_at(dump.find('\n').unwrap() + 1);
    let folder = TempDir::new().unwrap();
    let mut load = on(folder.path(), "load");
    let mut load = spawn(load.stdin(Stdio::piped()).stderr(Stdio::null()));
    let mut input = load.stdin.take().unwrap();
    input.write_all(first.as_bytes()).await.unwrap();
    let has_store = async || folder.path().join("sessions.redb").exists();
    eventually("`load` to create the store", has_store).await;

    let (api, place) = (stack.server.url(), folder.path().to_str().unwrap());
    let gateway = Gateway::start(BINARY, ["--upstream", &api, "--data-dir", place]).await;
    input.write_all(rest.as_bytes()).await.unwrap();
    drop(input);
    assert!(load.wait().await.unwrap().success());
    let refusal = gateway.send(Caller::AGENT.rename("s3", "Stale")).await;
    assert!(refusal.text().contains("a person named it"), "{refusal:?}");
}

/// The home of a user who is not root: `nobody` if the tests run as root, and otherwise their own.
struct Home {
    folder: TempDir,
    nobody: Option<User>,
}

impl Home {
    async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let is_root = Uid::effective().is_root();
        let nobody = is_root.then(|| User::from_name("nobody").unwrap().unwrap());
        chown(&folder, nobody.as_ref().map(|it| it.uid.as_raw()), None).unwrap();
        // The checkout may be in a folder that only root can enter.
        let copied = run(Command::new("cp").arg(BINARY).arg(folder.path())).await;
        copied.exits(0);
        Self { folder, nobody }
    }

    fn store(&self) -> PathBuf {
        self.folder.path().join("data/store")
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(self.folder.path().join("nameguard"));
        if let Some(user) = &self.nobody {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command.env_clear().args(args);
        command.arg("--data-dir").arg(self.store());
        command
    }
}

#[tokio::test]
async fn the_gateways_user_can_open_a_store_that_root_loaded() {
    if !Uid::effective().is_root() {
        // Straight to stderr, which the test runner does not hide.
        writeln!(io::stderr(), "left out: `load` as root, for want of root").unwrap();
        return;
    }
    let (stack, home) = (named(Stack::embedded().await).await, Home::new().await);
    let dump = stack.run(&["dump"]).await.exits(0).out;
    feed(&mut on(&home.store(), "load"), &dump).await.exits(0);

    let mut serve = home.command(&["serve", "--upstream", &stack.server.url()]);
    let first_line = Serving::start(serve.args(FREE_PORTS)).line().await;
    assert!(first_line.contains("listening"), "{first_line}");
    let listed = run(&mut home.command(&["list"])).await;
    assert_eq!(rows(listed), rows(stack.run(&["list"]).await));
}

#[tokio::test]
async fn a_read_only_copy_can_be_listed_and_dumped_and_takes_no_write() {
    let (mut stack, home) = (named(Stack::embedded().await).await, Home::new().await);
    let (dump, api) = (stack.run(&["dump"]).await.exits(0).out, stack.server.url());
    let copy = home.store().join("sessions.redb");
    fs::create_dir_all(home.store()).unwrap();
    // A file that a gateway has open, and then one that was closed.
    for _ in 0..2 {
        fs::remove_file(&copy).ok();
        fs::copy(stack.folder().join("sessions.redb"), &copy).unwrap();
        fs::set_permissions(&copy, Permissions::from_mode(0o444)).unwrap();

        assert_eq!(run(&mut home.command(&["dump"])).await.exits(0).out, dump);
        let listed = run(&mut home.command(&["list"])).await;
        assert_eq!(rows(listed), rows(stack.run(&["list"]).await));
        for writer in [&["forget", "s1"][..], &["check", "--upstream", &api]] {
            let refused = run(&mut home.command(writer)).await;
            refused.exits(1).says("may only read it");
        }
        stack.gateway.kill();
        drop(redb::Database::open(stack.folder().join("sessions.redb")).unwrap());
    }
}

#[tokio::test]
async fn keys_can_come_on_stdin_and_as_lines_of_an_env_file() {
    let stack = named(Stack::embedded().await).await;
    let (clean, key) = (stack.run(&AUDIT).await, Project::A.token(Role::Editor));
    let audit = async |keys: String| {
        let mut audit = stack.command(&[&AUDIT[..], &["--api-keys", "-"]].concat());
        feed(audit.env_remove("AGENTA_API_KEY"), keys).await
    };
    for keys in [
        key.clone(),
        format!("AGENTA_API_KEY={key}\r\n"),
        format!("# ours\r{key}\r"),
        format!("# ours\nexport AGENTA_API_KEY=\"{key}\"\n"),
    ] {
        assert_eq!(audit(keys).await.exits(0).out, clean.out);
    }

    let ran = audit(format!("{key}\nREDIS_PASSWORD=hunter2\n")).await;
    let ran = ran.exits(1).omits("hunter2");
    ran.says("line 2 of stdin sets a variable other than AGENTA_API_KEY");
    let ran = audit(String::new()).await;
    ran.exits(1).says("stdin has no API key");
}

#[tokio::test]
async fn a_closed_pipe_fails_only_a_command_whose_output_must_be_whole() {
    let stack = named(Stack::embedded().await).await;
    for (args, succeeds) in [
        (&["inspect", "s1"][..], true),
        (&["inspect", "s1", "--json"], true),
        (&["list"], true),
        (&["dump"], false),
        (&["export"], false),
    ] {
        // Unlike a pipe's, this end stays closed though another test's program inherits the other.
        let (closed, reader) = UnixStream::pair().unwrap();
        reader.shutdown(Shutdown::Read).unwrap();
        let mut command = stack.command(args);
        command.stdout(OwnedFd::from(closed));
        let output = spawn(command.stderr(Stdio::piped())).wait_with_output();
        let output = output.await.unwrap();
        let outcome = (output.status.success(), output.stderr.is_empty());
        assert_eq!(outcome, (succeeds, succeeds), "{args:?}: {output:?}");
    }
}

#[tokio::test]
async fn forget_works_on_a_full_redis_and_load_does_not_fill_it_further() {
    let redis = Redis::start().await;
    let stack = named(Stack::on_redis(redis.url()).await).await;
    let theirs = Caller::BROWSER.of(Project::B);
    stack.rename(theirs, "s1", "Theirs").await;
    let dump = stack.run(&["dump"]).await.exits(0).out;
    redis.set_full(true).await;

    stack.run(&["forget", "s2"]).await.exits(0).says("erased");
    let all = ["forget", "--all", "--project", &Project::A.id()];
    stack.run(&all).await.exits(0).says("erased 2 sessions");
    let listed = stack.run(&["list"]).await.exits(0);
    listed.says("Theirs").omits("Q3");
    // The mark that keeps a running gateway from storing the names again.
    assert!(redis.query::<i64>(&["TTL", "nameguard:s2"]).await > 500);

    let loaded = feed(&mut stack.command(&["load"]), &dump).await;
    loaded.exits(1).says("maxmemory");
}

#[tokio::test]
async fn a_cluster_of_one_shard_works_behind_a_plain_url() {
    let redis = Redis::start_as_only_shard().await;
    let stack = named(Stack::on_redis(redis.url()).await).await;
    stack.run(&["check"]).await.exits(0);
    let dump = stack.run(&["dump"]).await.exits(0).out;
    let (loaded, listed) = load_afresh(dump.as_bytes()).await;
    loaded.exits(0).says(": 3");
    assert_eq!(listed, rows(stack.run(&["list"]).await));
}
