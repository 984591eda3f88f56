//! What can happen to a session.

use fastrand::Rng;
use testkit::Caller;
use testkit::record::Harness;
use testkit::standin::Kind;

use crate::Mode;

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    /// The gateways are switched to this mode.
    Switch(Mode),
    Message,
    /// A heartbeat, which fills a null name with the first message.
    Heartbeat,
    Person(Client, &'static str),
    /// The person saves the name that the session has.
    SaveAgain(Client),
    PersonBypasses(&'static str),
    /// A tab sends the title of the first message.
    FirstTitle {
        is_marked: bool,
    },
    /// The person clears the name and edits their first message, and a legacy browser titles it.
    Rewind,
    /// A second legacy tab sends the last title again.
    LastTitle,
    /// The agent renames the session in whatever turn it is in.
    Agent(Call, &'static str),
    /// The person sends a message, and the agent then renames the session.
    Asked(Call, &'static str),
    /// A call waits for the person's approval.
    Park,
    /// The parked call runs, under its own id if the resume is warm.
    Approve {
        call: Call,
        is_warm: bool,
    },
    /// The agent sends the last authorization that it spent once more.
    Replay(&'static str),
    Kill,
    Revive,
    Delete,
    Audit {
        repairs: bool,
    },
    Restore,
    /// `restore --entry`, with the entry that is this many from the last.
    RestoreEntry(usize),
    /// `restore --keep`.
    Keep,
    Dump,
    Load,
    /// The store loses all its data.
    Flush,
}

/// What a person renames with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Client {
    Browser,
    LegacyBrowser,
    Python,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sdk {
    /// It marks its writes, and retries with a pair.
    Newer,
    /// These two retry with a marker.
    Legacy,
    Standalone,
}

/// How an agent makes a call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Call {
    pub(super) sdk: Sdk,
    pub(super) harness: Harness,
    pub(super) bypasses: bool,
    /// Whether it tries again with the authorization from a refusal.
    pub(super) retries: bool,
}

impl Client {
    pub(super) fn caller(self) -> Caller {
        match self {
            Self::Browser => Caller::BROWSER,
            Self::LegacyBrowser => Caller::LEGACY_BROWSER,
            Self::Python => Caller::PYTHON,
        }
    }
}

impl Sdk {
    pub(super) fn caller(self) -> Caller {
        match self {
            Self::Newer => Caller::AGENT,
            Self::Legacy => Caller::LEGACY_AGENT,
            Self::Standalone => Caller::STANDALONE_AGENT,
        }
    }
}

/// Each step, and the kind of API replica that it meets.
#[derive(Clone)]
pub(super) struct History(pub(super) Vec<(Kind, Step)>);

impl History {
    pub(super) fn draw(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let fleets: [&[Kind]; 3] = [
            &[Kind::Legacy],
            &[Kind::Native],
            &[Kind::Legacy, Kind::Native],
        ];
        let (fleet, length) = (pick(rng, &fleets), rng.usize(5..40));
        let mut steps = Vec::new();
        while steps.len() < length {
            for step in draw_steps(rng) {
                steps.push((pick(rng, fleet), step));
            }
        }
        Self(steps)
    }
}

fn pick<T: Copy>(rng: &mut Rng, all: &[T]) -> T {
    all[rng.usize(..all.len())]
}

/// One step, or a few that chance would seldom put together.
fn draw_steps(rng: &mut Rng) -> Vec<Step> {
    let client = pick(
        rng,
        &[Client::Browser, Client::LegacyBrowser, Client::Python],
    );
    // People and agents sometimes choose the same name.
    let typed = pick(rng, &["Mine", "Mine", "Ours", "Ours", "Bot", ""]);
    let proposed = pick(rng, &["Bot", "Bot", "Robot", "Robot", "Mine"]);
    let call = Call {
        sdk: pick(rng, &[Sdk::Newer, Sdk::Newer, Sdk::Legacy, Sdk::Standalone]),
        harness: pick(rng, &Harness::ALL),
        bypasses: rng.u8(..3) == 0,
        retries: rng.bool(),
    };
    let (person, coin) = (Step::Person(client, typed), rng.bool());
    let approve = Step::Approve {
        call,
        is_warm: coin,
    };
    vec![match rng.u8(..50) {
        0..3 => Step::Switch(pick(rng, &[Mode::Observe, Mode::Enforce])),
        3 => Step::Message,
        4 => Step::Heartbeat,
        5..10 => person,
        10 => Step::SaveAgain(client),
        11 => Step::PersonBypasses(pick(rng, &["Mine", "Elsewhere"])),
        12..14 => Step::FirstTitle { is_marked: coin },
        14 => Step::Rewind,
        15 => Step::LastTitle,
        16..21 => Step::Agent(call, proposed),
        21..25 => Step::Asked(call, proposed),
        25 => Step::Park,
        26 => approve,
        27..30 => return vec![Step::Park, person, approve],
        30 => Step::Replay(proposed),
        31 => Step::Kill,
        32..35 => Step::Revive,
        35 => Step::Delete,
        36..40 => Step::Audit { repairs: coin },
        40..42 => Step::Restore,
        42 => Step::RestoreEntry(rng.usize(..4)),
        43 => Step::Keep,
        44 => Step::Dump,
        45 => Step::Load,
        46 => Step::Flush,
        47 => return vec![Step::Dump, Step::Flush, Step::Load],
        // The gateways go on working until the operator has loaded the dump.
        _ => {
            return [
                &[Step::Dump, Step::Flush][..],
                &*draw_steps(rng),
                &[Step::Load],
            ]
            .concat();
        }
    }]
}
