//! `nameguard restore`: gives a session a name from its journal.

use anyhow::{Context, bail};
use arcstr::ArcStr;
use clap::Args;

use super::keys::{ApiSettings, Key};
use super::pasted::session_id;
use super::terminal::say;
use crate::guard::{Choice, Operator, Restored};
use crate::naming::trim;

#[derive(Args)]
pub(super) struct Restore {
    /// The session's id, as in the API's session_id
    #[arg(value_parser = session_id)]
    session_id: String,

    /// The entry whose name to write, from `inspect` [default: the person's name that an automatic one replaced]
    #[arg(long, value_name = "N")]
    entry: Option<u64>,

    /// Keep the present name, and make it a person's
    #[arg(long, conflicts_with = "entry")]
    keep: bool,

    /// Write nothing unless the session still has this name
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    if_named: Option<String>,

    #[command(flatten)]
    settings: ApiSettings,
}

impl Restore {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let (keys, id) = (self.settings.keys()?, &self.session_id);
        let (sessions, operator) = self.settings.connect(None)?;
        let (key, project) = self.find(&operator, &keys).await?;
        let choice = match self.entry {
            Some(number) => Choice::Entry(number),
            None if self.keep => Choice::Present,
            None => Choice::Persons,
        };
        let expected = self.if_named.as_deref().map(trim);
        let restored = operator.restore(&key.secret, id, &project, choice, expected);
        match (restored.await.with_context(|| key.label.clone())?, choice) {
            (written @ Restored::Written { .. }, _) => Ok(say(&describe(&written, id))?),
            (Restored::Nothing, Choice::Entry(number)) => bail!(
                "{} has no entry {number} with a name for session \"{id}\"; `nameguard inspect {id}` lists them",
                sessions.place
            ),
            (Restored::Nothing, Choice::Present) => bail!("session \"{id}\" has no name to keep"),
            (unwritten, _) => bail!(describe(&unwritten, id)),
        }
    }

    /// The key of the one project that has the session.
    async fn find<'k>(
        &self,
        operator: &Operator,
        keys: &'k [Key],
    ) -> anyhow::Result<(&'k Key, ArcStr)> {
        let (id, mut found) = (&self.session_id, None::<(&Key, ArcStr)>);
        for key in keys {
            let project = operator.project_of(&key.secret, id).await;
            match (&found, project.with_context(|| key.label.clone())?) {
                (None, Some(project)) => found = Some((key, project)),
                (Some((_, first)), Some(second)) if *first != second => {
                    bail!(
                        "projects {first} and {second} both have session \"{id}\"; give only one's key"
                    )
                }
                _ => {}
            }
        }
        found.with_context(|| {
            format!("the API shows no session \"{id}\": it is another project's, private, killed or deleted")
        })
    }
}

pub(super) fn describe(restored: &Restored, id: &str) -> String {
    match restored {
        Restored::Written { name, had } if name == had => {
            format!("session \"{id}\" keeps the name \"{name}\", as a person's")
        }
        Restored::Written { name, had } => {
            format!("restored \"{name}\" in place of \"{had}\" for session \"{id}\"")
        }
        Restored::Changed(name) => {
            format!(
                "the name of session \"{id}\" has changed to \"{name}\", so nothing was written"
            )
        }
        Restored::Nothing => format!(
            "there is nothing to restore for session \"{id}\": its name is not known to be an automatic one \
             that replaced a person's. To choose a name yourself, find it with `nameguard inspect {id}` \
             and pass its number to --entry"
        ),
    }
}
