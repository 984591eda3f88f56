//! A storm of concurrent renames on one session, a calm, and then a few renames that must go right.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use testkit::checker::{Author, Probe, REPAIR_TIME, Refusal};
use testkit::record::{self, Harness};
use testkit::standin::{Project, Role};
use testkit::{Caller, Scheme};
use tokio::time::sleep;

use crate::stories::rig::{AGENTS, PEOPLE};
use crate::weather::{STALL, Service, Weather, chance, delay, pick, up_to};
use crate::world::{Outcome, World};
use crate::{FIRST_MESSAGE, SESSION};

const SECOND: Duration = Duration::from_secs(1);

pub(crate) async fn play(takes_notes: bool) -> Outcome {
    let world = World::new(takes_notes);
    let stage = Stage {
        world: &world,
        service: None,
    };
    stage.open().await;

    let weather = Weather::random();
    world.note(|| format!("{weather:.2?}"));
    world.state().weather = weather;
    let span = Duration::from_millis(pick([20, 4_000, 15_000, 30_000]));
    join_all((0..fastrand::usize(2..8)).map(|actor| stage.act(actor, up_to(span)))).await;
    sleep(delay(0.8)).await;

    world.state().weather = Weather::default();
    let busy_until = world.state().busy_until;
    sleep(busy_until.saturating_sub(world.now()) + REPAIR_TIME).await;

    // Strangers whom the API keeps waiting must not hold up anyone else.
    let stalled = stage.served(Service::STALLED);
    let strangers = join_all((0..pick([0, 0, 0, 4])).map(|_| stalled.stranger()));
    join(strangers, stage.aftermath()).await;
    world.finish()
}

#[derive(Clone, Copy)]
struct Stage<'a> {
    world: &'a Arc<World>,
    /// How the API serves these callers, if not by the weather.
    service: Option<Service>,
}

