//! Random sequences of renames, one at a time, compared with plain models.

use std::sync::{Arc, Mutex};

use nameguard::NameGuardLayer;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;
use testkit::client::Request;
use testkit::record::{self, Harness};
use testkit::standin::{Kind, StandIn};
use testkit::{Caller, Reply};
use tower::{Layer, ServiceExt, service_fn};

use crate::memory::Memory;
use crate::{SESSION, paused};

/// Its title ends in a space, which a legacy API keeps and a native one trims.
const MESSAGE: &str = "Plan the 🦀 third quarter for the platform and the data team together";

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 512,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// A gateway whose every call to the API may reach another kind of replica.
struct Fleet {
    api: StandIn,
    layer: NameGuardLayer,
    kinds: Arc<Mutex<dyn Iterator<Item = Kind> + Send>>,
}

impl Fleet {
    fn new(kinds: Vec<Kind>) -> Self {
        let layer = NameGuardLayer::new(Arc::new(Memory::default()));
        Self {
            api: StandIn::legacy(),
            layer,
            kinds: Arc::new(Mutex::new(kinds.into_iter().cycle())),
        }
    }

    async fn send(&self, request: Request) -> Reply {
        let (api, kinds) = (self.api.clone(), self.kinds.clone());
        let replicas = service_fn(move |request| {
            api.replica(kinds.lock().unwrap().next().unwrap())
                .oneshot(request)
        });
        Reply::read(self.layer.layer(replicas).oneshot(request).await.unwrap())
            .await
            .unwrap()
    }

    fn name(&self) -> String {
        self.api.name(SESSION).unwrap_or_default().trim().to_owned()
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
    let fleet = Fleet::new(vec![Kind::Legacy]);
    let (mut stored, mut stamped, mut revision) = ("", false, 0u64);
    for edit in edits {
        let replacing_revision = edit
            .revisions_behind
            .map(|behind| revision.saturating_sub(behind));
        let body = json!({"name": edit.name, "replacing_name": edit.replacing_name, "replacing_revision": replacing_revision});
        let reply = fleet
            .send(
                if edit.manual {
                    Caller::BROWSER
                } else {
                    Caller::AGENT
                }
                .edit(SESSION, body),
            )
            .await;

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
        assert_eq!(fleet.name(), stored);
    }
}

#[derive(Clone, Debug)]
enum Step {
    /// The first message, and the heartbeat that may fill the name from it.
    Message {
        fills: bool,
    },
    AutoTitle(Caller),
    Person(Caller, &'static str),
    /// A person, straight to a legacy replica.
    Around,
    Agent(Caller, &'static str, Harness),
    /// A person asks the agent for this name.
    Asked(&'static str),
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
    let harness = select(&[Harness::Pi, Harness::Claude, Harness::Codex][..]);
    let step = prop_oneof![
        1 => any::<bool>().prop_map(|fills| Step::Message { fills }),
        2 => only(&[Caller::LEGACY_BROWSER, Caller::AUTO_TITLE], 1).prop_map(Step::AutoTitle),
        3 => (only(&[Caller::LEGACY_BROWSER, Caller::PYTHON, Caller::SCRIPT, Caller::BROWSER], 3), names(&["Mine", "Ours", ""]))
            .prop_map(|(caller, name)| Step::Person(caller, name)),
        1 => Just(Step::Around),
        4 => (only(&[Caller::LEGACY_AGENT, Caller::AGENT], 1), names(&["Bot", "Robot"]), harness)
            .prop_map(|(caller, name, harness)| Step::Agent(caller, name, harness)),
        u32::from(installed) => select(&["Bot", "Mine", "Wished"][..]).prop_map(Step::Asked),
    ];
    prop::collection::vec(step, if installed { 1..16 } else { 0..5 })
}

async fn keeps_persons_names_and_lets_agents_name(
    before: Vec<Step>,
    after: Vec<Step>,
    kinds: Vec<Kind>,
) {
    let fleet = Fleet::new(kinds);
    let title: String = MESSAGE.chars().take(60).collect();
    assert!(title.ends_with(' '));
    let (mut stored, mut persons, mut spoken) = (String::new(), false, false);

    for (at, step) in before.iter().chain(&after).enumerate() {
        let guarded = at >= before.len();
        let send = async |request: Request| match guarded {
            true => fleet.send(request).await,
            false => Reply::read(fleet.api.clone().oneshot(request).await.unwrap())
                .await
                .unwrap(),
        };
        let call_tool = async |request: Request, name: &str, harness| {
            let id = format!("call-{at}");
            fleet
                .api
                .ingest(SESSION, [record::rename_call(harness, &id, name)]);
            let reply = send(request).await;
            let result = if reply.status == 200 {
                record::tool_success(&id)
            } else {
                record::tool_failure(&id, &reply.text())
            };
            fleet.api.ingest(SESSION, [result]);
            reply
        };
        if !matches!(step, Step::Person(..) | Step::Around) && !std::mem::replace(&mut spoken, true)
        {
            fleet.api.ingest(SESSION, [record::user_message(MESSAGE)]);
        }

        let (name, reply) = match *step {
            Step::Message { fills } => {
                if fills && fleet.api.name(SESSION).is_none() {
                    fleet.api.heartbeat(SESSION, MESSAGE);
                    stored = title.trim().to_owned();
                }
                continue;
            }
            Step::Around => {
                (stored, persons) = (format!("Around {at}"), true);
                fleet.api.write_around(SESSION, &stored);
                continue;
            }
            Step::Person(caller, name) => {
                assert_eq!(send(caller.rename(SESSION, name)).await.status, 200);
                (stored, persons) = (name.to_owned(), !name.is_empty());
                assert_eq!(fleet.name(), stored);
                continue;
            }
            Step::AutoTitle(caller) => (title.trim(), send(caller.rename(SESSION, &title)).await),
            Step::Agent(caller, name, harness) => (
                name,
                call_tool(caller.rename(SESSION, name), name, harness).await,
            ),
            Step::Asked(name) => (
                name,
                call_tool(Caller::AGENT.rename(SESSION, name), name, Harness::Pi).await,
            ),
        };

        let refused = guarded && persons && name != stored;
        assert_eq!(
            reply.status,
            if refused { 409 } else { 200 },
            "step {at}: {reply:?}"
        );
        if !refused {
            persons &= guarded;
            stored = name.to_owned();
        } else if let Step::Asked(name) = *step {
            let retry = call_tool(
                Caller::AGENT.replace(SESSION, name, &reply.pair()),
                name,
                Harness::Pi,
            )
            .await;
            assert_eq!(retry.status, 200, "step {at}: {retry:?}");
            stored = name.to_owned();
        }
        assert_eq!(fleet.name(), stored, "step {at}");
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
        before in steps(false),
        after in steps(true),
        kinds in prop::collection::vec(select(&[Kind::Legacy, Kind::Native][..]), 1..12),
    ) {
        paused(keeps_persons_names_and_lets_agents_name(before, after, kinds));
    }
}
