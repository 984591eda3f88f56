//! The `nameguard` command.

mod audit;
mod check;
mod dump;
mod export;
mod forget;
mod healthcheck;
mod inspect;
mod keys;
mod list;
mod logs;
mod pasted;
mod place;
mod probe;
mod progress;
mod record;
mod restore;
mod serve;
mod sessions;
mod settings;
mod signals;
mod terminal;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use self::audit::Audit;
use self::check::Check;
use self::forget::Forget;
use self::healthcheck::Healthcheck;
use self::inspect::Inspect;
use self::list::List;
use self::restore::Restore;
use self::settings::{Settings, StoreSettings};
use self::terminal::Escaped;

/// Keeps an agent's stale rename from replacing the name that a person gave an Agenta session
#[derive(Parser)]
#[command(name = "nameguard", version, max_term_width = 100, after_help = GETTING_STARTED)]
enum Command {
    /// Run the gateway in front of the Agenta API
    Serve(Settings),

    /// Try the settings, the API and the store, and say what to mend
    ///
    /// Takes the same settings as `serve`, and changes no session. Exits with 1 if the gateway
    /// could not work; warnings alone do not fail.
    Check(Check),

    /// Show whose name a session has, and its journal
    Inspect(Inspect),

    /// List the sessions in the store
    List(List),

    /// Give a session back a name from its journal, as a person's rename
    Restore(Restore),

    /// Judge every name in a project, and list the people's names that were replaced
    ///
    /// Stores whose name each session has, from its transcript, and renames nothing without
    /// --repair or --review. It can be stopped and run again. Exits with 1 while a lost name remains.
    Audit(Audit),

    /// Print the store as JSON Lines, for a backup or a move
    Dump(StoreSettings),

    /// Merge a dump from stdin into the store, which keeps whatever it has that is newer
    Load(StoreSettings),

    /// Erase the journal of a session, or those of a project
    ///
    /// The name in Agenta stays, and the gateway stores it again when it next meets the session. To
    /// be rid of the name for good, delete the session in Agenta first.
    Forget(Forget),

    /// Print SQL that hands the protected names over to Agenta's own guard
    ///
    /// Run `audit` first. Run the SQL with psql on Agenta's core database, once every API replica
    /// has that guard. Exits with 1, and makes psql fail too, if part of the store could not be read.
    Export(StoreSettings),

    /// Exit with 0 if the gateway on this machine is ready, and 1 if not
    Healthcheck(Healthcheck),

    /// Print a shell's completion script
    Completions {
        /// The shell to write it for
        shell: Shell,
    },
}

const GETTING_STARTED: &str = "\
Getting started:
  nameguard check --upstream http://127.0.0.1:8000
  nameguard serve --upstream http://127.0.0.1:8000";

/// Runs the command on this process's arguments and environment.
pub fn main() -> ExitCode {
    run(settings::parse()).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {}", Escaped(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    let runtime = crate::server::runtime()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Serve(settings) => return Ok(serve::run(settings).await),
            Command::Check(check) => check.run().await?,
            Command::Inspect(inspect) => inspect.run().await.or_else(unless_reader_left)?,
            Command::List(list) => list.run().await.or_else(unless_reader_left)?,
            Command::Restore(restore) => restore.run().await?,
            Command::Audit(audit) => audit.run().await?,
            Command::Dump(settings) => dump::dump(settings).await?,
            Command::Load(settings) => dump::load(settings).await?,
            Command::Forget(forget) => forget.run().await?,
            Command::Export(settings) => export::run(settings).await?,
            Command::Healthcheck(healthcheck) => healthcheck.run().await?,
            Command::Completions { shell } => {
                print_completions(shell).or_else(unless_reader_left)?
            }
        }
        Ok(ExitCode::SUCCESS)
    });
    // A stuck DNS lookup must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// A command that only shows something has not failed when its reader has seen enough, as in
/// `nameguard list | head`. For any other command, a closed pipe means that work was left undone.
fn unless_reader_left(error: anyhow::Error) -> anyhow::Result<()> {
    match error.downcast_ref().map(io::Error::kind) {
        Some(io::ErrorKind::BrokenPipe) => Ok(()),
        _ => Err(error),
    }
}

fn print_completions(shell: Shell) -> anyhow::Result<()> {
    // The generator panics if its writer fails, as a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "nameguard", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
