//! `nameguard restore`: gives a session a name from its history.

use std::time::Duration;

use anyhow::{Context, bail};
use arcstr::ArcStr;
use clap::Args;

use super::keys::{ApiSettings, Key};
use super::pasted::session_id;
use super::terminal::say;
use crate::guard::Operator;

#[derive(Args)]
pub(super) struct Restore {
    /// The session's id, as in the API's session_id
    #[arg(value_parser = session_id)]
    session_id: String,

    /// The entry whose name to write, from `inspect` [default: the last person's name that was replaced]
    #[arg(long, value_name = "N")]
    entry: Option<u64>,

    #[command(flatten)]
    settings: ApiSettings,
}

impl Restore {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let (keys, id) = (self.settings.keys()?, &self.session_id);
        let (sessions, operator) = self.settings.connect(Duration::ZERO)?;
        let (key, project) = self.find(&operator, &keys).await?;
        let restored = operator
            .restore(&key.secret, id, &project, self.entry)
            .await;
        let Some((row, name)) = restored.with_context(|| key.label.clone())? else {
            let wanted = match self.entry {
                Some(number) => format!("no entry {number} with a name"),
                None => "no person's name that was replaced".to_owned(),
            };
            bail!(
                "{} has {wanted} for session \"{id}\"; `nameguard inspect` shows its history",
                sessions.place
            );
        };
        let was = row.name();
        let done = match was == name {
            true => format!("session \"{id}\" keeps the name \"{name}\", as a person's"),
            false => format!("restored \"{name}\" in place of \"{was}\" for session \"{id}\""),
        };
        Ok(say(&done)?)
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
            format!("the API shows no session \"{id}\": it is another project's, killed or deleted")
        })
    }
}
