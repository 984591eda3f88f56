//! Records the journals that a release's binary writes, for a later release to be tested on.
//!
//! ```text
//! cargo run -p testkit --example journals -- path/to/nameguard journals.jsonl.gz
//! ```
//!
//! Seeded histories run side by side in real time, on one Redis, through a gateway that enforces and
//! one that observes. Both are then killed, some late writes land, and `dump` gives each session's
//! bytes. Last, a fresh gateway gets a stale rename for each session, and what it does is noted.

use std::collections::HashMap;
use std::env;
use std::fs::File;
use std::io::Write;
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::future::join_all;
use http::Method;
use serde_json::{Value, json};
use testkit::redis::Redis;
use testkit::session::Session;
use testkit::standin::{Held, On, Project, Role, StandIn};
use testkit::{Caller, Gateway};
use tokio::process::Command;
use tokio::time::sleep;

const HISTORIES: u64 = 480;
const FIRST_MESSAGE: &str = "Plan the third quarter";
const STALE: &str = "A stale name";
const PEOPLE: [Caller; 3] = [Caller::BROWSER, Caller::LEGACY_BROWSER, Caller::PYTHON];
const AGENTS: [Caller; 2] = [Caller::AGENT, Caller::LEGACY_AGENT];

/// `audit` takes a whole project, so each has one for its own. The fourth is never audited.
const AUDITED_HALFWAY: Project = Project(1);
const REPAIRED_HALFWAY: Project = Project(2);
const AUDITED_LAST: Project = Project(3);

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let [binary, file] = [1, 2].map(|at| env::args().nth(at).expect("a binary, and a file"));
    let (api, redis) = (StandIn::legacy(), Redis::start().await);
    let server = api.serve();
    let release = Release {
        binary,
        upstream: server.url(),
        redis: redis.url(),
    };
    let gateways = [
        release.serve("enforce").await,
        release.serve("observe").await,
    ];
    let mut histories = Vec::from_iter((0..HISTORIES).map(|it| History::new(it, &api, &gateways)));

    join_all(histories.iter_mut().map(|history| history.play(1..8))).await;
    release.audit(AUDITED_HALFWAY, &[]).await;
    release.audit(REPAIRED_HALFWAY, &["--repair"]).await;
    join_all(histories.iter_mut().map(|history| history.play(0..6))).await;
    release.audit(AUDITED_LAST, &[]).await;
    drop(gateways);

    let mut stored = release.dump().await;
    let mut lines = Vec::new();
    for history in &mut histories {
        let bytes = stored.remove(&history.id).unwrap_or_else(|| json!(""));
        lines.push(history.finish(bytes).await);
    }

    let gateway = release.serve("enforce").await;
    api.take_calls();
    for (history, line) in histories.iter().zip(&mut lines) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap();
        let (s, agent) = (history.direct.via(&gateway), history.own(Caller::AGENT));
        line["probed_at_ms"] = json!(now.as_millis());
        line["status"] = json!(s.try_rename(agent, STALE).await.status);
    }
    // Time for a watcher's longest pause.
    sleep(Duration::from_secs(10)).await;

    let mut file = GzEncoder::new(File::create(file).unwrap(), Compression::best());
    for (history, mut line) in histories.iter().zip(lines) {
        let mut put_back = history.direct.names_sent();
        put_back.retain(|name| name != STALE);
        line["put_back"] = json!(put_back);
        line["final_name"] = json!(history.direct.name());
        writeln!(file, "{line}").unwrap();
    }
    file.finish().unwrap();
}

struct Release {
    binary: String,
    upstream: String,
    redis: String,
}

impl Release {
    async fn serve(&self, mode: &str) -> Gateway {
        let (upstream, redis) = (&self.upstream, &self.redis);
        let args = ["--upstream", upstream, "--redis", redis, "--mode", mode];
        Gateway::start(&self.binary, args).await
    }

