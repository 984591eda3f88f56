//! The manual's limits, each traced from a breach to the write and the fault behind it.

use std::time::Duration;

use super::rightful::{Rightful, is_automatic};
use super::{Author, Call, Checker, Event, Limit, STORE_TIME, Trouble, Write};

/// How long a gateway holds a session, and its callers' credentials.
const WATCH_TIME: Duration = Duration::from_secs(120);
/// How long a gateway may go on failing after the store is back.
const RECONNECT_TIME: Duration = Duration::from_millis(500);

impl<'a> Checker<'a> {
    /// Why no rightful name is in the row at the end.
    pub(super) fn excuse_loss(self, rightful: &Rightful) -> Option<Limit> {
        let probe = &self.history.probe;
        let end = if rightful.allows(&probe.before) {
            self.writes().find(|write| write.sent >= probe.at)?.ended
        } else {
            probe.at
        };
        // What was promised may have been lost before another rightful name came and went.
        let promised = Rightful {
            standing: rightful.promised.clone(),
            ..rightful.clone()
        };
        self.trace_loss(rightful, end)
            .or_else(|| self.trace_loss(&promised, end))
    }

    fn trace_loss(self, rightful: &Rightful, end: Duration) -> Option<Limit> {
        let displacement = self.displacement(rightful, end)?;
        let (first, calls) = (displacement.calls[0], &displacement.calls);
        let sender = |call: &Call| &self.history.writes[call.write];
        // A put-back repeats an earlier write, and the row cannot tell two writes of one name apart.
        let is_behind = |write: &&Write| {
            calls.iter().any(|call| {
                write.name == call.name && write.forwarded.is_some_and(|at| at <= call.arrived)
            })
        };

        if calls
            .iter()
            .any(|call| self.is_title_without_message(&call.name))
        {
            return Some(Limit::TitleWithoutMessage);
        }
        if self.were_replaced_unseen(&rightful.promised, end) {
            return Some(Limit::TitleOverUnseenName);
        }
        // A name that is known from the row still stops any automatic write that can read it there.
        let is_unjudged_title = |write: &Write| {
            write.author == Author::LegacyTitle
                && (self.met_outage(write) || self.is_missing(write, end))
        };
        let could_read_it = !first.is_put_back
            && sender(first).sent > displacement.after
            && !is_unjudged_title(sender(first));
        let by_the_row = rightful
            .promised
            .iter()
            .copied()
            .chain(self.writes().filter(is_behind));
        let forgotten = by_the_row.filter_map(|write| self.forgotten(write));
        let put_backs = calls.iter().filter_map(|it| self.forgotten_put_back(it));
        let lost = forgotten.chain(put_backs).min().filter(|_| !could_read_it);
        let is_swapped = || {
            calls
                .iter()
                .any(|call| self.was_swapped(&call.name, &rightful.promised))
        };
        lost.or_else(|| self.mistaken(&rightful.standing, end))
            .or_else(|| is_swapped().then_some(Limit::SwappedInOutage))
    }

    /// Why an older name is in the row at the end, in place of this one that was asked for.
    pub(super) fn excuse_undoing(self, asked: &Write) -> Option<Limit> {
        let name = &self.history.probe.after;
        let landed_since = self.history.landed().filter(|(at, _)| *at >= asked.sent);
        // A late write that nobody remembers passes for a newer one.
        let late = landed_since.filter_map(|(_, call)| match call.is_put_back {
            _ if call.name != *name || call.arrived > asked.placed() => None,
            true => self.forgotten_put_back(call),
            false => self.forgotten(&self.history.writes[call.write]),
        });
        self.forgotten(asked).or(late.min())
    }

    /// Why an agent was refused over a name that no person controls.
    pub(super) fn excuse_refusal(self, refused: &Write) -> Option<Limit> {
        let (name, at) = (&refused.refusal()?.name, refused.ended);
        let earlier = || self.writes().filter(|it| it.sent < at && !it.is(refused));
        let is_vouched_for = |named: &Write| {
            let is_title = self.history.messages.iter().any(|it| it.text == *name);
            let is_last = |other: &Write| other.is(named) || other.ended <= named.sent;
            let had_control = |other: &Write| {
                other.refusal().is_some() || matches!(other.author, Author::Person | Author::Around)
            };
            let is_last_rename = named.is_acknowledged()
                && named.ended + WATCH_TIME / 8 < refused.sent
                && earlier().filter(|it| it.is_acknowledged()).all(is_last);
            (is_title || is_last_rename) && !earlier().any(had_control)
        };
        let mut found = earlier().filter(|it| it.name == *name && it.forwarded.is_some());
        found
            .any(|named| {
                [refused.sent, at]
                    .into_iter()
                    .any(|at| self.is_missing(named, at))
                    && !is_vouched_for(named)
            })
            .then_some(Limit::AutomaticNameKept)
    }

