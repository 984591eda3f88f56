//! Times both stores through the `Store` trait: `cargo bench --bench stores`.
//!
//! A rename is one load and two replaces, on a session picked at random from those stored.

use std::cell::RefCell;
use std::fs;
use std::ops::Range;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use nameguard::store::{Change, Embedded, Redis, Store};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SIZES: [u64; 2] = [10_000, 100_000];
const WRITERS: [usize; 3] = [1, 16, 256];
const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_millis(600);

/// About the size of a journal with a full history, and of the start that tells its versions apart.
const JOURNAL: usize = 1300;
const START: usize = 9;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mut timings = Vec::new();
    let mut sizes = Vec::new();

    for sessions in SIZES {
        let server = testkit::redis::Redis::start_with(&["--appendonly", "no"]).await;
        let used = async || {
            server
                .info("memory", "used_memory")
                .await
                .parse::<u64>()
                .unwrap()
        };
        let store = Redis::new(server.url().parse().unwrap()).unwrap();
        fill(&store, 0..1).await;
        let empty = used().await;
        fill(&store, 1..sessions).await;
        let bytes = (used().await - empty) / sessions;
        let scan = scan(&store, sessions).await;
        sizes.push(format!("| Redis | {sessions} | {bytes} | {scan:.2?} | |"));
        for writers in WRITERS {
            let row = time(&store, sessions, writers, Some(server.pid())).await;
            timings.push(format!("| Redis {row}"));
        }
    }

    for sessions in SIZES {
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let store = Embedded::open(directory.path()).unwrap();
        fill(&store, 0..sessions).await;
        let bytes = fs::metadata(directory.path().join("sessions.redb"))
            .unwrap()
            .len()
            / sessions;
        drop(store);
        let began = Instant::now();
        let store = Embedded::open(directory.path()).unwrap();
        let open = began.elapsed();
        let scan = scan(&store, sessions).await;
        sizes.push(format!(
            "| embedded | {sessions} | {bytes} | {scan:.2?} | {open:.2?} |"
        ));
        for writers in WRITERS {
            timings.push(format!(
                "| embedded {}",
                time(&store, sessions, writers, None).await
            ));
        }
    }

    println!(
        "| Store | Sessions | Writers | Renames/s | Median µs | p99 µs | Own CPU µs | Redis CPU µs |"
    );
    println!(
        "|---|--:|--:|--:|--:|--:|--:|--:|\n{}\n",
        timings.join("\n")
    );
    println!("| Store | Sessions | Bytes each | Scan | Open |");
    println!("|---|--:|--:|--:|--:|\n{}", sizes.join("\n"));
}

/// Returns `false` if another writer had the session.
async fn rename(store: &dyn Store, session: u64) -> bool {
    // As long as a UUID, and as scattered.
    let id = format!(
        "{:036x}",
        u128::from(session).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
    );
    let mut stored = store.load(&id).await.unwrap().bytes.to_vec();
    for _ in 0..2 {
        let mut bytes = vec![b'j'; JOURNAL];
        fastrand::fill(&mut bytes[..START]);
        stored.truncate(START);
        let change = Change {
            expected: &stored,
            bytes: &bytes,
            keep_for: None,
        };
        if store.replace(&id, change).await.unwrap().is_some() {
            return false;
        }
        stored = bytes;
    }
    true
}

async fn fill(store: &dyn Store, sessions: Range<u64>) {
    let add = async |session| assert!(rename(store, session).await);
    stream::iter(sessions).for_each_concurrent(1000, add).await;
}

async fn scan(store: &dyn Store, sessions: u64) -> Duration {
    let began = Instant::now();
    let listed = store
        .scan()
        .try_fold(0, async |count, _| Ok(count + 1))
        .await
        .unwrap();
    assert!(listed >= sessions);
    began.elapsed()
}

/// Each figure is the median of its rounds.
async fn time(store: &dyn Store, sessions: u64, writers: usize, redis: Option<u32>) -> String {
    let cpu = || [Some(std::process::id()), redis].map(|pid| pid.map_or(0.0, cpu_micros));
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let latencies = RefCell::new(Vec::new());
        let (cpu_before, began) = (cpu(), Instant::now());
        let write = async |_| {
            while began.elapsed() < ROUND {
                let sent = Instant::now();
                if rename(store, fastrand::u64(..sessions)).await {
                    latencies
                        .borrow_mut()
                        .push(sent.elapsed().as_secs_f64() * 1e6);
                }
            }
        };
        join_all((0..writers).map(write)).await;
        let (cpu_after, took) = (cpu(), began.elapsed());
        let mut latencies = latencies.into_inner();
        let renames = latencies.len() as f64;
        rounds.push([
            renames / took.as_secs_f64(),
            quantile(&mut latencies, 0.5),
            quantile(&mut latencies, 0.99),
            (cpu_after[0] - cpu_before[0]) / renames,
            (cpu_after[1] - cpu_before[1]) / renames,
        ]);
    }
    let [rate, median, p99, own, theirs] = std::array::from_fn(|figure| {
        quantile(
            &mut rounds.iter().map(|round| round[figure]).collect::<Vec<_>>(),
            0.5,
        )
    });
    let theirs = redis.map_or(String::new(), |_| format!("{theirs:.1}"));
    format!("| {sessions} | {writers} | {rate:.0} | {median:.0} | {p99:.0} | {own:.1} | {theirs} |")
}

fn quantile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() as f64 * share) as usize]
}

/// The time that a process's threads have spent on a core.
fn cpu_micros(pid: u32) -> f64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).expect("Linux's /proc");
    let stats =
        threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
    stats
        .filter_map(|stat| stat.split(' ').next()?.parse::<f64>().ok())
        .sum::<f64>()
        / 1e3
}
