//! Holds a history to the first four promises, and to the limits that the manual states for them.

use std::time::Duration;

use crate::FIRST_MESSAGE;
use crate::history::{History, Intent, Op};
use crate::weather::SKEW;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Finding {
    Kept,
    /// A promise was not kept, in a way that the manual describes.
    Limit(&'static str),
    Broken(&'static str),
}

pub(crate) fn check(history: &History) -> Finding {
    [
        a_persons_name_stays,
        the_agent_still_names,
        a_person_is_not_blocked,
        an_authorization_is_spent_once,
    ]
    .into_iter()
    .map(|promise| promise(history))
    .fold(Finding::Kept, Finding::max)
}

fn storm(history: &History) -> impl Iterator<Item = &Op> + Clone {
    history.ops[..history.stormy_ops].iter()
}

fn persons(history: &History) -> impl Iterator<Item = &Op> + Clone {
    storm(history).filter(|op| op.intent == Intent::Person)
}

/// The persons' writes that no acknowledged one began after.
fn latest(history: &History) -> impl Iterator<Item = &Op> + Clone {
    let newest = persons(history)
        .filter(|op| op.is_acknowledged())
        .map(|op| op.invoked)
        .max()
        .unwrap_or_default();
    persons(history).filter(move |op| op.sent.is_some_and(|(sent, _)| sent + SKEW >= newest))
}

/// The names that the row may end with, or `None` if no person was promised anything.
fn rightful_names(history: &History) -> Option<Vec<&str>> {
    let mut names: Vec<&str> = latest(history).map(|op| &*op.name).collect();
    if !persons(history).any(Op::is_acknowledged) {
        names.push(history.inherited.as_deref()?);
    }
    for op in storm(history) {
        if matches!(&op.intent, Intent::Asked((replacing, _)) if names.contains(&&**replacing)) {
            names.push(&op.name);
        }
    }
    Some(names)
}

fn a_persons_name_stays(history: &History) -> Finding {
    let Some(rightful) = rightful_names(history) else {
        return Finding::Kept;
    };
    let is_rightful =
        |name: &Option<String>| rightful.contains(&name.as_deref().unwrap_or_default());
    let crashed = |op: &Op| history.crashed.contains(&op.gateway);
    let ended_well = is_rightful(&history.name_after_next_write);
    // The name that the storm left, unless the next write repaired it and then lost it.
    let usurper = |op: &&Op| Some(&op.name) == history.name_in_the_calm.as_ref();

    if ended_well && is_rightful(&history.name_in_the_calm) {
        Finding::Kept
    } else if ended_well && latest(history).any(crashed) {
        Finding::Limit("a watcher crashed, and the next guarded write put the name back")
    } else if latest(history).any(|op| op.is_unrecorded() && crashed(op))
        || (history.store_failed && persons(history).filter(usurper).any(crashed))
    {
        Finding::Limit("a gateway crashed with a rename that the store had not heard of")
    } else if history.transcript_failed
        && storm(history).any(|op| op.name == FIRST_MESSAGE && op.sent.is_some())
    {
        Finding::Limit("an auto-title passed for a person's rename, with the transcript unreadable")
    } else if storm(history)
        .filter(usurper)
        .any(|op| history.losses.iter().any(|loss| op.invoked <= loss.at))
    {
        Finding::Limit("the store lost a write that was unanswered")
    } else if ended_well {
        Finding::Broken("the person's name was not back within five seconds")
    } else {
        Finding::Broken("a person's name was lost")
    }
}

fn the_agent_still_names(history: &History) -> Finding {
    let nobody_named_it = history.inherited.is_none() && persons(history).next().is_none();
    let next = &history.ops[history.stormy_ops..];
    if next[0].status() == Some(409) && !next[1].is_acknowledged() {
        Finding::Broken("the pair from a refusal did not work")
    } else if !nobody_named_it || next[0].is_acknowledged() {
        Finding::Kept
    } else if !history.losses.is_empty() || !history.crashed.is_empty() {
        Finding::Limit("an agent's name was found, and the transcript did not vouch for it")
    } else {
        Finding::Broken("the agent was refused where no person had named the session")
    }
}

fn a_person_is_not_blocked(history: &History) -> Finding {
    // One lease, a second for the store's last bid and one for its forced one, and the transcript's lag.
    let longest_wait = Duration::from_secs(3 + 2 + 1);
    let reached_the_api = |op: &Op| {
        op.sent
            .is_some_and(|(sent, reading)| sent <= op.invoked + longest_wait + reading)
    };
    let blocked = |op: &Op| {
        op.answer.is_some() && (!reached_the_api(op) || matches!(op.status(), Some(409 | 503)))
    };
    if persons(history).any(blocked) {
        Finding::Broken("a person was blocked")
    } else {
        Finding::Kept
    }
}

fn an_authorization_is_spent_once(history: &History) -> Finding {
    // A pair for a name that proves to be automatic authorizes nothing: no pair was needed.
    let authorized = |op: &&Op| matches!(&op.intent, Intent::Asked((name, _)) if name.starts_with("Person") || name == "Inherited");
    let spent: Vec<_> = history
        .ops
        .iter()
        .filter(authorized)
        .filter(|op| op.is_acknowledged())
        .collect();
    let twice = spent.iter().enumerate().any(|(at, op)| {
        spent[..at]
            .iter()
            .any(|earlier| earlier.intent == op.intent)
    });
    if !twice {
        Finding::Kept
    } else if history.losses.iter().any(|loss| loss.back_to.is_some()) {
        Finding::Limit("a store that came back with older data repeated a revision")
    } else {
        Finding::Broken("an authorization was spent twice")
    }
}
