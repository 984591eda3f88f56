//! The commands of `docs/tickets.md`, run as they are written, each in the state that its ticket
//! describes.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::Stdio;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;
use testkit::redis::Redis;
use testkit::session::Session;
use testkit::standin::{Project, Role};
use testkit::{Caller, Gateway, patiently, record};
use tokio::process::Command;

use crate::files::pty;
use crate::support::{BINARY, Ran, Stack, plant, run, spawn};

const PAGE: &str = include_str!("../../docs/tickets.md");
const SESSION: &str = "7c9e6679-7425-40de-944b-e07fc1f90ae7";

const SET_UP: &str = "Before you start";
const ONE_LOST: &str = "A name was lost";
const MANY_LOST: &str = "Many names were lost";
const CANNOT_RENAME: &str = "An agent cannot rename";
const PROTECTED: &str = "Which sessions are protected?";
const ERASE: &str = "Erase a session or a project";
const BACK_UP: &str = "Back up";
const CHANGE_STORES: &str = "Change stores";

fn sections() -> impl Iterator<Item = (&'static str, &'static str)> {
    let sections = PAGE.split("\n## ").skip(1);
    sections.map(|section| section.split_once('\n').unwrap())
}

/// A section's `sh` blocks. The caller must take them all, so a new one cannot go untested.
fn blocks<const N: usize>(heading: &str) -> [&'static str; N] {
    let (_, text) = sections().find(|it| it.0 == heading).unwrap();
    let blocks = text.split("```sh\n").skip(1);
    let blocks = Vec::from_iter(blocks.map(|it| it.split_once("```").unwrap().0));
    blocks.try_into().expect("a test of each block")
}

