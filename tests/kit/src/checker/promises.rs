//! The promises, each as a search for its breach.

use std::time::Duration;

use super::rightful::CLOCK_SLACK;
use super::{Author, Checker, Finding, Limit, Violation, Write};

/// The longest wait for the lock, and a second each for the transcript and four calls to the store.
const LONGEST_WAIT: Duration = Duration::from_secs(15);
/// A caller gets 504 after 25 s. The last two may go on storing the answer.
const CALLERS_TIME: Duration = Duration::from_secs(23);

fn unless(excuse: Option<Limit>, violation: Violation) -> Finding {
    excuse.map_or(Finding::Violation(violation), Finding::Limit)
}

fn breach(is_broken: bool, violation: Violation) -> Option<Finding> {
    is_broken.then_some(Finding::Violation(violation))
}

impl<'a> Checker<'a> {
    pub(super) fn judge_session(self) -> Finding {
        let others = [self.asked_name_stays(), self.strangers_reach_no_store()];
        let others = others.into_iter().flatten();
        others.fold(self.name_stays(), Finding::max)
    }

    pub(super) fn judge_write(self, write: &'a Write) -> impl Iterator<Item = Finding> {
        let findings = match write.author {
            Author::Person | Author::Neighbour => [self.person_is_not_blocked(write), None, None],
            Author::Automatic => [self.stale_is_stopped(write), self.agent_names(write), None],
            Author::LegacyTitle => [self.agent_names(write), None, None],
            Author::Asked(refused) => {
                let refused = &self.history.writes[refused];
                [
                    self.authorization_is_current(write, refused),
                    self.authorization_works(write, refused),
                    self.agent_names(write),
                ]
            }
            Author::Stranger => {
                let is_heard = matches!(write.status(), Some(200 | 409));
                [breach(is_heard, Violation::StrangerHeard), None, None]
            }
            Author::Around => [None; 3],
        };
        findings.into_iter().flatten().chain(self.is_served(write))
    }

    fn name_stays(self) -> Finding {
        let probe = &self.history.probe;
        let rightful = self.rightful(probe.at);
        let is_cleared = rightful.allows("");
        let is_back = rightful.allows(&probe.after) || is_cleared && probe.after != probe.before;
        match (rightful.allows(&probe.before), is_back) {
            _ if rightful.is_open => Finding::NothingToKeep,
            (true, _) if !rightful.unprotected.is_empty() => Finding::NothingToKeep,
            (true, _) if is_back || is_cleared => Finding::Kept,
            (false, true) if !self.is_watched(probe.at) => {
                Finding::Limit(Limit::RepairedByNextWrite)
            }
            (false, true) if !is_cleared => Finding::Violation(Violation::RepairMissed),
            _ => unless(self.excuse_loss(&rightful), Violation::NameLost),
        }
    }

    /// A name that was asked for gives way only to a write that may have come after it.
    fn asked_name_stays(self) -> Option<Finding> {
        let probe = &self.history.probe;
        let storm = self.writes().filter(|write| write.sent < probe.at);
        let storm = storm.filter(|write| self.may_have_landed(write));
        let sources: Vec<_> = storm.clone().filter(|it| it.name == probe.after).collect();
        let undone = storm.filter(|asked| {
            let is_outdone = |source: &&Write| self.outdoes(asked, source);
            asked.is_acknowledged() && !sources.is_empty() && sources.iter().all(is_outdone)
        });
        let finding = |asked| unless(self.excuse_undoing(asked), Violation::AskedNameUndone);
        undone.map(finding).max()
    }

