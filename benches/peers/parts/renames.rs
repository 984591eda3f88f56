//! The guarded route.

use testkit::Caller;

use crate::bench::{Bench, CALLERS};
use crate::chart::Panel;
use crate::load::{Callers, Work};
use crate::peer::Peer;
use crate::report::Report;

/// Each caller goes round this many sessions of its own.
const SESSIONS: usize = 8;
/// The writes that a journal keeps.
const HISTORY: usize = 20;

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
        let (writer, word, status) = match self {
            Self::Person => (Caller::BROWSER, "draft", 200),
            Self::Agent => (Caller::AGENT, "draft", 200),
            Self::Refusal => (Caller::AGENT, "stale", 409),
        };
        let request = Box::new(move |caller, sent| {
            writer.rename(
                &session(caller, sent),
                &format!("Quarterly plan, {word} {caller}.{sent}"),
            )
        });
        Work {
            request,
            status,
            min_length: 100,
        }
    }

    /// Gives each of the callers' sessions a full history, and returns the work to do on them.
    pub(super) async fn prepare(self, callers: &mut Callers) -> Work {
        let prefix = unique_id();
        let earlier = match self {
            Self::Agent => Self::Agent,
            Self::Person | Self::Refusal => Self::Person,
        };
        let history = earlier.work(prefix.clone());
        callers.run_each(SESSIONS * HISTORY, &history).await;
        self.work(prefix)
    }
}

/// About as long as the UUIDs that Agenta's clients use.
pub(super) fn unique_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}

pub(super) async fn cost(bench: &Bench, report: &mut Report) {
    let mut rows = Vec::new();
    for rename in Rename::ALL {
        let mut prepared = Vec::new();
        for peer in Peer::GUARDS {
            let proxy = peer.start(bench).await;
            let mut callers = Callers::http1(proxy.addr, CALLERS).await;
            prepared.push((peer, rename.prepare(&mut callers).await));
        }
        let measure = async |(peer, work): &(Peer, Work)| {
            let proxy = peer.start(bench).await;
            let callers = Callers::http1(proxy.addr, CALLERS).await;
            let it = bench.sample(&proxy, callers, work).await;
            [
                it.proxy_cpu + it.redis_cpu,
                it.proxy_cpu,
                it.redis_cpu,
                it.api_calls,
                it.redis_reads,
                it.redis_writes,
            ]
        };
        let medians = bench.medians([&prepared[0], &prepared[1]], measure).await;
        for (peer, [both, proxy, redis, api_calls, reads, writes]) in
            Peer::GUARDS.into_iter().zip(medians)
        {
            let (what, who, ratio) = (rename.name(), peer.name(), both / medians[0][0]);
            rows.push(format!(
                "{what}, {who} | {proxy:.1} µs | {redis:.1} µs | {both:.1} µs | {ratio:.2}× | \
                 {api_calls:.2} | {reads:.2} | {writes:.2}"
            ));
        }
        let title = format!("{}: gateway and Redis CPU", rename.name());
        let costs = medians.map(|[both, ..]| both);
        report.panel(Panel::new(title, "µs", Peer::GUARDS, costs));
    }
    let header = "Request and gateway | Gateway CPU | Redis CPU | Both | Against nameguard | API calls | \
                  Redis reads | Redis writes";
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
