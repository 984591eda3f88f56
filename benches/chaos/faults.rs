//! What is done to the gateways and to Redis. The two schedules overlap freely.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use testkit::Gateway;
use testkit::chaos::{Run, Trouble};
use testkit::redis::Redis;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

pub(crate) struct Faults<'a> {
    run: &'a Run,
    seed: u64,
    stop: &'a CancellationToken,
    counts: RefCell<BTreeMap<&'static str, u64>>,
}

impl<'a> Faults<'a> {
    pub(crate) fn new(run: &'a Run, seed: u64, stop: &'a CancellationToken) -> Self {
        Self {
            run,
            seed,
            stop,
            counts: RefCell::default(),
        }
    }

    pub(crate) fn counts(self) -> BTreeMap<&'static str, u64> {
        self.counts.into_inner()
    }

    /// The first gateway is never killed. Returns its resident memory before each fault.
    pub(crate) async fn on_gateways(&self, gateways: &mut [Gateway]) -> Vec<u64> {
        let mut dice = Rng::with_seed(self.seed ^ 0x6761_7465);
        let mut memory = Vec::new();
        while self.rest(&mut dice, 1000..7000).await {
            for gateway in &mut *gateways {
                if let Ok(status) = timeout(Duration::from_millis(20), gateway.exited()).await {
                    panic!("a gateway ended by itself: {status}");
                }
            }
            memory.push(gateways[0].rss());
            let number = dice.usize(..gateways.len());
            let gateway = &mut gateways[number];
            if number > 0 && dice.bool() {
                self.count("gateway killed");
                self.run
                    .suffer(Trouble::Kill(number), gateway.restart())
                    .await;
                self.run.route(number, gateway.addr);
            } else {
                self.count("gateway frozen");
                gateway.freeze();
                self.run
                    .suffer(Trouble::Freeze(number), pause(&mut dice, 200..5000))
                    .await;
                gateway.thaw();
            }
        }
        memory
    }

    pub(crate) async fn on_redis(&self, redis: &Redis) {
        let mut dice = Rng::with_seed(self.seed ^ 0x7265_6469);
        while self.rest(&mut dice, 2000..12_000).await {
            let kind = dice.u8(..9);
            let lasts = pause(&mut dice, 200..4000);
            let outage = async {
                match kind {
                    0 | 1 => {
                        self.count("Redis killed");
                        redis.kill().await;
                        lasts.await;
                        redis.restart().await;
                    }
                    2 | 3 => {
                        self.count("Redis frozen");
                        redis.freeze();
                        lasts.await;
                        redis.thaw();
                    }
                    4 => {
                        self.count("Redis full");
                        redis.set_full(true).await;
                        lasts.await;
                        redis.set_full(false).await;
                    }
                    _ => {
                        self.count("Redis read-only");
                        redis.set_read_only(true).await;
                        lasts.await;
                        redis.set_read_only(false).await;
                    }
                }
            };
            match kind {
                0..6 => self.run.suffer(Trouble::Outage, outage).await,
                6 | 7 => {
                    self.count("Redis dropped its connections and scripts");
                    redis.flush_scripts().await;
                    redis.drop_connections().await;
                }
                _ => {
                    self.count("Redis flushed");
                    self.run.suffer(Trouble::Loss, redis.flush()).await;
                }
            }
        }
    }

    /// Returns `false` once the run is over.
    async fn rest(&self, dice: &mut Rng, millis: Range<u64>) -> bool {
        self.stop
            .run_until_cancelled(pause(dice, millis))
            .await
            .is_some()
    }

    fn count(&self, fault: &'static str) {
        *self.counts.borrow_mut().entry(fault).or_default() += 1;
    }
}

fn pause(dice: &mut Rng, millis: Range<u64>) -> impl Future<Output = ()> + use<> {
    let time = Duration::from_millis(dice.u64(millis));
    async move { sleep(time).await }
}
