use std::fs;

use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use crate::support::{FREE_PORTS, Serving, nameguard, run};

const UPSTREAM: &str = "--upstream=http://127.0.0.1:1";
const PASSWORD: &str = "hunter2";

/// A working directory with a `settings.toml`.
struct Folder(TempDir);

impl Folder {
    fn with(settings: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("settings.toml"), settings).unwrap();
        Self(folder)
    }

    fn serve(&self, args: &[&str]) -> Command {
        let mut command = nameguard(&["serve", "--config=settings.toml", "--log-format=json"]);
        command.args(FREE_PORTS).args(args).current_dir(&self.0);
        command
    }
}

/// The event in which the gateway gives its settings.
async fn listening(command: &mut Command) -> Value {
    let event = Serving::start(command).event().await;
    assert_eq!(event["message"], "listening", "{event}");
    event
}

#[tokio::test]
async fn a_flag_beats_a_variable_which_beats_the_file() {
    let folder = Folder::with("upstream = 'http://127.0.0.1:1'\nworkers = 1\nmode = 'observe'");
    let variables = [
        ("NAMEGUARD_WORKERS", "2"),
        ("NAMEGUARD_UPSTREAM", "http://127.0.0.1:2"),
    ];
    let event = listening(folder.serve(&["--workers=3"]).envs(variables)).await;
    assert_eq!(event["workers"], 3);
    assert_eq!(event["upstream"], "http://127.0.0.1:2");
    assert_eq!(event["mode"], "observe");
}

#[tokio::test]
async fn the_quotes_that_dockers_env_file_keeps_are_no_part_of_a_value() {
    let variables = [
        ("NAMEGUARD_UPSTREAM", "\"http://127.0.0.1:2\""),
        ("NAMEGUARD_DATA_DIR", "'here'\r"),
        ("NAMEGUARD_REDIS", "\"\""),
    ];
    let event = listening(Folder::with("").serve(&[]).envs(variables)).await;
    assert_eq!(event["upstream"], "http://127.0.0.1:2");
    assert_eq!(event["store"], "here");
}

#[tokio::test]
async fn a_variable_can_name_the_file() {
    let folder = Folder::with("upstream = 'http://127.0.0.1:7'");
    let mut serve = nameguard(&["serve", "--log-format=json"]);
    serve
        .args(FREE_PORTS)
        .env("NAMEGUARD_CONFIG", "settings.toml")
        .current_dir(&folder.0);
    assert_eq!(
        listening(&mut serve).await["upstream"],
        "http://127.0.0.1:7"
    );
}

#[tokio::test]
async fn the_strongest_source_that_names_a_store_chooses_it() {
    let folder = Folder::with("redis = 'redis://127.0.0.1:1'");
    let event = listening(folder.serve(&[UPSTREAM]).env("NAMEGUARD_DATA_DIR", "here")).await;
    assert_eq!(event["store"], "here");

    let both = [
        ("NAMEGUARD_DATA_DIR", "here"),
        ("NAMEGUARD_REDIS", "redis://127.0.0.1:1"),
    ];
    let refused = run(folder.serve(&[UPSTREAM]).envs(both)).await;
    refused
        .exits(2)
        .says("NAMEGUARD_DATA_DIR")
        .says("NAMEGUARD_REDIS");
}

#[tokio::test]
async fn only_a_gateway_on_loopback_gets_a_store_unasked() {
    let folder = Folder::with("");
    let mut public = nameguard(&["serve", UPSTREAM, "--listen=0.0.0.0:0"]);
    run(public.current_dir(&folder.0))
        .await
        .exits(1)
        .says("--redis")
        .says("--data-dir");
    assert!(!folder.0.path().join("nameguard-data").exists());

    listening(&mut folder.serve(&[UPSTREAM])).await;
    assert!(folder.0.path().join("nameguard-data").is_dir());
}

#[tokio::test]
async fn variables_that_are_not_the_operators_doing_are_ignored() {
    let variables = [
        ("NAMEGUARD_MODE", ""),
        ("NAMEGUARD_REDIS", ""),
        ("NAMEGUARD_TEST_SEED", "1"),
        ("NAMEGUARD_SERVICE_HOST", "127.0.0.1"),
        ("NAMEGUARD_SERVICE_PORT_HTTP", "8700"),
        ("NAMEGUARD_PORT", "tcp://127.0.0.1:8700"),
        ("NAMEGUARD_PORT_8700_TCP_PROTO", "tcp"),
        ("NAMEGUARD_REDIS_PORT", "tcp://127.0.0.1:6379"),
        ("NAMEGUARD_REDIS_PORT_6379_TCP_ADDR", "127.0.0.1"),
    ];
    let folder = Folder::with("mode = 'observe'");
    assert_eq!(
        listening(folder.serve(&[UPSTREAM]).envs(variables)).await["mode"],
        "observe"
    );
}

#[tokio::test]
async fn a_bad_variable_is_named_with_its_cause() {
    for (variable, value, cause) in [
        ("NAMEGUARD_UPSTRAEM", "x", "did you mean `upstream`"),
        ("NAMEGUARD_REDIS_URL", "x", "no such setting"),
        ("NAMEGUARD_PORT", "8700", "no such setting"),
        ("NAMEGUARD_MODE", "watch", "enforce, observe"),
        ("NAMEGUARD_LISTEN", ":8700", "an IP address and a port"),
        ("NAMEGUARD_DATA_DIR", "~/names", "home folder"),
        ("NAMEGUARD_DATA_DIR", "~", "home folder"),
        ("NAMEGUARD_WORKERS", "0", "from 1 to"),
        ("NAMEGUARD_GRACE", "-1", "as in 10s"),
        ("NAMEGUARD_GRACE", "1e30", "at most 1h"),
    ] {
        let ran = run(Folder::with("").serve(&[UPSTREAM]).env(variable, value)).await;
        ran.exits(2).says(variable).says(cause);
    }
}

