//! The real guard under paused time, with the stand-in API and a store in memory.
//!
//! `NAMEGUARD_TEST_SEEDS=0..100000` runs other seeds, and `NAMEGUARD_TEST_SEEDS=42..43` replays one.

#[path = "../stores/contract.rs"]
mod contract;
mod corners;
mod faults;
mod link;
mod memory;
mod model;
mod scenario;
mod stories;
mod weather;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

use testkit::checker::Finding;

use self::world::Outcome;

const SESSION: &str = "s1";
const FIRST_MESSAGE: &str = "Plan the third quarter";

/// Of every hundred seeds, how many may meet a limit, and how many must have a name to keep.
const MOST_EXCUSED: usize = 5;
const FEWEST_KEPT: usize = 60;
/// A seed with many faults may have needed only one of them, so few may be flagged even there.
const SEEDS_FOR_EACH_FLAGGED: usize = 10_000;

/// Runs a future alone, on a clock that jumps ahead whenever nothing else can happen.
fn paused<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build();
    runtime.unwrap().block_on(future)
}

fn simulate(seed: u64, takes_notes: bool) -> Outcome {
    // The guard draws its ids from this thread's generator too.
    fastrand::seed(seed);
    paused(scenario::play(takes_notes))
}

fn seeds() -> Range<u64> {
    let seeds = std::env::var("NAMEGUARD_TEST_SEEDS").unwrap_or("0..2000".into());
    let (from, to) = seeds.split_once("..").expect("seeds as FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

#[test]
fn the_promises_hold_through_delays_crashes_and_store_loss() {
    let mut findings = BTreeMap::<_, Vec<_>>::new();
    let (mut flagged, mut within_limit) = (Vec::new(), 0);
    for seed in seeds() {
        let outcome = simulate(seed, false);
        let finding = outcome.checker().judge();
        let length = outcome.history.writes.len();
        findings.entry(finding).or_default().push((length, seed));
        let tally = outcome.faults.tally(&outcome.history);
        within_limit += usize::from(tally.is_within_limit());
        if matches!(finding, Finding::Violation(_)) {
            println!("Seed {seed} is flagged: {finding:?}, with {tally}");
            flagged.push((!tally.is_within_limit(), tally.faults, length, seed));
        }
    }
    for (finding, found) in &mut findings {
        found.sort();
        let shortest: Vec<_> = found.iter().take(8).map(|(_, seed)| seed).collect();
        println!("{:7} {finding:?}, shortest in {shortest:?}", found.len());
    }
    let beyond = flagged.iter().filter(|(is_beyond, ..)| *is_beyond).count();
    let within = flagged.len() - beyond;
    println!("{within_limit:7} seeds are within the limit on faults, and {within} of them flagged");
    println!("{beyond:7} are flagged beyond it");

    let simplest = flagged.iter().min().map(|(.., seed)| *seed);
    if let Some(seed) = simplest.or((seeds().count() == 1).then(|| seeds().start)) {
        println!("\nSeed {seed}:\n{}", simulate(seed, true));
    }
    assert_eq!(within, 0, "a promise was broken within the limit on faults");
    assert!(
        beyond <= seeds().count() / SEEDS_FOR_EACH_FLAGGED,
        "too many seeds are flagged beyond the limit on faults"
    );

    let share = |counts: fn(&Finding) -> bool| {
        let found = findings.iter().filter(|(finding, _)| counts(finding));
        100 * found.map(|(_, found)| found.len()).sum::<usize>() / seeds().count()
    };
    if seeds().count() >= 1000 {
        let excused = share(|finding| matches!(finding, Finding::Limit(_)));
        assert!(excused < MOST_EXCUSED, "{excused}% met a limit");
        let kept = share(|finding| *finding == Finding::Kept);
        assert!(kept >= FEWEST_KEPT, "only {kept}% kept a name");
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..50 {
        let [first, second] = [seed; 2].map(|seed| simulate(seed, true).to_string());
        assert_eq!(first, second);
    }
}

#[test]
fn the_fake_store_keeps_the_contract_of_the_real_ones() {
    paused(async { contract::keeps_the_contract(&memory::Memory::default()).await });
}
