//! Random sequences of renames, one at a time, compared with plain models.

use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use testkit::record::{self, Harness};
use testkit::session::Session;
use testkit::standin::{Kind, On};
use testkit::{Caller, Reply};
use tower::{Layer, ServiceExt, service_fn};

use crate::stories::rig::{Rig, wait};
use crate::{SESSION, paused};

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 512,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[derive(Clone, Debug)]
struct Edit {
    manual: bool,
    name: Option<&'static str>,
    replacing_name: Option<&'static str>,
    revisions_behind: Option<u64>,
}

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let name = || prop::option::weighted(0.8, select(&["A", " A\n", "B", ""][..]));
    let edit = (
        prop::bool::weighted(0.3),
        name(),
        name(),
        prop::option::weighted(0.8, 0..2u64),
    );
    let edit = edit.prop_map(|(manual, name, replacing_name, revisions_behind)| Edit {
        manual,
        name,
        replacing_name,
        revisions_behind,
    });
    prop::collection::vec(edit, 1..30)
}

async fn follows_the_rule(edits: Vec<Edit>) {
    let (_rig, s) = Rig::start();
    let (mut stored, mut stamped, mut revision) = ("", false, 0u64);
    for edit in edits {
        let replacing_revision = edit
            .revisions_behind
            .map(|behind| revision.saturating_sub(behind));
        let body = json!({
            "name": edit.name,
            "replacing_name": edit.replacing_name,
            "replacing_revision": replacing_revision,
        });
        let caller = if edit.manual {
            Caller::BROWSER
        } else {
            Caller::AGENT
        };
        let reply = s.edit(caller, body).await;

        let name = edit.name.map(str::trim);
        let refusal = match (name, edit.replacing_name.map(str::trim), replacing_revision) {
            _ if edit.manual || !stamped || name.is_none() || name == Some(stored) => None,
            (Some(""), ..) => Some("session_name_clear_is_manual"),
            (_, Some(replacing), Some(number)) if (replacing, number) == (stored, revision) => None,
            (_, None, None) => Some("session_name_is_manual"),
            _ => Some("session_name_changed"),
        };
        assert_eq!(
            (reply.status, reply.code().as_deref()),
            (if refusal.is_some() { 409 } else { 200 }, refusal)
        );
        if refusal.is_some() {
            assert_eq!(reply.pair(), (stored.to_owned(), revision));
        } else if let Some(name) = name {
            revision += u64::from(name != stored);
            stamped = if edit.manual {
                !name.is_empty()
            } else {
                stamped
            };
            stored = name;
        }
        assert_eq!(s.name(), stored);
    }
}

/// A session's first message.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Opening {
    /// Its title ends in a space, which a legacy API keeps and a native one trims.
    Long,
    TwoParts,
    Redacted,
    Displayed,
    /// Its record keeps none of its text.
    CutAway,
}

impl Opening {
    const ALL: [Self; 5] = [
        Self::Long,
        Self::TwoParts,
        Self::Redacted,
        Self::Displayed,
        Self::CutAway,
    ];
    const KEY: &str = "sk-example-not-a-key-0000";

    /// As the person saw it.
    fn text(self) -> String {
        match self {
            Self::Long => {
                "Plan the 🦀 third quarter for the platform and the data team together".into()
            }
            Self::TwoParts | Self::Displayed => "First part. Second part.".into(),
            Self::Redacted => format!("Why does {} give a 401?", Self::KEY),
            Self::CutAway => "計画".repeat(30),
        }
    }

    fn title(self) -> String {
        self.text().chars().take(60).collect()
    }

