//! Which names the row may show. Writes that overlap may take effect in either order.

use std::time::Duration;

use super::{Author, Call, Checker, Message, Trouble, Write};

/// How far a message's time may be from a rename's and still pass for later.
pub(super) const CLOCK_SLACK: Duration = Duration::from_secs(5);

/// The state of the session, going by the writes that were sent before some time.
#[derive(Clone)]
pub(super) struct Rightful<'a> {
    /// The latest renames that a person was promised.
    pub promised: Vec<&'a Write>,
    /// Those, and the writes that may have followed them.
    pub standing: Vec<&'a Write>,
    /// The names that may show, with no protection, once an automatic write has followed a clear.
    pub unprotected: Vec<&'a str>,
    /// Whether no person was promised anything, so that any name may stand.
    pub is_open: bool,
}

impl Rightful<'_> {
    pub(super) fn allows(&self, name: &str) -> bool {
        self.is_open
            || self.standing.iter().any(|write| write.name == name)
            || self.unprotected.contains(&name)
    }
}

/// How the row came to show a name that may not stand.
pub(super) struct Displacement<'a> {
    /// When the last rightful name landed.
    pub after: Duration,
    /// What landed since. It is not empty.
    pub calls: Vec<&'a Call>,
}

impl<'a> Checker<'a> {
    pub(super) fn rightful(self, at: Duration) -> Rightful<'a> {
        let writes = self.writes().filter(|write| write.sent < at);
        let promised: Vec<_> = writes.clone().filter(|it| self.is_promised(it)).collect();
        let is_current = |write: &&Write| !promised.iter().any(|it| self.supersedes(it, write));
        let current: Vec<_> = writes
            .filter(is_current)
            .filter(|write| self.may_have_landed(write))
            .collect();