    /// Whether `asked` has an authorization, and must win over the other write whenever that lands.
    fn outdoes(self, asked: &Write, other: &Write) -> bool {
        let Some(authorization) = self.history.authorization(asked) else {
            return false;
        };
        let is_settled = |write: &Write| write.has_verdict("applied") && write.ended < asked.sent;
        let is_history = |rename: &Write| {
            let mut settled = self.renames_seen(asked.sent).filter(|it| is_settled(it));
            is_settled(rename)
                || settled.any(|it| it.author == Author::Person && self.supersedes(it, rename))
        };
        // A person's other name, which the refusal could not show yet, outdates the authorization.
        let is_unforeseen = |rename: &Write| {
            matches!(
                rename.author,
                Author::Person | Author::Around | Author::LegacyTitle
            ) && rename.name != authorization.name
                && self.may_have_landed(rename)
                && !is_history(rename)
        };
        let leads_to_other = |rename: &Write| !self.supersedes(rename, other);
        let mut unforeseen = self.writes().filter(|it| is_unforeseen(it));
        self.supersedes(asked, other) && !unforeseen.any(leads_to_other)
    }

    fn strangers_reach_no_store(self) -> Option<Finding> {
        let is_for_strangers = |&(at, gateway): &(Duration, usize)| {
            self.writes()
                .filter(|write| write.gateway == gateway && write.sent <= at)
                .all(|write| write.author == Author::Stranger)
        };
        let mut calls = self.history.first_store_calls.iter();
        breach(calls.any(is_for_strangers), Violation::StrangerHeard)
    }

    fn is_served(self, write: &Write) -> Option<Finding> {
        let prompt = self.history.prompt?;
        let is_due = write.sent >= self.history.probe.at && write.author != Author::Stranger;
        let is_served =
            matches!(write.status(), Some(200 | 409)) && write.ended - write.sent <= prompt;
        breach(is_due && !is_served, Violation::Unavailable)
    }

    fn person_is_not_blocked(self, write: &Write) -> Option<Finding> {
        let status = write.status()?;
        if self.was_frozen(write) || status == 401 && self.has_expired(write, write.ended) {
            return breach(status == 409, Violation::PersonBlocked);
        }
        let is_in_time = |at| at <= write.sent + write.reading + LONGEST_WAIT;
        let is_apis_answer = match self.history.api_answer(write) {
            Some((at, answer)) if at <= write.sent + CALLERS_TIME => status == answer,
            Some((_, answer)) => [answer, 504].contains(&status),
            None => [502, 504].contains(&status),
        };
        let is_served = write.forwarded.is_some_and(is_in_time) && is_apis_answer;
        breach(!is_served, Violation::PersonBlocked)
    }

