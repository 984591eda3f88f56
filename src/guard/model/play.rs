//! Playing each step on the real guard and on the model, and comparing the two.

use bytes::Bytes;
use serde_json::{Value, json};
use testkit::record::{self, Harness};
use testkit::session::{CHANGED, IS_MANUAL, Session, authorized};
use testkit::standin::{Kind, Row};
use testkit::{Caller, Reply};

use super::known::{Known, Outcome, Source, Write};
use super::rig::{Rig, SESSION, wait};
use super::steps::{Call, Client, Sdk, Step};
use super::transcript::{Author, Record, Time, Transcript};
use crate::Mode;

const FIRST_MESSAGE: &str = "Plan the third quarter";

/// Who caused Agenta's stamp, when the row has one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stamp {
    /// A gateway did, and has seen every name since. It must not block the agent.
    Gateways,
    /// A write that bypassed the gateway did. It must stand.
    Foreign,
    /// A gateway cannot tell which.
    Unclear,
}

/// What an automatic write brings.
#[derive(Clone, Copy, PartialEq)]
enum Brings {
    Nothing,
    /// The authorization from the refusal just before it.
    Fresh,
    Spent,
}

pub(super) struct Play {
    pub(super) rig: Rig,
    pub(super) known: Known,
    pub(super) transcript: Transcript,
    stamp: Stamp,
    pub(super) dump: (Bytes, Known),
    /// The name that the row should have.
    pub(super) name: String,
    mode: Mode,
    now: Time,
    last_title: String,
    /// The name of the parked call, which is its id too.
    parked: Option<String>,
    spent: Option<(Sdk, Reply)>,
}

impl Play {
    pub(super) fn new() -> Self {
        let mut play = Self {
            rig: Rig::new(),
            known: Known::default(),
            transcript: Transcript::default(),
            stamp: Stamp::Unclear,
            dump: Default::default(),
            name: String::new(),
            mode: Mode::Enforce,
            now: 0,
            last_title: FIRST_MESSAGE.into(),
            parked: None,
            spent: None,
        };
        play.say(FIRST_MESSAGE);
        play
    }

    pub(super) async fn step(&mut self, kind: Kind, step: Step) {
        // Each step is clearly later than the last, whatever the clocks' skew.
        wait(3).await;
        let api = self.rig.api.clone();
        api.set_kind(kind);
        match step {
            Step::Switch(mode) => self.mode = mode,
            Step::Message => self.say("Carry on"),
            Step::Heartbeat => {
                if self.row().name.is_none() && !self.row().killed {
                    api.heartbeat(SESSION, FIRST_MESSAGE);
                    self.note_bypass(false);
                }
            }
            Step::Person(client, name) => self.person(client, name).await,
            Step::SaveAgain(client) => self.person(client, &self.name.clone()).await,
            Step::PersonBypasses(name) => {
                self.gateway()
                    .direct()
                    .try_rename(Caller::BROWSER, name)
                    .await;
                self.note_bypass(true);
            }
            Step::FirstTitle { is_marked: true } => {
                let (caller, body) = (Caller::AUTO_TITLE, json!({"name": FIRST_MESSAGE}));
                self.automatic(caller, Source::Sent(Author::Title), body, Brings::Nothing)
                    .await;
            }
            Step::FirstTitle { is_marked: false } => {
                self.person(Client::LegacyBrowser, FIRST_MESSAGE).await
            }
            Step::Rewind => {
                let title = format!("Edited message {}", self.now);
                self.person(Client::LegacyBrowser, "").await;
                wait(3).await;
                self.person(Client::LegacyBrowser, &title).await;
                self.say(&title);
                self.last_title = title;
            }
            Step::LastTitle => {
                self.person(Client::LegacyBrowser, &self.last_title.clone())
                    .await
            }
            Step::Agent(call, name) => self.agent(call, name, None).await,
            Step::Asked(call, name) => {
                self.say("Give this chat a better title");
                self.agent(call, name, None).await;
            }
            Step::Park => {
                let name = format!("Parked {}", self.now);
                api.ingest(SESSION, [record::rename_call(Harness::Pi, &name, &name)]);
                self.note(Record::Called(name.clone()));
                self.parked = Some(name);
            }
            Step::Approve { call, is_warm } => {
                if let Some(name) = self.parked.take() {
                    if !is_warm {
                        self.note(Record::Abandoned(name.clone()));
                    }
                    self.agent(call, &name, is_warm.then(|| name.clone())).await;
                }
            }
            Step::Replay(name) => self.replay(name).await,
            Step::Kill => api.kill(SESSION),
            Step::Revive => api.revive(SESSION),
            Step::Delete => {
                api.delete(SESSION);
                self.name.clear();
            }
            Step::Audit { repairs } => self.audit(repairs).await,
            Step::Restore => self.restore().await,
            Step::RestoreEntry(back) => self.restore_entry(back).await,
            Step::Keep => self.keep().await,
            Step::Dump => self.dump = (self.rig.dump().await, self.known.clone()),
            Step::Load => self.load().await,
            Step::Flush => self.flush().await,
        }
        // Time for a watcher to put a name back, rightly or not.
        wait(6).await;
        assert_eq!(
            self.row().name.unwrap_or_default(),
            self.name,
            "the name after {step:?}"
        );
    }