    /// Neither the store nor the row could show this write that a person's name was at stake.
    pub(super) fn could_not_be_stopped(self, write: &Write, protectors: &[&Write]) -> bool {
        let at = write.placed();
        let landed = || self.history.landed().filter(|(time, _)| *time <= at);
        let before = landed().rfind(|(time, _)| *time < write.sent);
        let mut shown = before
            .into_iter()
            .chain(landed().filter(|(time, _)| *time >= write.sent));
        let is_hidden = |person: &Write, shown: &Call| {
            let title = self.title_over_unseen(person, at).filter(|it| !it.is_blind);
            self.is_missing(title.unwrap_or(person), at) && shown.name != person.name
        };
        // A clear that the store does not know of looks like one that went round the gateways.
        let is_stray_clear = |(time, clear): (Duration, &Call)| {
            clear.name.is_empty()
                && protectors.iter().all(|person| person.sent < time)
                && (self.is_missing(&self.history.writes[clear.write], at)
                    || self.forgotten_put_back(clear).is_some())
        };
        // Nor does it change a name that such a write has left.
        let is_stray = |call: &Call| self.is_missing(&self.history.writes[call.write], at);
        let is_blameless = |call: &Call| {
            protectors.iter().all(|person| is_hidden(person, call))
                || call.name == write.name && is_stray(call)
        };
        shown.any(|(_, call)| is_blameless(call)) || landed().any(is_stray_clear)
    }

    /// One of these names is known only from the row, where it looks like another write's.
    pub(super) fn mistaken(self, persons: &[&Write], at: Duration) -> Option<Limit> {
        let has_double = |person: &Write| {
            let is_double = |other: &Write| {
                let could_explain = is_automatic(other) || !other.has_verdict("applied");
                could_explain
                    && other.name == person.name
                    && other.placed() < at
                    && !other.is(person)
            };
            let mut messages = self.history.messages.iter();
            self.writes().any(is_double) || messages.any(|it| it.text == person.name)
        };
        let is_found =
            |person: &Write| person.author == Author::Around || self.is_missing(person, at);
        persons
            .iter()
            .any(|person| is_found(person) && has_double(person))
            .then_some(Limit::MistakenForAnother)
    }

    /// Whether a living gateway that knew of the danger still has a credential.
    pub(super) fn is_watched(self, at: Duration) -> bool {
        let rightful = self.rightful(at);
        let Some(displacement) = self.displacement(&rightful, at) else {
            return false;
        };
        let usurper = displacement.calls[displacement.calls.len() - 1];
        let latest = rightful.promised.iter().max_by_key(|write| write.ended);
        let sender = &self.history.writes[usurper.write];
        let knew = |it: &&Write| usurper.arrived < it.sent && !self.is_missing(sender, it.ended);
        let keeper = latest.copied().filter(knew);
        let could_see_it = latest.is_some_and(|it| {
            !self.is_missing(it, usurper.arrived.max(it.ended))
                && !self.were_replaced_unseen(&[it], at)
        });
        keeper
            .into_iter()
            .chain(could_see_it.then_some(sender))
            .any(|write| {
                write.author != Author::Around
                    && at < write.ended.saturating_add(WATCH_TIME)
                    && !self.died(write, at)
                    && !self.has_expired(write, at)
            })
    }

    /// Whether the store may lack the write, or its answer, at this time.
    pub(super) fn is_missing(self, write: &Write, at: Duration) -> bool {
        self.is_unstored(write, at) || self.losses(write).any(|loss| loss.from <= at)
    }

    /// Whether the write met an outage, and its gateway has not had the time to make up for that.
    pub(super) fn is_unstored(self, write: &Write, at: Duration) -> bool {
        let stored_by = self
            .timeline
            .repaired_by(write.gateway, write.ended.max(write.blind_until));
        let is_owed = !write.has_verdict("applied")
            && (at <= stored_by || self.is_given_up(write, stored_by));
        self.met_outage(write) && (at <= write.ended || is_owed)
    }

    /// Whether neither the store nor the write's gateway knows of it any more.
    pub(super) fn forgotten(self, write: &Write) -> Option<Limit> {
        if self.is_unstored(write, Duration::MAX) && self.is_given_up(write, Duration::MAX) {
            return Some(Limit::DiedUnstored);
        }
        // A gateway holds a write only while it, or one that the journal had, may still land.
        let is_held = |loss: &Event| {
            let is_open = |call: &Call| {
                let sender = &self.history.writes[call.write];
                let has_landed =
                    |(at, it): (Duration, &Call)| at <= loss.to && std::ptr::eq(it, call);
                let is_known = sender.is(write)
                    || call.arrived < write.sent && !self.is_missing(sender, write.ended);
                is_known
                    && sender.author != Author::Neighbour
                    && call.answered.is_none_or(|(_, status)| status / 100 != 4)
                    && !self.history.landed().any(has_landed)
            };
            write.author != Author::Around && self.history.calls.iter().any(is_open)
        };
        let is_gone = |loss: &Event| {
            let restored_by = self
                .timeline
                .repaired_by(write.gateway, loss.to.max(write.ended));
            !is_held(loss) || self.died(write, restored_by)
        };
        let is_lost = self.losses(write).any(is_gone);
        is_lost.then_some(Limit::LostWithStore)
    }

