//! An API that takes its time, and now and then stalls, fails or commits late.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::sleep;

use super::Run;
use crate::checker::History;
use crate::standin::{Fault, Held, On};

/// Well past the lock's three seconds.
const LONGEST_STALL_MS: u64 = 8000;

#[derive(Clone, Copy)]
enum Step {
    Stall,
    Commit,
    Fail,
    Reset,
}

const MISHAPS: [(&str, &[Step]); 6] = [
    ("stalls, then commits", &[Step::Stall, Step::Commit]),
    ("commits, then stalls", &[Step::Commit, Step::Stall]),
    (
        "resets, then commits late",
        &[Step::Reset, Step::Stall, Step::Commit],
    ),
    (
        "answers 500, then commits late",
        &[Step::Fail, Step::Stall, Step::Commit],
    ),
    ("commits, then answers 500", &[Step::Commit, Step::Fail]),
    ("resets, and never commits", &[Step::Reset]),
];

impl Run {
    pub(super) fn disturb_api(&self, fault_rate: f64) -> Fault {
        let run = self.clone();
        let dice = Mutex::new(fastrand::Rng::with_seed(self.seed));
        self.api.every(On::any(), move |call| {
            let dice = dice.lock().unwrap().fork();
            tokio::spawn(run.clone().handle(call, dice, fault_rate));
        })
    }

    async fn handle(self, mut held: Held, mut dice: fastrand::Rng, fault_rate: f64) {
        let id = held.call().session().unwrap_or_default();
        let stall = Duration::from_millis(dice.u64(..LONGEST_STALL_MS));
        let mut steps: &[Step] = &[Step::Commit];
        let mut call = None;
        {
            let state = &mut *self.state();
            let write = History::behind(&held.call().headers);
            if let Some((session, write)) = state.sessions.get_mut(&id).zip(write) {
                let history = &mut session.history;
                call = history.arrive(write, &held.call().json(), self.now());
                if !session.is_closing && dice.f64() < fault_rate {
                    let mishap = dice.choice(MISHAPS).unwrap();
                    *state.report.api_faults.entry(mishap.0).or_default() += 1;
                    session.disturbed = session.disturbed.max(self.now() + stall);
                    history.read(write, self.now(), stall, call.is_none());
                    steps = mishap.1;
                }
            }
        }
        let note = |note: &dyn Fn(&mut History, usize)| {
            if let Some((session, call)) = self.state().sessions.get_mut(&id).zip(call) {
                note(&mut session.history, call);
            }
        };
        let answer =
            |status| note(&|it, call| it.calls[call].answered = Some((self.now(), status)));
        sleep(Duration::from_millis(dice.u64(..5))).await;

        let mut has_failed = false;
        for step in steps {
            match step {
                Step::Stall => sleep(stall).await,
                Step::Fail => {
                    answer(500);
                    held.fail(500);
                }
                Step::Reset => held.reset(),
                Step::Commit => {
                    held.commit();
                    note(&|it, call| it.landings.push((self.now(), call)));
                }
            }
            has_failed |= matches!(step, Step::Fail | Step::Reset);
        }
        if !has_failed {
            answer(200);
            held.release();
        }
    }
}