    /// One with no id if the session is absent.
    pub(super) fn row(&self) -> Row {
        self.rig.api.row(SESSION).unwrap_or_default()
    }

    pub(super) fn outcome(&self) -> Outcome {
        self.known.outcome(&self.row().id, &self.transcript)
    }

    fn gateway(&self) -> &Session {
        match self.mode {
            Mode::Enforce => &self.rig.enforcing,
            Mode::Observe => &self.rig.observing,
        }
    }

    fn is_native(&self) -> bool {
        self.rig.api.kind() != Kind::Legacy
    }

    fn note(&mut self, record: Record) {
        self.now += 1;
        self.transcript.0.push((self.now, record));
    }

    fn say(&mut self, text: &str) {
        self.gateway().user_says(text);
        self.note(Record::Message(text.into()));
    }

    /// The row has this name, and the gateways know how it got it.
    pub(super) fn lands(&mut self, name: &str, source: Source) {
        self.now += 1;
        self.name = name.into();
        self.known.0.push(Write {
            at: self.now,
            row: self.row().id,
            name: name.into(),
            source,
            was_observed: self.mode == Mode::Observe,
        });
    }

    /// A gateway or a command reads the row.
    pub(super) fn look(&mut self) -> Outcome {
        let outcome = self.outcome();
        let is_unknown_clear =
            self.row().name == Some(String::new()) && outcome.cleared_at.is_none();
        if outcome.last != self.name || is_unknown_clear {
            let since = outcome.protected().map(|(_, at)| *at);
            let author = self.transcript.author_of_found(&self.name, since);
            self.lands(&self.name.clone(), Source::Found(author));
        }
        self.outcome()
    }

    /// After a write straight to the API, whose own behaviour is not under test.
    fn note_bypass(&mut self, is_taken_for_a_persons: bool) {
        self.name = self.row().name.unwrap_or_default();
        let stamps = is_taken_for_a_persons && self.is_native() && !self.row().killed;
        let is_noticed = self.name != self.outcome().last;
        self.stamp = match is_noticed && (stamps || self.stamp == Stamp::Foreign) {
            true => Stamp::Foreign,
            false => Stamp::Unclear,
        };
    }

    /// After a gateway or a command has sent a write that Agenta takes for a person's.
    pub(super) fn note_stamping(&mut self) {
        if self.is_native() {
            self.stamp = Stamp::Gateways;
        } else {
            self.doubt(Stamp::Foreign);
        }
    }

    /// A gateway can no longer tell that the stamp is of this kind.
    pub(super) fn doubt(&mut self, stamp: Stamp) {
        if self.stamp == stamp {
            self.stamp = Stamp::Unclear;
        }
    }

    async fn person(&mut self, client: Client, name: &str) {
        let is_killed = self.row().killed;
        let now = if is_killed {
            self.outcome()
        } else {
            self.look()
        };
        let cleared_at = now.cleared_at;
        let source = match client {
            Client::LegacyBrowser if !name.is_empty() => Source::LegacyBrowser { cleared_at },
            _ => Source::Sent(Author::Person),
        };
        let author = self.transcript.author_of_browsers(name, cleared_at);
        if client == Client::LegacyBrowser && author == Author::Title {
            self.automatic(
                client.caller(),
                source,
                json!({"name": name}),
                Brings::Nothing,
            )
            .await;
            return;
        }
        let reply = self.gateway().try_rename(client.caller(), name).await;
        assert_eq!(reply.status, 200, "a person's rename: {reply:?}");
        if !is_killed {
            self.lands(name, source);
            self.note_stamping();
        }
    }

    async fn agent(&mut self, call: Call, name: &str, id: Option<String>) {
        let first = self
            .call(call, id, json!({"name": name}), Brings::Nothing)
            .await;
        let Some(refusal) = first.filter(|it| it.status == 409 && call.retries) else {
            return;
        };
        let retry = self
            .call(call, None, authorized(name, &refusal), Brings::Fresh)
            .await;
        if retry.is_some_and(|it| it.status == 200) && refusal.verdict() == Some("refused") {
            self.spent = Some((call.sdk, refusal));
        }
    }

    async fn replay(&mut self, name: &str) {
        // An observer leaves a revision for Agenta to check.
        let Some((sdk, refusal)) = self.spent.as_ref().filter(|_| self.mode == Mode::Enforce)
        else {
            return;
        };
        let call = Call {
            sdk: *sdk,
            harness: Harness::Pi,
            bypasses: false,
            retries: false,
        };
        self.call(call, None, authorized(name, refusal), Brings::Spent)
            .await;
    }

