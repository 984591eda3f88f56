//! The Compose overlays' rules, in a real Traefik beside Agenta's own router.
//!
//! A file stands in for the Docker provider, which tests/compose runs.

use std::fs;
use std::net::SocketAddr;
use std::process::Stdio;

use http::Method;
use http::header::HOST;
use tempfile::TempDir;
use testkit::{Caller, Reply, client, eventually};
use tokio::process::{Child, Command};

use crate::support::{Stack, spawn, vacant_address};

const DOMAIN: &str = "agenta.test";

/// Agenta's rule for its API, on each stack.
const PLAIN: &str = "PathPrefix(`/api/`)";
const SSL: &str = "Host(`agenta.test`) && PathPrefix(`/api/`)";

/// A router for Traefik's file provider.
fn route(name: &str, rule: &str, priority: &str, url: &str) -> String {
    format!(
        "[http.routers.{name}]\nrule = '{rule}'\npriority = {priority}\nservice = '{name}'\n\
         [[http.services.{name}.loadBalancer.servers]]\nurl = '{url}'\n"
    )
}

/// What a function of `overlay.sh` prints for this API router.
fn print(function: &str, api_router: &str) -> String {
    let script =
        format!(". config/compose/lib/overlay.sh && {function} \"$0\" network image settings");
    let mut bash = std::process::Command::new("bash");
    bash.args(["-euc", &script, api_router]);
    let output = bash.current_dir(env!("CARGO_MANIFEST_DIR")).output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

/// The values of the labels whose names end in this option, in their order.
fn labels<'a>(overlay: &'a str, option: &str) -> Vec<&'a str> {
    let end = format!(".{option}: ");
    let value = |line: &'a str| Some(line.split_once(&end)?.1.trim_matches('"'));
    overlay.lines().filter_map(value).collect()
}

/// The router that is printed in this place, counted from 0, and its middleware.
fn printed(function: &str, place: usize, api_rule: &str, url: &str) -> String {
    let overlay = print(function, &format!("rule: \"{api_rule}\""));
    let label = |option| labels(&overlay, option)[place];
    let (name, retry, attempts) = (label("service"), label("middlewares"), label("attempts"));
    let middlewares = format!("middlewares = ['{retry}-{place}']\nservice =");
    route(name, label("rule"), label("priority"), url).replace("service =", &middlewares)
        + &format!("[http.middlewares.{retry}-{place}.retry]\nattempts = {attempts}\n")
}

fn renames(api_rule: &str, stack: &Stack) -> String {
    printed("overlay", 0, api_rule, &stack.gateway.url())
}

fn fallback(api_rule: &str) -> String {
    let nobody = format!("http://{}", vacant_address());
    printed("overlay", 1, api_rule, &nobody)
}

struct Traefik {
    addr: SocketAddr,
    _keep: (Child, TempDir),
}

impl Traefik {
    /// It has Agenta's router, and those of the containers that are running.
    async fn start(stack: &Stack, api_rule: &str, routers: &[String]) -> Self {
        // A priority of 0 is the default, which is the rule's length.
        let routes = route("api", api_rule, "0", &stack.server.url()) + &routers.concat();
        let (folder, addr) = (tempfile::tempdir().unwrap(), vacant_address());
        fs::write(folder.path().join("routes.toml"), routes).unwrap();

        let mut command = Command::new("traefik");
        command.args([
            "--global.checknewversion=false",
            "--global.sendanonymoususage=false",
        ]);
        command.arg(format!("--entrypoints.web.address={addr}"));
        command
            .arg("--providers.file.filename=routes.toml")
            .current_dir(&folder);
        let traefik = Self {
            addr,
            _keep: (spawn(command.stdout(Stdio::null())), folder),
        };
        let health = || Self::addressed(Caller::SCRIPT.request(Method::GET, "/api/health", ""));
        let routes = async || {
            client::try_send(addr, health())
                .await
                .is_ok_and(|it| it.status == 200)
        };
        eventually("Traefik to load its routes", routes).await;
        traefik
    }

    fn addressed<B>(mut request: http::Request<B>) -> http::Request<B> {
        request.headers_mut().insert(HOST, DOMAIN.parse().unwrap());
        request
    }

    async fn send(&self, caller: Caller, method: Method, path: &str, body: &'static str) -> Reply {
        let request = caller.request(method, &format!("{path}?session_id=s1"), body);
        client::send(self.addr, Self::addressed(request)).await
    }

    async fn stale_rename(&self, path: &str) -> Reply {
        self.send(
            Caller::LEGACY_AGENT,
            Method::POST,
            path,
            r#"{"name": "Chat"}"#,
        )
        .await
    }

    async fn read(&self) -> u16 {
        self.send(Caller::SCRIPT, Method::GET, "/api/sessions/streams/", "")
            .await
            .status
    }
}

const HEADER_PATH: &str = "/api/sessions/streams/header";

/// Each way to write the path with a slash encoded, and with one `/api` or two.
fn spellings() -> Vec<String> {
    let mut paths = Vec::new();
    for path in [HEADER_PATH.to_owned(), format!("/api{HEADER_PATH}")] {
        for (at, _) in path.match_indices('/').skip(1) {
            paths.extend(
                ["%2F", "%2f"].map(|slash| format!("{}{slash}{}", &path[..at], &path[at + 1..])),
            );
        }
        paths.extend(["", "/", "%2F", "%0A", "%0A/"].map(|end| format!("{path}{end}")));
        paths.push(path.replace('a', "%61"));
        paths.push(path.replace('s', "%73"));
    }
    paths
}

