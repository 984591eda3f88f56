//! What the callers, the API and the store saw of one session. Times count from the run's start.

use std::fmt;
use std::time::Duration;

use http::HeaderMap;
use serde_json::{Value, json};

use crate::{Caller, Reply, client};

/// A gateway gives up a read after this.
pub const READ_TIME: Duration = Duration::from_secs(5);
/// And a call to the store after this.
pub const STORE_TIME: Duration = Duration::from_secs(1);

/// Marks every call that a gateway makes with a write's credential.
const WRITE_HEADER: &str = "x-request-id";
/// Marks the write itself, as a put-back has only a name. The API ignores it.
const WRITE_FIELD: &str = "write";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Author {
    #[default]
    Person,
    /// A person who went round the gateways, or came before them.
    Around,
    /// An agent that nobody asked, or an auto-title that says what it is.
    Automatic,
    /// A legacy browser's auto-title, which looks like a person's rename.
    LegacyTitle,
    /// An agent with the authorization from this earlier write's refusal.
    Asked(usize),
    /// Has no credential that the API accepts.
    Stranger,
    /// Renames another project's session of the same id.
    Neighbour,
}

/// One caller's rename.
#[derive(Clone, Debug, Default)]
pub struct Write {
    pub name: String,
    pub author: Author,
    pub gateway: usize,
    pub credential: usize,
    pub sent: Duration,
    /// How long the API took over the reads that were made for it, before it was forwarded.
    pub reading: Duration,
    /// Whether one of them failed to show the row, so that the gateway may not know the project.
    pub is_blind: bool,
    /// When the last such read ended, before or after the write was forwarded.
    pub blind_until: Duration,
    /// When it reached the API.
    pub forwarded: Option<Duration>,
    /// When its caller had an answer, or lost the connection.
    pub ended: Duration,
    pub answer: Option<Answer>,
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub status: u16,
    /// The `nameguard` header.
    pub verdict: String,
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Debug, Default)]
pub struct Refusal {
    pub name: String,
    pub revision: u64,
    pub marker: Option<String>,
    pub says_a_person_named_it: bool,
}

/// A name on its way into the row.
#[derive(Clone, Debug, Default)]
pub struct Call {
    pub name: String,
    /// The write whose credential it carries.
    pub write: usize,
    pub is_put_back: bool,
    pub arrived: Duration,
    /// When the API answered, and its status. A reset is no answer.
    pub answered: Option<(Duration, u16)>,
}

/// A person's message.
#[derive(Clone, Debug)]
pub struct Message {
    pub text: String,
    pub sent: Duration,
    /// When the transcript first showed it.
    pub recorded: Option<Duration>,
}

/// A stale rename that is sent once all faults are over and every repair is due.
#[derive(Clone, Debug, Default)]
pub struct Probe {
    pub at: Duration,
    /// The row's name before it, and after it.
    pub before: String,
    pub after: String,
}

#[derive(Debug, Default)]
pub struct History {
    pub writes: Vec<Write>,
    pub calls: Vec<Call>,
    /// Each call that the row took, in order.
    pub landings: Vec<(Duration, usize)>,
    pub messages: Vec<Message>,
    pub probe: Probe,
    /// When each gateway first called the store, where the run can see that.
    pub first_store_calls: Vec<(Duration, usize)>,
    /// The longest that the store took to answer a gateway.
    pub round_trip: Duration,
    /// How long a write may take from the probe on, where the clock is a simulated one.
    pub prompt: Option<Duration>,
}

impl History {
    /// Notes a write, and makes its request.
    pub fn send(
        &mut self,
        write: Write,
        caller: Caller,
        session: &str,
    ) -> (usize, client::Request) {
        let index = self.writes.len();
        let mut body = self.arguments(&write.name, write.author);
        body[WRITE_FIELD] = json!(index);
        let mut request = caller.edit(session, body);
        request.headers_mut().insert(WRITE_HEADER, index.into());
        self.writes.push(Write {
            ended: Duration::MAX,
            ..write
        });
        (index, request)
    }

    /// The name, and the authorization if its author has one.
    pub fn arguments(&self, name: &str, author: Author) -> Value {
        let mut body = json!({"name": name});
        match self.authorization(&Write {
            author,
            ..Write::default()
        }) {
            Some(Refusal {
                marker: Some(marker),
                ..
            }) => body["description"] = json!(marker),
            Some(Refusal { name, revision, .. }) => {
                body["replacing_name"] = json!(name);
                body["replacing_revision"] = json!(revision);
            }
            None => {}
        }
        body
    }

    pub fn end(&mut self, write: usize, at: Duration, reply: Option<&Reply>) {
        self.writes[write].ended = at;
        self.writes[write].answer = reply.map(Answer::from);
    }

    /// The write with whose credential a gateway makes this call.
    pub fn behind(headers: &HeaderMap) -> Option<usize> {
        headers.get(WRITE_HEADER)?.to_str().ok()?.parse().ok()
    }

    /// Notes a call that has reached the API, and numbers it if it sets a name.
    pub fn arrive(&mut self, write: usize, body: &Value, at: Duration) -> Option<usize> {
        let name = body["name"].as_str()?.to_owned();
        let is_put_back = body[WRITE_FIELD] != write;
        if !is_put_back {
            self.writes[write].forwarded.get_or_insert(at);
        }
        self.calls.push(Call {
            name,
            write,
            is_put_back,
            arrived: at,
            answered: None,
        });
        Some(self.calls.len() - 1)
    }

