//! A throwaway Postgres with Agenta's table.

use std::os::unix::fs::chown;
use std::path::PathBuf;
use std::process::Stdio;
use std::{env, fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid, User};
use serde_json::Value;
use tempfile::TempDir;
use testkit::eventually;
use tokio::process::{Child, Command};

use crate::support::{Ran, feed, run, spawn};

const TABLE: &str = "CREATE TABLE session_streams (
    project_id uuid, id uuid, session_id varchar, name varchar, tags jsonb,
    PRIMARY KEY (project_id, id))";

/// It listens only on a socket in its own folder.
pub(crate) struct Postgres {
    server: Child,
    folder: TempDir,
}

impl Postgres {
    pub(crate) async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        // Postgres will not run as root.
        let user = Uid::effective()
            .is_root()
            .then(|| User::from_name("nobody").unwrap().unwrap());
        chown(&folder, user.as_ref().map(|user| user.uid.as_raw()), None).unwrap();
        let server_program = |name| {
            let mut command = program(name);
            if let Some(user) = &user {
                command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
            }
            command.current_dir(&folder).args(["-D", "data"]);
            command
        };
        let options = [
            "--username=agenta",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        ];
        run(server_program("initdb").args(options)).await.exits(0);
        let mut serve = server_program("postgres");
        serve
            .args(["-F", "-h", "", "-k"])
            .arg(folder.path())
            .stderr(Stdio::null());

        let postgres = Self {
            server: spawn(&mut serve),
            folder,
        };
        eventually("Postgres to start", async || {
            postgres.psql(TABLE).await.code == Some(0)
        })
        .await;
        postgres
    }

    /// Plain `psql`, in the client encoding that is hardest on text: its characters can end in `\`.
    pub(crate) async fn psql(&self, script: &str) -> Ran {
        let mut psql = program("psql");
        psql.args(["-XAt", "--username=agenta", "--dbname=postgres", "--host"]);
        feed(
            psql.arg(self.folder.path()).env("PGCLIENTENCODING", "SJIS"),
            script,
        )
        .await
    }

    /// Adds rows, given as JSON objects.
    pub(crate) async fn insert(&self, rows: &[Value]) {
        let rows = Value::from(rows);
        let insert = format!(
            "\\encoding UTF8\nINSERT INTO session_streams \
             SELECT * FROM json_populate_recordset(NULL::session_streams, $rows${rows}$rows$)"
        );
        self.psql(&insert).await.exits(0).omits("ERROR");
    }

    /// Each session's tags, by session id.
    pub(crate) async fn tags(&self) -> Value {
        let all = self
            .psql("SELECT json_object_agg(session_id, tags) FROM session_streams")
            .await;
        serde_json::from_str(&all.out).unwrap()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // SIGKILL would leave its helpers and its shared memory behind.
        if let Some(pid) = self.server.id() {
            kill(Pid::from_raw(pid.cast_signed()), Signal::SIGQUIT).ok();
        }
        while matches!(self.server.try_wait(), Ok(None)) {
            thread::sleep(std::time::Duration::from_millis(10));
        }
    }
}

/// Debian keeps the server's programs off PATH.
fn program(name: &str) -> Command {
    let releases = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    let debian: Option<PathBuf> = releases.map(|release| release.path().join("bin")).max();
    let path = env::var_os("PATH").unwrap_or_default();
    let mut command = Command::new(name);
    command.env_clear().env(
        "PATH",
        env::join_paths(debian.into_iter().chain(env::split_paths(&path))).unwrap(),
    );
    command
}
