//! What the callers and the API saw of one session.

use std::fmt;
use std::time::Duration;

pub(super) const NO_ANSWER: &str = "no answer";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Author {
    Person,
    Agent,
    /// An agent with the name and revision from a refusal.
    Asked((String, u64)),
}

#[derive(Clone, Debug)]
pub(super) struct Write {
    pub name: String,
    pub author: Author,
    pub gateway: usize,
    pub sent: Duration,
    /// When its caller had an answer, or lost the connection.
    pub ended: Duration,
    /// The status and the `nameguard` header.
    pub answer: Option<(u16, String)>,
}

impl Write {
    pub(super) fn has_status(&self, wanted: u16) -> bool {
        self.answer
            .as_ref()
            .is_some_and(|(status, _)| *status == wanted)
    }

    pub(super) fn has_verdict(&self, wanted: &str) -> bool {
        self.answer
            .as_ref()
            .is_some_and(|(_, verdict)| verdict == wanted)
    }

    pub(super) fn is_acknowledged_persons(&self) -> bool {
        self.author == Author::Person && self.has_status(200)
    }

    pub(super) fn summary(&self) -> String {
        let author = match self.author {
            Author::Person => "person",
            Author::Agent => "agent",
            Author::Asked(_) => "asked-for",
        };
        match &self.answer {
            Some((status, verdict)) => format!("{author}: {status} {verdict}"),
            None => format!("{author}: {NO_ANSWER}"),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct History {
    pub writes: Vec<Write>,
    /// Each name that the API committed, in order.
    pub landings: Vec<(Duration, String)>,
    /// When the API last let go of a call that it mishandled. It may be in the future.
    pub disturbed: Duration,
    /// Whether the API is to behave from now on.
    pub is_closing: bool,
}

impl History {
    pub(super) fn write(&self, name: &str) -> Option<&Write> {
        self.writes.iter().find(|write| write.name == name)
    }

    /// The last time that anything happened to the session.
    pub(super) fn quiet_since(&self) -> Duration {
        let ends = self.writes.iter().map(|write| write.ended);
        let landings = self.landings.iter().map(|(at, _)| *at);
        ends.chain(landings).fold(self.disturbed, Duration::max)
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for write in &self.writes {
            let Write {
                name,
                author,
                gateway,
                sent,
                ended,
                answer,
            } = write;
            writeln!(
                f,
                "  {sent:.3?} to {ended:.3?}: {name} by {author:?} through {gateway}: {answer:?}"
            )?;
        }
        self.landings
            .iter()
            .try_for_each(|(at, name)| writeln!(f, "  {at:.3?}: {name} landed"))
    }
}
