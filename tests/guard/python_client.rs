//! The real `agenta` package, which `tests/run` installs.

use std::env;

use testkit::{Caller, PATIENCE};
use tokio::process::Command;
use tokio::time::timeout;

use crate::rig::Rig;

const SCRIPT: &str = r#"
import sys
from agenta.client import AgentaApi

url, key, name = sys.argv[1:]
sessions = AgentaApi(base_url=url, api_key=f"ApiKey {key}").sessions
print(sessions.set_session_stream_header(session_id="s", name=name).stream.name)
"#;

on_redis!(the_python_client_renames_as_a_person);

async fn the_python_client_renames_as_a_person(rig: Rig) {
    let s = rig.session("s");
    s.rename(Caller::AGENT, "The agent's").await;

    let python = env::var("NAMEGUARD_TEST_PYTHON");
    let python = python.unwrap_or("target/test-tools/python/bin/python".into());
    let url = format!("{}/api", rig.gateway.url());
    let run = Command::new(&python)
        .args(["-c", SCRIPT, &url, &Caller::PYTHON.token(), " Plan für Q3 "])
        .env_clear()
        .env("PYTHONUTF8", "1")
        // Or one of the package's imports downloads a price list.
        .env("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        .kill_on_drop(true)
        .output();
    // Importing the package takes seconds of a core, which it shares with the tests of floods.
    let output = timeout(4 * PATIENCE, run).await.expect("the client to end");
    let output = output.unwrap_or_else(|error| panic!("{python}: {error}; tests/run installs it"));

    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{complaints}");
    let printed = String::from_utf8_lossy(&output.stdout);
    assert_eq!(printed.lines().last(), Some("Plan für Q3"));
    assert_eq!(s.keeps("Plan für Q3").await.1, 2);
}
