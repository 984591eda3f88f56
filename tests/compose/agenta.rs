//! A running Agenta stack, with a stand-in for its API.

use std::ops::Deref;

use tempfile::TempDir;
use testkit::standin::{Server, StandIn};
use testkit::{Caller, patiently};

use crate::engine::Project;
use crate::traffic::{Traffic, UNGUARDED};

pub(crate) const SCRIPT: &str = "config/compose/nameguard";
pub(crate) const GATEWAYS: [&str; 2] = ["nameguard", "nameguard-b"];
pub(crate) const RUN: &str = "agenta/run.sh";

/// Scripts run in a folder that holds the repository's `config`, and the stack's files in `agenta`.
pub(crate) struct Agenta {
    project: Project,
    pub(crate) api: StandIn,
    pub(crate) traffic: Traffic,
    _keep: (Server, TempDir),
}

impl Agenta {
    /// `proxy` is `traefik` or `nginx`. The agents call the API at `internal_url`, unless it is empty.
    pub(crate) async fn start(name: &'static str, proxy: &str, internal_url: &str) -> Self {
        let api = StandIn::legacy();
        api.stop_logging();
        let (server, folder) = (api.serve(), tempfile::tempdir().unwrap());
        let project = Project::new(name, &folder, server.addr).await;
        let container = project.container(proxy);
        let start = format!(
            r#"ln -s "$NAMEGUARD/config" config
               cp -r "$NAMEGUARD/tests/compose/agenta" agenta
               echo AGENTA_API_INTERNAL_URL={internal_url} >agenta/agenta.env
               {RUN} --profile with-{proxy} up --detach
               docker inspect --format '{{{{range .NetworkSettings.Networks}}}}{{{{.IPAddress}}}}{{{{end}}}}:80' {container}"#
        );
        let traffic = Traffic::new(project.sh(&start).await.parse().unwrap());
        patiently("the proxy to start", traffic.settle(UNGUARDED)).await;
        Self {
            project,
            api,
            traffic,
            _keep: (server, folder),
        }
    }

    /// Runs a script that must fail, and returns all that it printed.
    pub(crate) async fn refuses(&self, script: &str, why: &str) -> String {
        let output = self.try_sh(script).await.expect_err(script);
        assert!(output.contains(why), "expected {why:?} in:\n{output}");
        output
    }

    /// Runs the commands that the script printed, which are indented by two spaces.
    pub(crate) async fn follow(&self, advice: &str) {
        let is_command = |line: &&str| line.len() - line.trim_start().len() == 2;
        let commands = Vec::from_iter(advice.lines().filter(is_command));
        assert!(!commands.is_empty(), "no command in:\n{advice}");
        self.sh(&commands.join("\n")).await;
    }

    /// Kills these containers, and waits until renames get the answers of `stage`.
    pub(crate) async fn lose(&self, services: &[&str], stage: [&str; 2]) {
        for service in services {
            self.sh(&format!("docker kill {}", self.container(service)))
                .await;
        }
        patiently("the proxy to notice", self.traffic.settle(stage)).await;
    }

    /// The ids of the stack's containers, which are new whenever one is recreated.
    pub(crate) async fn containers(&self) -> String {
        self.sh("docker ps --all --format '{{.Names}} {{.ID}}' \
             --filter label=com.docker.compose.project=$COMPOSE_PROJECT_NAME | sort")
            .await
    }

    /// What `services` and `runner` each get for a stale rename at their own address of the API.
    pub(crate) async fn direct_renames_are_answered_with(&self, words: &str) {
        for service in ["services", "runner"] {
            self.api.write_around(service, "Q3 plan");
            let (container, token) = (self.container(service), Caller::LEGACY_AGENT.token());
            let rename = format!(
                r#"api=$(docker exec {container} printenv AGENTA_API_INTERNAL_URL)
                   docker exec {container} curl --silent --include --json '{{"name": "Chat"}}' \
                     --header 'authorization: Secret {token}' "$api/sessions/streams/header?session_id={service}""#
            );
            let answer = self.sh(&rename).await;
            assert!(answer.contains(words), "{answer}");
        }
    }
}

impl Deref for Agenta {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}