    /// Notes that the API takes this long over a call that sets no name.
    pub fn read(&mut self, write: usize, at: Duration, takes: Duration, withholds_row: bool) {
        let write = &mut self.writes[write];
        if write.forwarded.is_none() {
            write.reading += takes;
            write.is_blind |= withholds_row;
        }
        if write.is_blind && withholds_row {
            write.blind_until = at + takes;
        }
    }

    /// Notes a person's rename that no gateway saw.
    pub fn go_around(&mut self, name: &str, at: Duration) {
        let write = self.writes.len();
        self.writes.push(Write {
            name: name.into(),
            author: Author::Around,
            gateway: usize::MAX,
            sent: at,
            ended: at,
            ..Write::default()
        });
        let call = self.arrive(write, &json!({"name": name, WRITE_FIELD: write}), at);
        if let Some(call) = call {
            self.calls[call].answered = Some((at, 200));
            self.landings.push((at, call));
        }
    }

    pub(super) fn authorization(&self, write: &Write) -> Option<&Refusal> {
        match write.author {
            Author::Asked(refused) => self.writes[refused].refusal(),
            _ => None,
        }
    }

    /// What the API itself answered to the write.
    pub(super) fn api_answer(&self, write: &Write) -> Option<(Duration, u16)> {
        let is_own = |call: &&Call| !call.is_put_back && self.writes[call.write].is(write);
        self.calls.iter().rfind(is_own)?.answered
    }

    pub(super) fn landed(&self) -> impl DoubleEndedIterator<Item = (Duration, &Call)> {
        self.landings
            .iter()
            .map(|&(at, call)| (at, &self.calls[call]))
    }
}

impl Write {
    pub fn status(&self) -> Option<u16> {
        self.answer.as_ref().map(|answer| answer.status)
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        self.answer.as_ref()?.refusal.as_ref()
    }

    /// Its author, status and `nameguard` header.
    pub fn summary(&self) -> String {
        let author = match self.author {
            Author::Person | Author::Around => "person",
            Author::Automatic => "agent",
            Author::LegacyTitle => "legacy auto-title",
            Author::Asked(_) => "asked-for",
            Author::Stranger => "stranger",
            Author::Neighbour => "another project",
        };
        match &self.answer {
            Some(answer) => format!("{author}: {} {}", answer.status, answer.verdict),
            None => format!("{author}: no answer"),
        }
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }

    pub(super) fn is_acknowledged(&self) -> bool {
        self.status() == Some(200)
    }

    pub(super) fn has_verdict(&self, verdict: &str) -> bool {
        self.answer.as_ref().is_some_and(|it| it.verdict == verdict)
    }

    /// By this time it had its place in the order of arrival.
    pub(super) fn placed(&self) -> Duration {
        self.forwarded.unwrap_or(self.ended)
    }
}

impl From<&Reply> for Answer {
    fn from(reply: &Reply) -> Self {
        let refusal = (reply.status == 409).then(|| {
            let ((name, revision), detail) = (reply.pair(), &reply.json()["detail"]);
            let message = detail["message"].as_str().unwrap_or_default();
            Refusal {
                name,
                revision,
                marker: detail["details"]["replace_marker"].as_str().map(Into::into),
                says_a_person_named_it: message.contains("a person named it"),
            }
        });
        Self {
            status: reply.status,
            verdict: reply.verdict().unwrap_or_default().into(),
            refusal,
        }
    }
}

impl History {
    /// Everything that happened, a line each, in no order.
    pub fn lines(&self) -> Vec<(Duration, String)> {
        let mut lines = Vec::new();
        for (index, write) in self.writes.iter().enumerate() {
            let (author, name, gateway) = (write.author, &write.name, write.gateway);
            if author != Author::Around {
                let sent = format!("w{index} {author:?} {name:?} to g{gateway}");
                let refusal = write.refusal().map(Refusal::to_string).unwrap_or_default();
                let ended = format!("w{index} ends, {}{refusal}", write.summary());
                lines.extend([(write.sent, sent), (write.ended, ended)]);
            }
        }
        for call in &self.calls {
            lines.push((call.arrived, format!("  {call} reaches the API")));
            let answer = |(at, status)| (at, format!("  {call} is answered {status}"));
            lines.extend(call.answered.map(answer));
        }
        let landing = |(at, call)| (at, format!("  {call} LANDS"));
        lines.extend(self.landed().map(landing));
        let message = |it: &Message| (it.sent, format!("{it:.3?}"));
        lines.extend(self.messages.iter().map(message));
        lines.push((self.probe.at, format!("{:.3?}", self.probe)));
        lines
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_put_back { "'s put-back" } else { "" };
        write!(f, "w{}{kind} {:?}", self.write, self.name)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, " over {:?} at revision {}", self.name, self.revision)?;
        if self.marker.is_some() {
            f.write_str(", with a marker")?;
        }
        if self.says_a_person_named_it {
            f.write_str(", a person's")?;
        }
        Ok(())
    }
}
