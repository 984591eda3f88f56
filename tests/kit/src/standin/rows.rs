//! The `session_streams` table.

use std::collections::HashMap;

use serde::Serialize;

use super::{Kind, Project};

/// Every time that the stand-in reports. It reads no clock.
pub(super) const EPOCH: &str = "2027-01-01T00:00:00.000000Z";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    pub id: String,
    pub name: Option<String>,
    pub description: Option<String>,
    pub archived: bool,
    pub killed: bool,
    /// Native's `ag.name.source` tag: whether a person controls the name.
    pub stamped: bool,
    /// Native's `ag.name.rev` tag.
    pub revision: u64,
}

#[derive(Default)]
pub(super) struct Rows {
    projects: HashMap<Project, HashMap<String, Row>>,
    created: u64,
}

impl Rows {
    pub(super) fn get(&mut self, project: Project, session: &str) -> Option<&mut Row> {
        self.projects.get_mut(&project)?.get_mut(session)
    }

    /// The row, created if it is absent.
    pub(super) fn entry(&mut self, project: Project, session: &str) -> &mut Row {
        let rows = self.projects.entry(project).or_default();
        rows.entry(session.to_owned()).or_insert_with(|| {
            self.created += 1;
            Row {
                id: format!("0b000000-0000-7000-8000-{:012x}", self.created),
                ..Row::default()
            }
        })
    }

    /// What a heartbeat or a send does to the name.
    pub(super) fn fill(
        &mut self,
        project: Project,
        session: &str,
        message: Option<&str>,
        kind: Kind,
    ) -> &Row {
        let is_new = self.get(project, session).is_none();
        let row = self.entry(project, session);
        let title = message.map(strip).filter(|title| !title.is_empty());
        if let Some(title) = title.filter(|_| row.name.is_none() && !row.killed) {
            row.name = Some(title.chars().take(60).collect());
            // Native counts a name that a row is created with, and not one filled in later.
            row.revision += u64::from(is_new && kind != Kind::Legacy);
        }
        row
    }

    pub(super) fn set_killed(&mut self, project: Project, session: &str, killed: bool) {
        if let Some(row) = self.get(project, session) {
            row.killed = killed;
        }
    }

    pub(super) fn delete(&mut self, project: Project, session: &str) {
        self.projects.entry(project).or_default().remove(session);
    }
}

impl Row {
    /// The row as an answer shows it, which is not at all once it is killed.
    pub(super) fn view<'a>(&'a self, project: Project, session: &'a str) -> Option<View<'a>> {
        const USER: &str = "0c000000-0000-7000-8000-000000000001";
        (!self.killed).then(|| View {
            created_at: EPOCH,
            updated_at: EPOCH,
            created_by_id: USER,
            updated_by_id: USER,
            name: self.name.as_deref(),
            description: self.description.as_deref(),
            id: &self.id,
            project_id: project.id(),
            session_id: session,
            archived_at: self.archived.then_some(EPOCH),
            origin: "manual",
            ..View::default()
        })
    }
}

#[derive(Default, Serialize)]
pub(super) struct View<'a> {
    created_at: &'a str,
    updated_at: &'a str,
    deleted_at: (),
    created_by_id: &'a str,
    updated_by_id: &'a str,
    deleted_by_id: (),
    name: Option<&'a str>,
    description: Option<&'a str>,
    id: &'a str,
    project_id: String,
    session_id: &'a str,
    flags: Flags,
    tags: (),
    meta: (),
    turn_id: (),
    references: (),
    archived_at: Option<&'a str>,
    /// How the session began. It says nothing of the name.
    origin: &'a str,
    trigger: (),
    delivery: (),
}

#[derive(Default, Serialize)]
struct Flags {
    is_alive: bool,
    is_running: bool,
    is_attached: bool,
}

/// Python's `str.strip`.
pub(super) fn strip(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || ('\u{1c}'..='\u{1f}').contains(&c))
}
