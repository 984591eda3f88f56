//! What happened in one run, as callers and the API saw it. Times count from the run's start.

use std::fmt;
use std::time::Duration;

use testkit::Reply;

use crate::weather::Weather;

/// A name and its revision, from a refusal.
pub(crate) type Pair = (String, u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Intent {
    Person,
    /// An agent or an auto-title.
    Unasked,
    Asked(Pair),
    /// Has no credential, or names a session of the same id in another project.
    Bystander,
}

/// One rename through a gateway.
#[derive(Debug)]
pub(crate) struct Op {
    pub(crate) intent: Intent,
    pub(crate) name: String,
    pub(crate) gateway: usize,
    pub(crate) invoked: Duration,
    /// When the write itself reached the API, and how long the API had taken over its reads by then.
    pub(crate) sent: Option<(Duration, Duration)>,
    pub(crate) spent_reading: Duration,
    pub(crate) transcript_failed: bool,
    /// `None` if the gateway crashed first.
    pub(crate) answer: Option<(Duration, Reply)>,
}

impl Op {
    pub(crate) fn reply(&self) -> Option<&Reply> {
        self.answer.as_ref().map(|(_, reply)| reply)
    }

    pub(crate) fn status(&self) -> Option<u16> {
        self.reply().map(|reply| reply.status)
    }

    pub(crate) fn is_acknowledged(&self) -> bool {
        self.status() == Some(200)
    }

    pub(crate) fn is_unrecorded(&self) -> bool {
        self.reply()
            .is_some_and(|reply| reply.verdict() == Some("unrecorded"))
    }
}

/// The store went back to what it held at `back_to`, or to nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Loss {
    pub(crate) at: Duration,
    pub(crate) back_to: Option<Duration>,
}

#[derive(Debug, Default)]
pub(crate) struct History {
    pub(crate) weather: Weather,
    /// A person's name from before the gateways.
    pub(crate) inherited: Option<String>,
    pub(crate) ops: Vec<Op>,
    pub(crate) crashed: Vec<usize>,
    pub(crate) losses: Vec<Loss>,
    pub(crate) store_failed: bool,
    /// How many of the ops came before the calm.
    pub(crate) stormy_ops: usize,
    /// The row's name five seconds into the calm, and again after the next guarded write.
    pub(crate) name_in_the_calm: Option<String>,
    pub(crate) name_after_next_write: Option<String>,
    /// Each name that the row took until then, with the op on whose behalf it was written.
    pub(crate) landings: Vec<(String, usize)>,
    pub(crate) log: Vec<(Duration, String)>,
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}, inherited {:?}", self.weather, self.inherited)?;
        self.log
            .iter()
            .try_for_each(|(at, what)| writeln!(f, "{:7.3} {what}", at.as_secs_f32()))
    }
}