    /// One tool call, with its records.
    async fn call(
        &mut self,
        call: Call,
        id: Option<String>,
        body: Value,
        brings: Brings,
    ) -> Option<Reply> {
        wait(3).await;
        let (caller, name) = (call.sdk.caller(), body["name"].as_str().unwrap().to_owned());
        let id = id.unwrap_or(format!("call-{}", self.now));
        if self.is_undecided(caller, &name, call.bypasses) {
            return None;
        }
        self.gateway()
            .ingest([record::rename_call_with(call.harness, &id, body.clone())]);
        self.note(Record::Called(name.clone()));
        let reply = if call.bypasses {
            let reply = self.gateway().direct().edit(caller, body).await;
            self.note_bypass(call.sdk != Sdk::Newer);
            reply
        } else {
            self.automatic(caller, Source::Sent(Author::Agent), body, brings)
                .await?
        };
        self.gateway()
            .ingest([record::answered(call.harness, &id, &reply)]);
        if reply.status == 409 {
            let (kept, credits_a_person) = (reply.pair().0, reply.credits_a_person());
            self.note(Record::Refused {
                kept,
                credits_a_person,
            });
        } else if !self.row().killed {
            let is_authorized = brings != Brings::Nothing;
            self.note(Record::Ran {
                name,
                is_authorized,
            });
        }
        Some(reply)
    }

    /// Whether Agenta's own guard would refuse this name from a marked caller.
    fn is_stamped_against(&self, name: &str) -> bool {
        self.is_native() && self.row().stamped && !self.name.is_empty() && self.name != name
    }

    /// Two of Agenta's refusals are not played, as the model cannot tell what a gateway learns from them.
    fn is_undecided(&self, caller: Caller, name: &str, bypasses: bool) -> bool {
        let is_unclear = match bypasses {
            // Its record makes a found name a person's, unless the transcript was asked before.
            true => self.known.ends_in_repeats_of_a_found_name(),
            // An observer's answer does not show whether it takes the stamp for its own.
            false => (self.mode, self.stamp) == (Mode::Observe, Stamp::Unclear),
        };
        is_unclear && is_marked(caller) && self.is_stamped_against(name)
    }

    /// An agent's write or an auto-title, through a gateway.
    async fn automatic(
        &mut self,
        caller: Caller,
        source: Source,
        body: Value,
        brings: Brings,
    ) -> Option<Reply> {
        let name = &body["name"].as_str().unwrap().to_owned();
        if self.is_undecided(caller, name, false) {
            return None;
        }
        let (before, is_enforced) = (self.row(), self.mode == Mode::Enforce);
        let meets_stamp = self.is_stamped_against(name);
        let reply = self.gateway().edit(caller, body).await;
        if before.killed {
            assert_eq!(
                (reply.status, reply.name()),
                (200, None),
                "on a killed session"
            );
            return Some(reply);
        }
        let now = self.look();
        if is_enforced && now.needs_putting_back() {
            self.lands(&now.name, Source::PutBack);
            self.note_stamping();
        }

        let is_at_stake = now.protected().is_some() && *name != now.name;
        let has_spoken = |at| self.transcript.first_message_since(at).is_some();
        let is_authorized =
            is_at_stake && brings == Brings::Fresh && now.renamed_at.is_none_or(has_spoken);
        // A gateway marks a legacy title only if it has had a reason to ask the transcript about it.
        let may_be_unmarked = caller == Caller::LEGACY_BROWSER && reply.status == 200;
        let is_unmarked = !is_marked(caller) && (!is_enforced || may_be_unmarked);
        let agenta_refuses = meets_stamp && !is_unmarked && brings != Brings::Fresh;
        let is_refused = if is_enforced && is_at_stake {
            !is_authorized
        } else if agenta_refuses {
            let is_certain = now.author == Some(Author::Person)
                && now.displaced().is_none()
                && now.protected().is_some();
            let stands = match self.stamp {
                Stamp::Gateways => false,
                Stamp::Foreign => true,
                Stamp::Unclear => reply.status == 409,
            };
            if stands && !is_certain {
                self.lands(&self.name.clone(), Source::Stamped);
            }
            stands || !is_enforced
        } else {
            false
        };

        let answer = (reply.status, reply.code());
        if is_refused {
            let code = if brings == Brings::Spent {
                CHANGED
            } else {
                IS_MANUAL
            };
            assert_eq!(answer, (409, Some(code.into())), "{name} over {now:?}");
            assert_eq!(reply.pair().0, self.name, "the name in the refusal");
        } else {
            assert_eq!(answer, (200, None), "{name} over {now:?}");
            self.lands(
                name,
                if is_authorized {
                    Source::Authorized
                } else {
                    source
                },
            );
            if is_unmarked && is_enforced && before.stamped {
                self.doubt(Stamp::Foreign);
            } else if is_unmarked {
                self.note_stamping();
            }
        }
        Some(reply)
    }
}

fn is_marked(caller: Caller) -> bool {
    [Caller::AGENT, Caller::AUTO_TITLE].contains(&caller)
}