impl Stage<'_> {
    fn served(self, service: Service) -> Self {
        Self {
            service: Some(service),
            ..self
        }
    }

    /// The session's past.
    async fn open(self) {
        let world = self.world;
        let is_new = chance(0.2);
        let lateness = if is_new { up_to(STALL) } else { Duration::ZERO };
        world.say(FIRST_MESSAGE, (!chance(0.02)).then_some(lateness));
        match fastrand::u8(..4) {
            0 => world.api.heartbeat(SESSION, FIRST_MESSAGE),
            1 => world.go_around("Inherited"),
            _ => {}
        }
        if !is_new {
            self.burst(0, pick([0, 0, 0, 0, 0, 0, 1, 1, 2, 2, 3, 18]))
                .await;
            sleep(30 * SECOND).await;
        }
    }

    async fn act(self, actor: usize, after: Duration) {
        sleep(after).await;
        match fastrand::u8(..100) {
            0..30 => self.person(actor + 1).await,
            30..36 => self.saves_again(actor + 1).await,
            36..40 => {
                self.rename(Author::Automatic, Caller::AUTO_TITLE, FIRST_MESSAGE)
                    .await
            }
            40..48 => {
                self.rename(Author::LegacyTitle, Caller::LEGACY_BROWSER, FIRST_MESSAGE)
                    .await
            }
            48..70 => drop(self.agent(actor + 1).await),
            70..88 => self.asked(actor + 1).await,
            88..92 => self.world.go_around(&format!("Around {actor}")),
            92..95 => self.stranger().await,
            95..98 => {
                let neighbour = Caller::BROWSER.of(Project::B);
                self.rename(Author::Neighbour, neighbour, "Next door").await;
            }
            _ => {
                // Prompt, so that the journal folds while other writes are still on their way.
                let prompt = self.served(Service::default());
                prompt
                    .burst(100 * (actor + 1), fastrand::usize(22..30))
                    .await;
            }
        }
    }

    async fn burst(self, first: usize, length: usize) {
        let people = pick([0.05, 0.5, 0.9]);
        for number in first + 10..first + 10 + length {
            if chance(people) {
                self.person(number).await;
            } else {
                self.asked(number).await;
            }
        }
    }

    /// Now and then a person clears the name, or types one that the session may have had.
    async fn person(self, number: usize) {
        let own = format!("Person {number}");
        let (caller, name) = match fastrand::u8(..100) {
            0..10 => (pick(PEOPLE), ""),
            10..28 => (pick(PEOPLE), "Person 1"),
            28..34 => (pick(PEOPLE), "Agent 1"),
            34..37 => (Caller::BROWSER, FIRST_MESSAGE),
            _ => (pick(PEOPLE), &*own),
        };
        self.rename(Author::Person, caller, name).await;
    }

    /// A person saves the name that is there, and without waiting has the agent rename it.
    async fn saves_again(self, number: usize) {
        let name = self.world.api.name(SESSION).unwrap_or_default();
        let asks = async {
            sleep(delay(1.0)).await;
            self.asked(number).await;
        };
        join(self.rename(Author::Person, Caller::BROWSER, &name), asks).await;
    }

    async fn agent(self, number: usize) -> usize {
        let own = format!("Agent {number}");
        let name = match fastrand::u8(..100) {
            0..12 => "Person 1",
            12..27 => "Agent 1",
            _ => &own,
        };
        self.call_tool(Author::Automatic, pick(AGENTS), name).await
    }

    /// An agent that is refused tries again, once or twice at a time, mostly after being asked to.
    async fn asked(self, number: usize) {
        let refused = self.agent(number).await;
        if self.refusal(refused).is_none() {
            return;
        }
        let stalls = if self.service.is_some() { 0.0 } else { 0.5 };
        if chance(0.7) {
            self.world.say("Rename it, please", Some(Duration::ZERO));
            sleep(SECOND / 3).await;
        }
        let retry = async |copy| {
            sleep(delay(stalls)).await;
            self.retry(refused, &format!("Asked {number}.{copy}")).await;
        };
        join_all((0..fastrand::u8(1..3)).map(retry)).await;
    }

    async fn stranger(self) {
        let caller = pick([Caller::AGENT, Caller::PYTHON, Caller::LEGACY_BROWSER]);
        let caller = pick([caller.with(Scheme::Anonymous), caller.role(Role::Expired)]);
        self.rename(Author::Stranger, caller, "Stranger").await;
    }

    async fn aftermath(self) {
        let world = self.world;
        let name = || world.api.name(SESSION).unwrap_or_default();
        sleep(SECOND / 10).await;
        let (at, before) = (world.now(), name());
        let probe = self
            .call_tool(Author::Automatic, pick(AGENTS), "Stale")
            .await;
        world.history(|history| {
            let after = name();
            history.probe = Probe { at, before, after };
            history.prompt = Some(3 * SECOND);
        });
        let ask = async || {
            world.say("Rename it now", Some(Duration::ZERO));
            sleep(SECOND).await;
        };
        if self.refusal(probe).is_some() {
            ask().await;
            self.retry(probe, "Asked at last").await;
            // The same message allows one more rename, after a refusal of its own.
            let again = self.call_tool(Author::Automatic, pick(AGENTS), "Again");
            let again = again.await;
            if self.refusal(again).is_some() {
                self.retry(again, "Asked again").await;
            }
        }

        // An old authorization is tried again, over the very name that it was for.
        let refusals: Vec<_> = (0..=probe)
            .filter_map(|it| Some((it, self.refusal(it)?)))
            .collect();
        if let Some((refused, refusal)) = fastrand::choice(refusals) {
            self.rename(Author::Person, Caller::BROWSER, &refusal.name)
                .await;
            ask().await;
            self.retry(refused, "Replayed").await;
        }
    }

    async fn retry(self, refused: usize, name: &str) {
        let caller = match self.refusal(refused).and_then(|refusal| refusal.marker) {
            Some(_) => Caller::LEGACY_AGENT,
            None => Caller::AGENT,
        };
        self.call_tool(Author::Asked(refused), caller, name).await;
    }

    /// Renames, and leaves the call and its result in the transcript as the runner does.
    async fn call_tool(self, author: Author, caller: Caller, name: &str) -> usize {
        let world = self.world;
        let id = format!("call-{}", world.history(|history| history.writes.len()));
        let arguments = world.history(|history| history.arguments(name, author));
        world.record(record::rename_call_with(Harness::Pi, &id, arguments));
        let (write, reply) = world.rename(author, caller, name, self.service).await;
        world.record(match reply {
            Some(reply) => record::answered(Harness::Pi, &id, &reply),
            None => record::tool_failure(&id, "direct tool call failed: fetch failed"),
        });
        write
    }

    async fn rename(self, author: Author, caller: Caller, name: &str) {
        self.world.rename(author, caller, name, self.service).await;
    }

    fn refusal(self, write: usize) -> Option<Refusal> {
        self.world
            .history(|history| history.writes[write].refusal().cloned())
    }
}
