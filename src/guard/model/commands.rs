//! Playing the operator's commands.

use super::known::{Known, Outcome, Source};
use super::play::{Play, Stamp};
use super::transcript::Author;
use crate::guard::{Choice, Loss};

impl Play {
    pub(super) async fn audit(&mut self, repairs: bool) {
        let now = self.look();
        let displaced = now.displaced().filter(|_| !self.row().killed);
        let loss = match (self.is_lost(&now), repairs) {
            (false, _) => Loss::Replaced,
            (true, false) => Loss::Lost,
            (true, true) => Loss::Repaired,
        };
        let expected = displaced.map(|name| (name.to_owned(), loss));
        assert_eq!(
            self.rig.audit(repairs).await,
            expected,
            "the audit of {now:?}"
        );
        if let Some((name, Loss::Repaired)) = expected {
            self.restored(&name);
        }
    }

    /// Whether the facts show that nobody asked for the name that displaces the person's.
    fn is_lost(&self, now: &Outcome) -> bool {
        let was_parked =
            (now.renamed_at).is_some_and(|at| self.transcript.was_parked(&self.name, at));
        let is_auto_title = now.replaced_by == Some((self.name.clone(), true));
        now.needs_putting_back()
            || (now.author == Some(Author::Person) && (was_parked || is_auto_title))
    }

    pub(super) async fn restore(&mut self) {
        let name = self.read().and_then(|now| {
            let is_proven = now.author == Some(Author::Person);
            now.displaced().filter(|_| is_proven).map(str::to_owned)
        });
        self.expect_restore(Choice::Persons, name).await;
    }

    pub(super) async fn restore_entry(&mut self, back: usize) {
        let Some((number, name)) = self.rig.entries().await.into_iter().nth(back) else {
            return;
        };
        // A deleted session's name must not reach the one that was made again under its id.
        let (row, writes) = (self.row().id, &self.known.0);
        let is_of_this_row = writes.last().is_some_and(|it| it.row == row);
        let name = self.read().filter(|_| is_of_this_row).map(|_| name);
        self.expect_restore(Choice::Entry(number), name).await;
    }

    pub(super) async fn keep(&mut self) {
        let name = self
            .read()
            .map(|now| now.last)
            .filter(|name| !name.is_empty());
        self.expect_restore(Choice::Present, name).await;
    }

    /// `None` if the session is killed or absent.
    fn read(&mut self) -> Option<Outcome> {
        let row = self.row();
        (!row.killed && !row.id.is_empty()).then(|| self.look())
    }

    async fn expect_restore(&mut self, choice: Choice, name: Option<String>) {
        let (now, before) = (self.outcome(), self.row());
        assert_eq!(
            self.rig.restore(choice).await,
            name,
            "{choice:?} of {now:?}"
        );
        // A name that is a person's already need not be written again.
        let is_persons = matches!(now.author, Some(Author::Person | Author::AskedAgent))
            && now.chosen.is_some_and(|it| Some(it.0) == name);
        if let Some(name) =
            name.filter(|it| !(is_persons && *it == self.name && self.row() == before))
        {
            self.restored(&name);
        }
    }

    fn restored(&mut self, name: &str) {
        let now = self.outcome();
        match now.needs_putting_back() && now.name == name {
            true => self.lands(name, Source::PutBack),
            false => self.lands(name, Source::Sent(Author::Person)),
        }
        self.note_stamping();
    }

    pub(super) async fn load(&mut self) {
        // Undecided: the dump bears on whose name that is, unless the transcript was asked before.
        if self.known.ends_in_repeats_of_a_found_name() {
            return;
        }
        self.rig.load(&self.dump.0).await;
        self.known.load(&self.dump.1);
        self.doubt(Stamp::Foreign);
    }

    pub(super) async fn flush(&mut self) {
        self.rig.flush().await;
        self.known = Known::default();
        self.doubt(Stamp::Gateways);
    }
}
