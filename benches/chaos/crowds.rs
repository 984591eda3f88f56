//! One caller or project tries to use up what the others need, at the usual size and at ten times it.
//!
//! Each case has a fresh gateway with default settings, and a fresh Redis. Times are printed and not
//! judged, as the load shares the machine. The simulation's stories hold the guard to them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use http::Method;
use serde_json::json;
use testkit::redis::Redis;
use testkit::session::Session;
use testkit::standin::{Held, On, Project, Role, Server, StandIn};
use testkit::{Caller, Gateway, client, record};
use tokio::time::{sleep, timeout};

const VIEWER: Caller = Caller::BROWSER.role(Role::Viewer);
const NEIGHBOUR: Project = Project::B;
const CALL_TIME: Duration = Duration::from_millis(5);
const SLOW_CALL: Duration = Duration::from_millis(200);
const PAUSE: Duration = Duration::from_millis(100);
/// Several times what a put-back may take.
const NEVER: Duration = Duration::from_secs(20);
/// Ends the load of a case that the gateway does not get through.
const LONGEST_CASE: Duration = Duration::from_secs(150);
const MOST_MEMORY_MB: u64 = 200;

/// Whether every case held.
pub(crate) async fn run(binary: &str, scales: &[usize]) -> bool {
    println!("\n| Case | Outcome | Peak memory, MB | Holds |\n|---|---|--:|---|");
    let mut holds = true;
    for scale in scales {
        let crowd = "long names from a viewer, on invented ids";
        holds &= play(binary, 1_800 * scale, crowd, invented_ids).await;
        let crowd = "renames kept open by a viewer";
        holds &= play(binary, 340 * scale, crowd, open_renames).await;
        let crowd = "watched sessions with long names";
        holds &= play(binary, 540 * scale, crowd, long_watched_names).await;
        let crowd = "watched sessions, at 480 calls a minute";
        holds &= play(binary, 200 * scale, crowd, watched_under_a_limit).await;
        let crowd = "transcripts with 3.5 MB records";
        holds &= play(binary, 300 * scale, crowd, large_transcripts).await;
    }
    holds
}

struct Outcome {
    figures: String,
    holds: bool,
}

async fn play(
    binary: &str,
    size: usize,
    crowd: &str,
    case: impl AsyncFn(&Stack, usize) -> Outcome,
) -> bool {
    let stack = Stack::start(binary).await;
    let outcome = timeout(LONGEST_CASE, case(&stack, size)).await;
    let outcome = outcome.unwrap_or_else(|_| Outcome {
        figures: format!("it did not end in {LONGEST_CASE:?}"),
        holds: false,
    });
    let (figures, peak) = (outcome.figures, stack.peak_mb());
    let verdict = if outcome.holds { "yes" } else { "NO" };
    println!("| {size} {crowd} | {figures} | {peak} | {verdict} |");
    outcome.holds
}

async fn invented_ids(stack: &Stack, size: usize) -> Outcome {
    stack.api.heartbeat("real", "");
    stack.send(VIEWER.rename("real", "Theirs")).await;
    let body = body_of(&long_name());
    let rename = async |number| stack.send(viewers_rename(number, &body)).await;
    let answers = tally(a_few_at_a_time(size, rename).await);
    let keys: u64 = stack.redis.query(&["DBSIZE"]).await;
    Outcome {
        figures: format!("{answers:?}; keys left in Redis: {keys}"),
        holds: keys == 0 && answers.keys().eq(["403"]),
    }
}

async fn open_renames(stack: &Stack, size: usize) -> Outcome {
    let _slow = stack.api.take_time(SLOW_CALL);
    // The shorter names fill what room the long ones leave.
    let (long, short) = (body_of(&long_name()), body_of("n"));
    let keep_open = (0..size).map(async |number| {
        let body = if number % 10 == 9 { &short } else { &long };
        stack.api.heartbeat(&(number % 4).to_string(), "");
        sleep(Duration::from_secs(2).mul_f64(number as f64 / size as f64)).await;
        loop {
            stack.send(viewers_rename(number % 4, body)).await;
            sleep(Duration::from_secs(1)).await;
        }
    });
    let neighbours = async {
        sleep(Duration::from_secs(3)).await;
        stack.neighbours_rename(10, PAUSE).await
    };
    let (answers, longest) = tokio::select! {
        _ = join_all(keep_open) => unreachable!("they never stop"),
        served = neighbours => served,
    };
    Outcome {
        figures: format!("another project's people: {answers:?}, in {longest:.1?} at most"),
        holds: answers.keys().eq(["200"]),
    }
}

async fn long_watched_names(stack: &Stack, size: usize) -> Outcome {
    let name = long_name();
    a_few_at_a_time(size, async |id| stack.watch(Project::A, id, &name).await).await;
    let (s, late) = stack.watch(NEIGHBOUR, "next-door", &name).await;
    let took = time_to_put_back(&s, late).await;
    Outcome {
        figures: format!("another project's late write: {}", undone(took)),
        holds: took.is_some(),
    }
}

async fn watched_under_a_limit(stack: &Stack, size: usize) -> Outcome {
    a_few_at_a_time(size, async |id| stack.watch(Project::A, id, "Mine").await).await;
    let (s, late) = stack.watch(NEIGHBOUR, "next-door", "Mine").await;
    stack.api.limit_rate(480);
    let _slow = stack.api.take_time(CALL_TIME);
    let (answers, _) = stack.neighbours_rename(15, Duration::from_secs(1)).await;
    // How soon is up to the quota, so this is only reported.
    let took = undone(time_to_put_back(&s, late).await);
    let throttled = stack.api.throttled();
    Outcome {
        figures: format!("people: {answers:?}; 429s in all: {throttled}; a late write: {took}"),
        holds: answers.keys().eq(["200"]),
    }
}

