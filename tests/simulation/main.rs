//! The real guard under paused time, with the stand-in API and a store in memory.
//!
//! `NAMEGUARD_TEST_SEEDS=0..100000` runs other seeds, and `NAMEGUARD_TEST_SEEDS=42..43` replays one.

mod check;
mod corners;
mod history;
mod memory;
mod model;
mod scenario;
mod stories;
mod weather;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

const SESSION: &str = "s1";
const FIRST_MESSAGE: &str = "Plan the third quarter";

/// Runs a future alone, on a clock that jumps ahead whenever nothing else can happen.
fn paused<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build();
    runtime.unwrap().block_on(future)
}

fn simulate(seed: u64) -> history::History {
    // The guard draws its tokens from this thread's generator too.
    fastrand::seed(seed);
    paused(scenario::play())
}

fn seeds() -> Range<u64> {
    let seeds = std::env::var("NAMEGUARD_TEST_SEEDS").unwrap_or("0..2000".into());
    let (from, to) = seeds.split_once("..").expect("seeds as FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

#[test]
fn the_promises_hold_through_delays_crashes_and_store_loss() {
    let mut tally = BTreeMap::new();
    let mut broken = Vec::new();
    for seed in seeds() {
        let history = simulate(seed);
        let finding = check::check(&history);
        *tally.entry(finding).or_insert(0) += 1;
        if let check::Finding::Broken(promise) = finding {
            if broken.is_empty() {
                println!("seed {seed}: {promise}\n{history}");
            }
            broken.push((seed, promise));
        }
    }
    println!("{tally:#?}");
    assert!(
        broken.is_empty(),
        "{} seeds broke a promise: {:#?}",
        broken.len(),
        &broken[..broken.len().min(20)]
    );
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..20 {
        assert_eq!(simulate(seed).to_string(), simulate(seed).to_string());
    }
}
