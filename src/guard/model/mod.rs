//! Random histories of one session, a step at a time, compared with a plain model.
//!
//! `steps` draws a history, `play` and `commands` run it on the real guard in `rig`, and `known` and
//! `transcript` predict what comes of it. Those two share no code with the guard.
//!
//! `NAMEGUARD_TEST_CASES=0..20000` runs more cases, and `NAMEGUARD_TEST_CASES=42..43` replays one.

mod commands;
mod known;
#[allow(dead_code, reason = "the simulation uses the rest")]
#[path = "../../../tests/simulation/memory.rs"]
mod memory;
mod play;
mod rig;
mod steps;
mod transcript;

use std::panic::catch_unwind;

use self::play::Play;
use self::steps::History;

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn play(seed: u64, history: &History) {
    // The guard draws its ids from this thread's generator.
    fastrand::seed(seed);
    let mut play = Play::new();
    for (kind, step) in &history.0 {
        play.step(*kind, *step).await;
    }
}

/// Drops every step that the history still fails without.
fn shorten(seed: u64, mut history: History) -> History {
    for at in (0..history.0.len()).rev() {
        let mut shorter = history.clone();
        shorter.0.remove(at);
        if catch_unwind(|| play(seed, &shorter)).is_err() {
            history = shorter;
        }
    }
    history
}

#[test]
fn names_answers_and_findings_follow_a_plain_model() {
    let cases = std::env::var("NAMEGUARD_TEST_CASES").unwrap_or("0..1200".into());
    let (from, to) = cases.split_once("..").expect("cases as FROM..TO");
    let seeds = from.parse().unwrap()..to.parse().unwrap();
    let fails = |seed: &u64| catch_unwind(|| play(*seed, &History::draw(*seed))).is_err();
    let failed: Vec<u64> = seeds.filter(fails).take(8).collect();
    for &seed in &failed {
        let history = shorten(seed, History::draw(seed));
        let panic = catch_unwind(|| play(seed, &history)).unwrap_err();
        let message = panic.downcast_ref::<String>().map_or("", String::as_str);
        println!("Case {seed}: {:?}\nCase {seed}: {message:?}", history.0);
    }
    assert!(failed.is_empty(), "cases {failed:?} differ from the model");
}
