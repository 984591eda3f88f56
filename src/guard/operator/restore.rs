//! Writing a name from a session's history.

use arcstr::ArcStr;

use super::Operator;
use crate::agenta::ApiKey;
use crate::guard::api::ApiFailure;
use crate::guard::repair::Failure;
use crate::naming::{Journal, Row};

impl Operator {
    /// The key's project, if that has a live session of this id.
    pub(crate) async fn project_of(
        &self,
        key: &ApiKey,
        session: &str,
    ) -> anyhow::Result<Option<ArcStr>> {
        let api = self.api(key, session)?;
        match self.pace.persist(async || self.row(&api).await).await {
            Err(Failure::Api(ApiFailure::NoRow)) => Ok(None),
            row => Ok(Some(row?.project)),
        }
    }

    /// Writes an entry's name, or else the last of a person's that was replaced. Returns the row as
    /// it was and the name, if there is such a name.
    pub(crate) async fn restore(
        &self,
        key: &ApiKey,
        session: &str,
        project: &ArcStr,
        entry: Option<u64>,
    ) -> anyhow::Result<Option<(Row, String)>> {
        let api = self.api(key, session)?;
        let choose = |journal: &Journal, row: &Row| {
            let name = match entry {
                Some(number) => {
                    (journal.entries.iter().rfind(|it| it.number() == number))?.known_name()
                }
                None => journal.name_to_restore(row),
            };
            name.map(str::to_owned)
        };
        let restored = self.pace.persist(async || {
            let mut open = self.load(&api, project).await?;
            self.rename(&api, &mut open, choose).await
        });
        Ok(restored.await?)
    }
}