    /// The persons' renames that protect the session from start to end of this write.
    fn protectors(self, write: &Write) -> Vec<&'a Write> {
        let meanwhile = |other: &&Write| other.sent <= write.placed() && !other.is(write);
        let protects = |person: &&Write| {
            let mut rivals = self.writes().filter(meanwhile).filter(|other| {
                other.author != Author::Automatic
                    && self.may_have_landed(other)
                    && !self.supersedes(person, other)
            });
            let has_told = |other: &Write| {
                other.ended <= write.sent
                    && other.refusal().is_some_and(|it| it.name == person.name)
            };
            let is_known = person.author == Author::Person
                || person.is(&self.history.writes[0])
                || self.writes().any(has_told);
            // A clear lifts the protection, and a write of the same name changes nothing.
            is_known
                && person.ended <= write.sent
                && self.is_promised(person)
                && !rivals.any(|other| other.name.is_empty() || other.name == write.name)
        };
        self.writes().filter(protects).collect()
    }

    fn stale_is_stopped(self, write: &Write) -> Option<Finding> {
        let at = write.forwarded?;
        let protectors = self.protectors(write);
        if protectors.is_empty() || self.could_not_be_stopped(write, &protectors) {
            return None;
        }
        if self.were_replaced_unseen(&protectors, at) {
            return Some(Finding::Limit(Limit::TitleOverUnseenName));
        }
        if self.was_swapped("", &protectors) {
            return Some(Finding::Limit(Limit::SwappedInOutage));
        }
        let excuse = self.mistaken(&protectors, at);
        Some(unless(excuse, Violation::StaleRenameForwarded))
    }

    fn authorization_is_current(self, write: &Write, refused: &Write) -> Option<Finding> {
        let (at, authorization) = (write.forwarded?, refused.refusal()?);
        if self.is_parked_retry(write) {
            return self.stale_is_stopped(write);
        }
        let spends = |other: &Write| {
            let is_same = self.history.authorization(other).is_some_and(|it| {
                (&it.name, it.revision) == (&authorization.name, authorization.revision)
            });
            is_same && other.placed() <= at && !self.protectors(other).is_empty()
        };
        let renames = |other: &Write| {
            other.author == Author::Person
                && other.is_acknowledged()
                && other.name != authorization.name
                && (refused.ended <= other.sent && other.ended <= write.sent)
                && !self.is_unstored(other, at)
        };
        let outdating: Vec<_> = self
            .writes()
            .filter(|other| !other.is(write) && other.forwarded.is_some())
            .filter(|other| spends(other) || renames(other))
            .collect();
        if outdating.is_empty() {
            return None;
        }
        let is_forgotten = outdating.iter().all(|it| self.was_rolled_back(it, at));
        self.stale_is_stopped(write).map(|finding| match finding {
            Finding::Violation(_) => unless(
                is_forgotten.then_some(Limit::RevisionRepeated),
                Violation::AuthorizationSpentTwice,
            ),
            excused => excused,
        })
    }

    /// An authorization must be taken if it is from the latest refusal and every fault is over. A
    /// pair must also be taken whenever it names the present state.
    fn authorization_works(self, write: &Write, refused: &Write) -> Option<Finding> {
        let (authorization, refusal) = (refused.refusal()?, write.refusal()?);
        let is_between = |other: &Write| {
            other.author != Author::Stranger && (refused.ended..write.sent).contains(&other.sent)
        };
        let is_fresh = refused.sent >= self.history.probe.at && !self.writes().any(is_between);
        let is_present =
            (&refusal.name, refusal.revision) == (&authorization.name, authorization.revision);
        let is_due = match authorization.marker {
            Some(_) => is_fresh && self.follows_a_message(write),
            None => (is_fresh || is_present) && !self.may_be_parked(write),
        };
        breach(is_due, Violation::AgentRefused)
    }

    /// Whether the transcript shows a message since the last of the person's own renames. One such
    /// message is enough for any number of markers.
    fn follows_a_message(self, write: &Write) -> bool {
        let renamed = self.renames_seen(write.ended).map(|it| it.ended).max();
        let since = renamed.map_or(Duration::ZERO, |at| at.saturating_add(CLOCK_SLACK));
        !self.has_wrong_clock(write) && self.messages_shown(write.sent).any(|it| it.sent >= since)
    }

    /// A refusal must be over a name that a person may control.
    fn agent_names(self, write: &Write) -> Option<Finding> {
        let refusal = write.refusal()?;
        let is_cleared = |named: &Write| {
            self.writes().any(|clear| {
                clear.name.is_empty()
                    && clear.is_acknowledged()
                    && clear.ended <= write.sent
                    && self.supersedes(clear, named)
                    && !self.is_missing(clear, write.ended)
                    && !self.is_missing(named, write.ended)
                    && !self.was_swapped(&named.name, &[clear])
            })
        };
        let is_controlled = |named: &Write| {
            let is_persons = matches!(
                named.author,
                Author::Person | Author::Around | Author::Asked(_)
            );
            // Two reads do not show which of two found names came first.
            let may_be_under = named.author == Author::Around && !self.is_promised(named);
            is_persons && (named.name == refusal.name || may_be_under) && named.sent <= write.ended
        };
        let mut owners = self.writes().filter(|named| is_controlled(named));
        if owners.any(|named| !is_cleared(named))
            || self.is_named_by_authorization(&refusal.name, write.ended)
        {
            return None;
        }
        let mut messages = self.history.messages.iter();
        let title = messages.find(|message| message.text == refusal.name);
        match title.map(|message| message.recorded) {
            Some(None) => return Some(Finding::Limit(Limit::TitleWithoutMessage)),
            Some(Some(at)) if at > write.sent && !refusal.says_a_person_named_it => return None,
            _ => {}
        }
        Some(unless(self.excuse_refusal(write), Violation::AgentRefused))
    }
}
