//! What every part shares: the API, Redis, and the way a figure is taken.

use std::path::PathBuf;
use std::time::Duration;

use testkit::redis::Redis;
use testkit::standin::{Route, Server, StandIn};

use crate::load::{Callers, Work, micros};
use crate::machine::{self, cpu_time};
use crate::process::Running;

pub(crate) const CALLERS: usize = 64;

const WARM_UP: Duration = Duration::from_millis(300);

/// The API stand-in, Redis and the callers share one core. The proxy has another to itself.
pub(crate) struct Bench {
    pub(crate) binary: PathBuf,
    pub(crate) api: StandIn,
    pub(crate) server: Server,
    pub(crate) redis: Redis,
    pub(crate) rounds: u32,
    pub(crate) duration: Duration,
}

/// What a steady load came to. Times are in microseconds, and costs are for one request.
pub(crate) struct Sample {
    pub(crate) proxy_cpu: f64,
    pub(crate) redis_cpu: f64,
    pub(crate) api_calls: f64,
    pub(crate) redis_reads: f64,
    pub(crate) redis_writes: f64,
    pub(crate) per_second: f64,
    pub(crate) p50: f64,
    pub(crate) p99: f64,
}

impl Bench {
    pub(crate) async fn start(binary: PathBuf, rounds: u32, duration: Duration) -> Self {
        machine::use_load_core();
        rlimit::increase_nofile_limit(u64::MAX).unwrap();
        let api = StandIn::legacy();
        api.stop_logging();
        let redis = Redis::start_with(&["--appendonly", "no"]).await;
        Self {
            binary,
            server: api.serve(),
            api,
            redis,
            rounds,
            duration,
        }
    }

    /// Measures each candidate in turn, round after round, and takes each figure's median.
    pub(crate) async fn medians<C: Copy, const N: usize, const FIGURES: usize>(
        &self,
        candidates: [C; N],
        measure: impl AsyncFn(C) -> [f64; FIGURES],
    ) -> [[f64; FIGURES]; N] {
        let mut samples = [const { Vec::new() }; N];
        for _ in 0..self.rounds {
            for (&candidate, samples) in candidates.iter().zip(&mut samples) {
                samples.push(measure(candidate).await);
            }
        }
        samples.map(|mut samples| {
            std::array::from_fn(|figure| {
                samples.sort_by(|a, b| a[figure].total_cmp(&b[figure]));
                samples[samples.len() / 2][figure]
            })
        })
    }

    /// Warms the proxy up, then measures it under `work`.
    pub(crate) async fn sample(
        &self,
        proxy: &Running,
        mut callers: Callers,
        work: &Work,
    ) -> Sample {
        callers.run_for(WARM_UP, work).await;
        let before = self.totals(proxy).await;
        let mut outcome = callers.run_for(self.duration, work).await;
        let after = self.totals(proxy).await;
        let [proxy_cpu, redis_cpu, api_calls, redis_reads, redis_writes] =
            std::array::from_fn(|total| outcome.per_request(after[total] - before[total]));
        Sample {
            proxy_cpu,
            redis_cpu,
            api_calls,
            redis_reads,
            redis_writes,
            per_second: outcome.per_second(),
            p50: outcome.percentile(50),
            p99: outcome.percentile(99),
        }
    }

    async fn totals(&self, proxy: &Running) -> [f64; 5] {
        let routes = [Route::Bytes, Route::Read, Route::Write, Route::Transcript];
        [
            micros(cpu_time(proxy.pid())),
            micros(cpu_time(self.redis.pid())),
            routes
                .map(|route| self.api.count(route) as f64)
                .iter()
                .sum(),
            // Each of nameguard's reads asks for the time. `GET` would count those in Lua's scripts.
            self.redis.calls("time").await as f64,
            self.redis.script_calls().await as f64,
        ]
    }
}