    async fn audit(&self, project: Project, flags: &[&str]) {
        let mut audit = Command::new(&self.binary);
        audit.args(["audit", "--rate=1000", "--upstream", &self.upstream]);
        audit.args(["--redis", &self.redis]).args(flags);
        audit.env("AGENTA_API_KEY", project.token(Role::Editor));
        // It exits with 1 when it finds a lost name.
        assert!(matches!(audit.status().await.unwrap().code(), Some(0 | 1)));
    }

    /// Each session's stored bytes, in Base64.
    async fn dump(&self) -> HashMap<String, Value> {
        let mut dump = Command::new(&self.binary);
        let dump = dump.args(["dump", "--redis", &self.redis]).output().await;
        let dump = dump.unwrap();
        assert!(dump.status.success());
        let lines = serde_json::Deserializer::from_slice(&dump.stdout).into_iter::<Value>();
        let session =
            |line: Value| Some((line["session_id"].as_str()?.into(), line["data"].clone()));
        lines.map(Result::unwrap).filter_map(session).collect()
    }
}

struct History {
    id: String,
    dice: Rng,
    project: Project,
    direct: Session,
    /// The session through the gateway that enforces, and through the one that observes.
    entrances: [Session; 2],
    /// Which of them the next write takes, and whether that changes as the history goes on.
    entrance: usize,
    takes_turns: bool,
    /// What a browser would now send as the auto-title.
    title: String,
    unanswered: Vec<Held>,
    /// What happened, for whoever reads a failure.
    steps: Vec<String>,
}

impl History {
    fn new(seed: u64, api: &StandIn, gateways: &[Gateway; 2]) -> Self {
        let (id, project) = (format!("history-{seed}"), Project(1 + seed as u32 % 4));
        let direct = Session::behind(api.clone(), api, &id).of(project);
        direct.user_says(FIRST_MESSAGE);
        Self {
            id,
            dice: Rng::with_seed(seed),
            project,
            entrances: gateways.each_ref().map(|gateway| direct.via(gateway)),
            direct,
            entrance: usize::from(!seed.is_multiple_of(3)),
            takes_turns: seed % 3 == 2,
            title: FIRST_MESSAGE.into(),
            unanswered: Vec::new(),
            steps: Vec::new(),
        }
    }

    async fn play(&mut self, steps: std::ops::Range<usize>) {
        // The guard's longer waits are half a minute and two minutes.
        let mut long_pause = self.pick([0, 0, 0, 35, 125]);
        for _ in 0..self.dice.usize(steps) {
            if self.dice.u8(..3) == 0 {
                sleep(Duration::from_secs(std::mem::take(&mut long_pause))).await;
            }
            sleep(Duration::from_millis(self.dice.u64(50..4000))).await;
            if self.takes_turns && self.dice.u8(..3) == 0 {
                self.entrance = 1 - self.entrance;
            }
            let step = self.step().await;
            let mode = ["enforce", "observe"][self.entrance];
            let name = self.direct.name();
            self.steps.push(format!("{mode}: {step} -> {name:?}"));
        }
    }

