//! Holds a history to the first four promises, and to the limits that the manual states for them.

use std::time::Duration;

use crate::FIRST_MESSAGE;
use crate::history::{History, Intent, Loss, Op};
use crate::weather::SKEW;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Finding {
    Kept,
    /// A promise was not kept, in a way that the manual describes.
    Limit(&'static str),
    Broken(&'static str),
}

const UNREADABLE_TRANSCRIPT: Finding =
    Finding::Limit("with no readable transcript, an auto-title passed for a person");

pub(crate) fn check(history: &History) -> Finding {
    let promises = [
        a_persons_name_stays,
        the_agent_still_names,
        a_person_is_not_blocked,
        an_authorization_is_spent_once,
    ];
    promises
        .map(|promise| promise(history))
        .into_iter()
        .fold(Finding::Kept, Finding::max)
}

fn a_persons_name_stays(history: &History) -> Finding {
    let Some(rightful) = history.rightful_names() else {
        return Finding::Kept;
    };
    let is_rightful =
        |name: &Option<String>| rightful.contains(&name.as_deref().unwrap_or_default());
    let came_back = is_rightful(&history.name_after_next_write);
    if came_back && is_rightful(&history.name_in_the_calm) {
        return Finding::Kept;
    }

    let usurpers = history.usurpers(&rightful);
    let usurped_by = |culprit: &dyn Fn(&Op) -> bool| usurpers.iter().any(|op| culprit(op));
    let crashed = |op: &Op| history.crashed.contains(&op.gateway);
    if came_back && history.latest().any(crashed) {
        Finding::Limit("a watcher crashed, and the next guarded write put the name back")
    } else if usurped_by(&passed_for_a_person) {
        UNREADABLE_TRANSCRIPT
    } else if history.latest().any(|op| op.is_unrecorded() && crashed(op))
        || usurped_by(&|op| history.store_failed && op.intent == Intent::Person && crashed(op))
    {
        Finding::Limit("a gateway crashed with a rename that the store had not heard of")
    } else if usurped_by(&|op| history.losses.iter().any(|loss| history.forgot(op, loss))) {
        Finding::Limit("the store lost a write that was unanswered")
    } else if came_back {
        Finding::Broken("the person's name was not back within five seconds")
    } else {
        Finding::Broken("a person's name was lost")
    }
}

fn the_agent_still_names(history: &History) -> Finding {
    let was_asked_for = |op: &Op| matches!(op.intent, Intent::Asked(_)) && op.sent.is_some();
    let has_a_persons_name = history.inherited.is_some()
        || history.persons().next().is_some()
        || history.storm().any(was_asked_for);
    let next = &history.ops[history.stormy_ops..];
    if next[0].status() == Some(409) && !next[1].is_acknowledged() {
        Finding::Broken("the pair from a refusal did not work")
    } else if has_a_persons_name || next[0].is_acknowledged() {
        Finding::Kept
    } else if !history.losses.is_empty() {
        Finding::Limit("the store lost an agent's name, and the transcript did not vouch for it")
    } else {
        Finding::Broken("the agent was refused where no person had named the session")
    }
}

fn a_person_is_not_blocked(history: &History) -> Finding {
    // One lease, a second each for the last bid and the forced one, and the transcript's lag.
    let longest_wait = Duration::from_secs(3 + 2 + 1);
    let reached_the_api = |op: &Op| {
        op.sent
            .is_some_and(|(sent, reading)| sent <= op.invoked + longest_wait + reading)
    };
    let was_blocked = |op: &Op| {
        op.answer.is_some() && (!reached_the_api(op) || matches!(op.status(), Some(409 | 503)))
    };
    if history.persons().any(was_blocked) {
        Finding::Broken("a person was blocked")
    } else {
        Finding::Kept
    }
}

fn an_authorization_is_spent_once(history: &History) -> Finding {
    // A pair for a name that proves to be automatic authorizes nothing: no pair was needed.
    let is_a_persons = |name: &str| name.starts_with("Person") || name == "Inherited";
    let spends = |op: &&Op| {
        op.is_acknowledged() && matches!(&op.intent, Intent::Asked((name, _)) if is_a_persons(name))
    };
    let spent: Vec<_> = history
        .ops
        .iter()
        .filter(spends)
        .map(|op| &op.intent)
        .collect();
    if (0..spent.len()).all(|at| !spent[..at].contains(&spent[at])) {
        Finding::Kept
    } else if history.storm().any(passed_for_a_person) {
        // The name was then no longer a person's, so the second write needed no authorization.
        UNREADABLE_TRANSCRIPT
    } else if history.losses.iter().any(|loss| loss.back_to.is_some()) {
        Finding::Limit("a store that came back with older data repeated a revision")
    } else {
        Finding::Broken("an authorization was spent twice")
    }
}

fn passed_for_a_person(op: &Op) -> bool {
    op.name == FIRST_MESSAGE && op.transcript_failed && op.sent.is_some()
}

impl History {
    fn storm(&self) -> impl Iterator<Item = &Op> {
        self.ops[..self.stormy_ops].iter()
    }

    fn persons(&self) -> impl Iterator<Item = &Op> {
        self.storm().filter(|op| op.intent == Intent::Person)
    }

    /// When the last person's write that was acknowledged began.
    fn newest_promise(&self) -> Option<Duration> {
        self.persons()
            .filter(|op| op.is_acknowledged())
            .map(|op| op.invoked)
            .max()
    }

    /// The persons' writes that were sent, and that no acknowledged one began after.
    fn latest(&self) -> impl Iterator<Item = &Op> {
        let newest = self.newest_promise().unwrap_or_default();
        self.persons()
            .filter(move |op| op.sent.is_some_and(|(sent, _)| sent + SKEW >= newest))
    }

    /// The names that the row may end with, or `None` if no person was promised anything.
    fn rightful_names(&self) -> Option<Vec<&str>> {
        let typed_since = self
            .persons()
            .filter(|op| Some(op.invoked) > self.newest_promise());
        let mut names: Vec<&str> = self
            .latest()
            .chain(typed_since)
            .map(|op| &*op.name)
            .collect();
        if self.newest_promise().is_none() {
            names.push(self.inherited.as_deref()?);
        }
        for op in self.storm() {
            if matches!(&op.intent, Intent::Asked((replacing, _)) if names.contains(&&**replacing))
            {
                names.push(&op.name);
            }
        }
        names.retain(|name| {
            !self
                .storm()
                .any(|op| op.name == *name && op.status() == Some(409))
        });
        Some(names)
    }

    /// The writes that came after a rightful name and got away with it: the one that ended the last
    /// such name, and any that got a 200.
    fn usurpers(&self, rightful: &[&str]) -> Vec<&Op> {
        let is_wrong = |(name, _): &&(String, usize)| !rightful.contains(&&**name);
        let writer = |(_, op): &(String, usize)| &self.ops[*op];
        let since_first = self
            .landings
            .iter()
            .skip_while(|landing| self.inherited.is_none() && is_wrong(landing));
        let acknowledged = since_first
            .filter(is_wrong)
            .map(writer)
            .filter(|op| op.is_acknowledged());
        let backwards = self
            .landings
            .iter()
            .rev()
            .skip_while(|landing| !is_wrong(landing));
        acknowledged
            .chain(backwards.take_while(is_wrong).last().map(writer))
            .collect()
    }

    /// Whether this loss left nobody knowing that the write had to be undone.
    fn forgot(&self, write: &Op, loss: &Loss) -> bool {
        // A gateway that recorded a person's name beside the write remembers both through a loss.
        let watches = |person: &Op| {
            let in_between = write.invoked..loss.back_to.unwrap_or(loss.at);
            let recorded = person.is_acknowledged() && !person.is_unrecorded();
            let answered_in_between = person
                .answer
                .as_ref()
                .is_some_and(|(at, _)| in_between.contains(at));
            recorded && answered_in_between && !self.crashed.contains(&person.gateway)
        };
        let is_watched = self.latest().next().is_some() && self.latest().all(watches);
        // An op that never sent its own name landed an undo, and older data makes that the wrong one.
        let undid_by_older_data = write.sent.is_none() && loss.back_to.is_some();
        (write.invoked <= loss.at && !is_watched) || undid_by_older_data
    }
}
