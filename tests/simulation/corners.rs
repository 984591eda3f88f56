//! Scripted corners that would take minutes or hours on a real clock.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use http_body::Frame;
use http_body_util::StreamBody;
use nameguard::NameGuardLayer;
use nameguard::store::{Bid, Commit, Error, Grant, Snapshot, Store};
use testkit::client::Request;
use testkit::standin::{On, StandIn};
use testkit::{Caller, Reply, Scheme, record};
use tokio::time::{Instant, sleep, timeout};
use tower::{Layer, ServiceExt};

use crate::memory::Memory;
use crate::{FIRST_MESSAGE, SESSION, paused};

const MINUTE: Duration = Duration::from_secs(60);

/// A store that can grant a lease at once and say so too late.
#[derive(Default)]
struct Laggard {
    memory: Memory,
    answers_late: AtomicBool,
}

#[async_trait]
impl Store for Laggard {
    async fn acquire(&self, session: &str, bid: Bid<'_>) -> Result<Option<Grant>, Error> {
        let grant = self.memory.acquire(session, bid).await;
        if self.answers_late.load(SeqCst) {
            sleep(Duration::from_secs(2)).await;
        }
        grant
    }

    async fn commit(&self, session: &str, commit: Commit<'_>) -> Result<bool, Error> {
        self.memory.commit(session, commit).await
    }

    async fn peek(&self, session: &str) -> Result<Snapshot, Error> {
        self.memory.peek(session).await
    }

    fn scan(&self) -> BoxStream<'_, Result<(String, Bytes), Error>> {
        self.memory.scan()
    }
}

#[derive(Clone)]
struct Rig {
    api: StandIn,
    store: Arc<Laggard>,
    layer: NameGuardLayer,
}

impl Rig {
    fn new() -> Self {
        let (api, store, started) = (
            StandIn::legacy(),
            Arc::new(Laggard::default()),
            Instant::now(),
        );
        let clock =
            move || SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000) + started.elapsed();
        api.ingest(SESSION, [record::user_message(FIRST_MESSAGE)]);
        Self {
            api,
            layer: NameGuardLayer::builder(store.clone()).clock(clock).build(),
            store,
        }
    }

    /// The request is on its way whether or not the answer is awaited.
    fn send(&self, request: Request) -> impl Future<Output = Reply> + use<> {
        let answer = tokio::spawn(self.layer.layer(self.api.clone()).oneshot(request));
        async { Reply::read(answer.await.unwrap().unwrap()).await.unwrap() }
    }

    fn rename(&self, caller: Caller, name: &str) -> impl Future<Output = Reply> + use<> {
        self.send(caller.rename(SESSION, name))
    }
}

#[test]
fn a_slow_auto_title_does_not_make_the_agents_name_a_persons() {
    paused(async {
        let rig = Rig::new();
        let hold = rig.api.hold(On::rename(FIRST_MESSAGE));
        let auto_title = rig.rename(Caller::LEGACY_BROWSER, FIRST_MESSAGE);
        let mut slow = hold.arrived().await;
        slow.commit();
        assert_eq!(rig.rename(Caller::AGENT, "Bot").await.status, 200);
        slow.release();
        assert_eq!(auto_title.await.status, 200);

        sleep(10 * MINUTE).await;
        assert_eq!(rig.api.name(SESSION).unwrap(), "Bot");
        assert_eq!(rig.rename(Caller::AGENT, "Better bot").await.status, 200);
    });
}

#[test]
fn an_agents_slow_first_name_is_still_the_agents() {
    paused(async {
        let rig = Rig::new();
        let hold = rig.api.hold(On::rename("Bot"));
        drop(rig.rename(Caller::AGENT, "Bot"));
        let mut slow = hold.arrived().await;
        slow.commit();
        assert_eq!(rig.rename(Caller::AGENT, "Better bot").await.status, 200);
    });
}

#[test]
fn writes_whose_lease_came_too_late_leave_no_doubt_behind() {
    paused(async {
        let rig = Rig::new();
        rig.rename(Caller::BROWSER, "Mine").await;
        let pair = rig.rename(Caller::AGENT, "Bot").await.pair();

        rig.store.answers_late.store(true, SeqCst);
        for attempt in 0..40 {
            let asked = Caller::AGENT.replace(SESSION, &format!("Asked {attempt}"), &pair);
            assert_eq!(rig.send(asked).await.status, 503);
            sleep(Duration::from_secs(4)).await;
        }
        rig.store.answers_late.store(false, SeqCst);
        sleep(MINUTE).await;
        assert_eq!(
            rig.send(Caller::AGENT.replace(SESSION, "Asked", &pair))
                .await
                .status,
            200
        );
    });
}

