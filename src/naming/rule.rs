//! The rule: which name a session should have, going by the writes that landed.

use super::entry::{Author, Entry, Writer};
use super::time::Timestamp;

/// The name that a session should have, and who controls it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rightful<'a> {
    /// The entry that gave the name.
    pub(crate) entry: Option<&'a Entry>,
    /// The last claim: a write by a person, or one whose author is unproven.
    pub(super) claim: Option<&'a Entry>,
    /// The last claim or authorized write, which has the name that the person wants.
    pub(super) chosen: Option<&'a Entry>,
    /// Whether `chosen` is known to be a person's choice, and not only taken for one.
    pub(super) is_proven: bool,
    /// The first write since then to have replaced that name.
    pub(super) replaced_by: Option<&'a Entry>,
}

impl<'a> Rightful<'a> {
    /// Goes through the entries that landed, in their order of arrival. The numbers are those of
    /// the steps in `docs/architecture.md`.
    pub(super) fn of(entries: &'a [Entry]) -> Self {
        let (mut now, mut claim_began) = (Self::default(), 0);
        for (at, entry) in entries.iter().enumerate() {
            if entry.landed().is_none() || entry.writer == Writer::PutBack {
                continue;
            }
            let is_since_claim = |id| entries[claim_began..at].iter().any(|it| it.id == id);
            if entry.is_claim() {
                // 1. The last claim controls the name. A repeat continues the claim before it.
                let repeats = now.is_protected() && entry.name == now.name();
                claim_began = if repeats { claim_began } else { at };
                let confirms = now.is_proven && now.chosen.is_some_and(|it| it.name == entry.name);
                let is_proven = entry.author() == Author::Person || confirms;
                now = Self::choose(entry, Some(entry), is_proven);
            } else if entry.replaces.is_some_and(is_since_claim) {
                // 2. The person asked for it, and has not changed their mind since.
                now = Self::choose(entry, now.claim, true);
            } else if !now.is_protected() {
                // 3. No person's name is at stake.
                now.entry = Some(entry);
            } else if now.replaced_by.is_some() || now.could_not_stop(entry) {
                // 4. The person may have asked for it, so the name changes and the protection stays.
                let is_another = entry.name != now.name();
                now.replaced_by = now.replaced_by.or(is_another.then_some(entry));
                now.entry = Some(entry);
            }
            // 5. Any other write is late. The rightful name stays, and is put back.
        }
        now
    }

    fn choose(entry: &'a Entry, claim: Option<&'a Entry>, is_proven: bool) -> Self {
        Self {
            entry: Some(entry),
            claim,
            chosen: Some(entry),
            is_proven,
            replaced_by: None,
        }
    }

    /// Whether the write bypassed the gateway, or met one that was only observing.
    fn could_not_stop(&self, write: &Entry) -> bool {
        // Two reads that overlap do not show which of their names came first.
        let overlaps = |it: &Entry| it.writer == Writer::Found && it.time() >= write.began;
        write.observed || (write.writer == Writer::Found && !self.entry.is_some_and(overlaps))
    }

    /// Empty if there is none.
    pub(crate) fn name(&self) -> &'a str {
        self.entry.map_or("", |entry| &entry.name)
    }

    /// Whether an automatic write needs an authorization to change the name.
    pub(crate) fn is_protected(&self) -> bool {
        self.chosen.is_some_and(|entry| !entry.name.is_empty())
    }

    /// The person's name, if a write that the gateway could not stop has replaced it.
    pub(crate) fn replaced(&self) -> Option<&'a Entry> {
        self.chosen
            .filter(|it| self.is_protected() && it.name != self.name())
    }

    /// Whether a person set, cleared or asked for this very name, or may have. No other is put back.
    pub(super) fn is_chosen(&self) -> bool {
        self.chosen.is_some_and(|entry| entry.name == self.name())
    }

    /// Whether a person is known to have chosen this very name.
    pub(crate) fn is_certain(&self) -> bool {
        self.is_proven && self.is_chosen()
    }

    /// The entry that a new authorization names. It is the last of its claim, as a 0.2.0 gateway on
    /// the same store accepts no other.
    pub(crate) fn protector(&self) -> Option<&'a Entry> {
        let mut entries = [self.claim, self.chosen].into_iter().flatten();
        entries.find(|entry| !entry.name.is_empty())
    }

    /// When the person renamed the session, if the gateway saw that. A found name has no such time.
    pub(crate) fn renamed_at(&self) -> Option<Timestamp> {
        let rename = (self.claim).filter(|it| it.writer != Writer::Found && !it.name.is_empty());
        rename.map(|entry| entry.began)
    }
}