#[tokio::test]
async fn a_bad_key_is_named_with_its_line_and_cause() {
    for (line, cause) in [
        ("admin_listn = '127.0.0.1:1'", "did you mean `admin_listen`"),
        ("mode = 'watch'", "`mode`"),
        ("workers = 1.5", "whole number"),
        ("mode = observe", "quoted"),
        ("mode = \u{201c}observe\u{201d}", "curly quotes"),
        ("mode\u{a0}= 'observe'", "no-break"),
        ("mode = '\u{ff4f}bserve'", "not ASCII"),
        ("```toml", "Markdown"),
        ("[nameguard]", "no sections"),
        ("redis = ['redis://a']", "a string or a number"),
    ] {
        let ran = run(&mut Folder::with(format!("# Mine\n{line}\n")).serve(&[UPSTREAM])).await;
        ran.exits(2).says("settings.toml, line 2").says(cause);
    }
}

#[tokio::test]
async fn a_file_is_read_as_people_save_it() {
    let text = "\u{feff}# Caf\u{e9}\r\nMode = ' Observe '\r\ndata-dir = 'donn\u{e9}es'\r\nworkers = '3'\r\nredis = ''\r\ngrace = 5";
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes().to_vec(), utf16] {
        let event = listening(&mut Folder::with(bytes).serve(&[UPSTREAM])).await;
        assert_eq!(event["mode"], "observe");
        assert_eq!(event["store"], "donn\u{e9}es");
        assert_eq!(event["workers"], 3);
    }
    let latin1 = Folder::with(b"data_dir = 'donn\xe9es'");
    run(&mut latin1.serve(&[UPSTREAM]))
        .await
        .exits(2)
        .says("UTF-8");
}

#[tokio::test]
async fn no_message_repeats_a_password() {
    let bad = format!("redis://:{PASSWORD}@127.0.0.1:port");
    let good = format!("redis://:{PASSWORD}@127.0.0.1:1");
    let folder = Folder::with("");
    for args in [
        &["--redis", &bad][..],
        &[&format!("--redis={bad}")],
        &["--upstream", &format!("http://me:{PASSWORD}@127.0.0.1")],
        &["--data-dir", &good],
        &["--mode", &good],
        &[&format!("--reddis={good}")],
        &[&good],
    ] {
        run(&mut folder.serve(args)).await.exits(2).omits(PASSWORD);
    }
    run(&mut nameguard(&["serve", "--config", &good]))
        .await
        .exits(2)
        .omits(PASSWORD);
    for variable in ["NAMEGUARD_REDIS", "NAMEGUARD_MODE", "NAMEGUARD_REDIS_URL"] {
        run(folder.serve(&[]).env(variable, &bad))
            .await
            .exits(2)
            .omits(PASSWORD);
    }
    for line in [
        format!("redis = '{bad}'"),
        format!("redis = {good}"),
        format!("redis = '{good}"),
    ] {
        run(&mut Folder::with(line).serve(&[]))
            .await
            .exits(2)
            .omits(PASSWORD);
    }
    run(folder.serve(&["--help"]).env("NAMEGUARD_REDIS", &good))
        .await
        .exits(0)
        .omits(PASSWORD);
    let event = listening(&mut folder.serve(&[UPSTREAM, "--redis", &good])).await;
    assert!(!event.to_string().contains(PASSWORD));
}

#[tokio::test]
async fn a_missing_upstream_file_or_port_is_named() {
    let folder = Folder::with("");
    run(&mut folder.serve(&[]))
        .await
        .exits(1)
        .says("NAMEGUARD_UPSTREAM");
    run(&mut nameguard(&["serve", "--config=absent.toml"]))
        .await
        .exits(2)
        .says("cannot read absent.toml");

    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let admin = format!("--admin-listen={}", taken.local_addr().unwrap());
    let mut serve = nameguard(&["serve", UPSTREAM, "--listen=127.0.0.1:0", &admin]);
    run(serve.current_dir(&folder.0))
        .await
        .exits(1)
        .says("(--admin-listen)")
        .says("in use");
}

#[tokio::test]
async fn the_example_file_works_and_it_and_the_manual_have_every_setting() {
    let example = include_str!("../../config/nameguard.toml");
    assert_eq!(
        listening(&mut Folder::with(example).serve(&[])).await["mode"],
        "enforce"
    );

    let help = run(&mut nameguard(&["serve", "--help"])).await.out;
    let flags = help
        .lines()
        .filter_map(|line| line.strip_prefix("      --")?.split(' ').next());
    let flags: Vec<_> = flags.filter(|flag| *flag != "config").collect();
    assert!(flags.contains(&"admin-listen"), "{help}");
    for flag in flags {
        assert!(
            example.contains(&format!("{} = ", flag.replace('-', "_"))),
            "{flag}"
        );
        assert!(
            include_str!("../../docs/settings.md").contains(&format!("| `--{flag}")),
            "{flag}"
        );
    }
}

#[tokio::test]
async fn completions_offer_the_flags_whatever_the_environment_holds() {
    for shell in ["bash", "zsh", "fish"] {
        let ran = run(nameguard(&["completions", shell]).env("NAMEGUARD_MODE", "watch")).await;
        ran.exits(0).says("public-url");
    }
}