    pub(super) fn was_rolled_back(self, write: &Write, by: Duration) -> bool {
        self.losses(write)
            .any(|loss| loss.trouble == Trouble::RollBack && loss.from <= by)
    }

    pub(super) fn has_expired(self, write: &Write, by: Duration) -> bool {
        let expiry = Trouble::Expiry(write.credential);
        self.timeline.has(expiry, Duration::ZERO, by)
    }

    pub(super) fn was_frozen(self, write: &Write) -> bool {
        let freeze = Trouble::Freeze(write.gateway);
        self.timeline.has(freeze, write.sent, write.ended)
    }

    pub(super) fn has_wrong_clock(self, write: &Write) -> bool {
        self.timeline
            .has(Trouble::WrongClock, write.sent, write.ended)
    }

    /// Only an answer or a read names a write's project, and a read needs its credential.
    fn is_given_up(self, write: &Write, by: Duration) -> bool {
        let is_answered = self
            .history
            .api_answer(write)
            .is_some_and(|(_, it)| it == 200);
        self.died(write, by) || write.is_blind && !is_answered && self.has_expired(write, by)
    }

    fn died(self, write: &Write, by: Duration) -> bool {
        self.timeline
            .has(Trouble::Kill(write.gateway), write.sent, by)
    }

    /// A write whose project is not known is filed as after an outage.
    pub(super) fn met_outage(self, write: &Write) -> bool {
        let since = write.sent.saturating_sub(RECONNECT_TIME);
        let mut events = self.timeline.between(since, write.ended);
        write.has_verdict("unrecorded")
            || write.is_blind
            || events.any(|event| event.trouble.keeps_from_store(write.gateway))
    }

    /// The losses that took the write, or what was learned of it, from the store.
    fn losses(self, write: &Write) -> impl Iterator<Item = &'a Event> {
        let sent = write.sent;
        let settled = if write.has_verdict("applied") {
            write.ended
        } else {
            Duration::MAX
        };
        let events = self.timeline.between(sent, Duration::MAX);
        events.filter(move |event| match event.trouble {
            Trouble::Loss => true,
            Trouble::RollBack => event.from <= settled,
            _ => false,
        })
    }

    fn forgotten_put_back(self, call: &Call) -> Option<Limit> {
        let sender = &self.history.writes[call.write];
        let put_back = Write {
            gateway: sender.gateway,
            sent: call.arrived.saturating_sub(STORE_TIME),
            ended: call.arrived,
            ..Write::default()
        };
        let is_gone = |loss: &Event| {
            self.died(
                &put_back,
                self.timeline
                    .repaired_by(sender.gateway, loss.to.max(call.arrived)),
            )
        };
        let is_lost = call.is_put_back && self.losses(&put_back).any(is_gone);
        is_lost.then_some(Limit::LostWithStore)
    }

    fn is_title_without_message(self, name: &str) -> bool {
        let is_title = |write: &Write| write.author == Author::LegacyTitle && write.name == name;
        let mut messages = self.history.messages.iter();
        self.writes().any(is_title) && messages.any(|it| it.text == name && it.recorded.is_none())
    }

    /// Whether a title with no read replaced these names before a gateway had judged a write by them.
    pub(super) fn were_replaced_unseen(self, names: &[&Write], by: Duration) -> bool {
        let titles = names.iter().map(|name| self.title_over_unseen(name, by));
        titles
            .into_iter()
            .all(|it| it.is_some_and(|title| title.is_blind))
    }

    /// The title that replaced a name which went round the gateways, if no journal had it yet.
    fn title_over_unseen(self, name: &Write, by: Duration) -> Option<&'a Write> {
        let title = self.replacer(name, by)?;
        let has_judged = |write: &Write| {
            (write.refusal().is_some() || write.has_verdict("applied") && !write.is_blind)
                && write.author != Author::Neighbour
                && (name.ended <= write.sent && write.ended < title.sent)
        };
        let is_unseen = name.author == Author::Around && !self.writes().any(has_judged);
        (is_unseen && title.author == Author::LegacyTitle).then_some(title)
    }

    /// Whether a person's write of this name came just before these, in an outage.
    pub(super) fn was_swapped(self, name: &str, promised: &[&Write]) -> bool {
        let is_persons = |it: &&Write| it.author == Author::Person && it.name == name;
        self.writes().filter(is_persons).any(|earlier| {
            promised.iter().all(|later| {
                later
                    .sent
                    .checked_sub(earlier.placed())
                    .is_some_and(|gap| gap <= self.history.round_trip)
                    && (self.met_outage(earlier) || self.met_outage(later))
            })
        })
    }
}
