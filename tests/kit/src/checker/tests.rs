//! Hand-made histories, so that each verdict is seen to fire.

use std::time::Duration;

use super::Author::{Asked, Automatic, LegacyTitle, Person, Stranger};
use super::Finding::{Kept, NothingToKeep};
use super::Limit::*;
use super::Trouble::*;
use super::Violation::*;
use super::*;

const PROBED: f64 = 60.0;

fn at(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

#[derive(Default)]
struct Story(History, Timeline);

fn story() -> Story {
    Story::default()
}

impl Story {
    /// A write that the gateway answers by itself. Each write has a gateway and a credential of its
    /// own, numbered as it is.
    fn held(mut self, author: Author, name: &str, sent: f64, status: u16) -> Self {
        let number = self.0.writes.len();
        self.0.writes.push(Write {
            name: name.into(),
            author,
            gateway: number,
            credential: number,
            sent: at(sent),
            ended: at(sent + 0.3),
            answer: Some(Answer {
                status,
                ..Answer::default()
            }),
            ..Write::default()
        });
        self
    }

    /// A write that lands at this time, and is given this status by the API and the gateway.
    fn late(self, author: Author, name: &str, sent: f64, lands: f64, status: u16) -> Self {
        let mut story = self.held(author, name, sent, status);
        story.last().forwarded = Some(at(sent + 0.1));
        story.0.landings.push((at(lands), story.0.calls.len()));
        story.0.landings.sort();
        story.0.calls.push(Call {
            name: name.into(),
            write: story.0.writes.len() - 1,
            is_put_back: false,
            arrived: at(sent + 0.1),
            answered: Some((at(sent + 0.2), status)),
        });
        story
    }

    fn applied(self, author: Author, name: &str, sent: f64) -> Self {
        self.late(author, name, sent, sent + 0.15, 200)
            .verdict("applied")
    }

    fn refused(self, sent: f64, over: &str) -> Self {
        let mut story = self.held(Automatic, "refused", sent, 409);
        story.answer().refusal = Some(Refusal {
            name: over.into(),
            ..Refusal::default()
        });
        story
    }

    fn marker(mut self) -> Self {
        self.answer().refusal.as_mut().unwrap().marker = Some("[replace:x]".into());
        self
    }

    /// A call with the authorization from that refusal, which is refused just as that one was.
    fn refused_again(mut self, refused: usize, sent: f64) -> Self {
        let answer = self.0.writes[refused].answer.clone();
        self = self.held(Asked(refused), "refused again", sent, 409);
        self.last().answer = answer;
        self
    }

    /// The first write's gateway sends this name of its own accord.
    fn put_back(mut self, name: &str, sent: f64, lands: f64) -> Self {
        self.0.landings.push((at(lands), self.0.calls.len()));
        self.0.landings.sort();
        self.0.calls.push(Call {
            name: name.into(),
            is_put_back: true,
            arrived: at(sent),
            ..Call::default()
        });
        self
    }

    fn verdict(mut self, verdict: &str) -> Self {
        self.answer().verdict = verdict.into();
        self
    }

    fn message(mut self, text: &str, sent: f64, recorded: Option<f64>) -> Self {
        self.0.messages.push(Message {
            text: text.into(),
            sent: at(sent),
            recorded: recorded.map(at),
        });
        self
    }

    fn with(mut self, trouble: Trouble, from: f64, to: f64) -> Self {
        self.1.add(trouble, at(from), at(to));
        self
    }

    fn then(self, trouble: Trouble, time: f64) -> Self {
        self.with(trouble, time, time)
    }

    fn last(&mut self) -> &mut Write {
        self.0.writes.last_mut().unwrap()
    }

    fn answer(&mut self) -> &mut Answer {
        self.last().answer.as_mut().unwrap()
    }

    #[track_caller]
    fn ends(self, name: &str, expected: impl Into<Finding>) {
        self.probed(name, name, expected);
    }

    #[track_caller]
    fn probed(self, before: &str, after: &str, expected: impl Into<Finding>) {
        let Self(mut history, timeline) = self;
        history.round_trip = STORE_TIME;
        history.probe = Probe {
            at: at(PROBED),
            before: before.into(),
            after: after.into(),
        };
        let (history, timeline) = (&history, &timeline);
        let checker = Checker { history, timeline };
        assert_eq!(
            checker.judge(),
            expected.into(),
            "\n{}",
            checker.explain(&[])
        );
    }
}

impl From<Limit> for Finding {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

impl From<Violation> for Finding {
    fn from(violation: Violation) -> Self {
        Self::Violation(violation)
    }
}

/// An agent's write gets a 502, and lands after the person's.
fn late_write() -> Story {
    story()
        .late(Automatic, "late", 5.0, 15.0, 502)
        .applied(Person, "mine", 10.0)
}

#[test]
fn only_the_latest_persons_name_or_its_authorized_successor_may_stand() {
    let renames = || {
        story()
            .applied(Person, "old", 0.0)
            .refused(1.0, "old")
            .late(Asked(1), "stale", 2.0, 9.0, 502)
            .applied(Person, "new", 5.0)
            .applied(Person, "rival", 5.05)
            .refused(6.0, "new")
            .applied(Asked(5), "fresh", 7.0)
    };
    for name in ["old", "stale", "refused"] {
        renames().ends(name, NameLost);
    }
    renames().ends("new", AskedNameUndone);
    renames().ends("rival", AskedNameUndone);
    renames().ends("fresh", Kept);
}

#[test]
fn a_clear_stays_until_a_later_automatic_write() {
    let cleared = || late_write().applied(Person, "", 11.0);
    cleared().probed("", "probe", Kept);
    cleared().probed("late", "probe", NameLost);
    let renamed = || cleared().applied(Automatic, "next", 20.0);
    renamed().ends("next", NothingToKeep);
    renamed().refused(30.0, "mine").ends("next", AgentRefused);
}

#[test]
fn after_a_clear_and_an_automatic_write_only_a_late_write_brings_an_older_name_back() {
    let renamed = |late_write_lands| {
        story()
            .applied(Person, "mine", 0.0)
            .late(Automatic, "late", 0.05, late_write_lands, 502)
            .applied(Person, "", 10.0)
            .applied(Automatic, "next", 20.0)
    };
    renamed(25.0).probed("late", "probe", NothingToKeep);
    renamed(15.0).probed("late", "probe", NameLost);
    let undone = |sent| renamed(1.0).put_back("mine", sent, 25.0);
    undone(2.0).probed("mine", "probe", NothingToKeep);
    undone(24.0).probed("mine", "probe", NameLost);
    undone(24.0).ends("mine", NameLost);
}

#[test]
fn an_automatic_write_from_before_a_clear_does_not_follow_it() {
    let cleared = story()
        .applied(Person, "mine", 0.0)
        .refused(1.0, "mine")
        .applied(Asked(1), "asked", 2.0)
        .late(Person, "", 5.0, 5.15, 502);
    cleared.put_back("other", 6.0, 6.1).ends("other", NameLost);
}

#[test]
fn a_repair_may_wait_only_if_no_watcher_has_a_credential() {
    let repaired = |story: Story, finding: Finding| story.probed("late", "mine", finding);
    let orphaned = || late_write().then(Kill(0), 7.0);
    repaired(late_write(), RepairMissed.into());
    repaired(orphaned(), RepairMissed.into());
    repaired(late_write().then(Expiry(1), 12.0), RepairMissed.into());
    repaired(orphaned().then(Kill(1), 12.0), RepairedByNextWrite.into());
    repaired(orphaned().then(Expiry(1), 12.0), RepairedByNextWrite.into());
    orphaned().then(Kill(1), 12.0).ends("late", NameLost);
}

#[test]
fn a_loss_excuses_only_a_write_that_it_took_and_no_gateway_held() {
    let orphaned = || late_write().then(Kill(0), 7.0);
    orphaned().then(Loss, 8.0).ends("late", LostWithStore);
    orphaned().then(Loss, 2.0).ends("late", NameLost);
    late_write().then(Loss, 8.0).ends("late", NameLost);

    let flushed = story().applied(Person, "mine", 0.0).then(Loss, 2.0);
    flushed
        .applied(Automatic, "fresh", 5.0)
        .ends("fresh", NameLost);
}

#[test]
fn a_rename_in_an_outage_is_excused_only_if_its_gateway_died() {
    let outage = || late_write().verdict("unrecorded").with(Outage, 9.0, 20.0);
    outage().ends("late", NameLost);
    outage().then(Kill(1), 50.0).ends("late", NameLost);
    outage().then(Kill(1), 18.0).ends("late", DiedUnstored);
}

#[test]
fn a_write_with_no_project_is_excused_only_if_its_credential_expired() {
    let blind = || {
        let mut story = story().late(Person, "older", 5.0, 15.0, 502);
        story.last().is_blind = true;
        story.applied(Person, "mine", 10.0)
    };
    blind().ends("older", NameLost);
    blind().then(Expiry(0), 6.0).ends("older", DiedUnstored);
}

#[test]
fn only_close_renames_swap_in_an_outage() {
    let renames = |gap: f64, verdict| {
        story()
            .late(Person, "first", 0.0, 9.0, 200)
            .applied(Person, "second", gap)
            .verdict(verdict)
    };
    renames(0.5, "unrecorded").ends("first", SwappedInOutage);
    renames(0.5, "applied").ends("first", NameLost);
    renames(3.0, "unrecorded").ends("first", NameLost);
}

#[test]
fn a_found_name_is_mistaken_only_for_a_write_of_the_same_name() {
    let flushed = |name| {
        story()
            .applied(Automatic, "same", 0.0)
            .applied(Person, name, 1.0)
            .then(Loss, 2.0)
            .applied(Automatic, "next", 5.0)
    };
    flushed("same").ends("next", MistakenForAnother);
    flushed("other").ends("next", NameLost);
}

#[test]
fn an_auto_title_is_kept_only_without_its_message() {
    let titled = |recorded| story().message("title", 1.0, recorded);
    let over_mine = |recorded| {
        titled(recorded)
            .applied(Person, "mine", 0.0)
            .applied(LegacyTitle, "title", 1.0)
    };
    over_mine(None).ends("title", TitleWithoutMessage);
    over_mine(Some(9.0)).ends("title", NameLost);

    let refused = |recorded| {
        titled(recorded)
            .applied(LegacyTitle, "title", 1.0)
            .refused(5.0, "title")
    };
    refused(None).ends("title", TitleWithoutMessage);
    refused(Some(9.0)).ends("title", NothingToKeep);
    refused(Some(2.0)).ends("title", AgentRefused);
}

#[test]
fn an_auto_title_replaces_an_older_name_only_if_no_gateway_could_see_it() {
    let titled = |mut story: Story, is_blind| {
        story = story.applied(LegacyTitle, "title", 5.0);
        story.last().is_blind = is_blind;
        story
    };
    let inherited = || {
        let mut story = story();
        story.0.go_around("old", at(0.0));
        story
    };
    titled(inherited(), true).ends("title", TitleOverUnseenName);
    titled(inherited(), false).ends("title", NameLost);
    titled(inherited().refused(1.0, "old"), true).ends("title", NameLost);
}

#[test]
fn an_agent_is_refused_over_its_own_name_only_if_nothing_vouches_for_it() {
    let named = |status| story().late(Automatic, "own", 0.0, 0.15, status);
    named(502).refused(30.0, "own").ends("own", AgentRefused);
    let flushed = |status| named(status).then(Loss, 2.0).refused(30.0, "own");
    flushed(200).ends("own", AgentRefused);
    flushed(502).ends("own", AutomaticNameKept);
}

#[test]
fn an_authorization_is_spent_once_and_then_holds() {
    let spent = || {
        story()
            .applied(Person, "mine", 0.0)
            .refused(1.0, "mine")
            .applied(Asked(1), "asked", 2.0)
    };
    spent().ends("asked", Kept);
    spent().ends("mine", AskedNameUndone);

    let replayed = || {
        spent()
            .applied(Person, "mine", 3.0)
            .applied(Asked(1), "again", 6.0)
    };
    replayed().ends("again", AuthorizationSpentTwice);
    replayed()
        .then(Loss, 5.0)
        .ends("again", AuthorizationSpentTwice);
    replayed()
        .with(RollBack, 4.0, 5.0)
        .ends("again", AuthorizationSpentTwice);
    replayed()
        .with(RollBack, 1.5, 5.0)
        .ends("again", RevisionRepeated);
}

#[test]
fn a_name_that_was_asked_for_outlasts_earlier_writes_that_have_not_ended() {
    let asked = |story: Story| story.applied(Asked(1), "asked", 10.0);
    let named = || story().applied(Person, "mine", 0.0).refused(1.0, "mine");
    let saved = |name, sent| named().late(Person, name, sent, 20.0, 502);
    asked(saved("mine", 5.0)).ends("mine", AskedNameUndone);
    asked(saved("other", 5.0)).ends("other", Kept);
    asked(saved("mine", 9.95)).ends("mine", Kept);
    asked(saved("mine", 15.0)).ends("mine", Kept);

    let stale = named().late(Automatic, "stale", 0.05, 20.0, 502);
    asked(stale).ends("mine", AskedNameUndone);

    let unstored = || asked(saved("mine", 5.0).verdict("unrecorded"));
    unstored().ends("mine", AskedNameUndone);
    unstored().then(Kill(2), 6.0).ends("mine", DiedUnstored);
}

#[test]
fn a_pair_may_be_refused_only_if_the_person_renamed_during_that_turn() {
    let retried = |messages: &[f64]| {
        let said = |story: Story, sent: &f64| story.message("Hello", *sent, Some(sent + 0.3));
        (messages.iter().fold(story(), said))
            .applied(Person, "mine", 10.0)
            .refused(20.0, "mine")
            .refused_again(1, 30.0)
    };
    retried(&[0.0]).ends("mine", Kept);
    retried(&[0.0, 35.0]).ends("mine", Kept);
    retried(&[0.0, 25.0]).ends("mine", AgentRefused);
    retried(&[]).ends("mine", AgentRefused);
    let far_off = retried(&[0.0]).with(WrongClock, 0.0, PROBED);
    far_off.ends("mine", AgentRefused);
}

#[test]
fn one_message_allows_any_number_of_markers() {
    let renamed_again = |said| {
        story()
            .message("Keep a status in the title", said, Some(said))
            .applied(Person, "mine", 10.0)
            .refused(30.0, "mine")
            .applied(Asked(1), "step 1", 31.0)
            .refused(PROBED, "step 1")
            .marker()
            .refused_again(3, PROBED + 1.0)
    };
    renamed_again(20.0).ends("step 1", AgentRefused);
    renamed_again(0.0).ends("step 1", Kept);
}

#[test]
fn a_marker_needs_a_message_since_the_rename() {
    let retried = |said| {
        story()
            .message("Call it x", said, Some(said))
            .applied(Person, "mine", 20.0)
            .refused(21.0, "mine")
            .marker()
            .applied(Asked(1), "x", 23.0)
    };
    retried(22.0).ends("x", Kept);
    retried(0.0).ends("x", NameLost);
    retried(0.0).with(WrongClock, 0.0, PROBED).ends("x", Kept);
}

#[test]
fn a_wrong_answer_is_a_violation_whatever_name_stands() {
    let named = || story().applied(Person, "first", 0.0);
    let mut slow = named().applied(Person, "x", 5.0);
    slow.last().forwarded = Some(at(25.0));
    let mut heard = named().held(Stranger, "x", 5.0, 401);
    heard.0.first_store_calls.push((at(5.1), 1));
    let mut busy = named().held(Automatic, "x", PROBED, 503);
    busy.0.prompt = Some(at(1.0));
    let refused_again = named()
        .refused(PROBED, "last")
        .refused(PROBED + 1.0, "last");
    let mut unusable = refused_again;
    unusable.last().author = Asked(1);

    for (wrong, violation) in [
        (named().applied(Automatic, "x", 5.0), StaleRenameForwarded),
        (named().held(Person, "x", 5.0, 503), PersonBlocked),
        (slow, PersonBlocked),
        (named().held(Stranger, "x", 5.0, 409), StrangerHeard),
        (heard, StrangerHeard),
        (busy, Unavailable),
        (unusable, AgentRefused),
    ] {
        wrong.applied(Person, "last", 40.0).ends("last", violation);
    }
}
