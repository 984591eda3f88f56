//! What a planned Sentinel failover costs a writer that never pauses: `cargo bench --bench failover`.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use nameguard::store::{Change, Redis, Store};
use testkit::redis::Sentinel;
use tokio::time::sleep;

const ROUNDS: usize = 5;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("| The sentinels' user | Writes lost, ms of them | Longest wait, ms |\n|---|---|---|");
    for (user, right) in [
        ("may subscribe", "+subscribe &+selected-slave"),
        ("may not", "-subscribe"),
    ] {
        let (mut lost, mut waits) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let (loss, wait) = fail_over(right).await;
            lost.push(loss.as_millis());
            waits.push(wait.as_millis());
        }
        println!("| {user} | {lost:?} | {waits:?} |");
    }
}

/// Returns the time from the first lost write to the last, and the longest that a write took.
async fn fail_over(right: &str) -> (Duration, Duration) {
    let deployment = Sentinel::start().await;
    deployment.settle().await;
    let rights = format!(
        "ACL SETUSER gateway on >password resetchannels +sentinel|get-master-addr-by-name {right}"
    );
    for sentinel in &deployment.sentinels {
        sentinel.run(&rights.split(' ').collect::<Vec<_>>()).await;
    }
    let url = deployment.url() + "?sentinel_username=gateway&sentinel_password=password";
    let store = Redis::new(url.parse().unwrap()).unwrap();

    let mut writes = Vec::new();
    let write = async {
        let began = Instant::now();
        while began.elapsed() < Duration::from_secs(4) {
            let (id, sent) = (writes.len().to_string(), Instant::now());
            let change = Change {
                expected: b"",
                bytes: b"journal",
                keep_for: None,
            };
            store.replace(&id, change).await.unwrap();
            writes.push((id, sent, sent.elapsed()));
            sleep(Duration::from_millis(2)).await;
        }
    };
    let fail = async {
        sleep(Duration::from_millis(500)).await;
        deployment.begin_failover().await;
    };
    tokio::join!(write, fail);

    let kept: HashMap<_, _> = store.scan().try_collect().await.unwrap();
    let longest = writes.iter().map(|&(.., took)| took).max().unwrap();
    writes.retain(|(id, ..)| !kept.contains_key(id));
    let lost = writes.first().zip(writes.last());
    let lost = lost.map(|(first, last)| last.1 + last.2 - first.1);
    (lost.unwrap_or_default(), longest)
}