#[test]
fn both_routers_keep_the_apis_restrictions() {
    let api_router = "middlewares: \"office-only\"\nrule: \"ClientIP(`10.0.0.0/8`)\"\n\
                      service: \"api\"\ntls: \"true\"";
    let overlay = print("overlay", api_router);
    let middlewares = labels(&overlay, "middlewares");
    assert_eq!(middlewares, ["office-only,nameguard-retry"; 2]);
    assert_eq!(labels(&overlay, "tls"), ["true"; 2]);
    assert_eq!(
        labels(&overlay, "service"),
        ["nameguard", "nameguard-fallback"]
    );
    for rule in labels(&overlay, "rule") {
        assert!(rule.starts_with("(ClientIP(`10.0.0.0/8`)) && ("), "{rule}");
    }
}

#[tokio::test]
async fn a_gateway_that_is_gone_before_traefik_knows_fails_no_rename() {
    let stack = Stack::embedded().await;
    let gone = format!(
        "[[http.services.nameguard.loadBalancer.servers]]\nurl = 'http://{}'\n",
        vacant_address()
    );
    let traefik = Traefik::start(&stack, PLAIN, &[renames(PLAIN, &stack), gone]).await;
    stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    for _ in 0..4 {
        let reply = traefik.stale_rename(HEADER_PATH).await;
        assert_eq!(reply.verdict(), Some("refused"), "{reply:?}");
    }
}

#[tokio::test]
async fn every_spelling_of_a_rename_crosses_the_gateway_and_other_routes_do_not() {
    for api_rule in [PLAIN, SSL] {
        let mut stack = Stack::embedded().await;
        let routers = [renames(api_rule, &stack), fallback(api_rule)];
        let traefik = Traefik::start(&stack, api_rule, &routers).await;
        stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;

        for path in spellings() {
            let reply = traefik.stale_rename(&path).await;
            // Traefik 3 does not take this one for /api/ at all.
            let is_unrouted = path.starts_with("/api%2") && reply.status == 404;
            assert!(
                reply.verdict() == Some("refused") || is_unrouted,
                "{path}: {reply:?}"
            );
        }
        assert_eq!(stack.api.name("s1").unwrap(), "Q3 plan");

        stack.gateway.kill();
        assert_eq!(traefik.read().await, 200);
        assert_eq!(traefik.stale_rename(HEADER_PATH).await.status, 502);
    }
}

#[tokio::test]
async fn the_whole_api_overlay_outranks_agentas_router() {
    for api_rule in [PLAIN, SSL] {
        let mut stack = Stack::embedded().await;
        let routers = [printed(
            "whole_api_overlay",
            0,
            api_rule,
            &stack.gateway.url(),
        )];
        let traefik = Traefik::start(&stack, api_rule, &routers).await;
        assert_eq!(
            traefik.stale_rename(HEADER_PATH).await.verdict(),
            Some("applied")
        );
        assert_eq!(traefik.read().await, 200);

        stack.gateway.kill();
        assert_eq!(traefik.read().await, 502);
    }
}

#[tokio::test]
async fn with_no_gateway_the_fallback_stops_what_may_be_automatic_and_nothing_else() {
    for api_rule in [PLAIN, SSL] {
        let stack = Stack::embedded().await;
        let traefik = Traefik::start(&stack, api_rule, &[fallback(api_rule)]).await;
        for (caller, status) in [
            (Caller::AGENT, 502),
            (Caller::LEGACY_AGENT, 502),
            (Caller::STANDALONE_AGENT, 502),
            (Caller::AUTO_TITLE, 502),
            (Caller::BROWSER, 200),
            (Caller::LEGACY_BROWSER, 200),
            (Caller::PYTHON, 200),
            (Caller::SCRIPT.marked("manual"), 200),
        ] {
            let rename = Traefik::addressed(caller.rename("s1", "Q3 plan"));
            let reply = client::send(traefik.addr, rename).await;
            assert_eq!(reply.status, status, "{caller:?}");
        }
        assert_eq!(traefik.read().await, 200);
    }
}

#[tokio::test]
async fn check_tells_a_missing_router_from_one_that_rewrites_the_path() {
    let stack = Stack::embedded().await;
    let check = async |traefik: &Traefik| {
        let public = format!("http://{}", traefik.addr);
        stack
            .run(&[
                "check",
                "--upstream",
                &stack.server.url(),
                "--public-url",
                &public,
            ])
            .await
    };
    check(&Traefik::start(&stack, PLAIN, &[renames(PLAIN, &stack)]).await)
        .await
        .exits(0);

    let traefik = Traefik::start(&stack, PLAIN, &[]).await;
    stack.rename(Caller::BROWSER, "s1", "Q3 plan").await;
    assert_eq!(
        traefik.stale_rename(HEADER_PATH).await.name().unwrap(),
        "Chat"
    );
    check(&traefik).await.exits(1).says("unguarded");

    // What ingress-nginx makes of `rewrite-target: /$1` on a path with no group.
    let rewriting = renames(PLAIN, &stack).replace("middlewares = [", "middlewares = ['to-root', ")
        + "[http.middlewares.to-root.replacePath]\npath = '/'\n";
    let traefik = Traefik::start(&stack, PLAIN, &[rewriting]).await;
    let ran = check(&traefik).await.exits(1);
    ran.says("rewrite-target").omits("unguarded");
}
