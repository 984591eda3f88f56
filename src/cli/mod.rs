//! The `nameguard` command.

mod admin;
mod logs;
mod place;
mod serve;
mod server;
mod settings;
mod terminal;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use settings::Settings;
use terminal::Escaped;

/// Keeps an agent's stale rename from replacing the name that a person gave an Agenta session.
#[derive(Parser)]
#[command(name = "nameguard", version, max_term_width = 100)]
enum Command {
    /// Run the gateway in front of the Agenta API
    #[command(after_help = SOURCES)]
    Serve(Settings),
}

const SOURCES: &str = "\
Each setting is also a variable and a key in the settings file: --data-dir is NAMEGUARD_DATA_DIR \
and data_dir. A flag beats a variable, and a variable beats the file.";

/// Runs the command on this process's arguments and environment.
pub fn main() -> ExitCode {
    run(settings::parse()).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {}", Escaped(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Serve(settings) => serve::run(settings).await,
        }
    });
    // A stuck DNS lookup must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