    fn record(self) -> Value {
        let text = self.text();
        match self {
            Self::Long => record::user_message(&text),
            Self::TwoParts => record::user_message("First part.Second part."),
            Self::Redacted => record::redacted_message(&text, Self::KEY),
            Self::Displayed => record::displayed_message("Use the planning skill.", &text),
            Self::CutAway => record::emptied(record::user_message(&text)),
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Step {
    /// A message, and the heartbeat that may fill the name from the first one.
    Message {
        fills: bool,
    },
    /// If no message has been sent yet, the first is recorded this many seconds later.
    AutoTitle(Caller, f64),
    /// The person clears the name and edits their first message, and a legacy browser titles it.
    Rewind,
    Person(Caller, &'static str),
    /// A person, straight to the API.
    Around,
    Agent(Caller, &'static str, Harness),
    /// A call that the person does not approve.
    Denied(&'static str, Harness),
    /// A person asks the agent for this name.
    Asked(Caller, &'static str),
    /// A legacy agent retries with the marker, and nobody has asked it to.
    Insists(&'static str),
    /// The API answers the next transcript call with a 429.
    Throttle,
}

/// Before the gateway is installed nothing tells writers apart but their names, so those differ.
fn steps(installed: bool) -> impl Strategy<Value = Vec<Step>> {
    let only = |all: &'static [Caller], legacy: usize| {
        select(if installed { all } else { &all[..legacy] })
    };
    let names = |own: &'static [&'static str]| {
        select(if installed {
            &["Mine", "Ours", "Bot", "Robot", ""]
        } else {
            own
        })
    };
    let harness = || select(&Harness::ALL[..]);
    let titlers = only(&[Caller::LEGACY_BROWSER, Caller::AUTO_TITLE], 1);
    let people = only(
        &[
            Caller::LEGACY_BROWSER,
            Caller::PYTHON,
            Caller::SCRIPT,
            Caller::BROWSER,
        ],
        3,
    );
    let agents = || {
        only(
            &[
                Caller::LEGACY_AGENT,
                Caller::STANDALONE_AGENT,
                Caller::AGENT,
            ],
            2,
        )
    };
    let wishes = || select(&["Bot", "Mine", "Wished"][..]);
    let guarded = u32::from(installed);
    let step = prop_oneof![
        1 => any::<bool>().prop_map(|fills| Step::Message { fills }),
        2 => (titlers, select(&[0.3, 3.0, 30.0][..])).prop_map(|(who, lag)| Step::AutoTitle(who, lag)),
        4 => (people, names(&["Mine", "Ours", ""])).prop_map(|(who, name)| Step::Person(who, name)),
        1 => Just(Step::Around),
        4 => (agents(), names(&["Bot", "Robot"]), harness()).prop_map(|(a, b, c)| Step::Agent(a, b, c)),
        1 => (wishes(), harness()).prop_map(|(name, harness)| Step::Denied(name, harness)),
        2 * guarded => (agents(), wishes()).prop_map(|(who, name)| Step::Asked(who, name)),
        2 * guarded => wishes().prop_map(Step::Insists),
        guarded => Just(Step::Rewind),
        guarded => Just(Step::Throttle),
    ];
    prop::collection::vec(step, if installed { 1..16 } else { 0..5 })
}

/// Who controls the name.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Owner {
    Nobody,
    /// A title that cannot be told from a person's name. It may be kept, but not as theirs.
    Unknowable,
    Person,
}

/// What the session should be, beside what it is.
struct Model {
    session: Session,
    opening: Opening,
    is_guarded: bool,
    is_all_native: bool,
    has_spoken: bool,
    has_missed_a_name: bool,
    name: String,
    owner: Owner,
    /// Whether the gateway saw the name being set, and the person has sent no message since.
    awaits_a_message: bool,
}

impl Model {
    async fn play(&mut self, step: Step, at: usize) {
        let s = self.session.clone();
        let is_a_turn = !matches!(
            step,
            Step::Person(..) | Step::Around | Step::Throttle | Step::AutoTitle(..)
        );
        if is_a_turn {
            self.open();
        }
        match step {
            Step::Message { fills } => {
                self.say("Carry on");
                if fills && s.api.name(SESSION).is_none() {
                    s.api.heartbeat(SESSION, &self.opening.text());
                    self.becomes(&self.opening.title(), self.owner_of_the_title());
                    self.awaits_a_message = false;
                }
            }
            Step::AutoTitle(caller, lag) => self.auto_title(caller, lag).await,
            Step::Rewind => {
                wait(1.0).await;
                s.rename(Caller::LEGACY_BROWSER, "").await;
                wait(1.0).await;
                let edited = format!("Edited message {at}");
                s.rename(Caller::LEGACY_BROWSER, &edited).await;
                wait(0.3).await;
                self.say(&edited);
                self.becomes(&edited, Owner::Nobody);
            }
            Step::Person(caller, name) => {
                assert_eq!(s.try_rename(caller, name).await.status, 200);
                self.becomes(
                    name,
                    if name.is_empty() {
                        Owner::Nobody
                    } else {
                        Owner::Person
                    },
                );
            }
            Step::Around => self.go_around(at).await,
            Step::Agent(caller, name, harness) => {
                self.propose(caller, name, harness).await;
            }
            Step::Denied(name, harness) => {
                let id = format!("denied-{at}");
                s.ingest([
                    record::rename_call(harness, &id, name),
                    record::denied(harness, &id),
                ]);
            }
            Step::Asked(caller, name) => {
                self.say(&format!("Rename this session to {name}"));
                self.propose_and_retry(caller, name).await;
            }
            Step::Insists(name) => self.propose_and_retry(Caller::LEGACY_AGENT, name).await,
            Step::Throttle => s.api.next(On::transcript(), |mut query| query.throttle(1)),
        }
    }

    fn open(&mut self) {
        if !std::mem::replace(&mut self.has_spoken, true) {
            self.session.ingest([self.opening.record()]);
            self.awaits_a_message = false;
        }
    }

    fn say(&mut self, message: &str) {
        self.session.user_says(message);
        self.awaits_a_message = false;
    }

    fn becomes(&mut self, name: &str, owner: Owner) {
        (self.name, self.owner) = (name.trim().to_owned(), owner);
        self.awaits_a_message = self.is_guarded;
    }

    fn owner_of_the_title(&self) -> Owner {
        if self.opening == Opening::CutAway {
            Owner::Unknowable
        } else {
            Owner::Nobody
        }
    }

    /// A native replica can keep a stamp whose clear went to a legacy one. The gateway overrules that
    /// only while it has seen every name.
    fn allow_for_an_old_stamp(&mut self, reply: &Reply) {
        let is_stamped = self.session.api.row(SESSION).is_some_and(|row| row.stamped);
        let may_stand = is_stamped && self.has_missed_a_name && !self.is_all_native;
        if may_stand && self.owner == Owner::Nobody && reply.status == 409 {
            (self.owner, self.awaits_a_message) = (Owner::Person, false);
        }
    }

    fn protects_from(&self, name: &str) -> bool {
        self.is_guarded && self.owner != Owner::Nobody && name != self.name
    }

    async fn auto_title(&mut self, caller: Caller, lag: f64) {
        let title = self.opening.title();
        let reply = retried(async || self.session.try_rename(caller, &title).await).await;
        self.allow_for_an_old_stamp(&reply);
        if !self.protects_from(title.trim()) {
            assert_eq!(reply.status, 200, "{reply:?}");
            if !self.is_guarded || self.owner == Owner::Nobody {
                let is_marked = caller == Caller::AUTO_TITLE;
                self.becomes(
                    &title,
                    if is_marked {
                        Owner::Nobody
                    } else {
                        self.owner_of_the_title()
                    },
                );
            }
        }
        wait(lag).await;
        self.open();
    }

    /// A native API keeps even a name that the transcript would call automatic.
    async fn go_around(&mut self, at: usize) {
        let name = format!("Around {at}");
        self.has_missed_a_name |= self.is_guarded;
        self.becomes(&name, Owner::Person);
        self.awaits_a_message = false;
        if self.is_guarded && self.is_all_native {
            self.open();
            self.say(&name);
            let api = self.session.api.replica(Kind::Native);
            let direct = Session::behind(api.clone(), &api, SESSION);
            direct.try_rename(Caller::BROWSER, &name).await;
            self.propose(Caller::AGENT, "Stale", Harness::Pi).await;
        } else {
            self.session.api.write_around(SESSION, &name);
        }
    }

    /// An agent's call. Gives the refusal, if there is one.
    async fn propose(&mut self, agent: Caller, name: &str, harness: Harness) -> Option<Reply> {
        let reply = self.call(agent, harness, json!({"name": name})).await;
        self.allow_for_an_old_stamp(&reply);
        if self.owner == Owner::Unknowable && reply.status == 200 && name != self.name {
            self.owner = Owner::Nobody;
        }
        if self.protects_from(name) {
            assert_eq!(reply.status, 409, "{reply:?}");
            assert!(
                self.owner == Owner::Person || !reply.credits_a_person(),
                "{reply:?}"
            );
            return Some(reply);
        }
        assert_eq!(reply.status, 200, "{reply:?}");
        if !self.is_guarded || self.owner == Owner::Nobody {
            self.becomes(name, Owner::Nobody);
        }
        None
    }

    async fn propose_and_retry(&mut self, agent: Caller, name: &str) {
        let Some(refusal) = self.propose(agent, name, Harness::Pi).await else {
            return;
        };
        let (current, revision) = refusal.pair();
        let arguments = match agent {
            Caller::AGENT => {
                json!({"name": name, "replacing_name": current, "replacing_revision": revision})
            }
            _ => json!({"name": name, "description": refusal.marker()}),
        };
        let retry = self.call(agent, Harness::Pi, arguments).await;
        assert_eq!(
            retry.status,
            if self.awaits_a_message { 409 } else { 200 },
            "{retry:?}"
        );
        if !self.awaits_a_message {
            self.becomes(name, Owner::Person);
            self.awaits_a_message = false;
        }
    }

    async fn call(&self, agent: Caller, harness: Harness, arguments: Value) -> Reply {
        retried(async || {
            self.session
                .call_tool(agent, harness, arguments.clone())
                .await
        })
        .await
    }
}

/// Tries once a second for as long as the transcript is unavailable.
async fn retried(request: impl AsyncFn() -> Reply) -> Reply {
    loop {
        wait(1.0).await;
        let reply = request().await;
        if reply.code().as_deref() != Some("transcript_unavailable") {
            return reply;
        }
    }
}

async fn keeps_persons_names_and_lets_agents_name(
    opening: Opening,
    before: Vec<Step>,
    after: Vec<Step>,
    kinds: Vec<Kind>,
) {
    let (rig, s) = Rig::start();
    let mut model = Model {
        session: s.direct(),
        opening,
        is_guarded: false,
        is_all_native: !kinds.contains(&Kind::Legacy),
        has_spoken: false,
        has_missed_a_name: false,
        name: String::new(),
        owner: Owner::Nobody,
        awaits_a_message: false,
    };
    // Each of the gateway's calls may reach another kind of replica.
    let (api, kinds) = (
        rig.api.clone(),
        Arc::new(Mutex::new(kinds.into_iter().cycle())),
    );
    let replicas = service_fn(move |request| {
        api.replica(kinds.lock().unwrap().next().unwrap())
            .oneshot(request)
    });
    let guarded = Session::behind(rig.gateway.layer.layer(replicas), &rig.api, SESSION);

    for (at, step) in before.iter().chain(&after).enumerate() {
        if at == before.len() {
            (model.session, model.is_guarded) = (guarded.clone(), true);
        }
        model.play(*step, at).await;
        // Time for a repair, and for the next step to be clearly later than this one.
        wait(40.0).await;
        assert_eq!(s.name().trim(), model.name, "step {at}");
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn marked_edits_follow_a_plain_model_of_the_rule(edits in edits()) {
        paused(follows_the_rule(edits));
    }

    #[test]
    fn no_mix_of_callers_and_replicas_loses_a_name_or_blocks_the_agent(
        opening in select(&Opening::ALL[..]),
        before in steps(false),
        after in steps(true),
        kinds in prop::collection::vec(select(&[Kind::Legacy, Kind::Native][..]), 1..6),
    ) {
        paused(keeps_persons_names_and_lets_agents_name(opening, before, after, kinds));
    }
}