async fn large_transcripts(stack: &Stack, size: usize) -> Outcome {
    let large = record::agent_message(&"x".repeat(3_500_000));
    let records = [record::user_message("Plan the launch"), large];
    let transcript = Bytes::from(json!({"count": 2, "records": records}).to_string());
    // The end comes a little later, so that all are in the middle of the large record at once.
    let answer = move |mut query: Held| {
        let mut start = transcript.clone();
        let end = start.split_off(start.len() - 1_000);
        let end = stream::once(sleep(Duration::from_secs(1)).map(|()| end));
        query.answer(stream::iter([start]).chain(end).boxed());
    };
    let _large = stack.api.every(On::transcript(), answer);

    // Only the whole transcript can say whose a found name is.
    let renames = (0..size).map(async |number| {
        let session = number.to_string();
        stack.api.write_around(&session, "Mine");
        stack.send(Caller::AGENT.rename(&session, "Stale")).await
    });
    let mut longest = Duration::ZERO;
    let other_route = async {
        loop {
            let began = Instant::now();
            client::get(stack.gateway.addr, "/api/health").await;
            longest = longest.max(began.elapsed());
            sleep(PAUSE).await;
        }
    };
    let answers = tokio::select! {
        answers = join_all(renames) => tally(answers),
        () = other_route => unreachable!("it never stops"),
    };
    let is_any_judged = answers.keys().any(|answer| answer.starts_with("409"));
    let is_sound = |answer: &String| {
        answer.starts_with("409") || answer.starts_with("503") && !answer.contains("store")
    };
    Outcome {
        figures: format!("{answers:?}; another route: {longest:.1?} at most"),
        holds: is_any_judged && answers.keys().all(is_sound) && stack.peak_mb() < MOST_MEMORY_MB,
    }
}

struct Stack {
    api: StandIn,
    gateway: Gateway,
    redis: Redis,
    _server: Server,
}

impl Stack {
    async fn start(binary: &str) -> Self {
        let api = StandIn::legacy();
        api.stop_logging();
        let redis = Redis::start_with(&["--appendonly", "no"]).await;
        let server = api.serve();
        let args = ["--upstream", &server.url(), "--redis", &redis.url()];
        Self {
            api,
            gateway: Gateway::start(binary, args).await,
            redis,
            _server: server,
        }
    }

    /// The answer's status, and its code if it has one.
    async fn send(&self, request: client::Request) -> String {
        match client::try_send(self.gateway.addr, request).await {
            Ok(reply) => match reply.code() {
                Some(code) => format!("{} {code}", reply.status),
                None => reply.status.to_string(),
            },
            Err(_) => "no answer".into(),
        }
    }

    /// Their answers, and the longest that one took. The gateway has met none of their credentials.
    async fn neighbours_rename(&self, count: u64, pause: Duration) -> (Tally, Duration) {
        let (mut answers, mut longest) = (Vec::new(), Duration::ZERO);
        for number in 1..=count {
            let (person, began) = (
                Caller::BROWSER.of(NEIGHBOUR).refreshed(number),
                Instant::now(),
            );
            answers.push(
                self.send(person.rename(&format!("b{number}"), "Next door"))
                    .await,
            );
            longest = longest.max(began.elapsed());
            sleep(pause).await;
        }
        (tally(answers), longest)
    }

    /// Gives a session a person's name, and an agent's write that has yet to land on it.
    async fn watch(&self, project: Project, id: impl ToString, name: &str) -> (Session, Held) {
        let s = Session::at(self.gateway.addr, &self.api, id).of(project);
        let late = s.leave_unanswered(Caller::AGENT.of(project), "Late").await;
        s.rename(Caller::BROWSER.of(project), name).await;
        (s, late)
    }

    fn peak_mb(&self) -> u64 {
        self.gateway.peak_rss() / 1_000_000
    }
}

async fn time_to_put_back(s: &Session, mut late: Held) -> Option<Duration> {
    let (name, began) = (s.name(), Instant::now());
    late.commit();
    timeout(NEVER, s.regains(&name)).await.ok()?;
    Some(began.elapsed())
}

fn undone(took: Option<Duration>) -> String {
    match took {
        Some(took) => format!("undone in {took:.1?}"),
        None => format!("not undone in {NEVER:?}"),
    }
}

async fn a_few_at_a_time<T>(count: usize, act: impl AsyncFn(usize) -> T) -> Vec<T> {
    let acts = stream::iter(0..count).map(|number| act(number));
    acts.buffer_unordered(16).collect().await
}

type Tally = BTreeMap<String, usize>;

fn tally(answers: Vec<String>) -> Tally {
    let mut tally = Tally::new();
    for answer in answers {
        *tally.entry(answer).or_default() += 1;
    }
    tally
}

fn long_name() -> String {
    "n".repeat(60_000)
}

fn body_of(name: &str) -> Bytes {
    json!({"name": name}).to_string().into()
}

/// Thousands share one body, or making them would be what is measured.
fn viewers_rename(session: usize, body: &Bytes) -> client::Request {
    let target = format!("/api/sessions/streams/header?session_id={session}&name_source=manual");
    VIEWER.request(Method::PUT, &target, body.clone())
}
