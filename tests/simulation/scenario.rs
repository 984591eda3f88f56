//! A storm of concurrent renames on one session, a calm, and then a few renames that must go right.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use testkit::record::{self, Harness};
use testkit::standin::{On, Project, StandIn};
use testkit::{Caller, Reply, Scheme};
use tokio::time::sleep;

use crate::history::{History, Intent, Pair};
use crate::weather::{Weather, chance, delay, up_to};
use crate::world::World;
use crate::{FIRST_MESSAGE, SESSION};

pub(crate) async fn play() -> History {
    let world = World::new(StandIn::legacy());
    let to_world = world.clone();
    let _faults = world.api.every(On::any(), move |held| {
        drop(tokio::spawn(to_world.clone().serve(held)))
    });

    world
        .api
        .ingest(SESSION, [record::user_message(FIRST_MESSAGE)]);
    match fastrand::u8(..4) {
        0 => world.api.heartbeat(SESSION, FIRST_MESSAGE),
        1 => {
            world.api.write_around(SESSION, "Inherited");
            world.state().history.inherited = Some("Inherited".into());
        }
        _ => {}
    }

    let weather = Weather::random();
    world.state().weather = weather;
    world.state().history.weather = weather;
    let span = Duration::from_millis(fastrand::choice([20, 4_000, 15_000, 30_000]).unwrap());
    join_all((0..fastrand::usize(2..8)).map(|actor| act(&world, actor, up_to(span)))).await;
    sleep(delay(0.8)).await;

    calm(&world).await;
    aftermath(&world).await;
    world.finish()
}

async fn act(world: &Arc<World>, actor: usize, after: Duration) {
    sleep(after).await;
    let name = format!("Agent {actor}");
    match fastrand::u8(..11) {
        0..4 => {
            let caller =
                fastrand::choice([Caller::BROWSER, Caller::LEGACY_BROWSER, Caller::PYTHON])
                    .unwrap();
            // Now and then a person goes back to an earlier name.
            person(
                world,
                caller,
                &format!("Person {}", if chance(0.2) { 0 } else { actor }),
            )
            .await;
        }
        4 => {
            let caller = fastrand::choice([Caller::AUTO_TITLE, Caller::LEGACY_BROWSER]).unwrap();
            world
                .rename(
                    Intent::Unasked,
                    FIRST_MESSAGE,
                    caller.rename(SESSION, FIRST_MESSAGE),
                )
                .await;
        }
        5..8 => drop(
            agent(
                world,
                fastrand::choice([Caller::AGENT, Caller::LEGACY_AGENT]).unwrap(),
                &name,
                None,
            )
            .await,
        ),
        8 => {
            let callers = [
                Caller::AGENT.with(Scheme::Anonymous),
                Caller::PYTHON.with(Scheme::Anonymous),
                Caller::BROWSER.of(Project::B),
            ];
            let request = fastrand::choice(callers)
                .unwrap()
                .rename(SESSION, "Bystander");
            world.rename(Intent::Bystander, "Bystander", request).await;
        }
        _ => {
            if let Some(pair) = pair_in(agent(world, Caller::AGENT, &name, None).await) {
                let ask = async |copy| {
                    sleep(delay(0.5)).await;
                    agent(
                        world,
                        Caller::AGENT,
                        &format!("Asked {actor}.{copy}"),
                        Some(pair.clone()),
                    )
                    .await
                };
                join_all((0..fastrand::u8(1..3)).map(ask)).await;
            }
        }
    }
}

/// Ends the faults, lets what is on its way land, and allows five seconds for repairs.
async fn calm(world: &Arc<World>) {
    world.state().weather = Weather::default();
    let busy_until = world.state().busy_until;
    sleep(busy_until.saturating_sub(world.now()) + Duration::from_secs(5)).await;
    world.log("calm".into());
    let history = &mut world.state().history;
    history.stormy_ops = history.ops.len();
    history.name_in_the_calm = world.api.name(SESSION);
}

async fn aftermath(world: &Arc<World>) {
    let refusal = agent(world, Caller::AGENT, "Stale", None).await;
    {
        let state = &mut *world.state();
        state.history.name_after_next_write = world.api.name(SESSION);
        state.history.landings = state.landings.clone();
    }
    if let Some(pair) = pair_in(refusal) {
        agent(world, Caller::AGENT, "Asked at last", Some(pair)).await;
    }

    // Each authorization that was spent is tried again, over the very name that it was for.
    let spent = |op: &crate::history::Op| match &op.intent {
        Intent::Asked(pair) if op.is_acknowledged() => Some(pair.clone()),
        _ => None,
    };
    let spent: Vec<Pair> = world.state().history.ops.iter().filter_map(spent).collect();
    for pair in spent {
        person(world, Caller::BROWSER, &pair.0).await;
        agent(world, Caller::AGENT, "Replayed", Some(pair)).await;
    }
}

async fn person(world: &Arc<World>, caller: Caller, name: &str) {
    world
        .rename(Intent::Person, name, caller.rename(SESSION, name))
        .await;
}

/// Calls the tool, and leaves the call and its result in the transcript as the runner does.
async fn agent(
    world: &Arc<World>,
    caller: Caller,
    name: &str,
    pair: Option<Pair>,
) -> Option<Reply> {
    world
        .api
        .ingest(SESSION, [record::rename_call(Harness::Pi, name, name)]);
    let reply = match pair {
        Some(pair) => {
            world
                .rename(
                    Intent::Asked(pair.clone()),
                    name,
                    caller.replace(SESSION, name, &pair),
                )
                .await
        }
        None => {
            world
                .rename(Intent::Unasked, name, caller.rename(SESSION, name))
                .await
        }
    };
    let result = match &reply {
        Some(reply) if reply.status == 200 => record::tool_success(name),
        failed => record::tool_failure(name, &failed.as_ref().map(Reply::text).unwrap_or_default()),
    };
    world.api.ingest(SESSION, [result]);
    reply
}

fn pair_in(reply: Option<Reply>) -> Option<Pair> {
    reply
        .filter(|reply| reply.status == 409)
        .map(|refusal| refusal.pair())
}