    async fn step(&mut self) -> String {
        let s = self.entrances[self.entrance].clone();
        let [person, agent] = [self.pick(PEOPLE), self.pick(AGENTS)].map(|it| self.own(it));
        let typed = self.pick(["Mine", "Mine", "Q3 plan", "Notes", "Budget"]);
        let chosen = self.pick(["Budget", "Packing list", "Travel", "Recipes", "Mine"]);
        // Most histories begin with a name to protect.
        let is_first = self.steps.is_empty() && self.dice.u8(..4) > 0;
        match self.dice.u8(..if is_first { 22 } else { 100 }) {
            0..18 => {
                s.try_rename(person, typed).await;
                format!("a person types {typed:?}")
            }
            18..22 => {
                s.api.write_around(&s.id, typed);
                format!("a person types {typed:?} round the gateway")
            }
            22..27 => {
                s.try_rename(person, "").await;
                if self.dice.bool() {
                    self.title = format!("Start again, take {}", self.steps.len());
                    s.user_says(&self.title);
                }
                "a person clears".into()
            }
            27..35 => {
                let (legacy, marked) = (Caller::LEGACY_BROWSER, Caller::AUTO_TITLE);
                let browser = self.pick([legacy, legacy, marked]);
                s.try_rename(self.own(browser), &self.title).await;
                format!("a browser sends the title {:?}", self.title)
            }
            35..53 => {
                let said = self.chat(chosen).await;
                s.agent_calls(agent, chosen).await;
                format!("{said}, and an agent writes {chosen:?}")
            }
            53..62 => {
                s.agent_is_asked(agent, chosen).await;
                format!("an agent is asked for {chosen:?}")
            }
            62..66 => {
                let said = self.chat(chosen).await;
                let refusal = s.agent_calls(agent, chosen).await;
                if refusal.status == 409 {
                    s.agent_retries(agent, chosen, &refusal).await;
                }
                format!("{said}, and an agent insists on {chosen:?}")
            }
            66..77 => {
                let said = self.chat(chosen).await;
                self.direct.agent_calls(agent, chosen).await;
                format!("{said}, and an agent writes {chosen:?} round the gateway")
            }
            77..83 => self.leave_unanswered(&s, "a person", person, typed).await,
            83..91 => self.leave_unanswered(&s, "an agent", agent, chosen).await,
            91..95 => {
                self.land();
                "the oldest unanswered write lands, if there is one".into()
            }
            95..98 => {
                s.api.delete(&s.id);
                if self.dice.bool() {
                    s.api.heartbeat(&s.id, FIRST_MESSAGE);
                }
                "the session is deleted".into()
            }
            _ => {
                for number in 0..22 {
                    s.try_rename(agent, &format!("Topic {number}")).await;
                }
                "an agent writes 22 names".into()
            }
        }
    }

    /// A message with the agent's next name in it, one without, or none.
    async fn chat(&mut self, name: &str) -> String {
        let mention = format!("Now for the {}", name.to_lowercase());
        let Some(message) = self.pick([Some(&*mention), Some("Find a better title"), None]) else {
            return "nothing is said".into();
        };
        self.direct.user_says(message);
        sleep(Duration::from_millis(300)).await;
        format!("the person says {message:?}")
    }

    async fn leave_unanswered(&mut self, s: &Session, who: &str, by: Caller, name: &str) -> String {
        let hold = s.api.hold(On::rename(name).session(&s.id));
        let mut rename = Box::pin(s.try_rename(by, name));
        tokio::select! {
            mut write = hold.arrived() => {
                write.reset();
                self.unanswered.push(write);
                rename.await;
                format!("{who} writes {name:?} and gets no answer")
            }
            _ = &mut rename => format!("{who} is refused {name:?}"),
        }
    }

    fn land(&mut self) {
        if !self.unanswered.is_empty() {
            self.unanswered.remove(0).commit();
        }
    }

    /// Lets a late write land with no gateway watching, and notes all that a guard could look at.
    async fn finish(&mut self, stored: Value) -> Value {
        if !self.unanswered.is_empty() && self.dice.u8(..4) > 0 {
            self.land();
            self.steps.push("the oldest unanswered write lands".into());
        }
        let query = json!({"session_id": self.id}).to_string();
        let script = self.own(Caller::SCRIPT);
        let query = script.request(Method::POST, "/api/sessions/records/query", query);
        let transcript = self.direct.send(query).await.json();
        let records = transcript["records"].as_array().unwrap().iter();
        let essence = |record: &Value| {
            let kept = ["timestamp", "record_type", "record_source", "attributes"];
            Value::from_iter(kept.map(|key| (key, record[key].clone())))
        };
        let row = self.direct.api.row(&self.id);
        json!({
            "session": self.id,
            "project": self.project.0,
            "steps": self.steps,
            "stored": stored,
            "row": row.map(|row| (row.id, row.name)),
            "transcript": Value::from_iter(records.map(essence)),
        })
    }

    fn own(&self, caller: Caller) -> Caller {
        caller.of(self.project)
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.dice.choice(choices).unwrap()
    }
}