/// An operator's shell, in a checkout whose install script is the binary itself. Like the script,
/// it gives each command the gateway's settings.
struct Shell {
    checkout: TempDir,
    settings: [(&'static str, String); 2],
}

impl Shell {
    fn beside(stack: &Stack) -> Self {
        let checkout = tempfile::tempdir().unwrap();
        let scripts = checkout.path().join("config/compose");
        fs::create_dir_all(&scripts).unwrap();
        symlink(BINARY, scripts.join("nameguard")).unwrap();
        let settings = [
            ("NAMEGUARD_UPSTREAM", stack.server.url()),
            stack.store_variable(),
        ];
        Self { checkout, settings }
    }

    /// Pastes the page's first section, types the key, and pastes these commands.
    fn command(&self, commands: &str) -> Command {
        let set_up = blocks::<3>(SET_UP).concat();
        let key = Project::A.token(Role::Editor);
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c"])
            .arg(format!("{{ {set_up} }} <<<'{key}'\n{commands}"))
            .current_dir(&self.checkout)
            .env_clear()
            .envs(env::var_os("PATH").map(|path| (OsStr::new("PATH"), path)))
            .envs(self.settings.clone());
        bash
    }

    async fn paste(&self, commands: &str) -> Ran {
        run(&mut self.command(commands)).await
    }
}

fn session(stack: &Stack, id: &str) -> Session {
    Session::at(stack.gateway.addr, &stack.api, id)
}

async fn source(stack: &Stack, id: &str) -> Value {
    stack.inspect(id).await["records"][0]["source"].take()
}

/// A person names a session "Q3 plan", and writes to its agent.
async fn name_and_write(stack: &Stack, id: &str) {
    stack.rename(Caller::BROWSER, id, "Q3 plan").await;
    let message = record::user_message("Now draft a packing list");
    stack.api.ingest(id, [message]);
}

#[test]
fn every_section_has_a_test() {
    let tested = [
        SET_UP,
        ONE_LOST,
        MANY_LOST,
        CANNOT_RENAME,
        PROTECTED,
        ERASE,
        BACK_UP,
        CHANGE_STORES,
    ];
    assert_eq!(Vec::from_iter(sections().map(|it| it.0)), tested);
}

#[tokio::test]
async fn a_name_was_lost() {
    let [inspect, restore, set_entry, restore_entry, keep] = blocks(ONE_LOST);
    let stack = Stack::observing().await;
    let (shell, session) = (Shell::beside(&stack), session(&stack, SESSION));
    name_and_write(&stack, SESSION).await;
    session.agent_calls(Caller::AGENT, "Packing list").await;

    let inspected = shell.paste(inspect).await.exits(0).out;
    let summary = inspected.split("revision").next().unwrap();
    assert!(PAGE.contains(summary), "{inspected}");
    let restored = shell.paste(restore).await.exits(0).out;
    assert!(PAGE.contains(&restored), "{restored}");
    assert_eq!(session.name(), "Q3 plan");

    stack.agent_goes_round(SESSION, "Bypassed");
    shell.paste(inspect).await.exits(0).omits("Bypassed");
    shell.paste(restore).await.exits(0);
    assert_eq!(session.name(), "Q3 plan");

    session.rename(Caller::BROWSER.user(2), "Trip").await;
    let ran = shell.paste(restore).await;
    ran.exits(1).says("there is nothing to restore");
    let row = inspected.lines().rfind(|it| it.ends_with("\"Q3 plan\""));
    let number = row.unwrap().split(' ').next().unwrap();
    let set_entry = set_entry.trim_end().trim_end_matches(char::is_numeric);
    let commands = format!("{set_entry}{number}\n{restore_entry}");
    shell.paste(&commands).await.exits(0);
    assert_eq!(session.name(), "Q3 plan");

    session.agent_calls(Caller::AGENT, "Packing list").await;
    assert_eq!(source(&stack, SESSION).await, "replaced");
    shell.paste(keep).await.exits(0);
    assert_eq!(session.name(), "Packing list");
    assert_eq!(source(&stack, SESSION).await, "person");
}

#[tokio::test]
async fn many_names_were_lost() {
    let [repair, review] = blocks(MANY_LOST);
    let stack = Stack::embedded().await;
    let shell = Shell::beside(&stack);
    stack.lose_name("s1", "Chat about plans").await;
    name_and_write(&stack, "s2").await;
    stack.agent_goes_round("s2", "Packing list");
    let names = || ["s1", "s2"].map(|id| stack.api.name(id).unwrap());

    let ran = shell.paste(repair).await.exits(0);
    ran.says("repaired  s1").says("replaced  s2");
    assert_eq!(names(), ["Q3 plan", "Packing list"]);

    let (mut keyboard, terminal) = pty();
    let review = spawn(shell.command(review).stdin(terminal).stdout(Stdio::piped()));
    writeln!(keyboard, "r").unwrap();
    let ended = patiently("the review to end", review.wait_with_output()).await;
    let ended = ended.unwrap();
    assert!(ended.status.success(), "{ended:?}");
    assert_eq!(names(), ["Q3 plan", "Q3 plan"]);
}

#[tokio::test]
async fn an_agent_cannot_rename() {
    let [inspect, check, forget] = blocks(CANNOT_RENAME);
    let redis = Redis::start().await;
    let stack = Stack::on_redis(redis.url()).await;
    let (shell, session) = (Shell::beside(&stack), session(&stack, SESSION));
    stack.agent_goes_round(SESSION, "Chat");
    plant(&redis.url(), SESSION, b"2{").await;
    let failed = session.try_rename(Caller::AGENT, "Launch").await;
    assert_eq!(failed.status, 503);

    shell.paste(inspect).await.exits(1).says("damaged");
    shell.paste(forget).await.exits(0);
    shell.paste(check).await.exits(0).omits("FAIL");
    session.user_says("Plan the launch");
    session.rename(Caller::AGENT, "Launch").await;
    let ran = shell.paste(inspect).await.exits(0);
    ran.says("source    automatic");

    session.rename(Caller::BROWSER, "Q3 plan").await;
    session.refuses(Caller::AGENT, "Launch").await;
    shell.paste(inspect).await.exits(0).says("source    person");
    let asked = session.agent_is_asked(Caller::AGENT, "Budget").await;
    session.assert_applied(&asked, "Budget");
}

#[tokio::test]
async fn which_sessions_are_protected() {
    let [audit, list] = blocks(PROTECTED);
    let stack = Stack::embedded().await;
    let shell = Shell::beside(&stack);
    stack.name_sessions_before_the_gateway();
    let stranger = Caller::BROWSER.of(Project::B);
    stack.rename(stranger, "elsewhere", "Q3 plan").await;

    shell.paste(audit).await.exits(0).says(&Project::A.id());
    let listed = shell.paste(list).await.exits(0).out;
    let rows = listed.lines().skip(1);
    let mut ids = Vec::from_iter(rows.map(|row| row.split_whitespace().nth(1).unwrap()));
    ids.sort();
    assert_eq!(ids, ["killed", "person", "silent"]);
}

#[tokio::test]
async fn erase_a_session_or_a_project() {
    let [forget, forget_project, prune] = blocks(ERASE);
    let stack = Stack::embedded().await;
    let shell = Shell::beside(&stack);
    let list = async || stack.run(&["list"]).await.exits(0);
    for (id, name) in [(SESSION, "Secret"), ("s2", "Deleted"), ("s3", "Last")] {
        stack.rename(Caller::BROWSER, id, name).await;
    }
    let stranger = Caller::BROWSER.of(Project::B);
    stack.rename(stranger, "elsewhere", "Theirs").await;

    // It does not last while Agenta has the session.
    shell.paste(forget).await.exits(0);
    list().await.omits("Secret");
    stack.run(&["audit"]).await.exits(0);
    list().await.says("Secret");

    stack.api.delete(SESSION);
    stack.api.delete("s2");
    shell.paste(forget).await.exits(0);
    list().await.omits("Secret").says("Deleted");
    shell.paste(prune).await.exits(0).says("1 pruned");
    list().await.omits("Secret").omits("Deleted").says("Last");

    stack.api.delete("s3");
    shell.paste(forget_project).await.exits(0);
    list().await.omits("Last").says("Theirs");
}

#[tokio::test]
async fn back_up() {
    let [dump, recover] = blocks(BACK_UP);
    let redis = Redis::start().await;
    let mut stack = Stack::on_redis(redis.url()).await;
    let shell = Shell::beside(&stack);
    for id in ["kept", "cleared"] {
        name_and_write(&stack, id).await;
    }
    shell.paste(dump).await.exits(0);
    name_and_write(&stack, "newer").await;
    stack.rename(Caller::BROWSER, "cleared", "").await;
    let cleared = session(&stack, "cleared");
    let named = cleared.agent_calls(Caller::AGENT, "Packing list").await;
    cleared.assert_applied(&named, "Packing list");

    // A dump that fails leaves the last one in place.
    plant(&redis.url(), "damaged", b"2{").await;
    shell.paste(dump).await.exits(1);
    redis.flush().await;
    stack.gateway.restart().await;

    let ran = shell.paste(recover).await.exits(0);
    ran.says("bypassed  cleared").says("replaced  cleared");
    for id in ["kept", "newer"] {
        assert_eq!(source(&stack, id).await, "person");
        session(&stack, id).keeps("Q3 plan").await;
    }
    let cleared = session(&stack, "cleared");
    cleared.keeps("Packing list").await;
    cleared.rename(Caller::BROWSER, "").await;
    cleared.rename(Caller::AGENT, "Trip").await;
}

#[tokio::test]
async fn change_stores() {
    let [stores, copy] = blocks(CHANGE_STORES);
    let (mut stack, redis) = tokio::join!(Stack::embedded(), Redis::start());
    let shell = Shell::beside(&stack);
    let address = format!("127.0.0.1:{}", redis.port());
    let stores = stores
        .replace("=/data", &format!("={}", stack.folder().display()))
        .replace("redis-durable:6381", &address);
    let copy = stores + copy;

    stack.rename(Caller::BROWSER, "before", "Q3 plan").await;
    shell.paste(&copy).await.exits(0);
    stack.rename(Caller::BROWSER, "between", "Q4 plan").await;
    let (api, store) = (stack.server.url(), format!("redis://{address}/1"));
    stack.gateway = Gateway::start(BINARY, ["--upstream", &api, "--redis", &store]).await;
    shell.paste(&copy).await.exits(0);

    // With no transcript, only the journal can show that these names are a person's.
    session(&stack, "before").keeps("Q3 plan").await;
    session(&stack, "between").keeps("Q4 plan").await;
    let reason = [("reason", "named-by-person")];
    let refusals = stack.gateway.metric("nameguard_verdicts_total", &reason);
    assert_eq!(refusals.await, 2.0);
}
