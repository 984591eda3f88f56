//! An API that takes its time, and now and then stalls, fails or commits late.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::sleep;

use super::Run;
use crate::standin::{Fault, Held, On, Route};

/// Well past a lease.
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
        let session = held.call().session().unwrap_or_default();
        let stall = Duration::from_millis(dice.u64(..LONGEST_STALL_MS));
        let mut steps: &[Step] = &[Step::Commit];
        if dice.f64() < fault_rate {
            let state = &mut *self.state();
            if let Some(history) = state.sessions.get_mut(&session).filter(|it| !it.is_closing) {
                let mishap = dice.choice(MISHAPS).unwrap();
                *state.report.api_faults.entry(mishap.0).or_default() += 1;
                history.disturbed = history.disturbed.max(self.now() + stall);
                steps = mishap.1;
            }
        }
        sleep(Duration::from_millis(dice.u64(..5))).await;

        let mut committed = false;
        for step in steps {
            match step {
                Step::Stall => sleep(stall).await,
                Step::Fail => held.fail(500),
                Step::Reset => held.reset(),
                Step::Commit => {
                    committed = true;
                    self.commit(&session, &mut held);
                }
            }
        }
        if committed {
            held.release();
        }
    }

    fn commit(&self, session: &str, held: &mut Held) {
        let call = held.commit().call();
        if let (Route::Write, Some(name)) = (call.route, call.name())
            && let Some(history) = self.state().sessions.get_mut(session)
        {
            history.landings.push((self.now(), name));
        }
    }
}
