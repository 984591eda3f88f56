//! The guarded route.

use testkit::Caller;

use crate::bench::{Bench, CALLERS, Sample};
use crate::chart::Panel;
use crate::load::{Callers, Work};
use crate::peer::Peer;
use crate::report::Report;

/// Each caller goes round this many sessions of its own.
const SESSIONS: usize = 16;

#[derive(Clone, Copy)]
pub(super) enum Rename {
    Person,
    Agent,
    Refusal,
}

impl Rename {
    pub(super) const ALL: [Self; 3] = [Self::Person, Self::Agent, Self::Refusal];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Person => "A person's rename",
            Self::Agent => "An agent's rename",
            Self::Refusal => "A refusal",
        }
    }

    /// Every request has a new name, for one of the sessions whose ids begin with `prefix`.
    pub(super) fn work(self, prefix: String) -> Work {
        self.work_on(move |caller, sent| format!("{prefix}-{caller}-{}", sent % SESSIONS))
    }

    pub(super) fn work_on(self, session: impl Fn(usize, usize) -> String + 'static) -> Work {
        let (writer, status) = match self {
            Self::Person => (Caller::BROWSER, 200),
            Self::Agent => (Caller::AGENT, 200),
            Self::Refusal => (Caller::AGENT, 409),
        };
        let request = Box::new(move |caller, sent| {
            writer.rename(
                &session(caller, sent),
                &format!("Quarterly plan, draft {caller}.{sent}"),
            )
        });
        Work {
            request,
            status,
            min_length: 100,
        }
    }

    /// In the steady state: each session has been named before.
    pub(super) async fn sample(self, bench: &Bench, peer: Peer, callers: usize) -> Sample {
        let (proxy, prefix) = (peer.start(bench).await, unique_id());
        let mut callers = Callers::http1(proxy.addr, callers).await;
        let first = if let Self::Agent = self {
            Self::Agent
        } else {
            Self::Person
        };
        callers
            .run_each(SESSIONS, &first.work(prefix.clone()))
            .await;
        bench.sample(&proxy, callers, &self.work(prefix)).await
    }
}

/// About as long as the UUIDs that Agenta's clients use.
pub(super) fn unique_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}

pub(super) async fn cost(bench: &Bench, report: &mut Report) {
    let mut rows = Vec::new();
    for rename in Rename::ALL {
        let measure = async |peer| {
            let it = rename.sample(bench, peer, CALLERS).await;
            [
                it.proxy_cpu + it.redis_cpu,
                it.proxy_cpu,
                it.redis_cpu,
                it.api_calls,
                it.redis_calls,
            ]
        };
        let medians = bench.medians(Peer::GUARDS, measure).await;
        for (peer, [both, proxy, redis, api_calls, redis_calls]) in
            Peer::GUARDS.into_iter().zip(medians)
        {
            let (what, who, ratio) = (rename.name(), peer.name(), both / medians[0][0]);
            rows.push(format!(
                "{what}, {who} | {proxy:.1} µs | {redis:.1} µs | {both:.1} µs | {ratio:.2}× | \
                 {api_calls:.2} | {redis_calls:.2}"
            ));
        }
        let title = format!("{}: gateway and Redis CPU", rename.name());
        report.panel(Panel::new(
            title,
            "µs",
            Peer::GUARDS,
            medians.map(|[both, ..]| both),
        ));
    }
    let header = "Request and gateway | Gateway CPU | Redis CPU | Both | Against nameguard | API calls | Redis calls";
    report.table("renames", header, rows);
}

pub(super) async fn contention(bench: &Bench, report: &mut Report) {
    let measure = async |peer: Peer| {
        let (proxy, session) = (peer.start(bench).await, unique_id());
        let work = Rename::Person.work_on(move |_, _| session.clone());
        let sample = bench
            .sample(&proxy, Callers::http1(proxy.addr, CALLERS).await, &work)
            .await;
        [sample.p99 / 1e3, sample.p50 / 1e3, sample.per_second]
    };
    let medians = bench.medians(Peer::GUARDS, measure).await;
    let rows = Peer::GUARDS
        .into_iter()
        .zip(medians)
        .map(|(peer, [p99, p50, rate])| {
            let (name, ratio) = (peer.name(), p99 / medians[0][0]);
            format!("{name} | {p50:.1} ms | {p99:.1} ms | {ratio:.1}× | {rate:.0}")
        });
    let header = "Gateway | Median | p99 | p99 against nameguard | Renames per second";
    report.table("contention", header, rows);
    let title = format!("{CALLERS} writers on one session: p99 latency");
    report.panel(Panel::new(
        title,
        "ms",
        Peer::GUARDS,
        medians.map(|[p99, ..]| p99),
    ));
}