        let mut standing: Vec<&Write> = Vec::new();
        for &write in &current {
            let stands = match write.author {
                Author::Person | Author::Around => true,
                Author::Asked(refused) => {
                    let refused = &self.history.writes[refused];
                    let replaces = |name: &str| refused.refusal().is_some_and(|it| it.name == name);
                    let changes = |it: &&Write| {
                        it.sent >= refused.ended
                            && it.ended <= write.placed()
                            && !replaces(&it.name)
                    };
                    current.iter().any(|it| replaces(&it.name))
                        && !promised.iter().any(changes)
                        && !self.is_parked_retry(write)
                }
                Author::LegacyTitle => self.is_named_by_authorization(&write.name, at),
                Author::Automatic | Author::Stranger | Author::Neighbour => false,
            };
            standing.extend(stands.then_some(write));
        }
        let clears = standing.iter().filter(|write| write.name.is_empty());
        let unprotected = clears.flat_map(|clear| self.names_after(clear, &current));
        Rightful {
            promised: promised.iter().copied().filter(is_current).collect(),
            unprotected: unprotected.collect(),
            standing,
            is_open: promised.is_empty(),
        }
    }

    /// The names of the automatic writes that may have followed a clear, and of what landed late on
    /// one of them: only a person's name is put back. No gateway may send a cleared name again.
    fn names_after(self, clear: &Write, current: &[&'a Write]) -> Vec<&'a str> {
        let follows = |write: &&&Write| is_automatic(write) && !self.supersedes(clear, write);
        let followers = current.iter().filter(follows);
        let mut names: Vec<_> = followers.map(|write| &*write.name).collect();
        let landed = self.history.landed().map(|(_, call)| call);
        let late: Vec<_> = landed
            .skip_while(|call| !names.contains(&&*call.name))
            .filter(|call| !call.is_put_back || call.arrived <= clear.ended)
            .map(|call| &*call.name)
            .collect();
        names.extend(late);
        names
    }

    /// A name that went round the gateways is promised only if they cannot have missed it.
    pub(super) fn is_promised(self, write: &Write) -> bool {
        match write.author {
            Author::Person => write.is_acknowledged(),
            Author::Around => {
                let mut refusals = self.writes().filter_map(Write::refusal);
                let mut others = self.writes().filter(|other| !other.is(write));
                let is_unjudged = |it: &Write| it.author == Author::Person && self.met_outage(it);
                let is_inherited = others.clone().all(|it| it.sent >= write.ended);
                is_inherited && !self.replacer(write, Duration::MAX).is_some_and(is_unjudged)
                    || refusals.any(|refusal| refusal.name == write.name)
                        && others.all(|other| other.name != write.name)
            }
            _ => false,
        }
    }

    /// The first write that landed another name through a gateway, after this one.
    pub(super) fn replacer(self, name: &Write, by: Duration) -> Option<&'a Write> {
        let landed = self
            .history
            .landed()
            .filter(|(at, _)| (name.ended..=by).contains(at));
        let mut later = landed.map(|(_, call)| &self.history.writes[call.write]);
        later.find(|it| it.name != name.name && it.author != Author::Around)
    }

    /// Writes count in their order of arrival. A found name goes ahead of any that is not settled.
    pub(super) fn supersedes(self, later: &Write, earlier: &Write) -> bool {
        match later.author {
            Author::Around => earlier.has_verdict("applied") && earlier.ended < later.sent,
            _ => earlier.placed() < later.sent,
        }
    }

    /// Whether, for all that a gateway can know, the row took it.
    pub(super) fn may_have_landed(self, write: &Write) -> bool {
        let is_turned_down = |(_, status)| (400..500).contains(&status);
        match write.forwarded {
            Some(_) => !self.history.api_answer(write).is_some_and(is_turned_down),
            None => write.status().is_none_or(|status| status >= 500),
        }
    }

    /// A person who asks to replace a name has taken it for their own.
    pub(super) fn is_named_by_authorization(self, name: &str, by: Duration) -> bool {
        self.writes()
            .filter(|write| write.sent < by && self.may_have_landed(write))
            .filter_map(|write| self.history.authorization(write))
            .any(|authorization| authorization.name == name)
    }

    /// A marker that is sent back although the person has said nothing since their rename.
    pub(super) fn is_parked_retry(self, write: &Write) -> bool {
        let authorization = self.history.authorization(write);
        let Some(refusal) = authorization.filter(|it| it.marker.is_some()) else {
            return false;
        };
        let at = write.placed();
        let is_unanswered = |rename: &Write| {
            let since = rename.sent.saturating_sub(CLOCK_SLACK)..=at;
            let mut messages = self.history.messages.iter();
            rename.author == Author::Person
                && !self.is_missing(rename, at)
                && !messages.any(|message| since.contains(&message.sent))
        };
        let mut renames = self
            .writes()
            .filter(|rename| rename.name == refusal.name && rename.sent < at);
        !self.timeline.has(Trouble::WrongClock, write.sent, at) && renames.all(is_unanswered)
    }

    /// Whether a person may have renamed the session during this call's turn: after one of their
    /// messages, and with no other since. A clock that is far off cannot show that.
    pub(super) fn may_be_parked(self, call: &Write) -> bool {
        let is_in_turn = |rename: &Write| {
            let renamed = rename.ended.saturating_add(CLOCK_SLACK);
            let turn = self.messages_shown(call.ended).map(|it| it.sent);
            let turn = turn.filter(|sent| *sent <= call.sent).max();
            turn.is_some_and(|began| began <= renamed)
        };
        !self.has_wrong_clock(call) && self.renames_seen(call.ended).any(is_in_turn)
    }

    /// What a gateway may have taken for a person's own renames, before this time.
    pub(super) fn renames_seen(self, by: Duration) -> impl Iterator<Item = &'a Write> {
        self.writes().filter(move |write| {
            matches!(write.author, Author::Person | Author::LegacyTitle)
                && write.sent < by
                && self.may_have_landed(write)
        })
    }

    pub(super) fn messages_shown(self, by: Duration) -> impl Iterator<Item = &'a Message> {
        let messages = self.history.messages.iter();
        messages.filter(move |message| message.recorded.is_some_and(|at| at <= by))
    }

    /// The last time before `at` that a rightful name gave way.
    pub(super) fn displacement(
        self,
        rightful: &Rightful,
        at: Duration,
    ) -> Option<Displacement<'a>> {
        let mut landings = self.history.landed().rev().filter(|(time, _)| *time <= at);
        let mut calls = Vec::new();
        loop {
            match landings.next()? {
                (_, call) if !rightful.allows(&call.name) => calls.insert(0, call),
                (after, _) if !calls.is_empty() => return Some(Displacement { after, calls }),
                _ => {}
            }
        }
    }
}

pub(super) fn is_automatic(write: &Write) -> bool {
    matches!(
        write.author,
        Author::Automatic | Author::LegacyTitle | Author::Asked(_)
    )
}