#[test]
fn a_later_releases_ledger_is_left_as_it_was_with_its_lease_free() {
    paused(async {
        let rig = Rig::new();
        let bid = Bid {
            token: 1,
            term: MINUTE,
            force: false,
            note: &[],
        };
        rig.store.acquire(SESSION, bid).await.unwrap();
        let commit = Commit {
            token: 1,
            ledger: b"2{}",
            keep_for: None,
            renew: None,
        };
        rig.store.commit(SESSION, commit).await.unwrap();

        assert_eq!(rig.rename(Caller::AGENT, "Bot").await.status, 503);
        assert_eq!(
            rig.rename(Caller::BROWSER, "Mine").await.verdict(),
            Some("unrecorded")
        );
        timeout(MINUTE, rig.layer.drain()).await.unwrap();

        let grant = rig
            .store
            .acquire(SESSION, Bid { token: 2, ..bid })
            .await
            .unwrap();
        assert_eq!(
            grant,
            Some(Grant {
                ledger: Bytes::from_static(b"2{}"),
                ..Grant::default()
            })
        );
    });
}

#[test]
fn a_crowd_without_credentials_is_turned_away_without_waiting_in_line() {
    paused(async {
        let rig = Rig::new();
        let hold = rig.api.hold(On::rename("Bot"));
        drop(rig.rename(Caller::AGENT, "Bot"));
        let _stalled = hold.arrived().await;

        let stranger = Caller::PYTHON.with(Scheme::Anonymous);
        let crowd: Vec<_> = (0..200).map(|_| rig.rename(stranger, "Theirs")).collect();
        let started = Instant::now();
        assert_eq!(crowd.into_iter().next_back().unwrap().await.status, 401);
        assert_eq!(started.elapsed(), Duration::ZERO);
    });
}

#[test]
fn a_person_gets_through_a_crowd_while_reads_fail() {
    paused(async {
        let rig = Rig::new();
        let _failing = rig.api.every(On::read(), |mut read| {
            tokio::spawn(async move {
                sleep(Duration::from_secs(1)).await;
                read.fail(503);
            });
        });
        (0..200).for_each(|_| drop(rig.rename(Caller::AGENT.with(Scheme::Anonymous), "Theirs")));
        assert_eq!(rig.rename(Caller::BROWSER, "Mine").await.status, 200);
        assert_eq!(rig.api.name(SESSION).unwrap(), "Mine");
    });
}

#[test]
fn unanswered_writes_stop_the_agent_for_a_day_at_most_and_never_a_person() {
    paused(async {
        let rig = Rig::new();
        let failing = rig.api.every(On::write(), |mut write| {
            if write.call().name().is_some() {
                write.fail(500)
            } else {
                write.release()
            }
        });
        for attempt in 0..32 {
            assert_eq!(
                rig.rename(Caller::AGENT, &format!("Bot {attempt}"))
                    .await
                    .status,
                500
            );
        }
        drop(failing);
        assert_eq!(
            rig.rename(Caller::AGENT, "Bot").await.code().unwrap(),
            "session_busy"
        );
        assert_eq!(rig.rename(Caller::BROWSER, "").await.status, 200);

        sleep(24 * 60 * MINUTE).await;
        assert_eq!(rig.rename(Caller::AGENT, "Bot").await.status, 200);
    });
}

#[test]
fn a_target_past_the_limit_and_a_body_that_stalls_reach_nothing() {
    paused(async {
        let rig = Rig::new();
        let long = rig.send(
            Caller::BROWSER.rename(&format!("{SESSION}&x={}", "x".repeat(32 * 1024)), "Mine"),
        );
        assert_eq!(long.await.status, 414);

        let silence = StreamBody::new(stream::pending::<Result<Frame<Bytes>, Infallible>>());
        let stalled = Caller::BROWSER.rename(SESSION, "Mine").map(|_| silence);
        let started = Instant::now();
        let answer = rig.layer.layer(rig.api.clone()).oneshot(stalled).await;
        assert_eq!(
            (
                answer.unwrap().status().as_u16(),
                started.elapsed().as_secs()
            ),
            (408, 10)
        );
        assert!(rig.api.calls().is_empty());
    });
}

#[test]
fn an_automatic_write_gives_up_on_a_held_lease_after_ten_seconds() {
    paused(async {
        let rig = Rig::new();
        let bid = Bid {
            token: 1,
            term: MINUTE,
            force: false,
            note: &[],
        };
        rig.store.acquire(SESSION, bid).await.unwrap();

        let started = Instant::now();
        let code = rig.rename(Caller::AGENT, "Bot").await.code().unwrap();
        assert_eq!((&*code, started.elapsed().as_secs()), ("session_busy", 10));
        assert!(rig.api.calls().is_empty());
    });
}

#[test]
fn a_crowd_over_many_sessions_is_screened_too() {
    paused(async {
        let rig = Rig::new();
        rig.store.answers_late.store(true, SeqCst);
        let stranger = Caller::AGENT.with(Scheme::Anonymous);
        let mut crowd: Vec<_> = (0..=4096)
            .map(|n| rig.send(stranger.rename(&format!("s{n}"), "Theirs")))
            .collect();

        // The last asks the API before the store; the one before it waits for the store in vain.
        assert_eq!(crowd.pop().unwrap().await.status, 401);
        assert_eq!(crowd.pop().unwrap().await.status, 503);
    });
}
