//! The `session_streams` table.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::{Kind, Project, user_id};
use crate::Clock;
use crate::clock::iso;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    pub id: String,
    pub name: Option<String>,
    pub description: Option<String>,
    pub archived: bool,
    pub killed: bool,
    /// Only on an API with sharing.
    pub private: bool,
    /// Native's `ag.name.source` tag: whether a person controls the name.
    pub stamped: bool,
    /// Native's `ag.name.rev` tag.
    pub revision: u64,
    pub created_at: String,
    /// The last activity.
    pub updated_at: String,
    /// A heartbeat has no user.
    pub created_by_id: Option<String>,
    pub updated_by_id: Option<String>,
}

pub(super) struct Rows {
    pub(super) has_sharing: bool,
    clock: Clock,
    last_activity: SystemTime,
    projects: HashMap<Project, HashMap<String, Row>>,
    created: u64,
}

impl Rows {
    pub(super) fn new(clock: Clock) -> Self {
        Self {
            has_sharing: false,
            clock,
            last_activity: clock.now(),
            projects: HashMap::new(),
            created: 0,
        }
    }

    /// Each row of the project, with its session id.
    pub(super) fn of(&self, project: Project) -> impl Iterator<Item = (&String, &Row)> {
        self.projects.get(&project).into_iter().flatten()
    }

    /// Notes activity on a live row. No two activities share a time, even when time is paused.
    pub(super) fn touch(&mut self, project: Project, session: &str, user: Option<u32>) {
        let next = self.last_activity + Duration::from_micros(1);
        self.last_activity = self.clock.now().max(next);
        let now = iso(self.last_activity);
        if let Some(row) = self.get(project, session).filter(|row| !row.killed) {
            row.updated_at = now;
            row.updated_by_id = user.map(user_id);
        }
    }

    pub(super) fn get(&mut self, project: Project, session: &str) -> Option<&mut Row> {
        self.projects.get_mut(&project)?.get_mut(session)
    }

    /// The row, created if it is absent.
    pub(super) fn entry(&mut self, project: Project, session: &str, user: Option<u32>) -> &mut Row {
        let rows = self.projects.entry(project).or_default();
        rows.entry(session.to_owned()).or_insert_with(|| {
            self.created += 1;
            Row {
                id: format!("0b000000-0000-7000-8000-{:012x}", self.created),
                created_at: iso(self.clock.now()),
                created_by_id: user.map(user_id),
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
        self.entry(project, session, None);
        self.touch(project, session, None);
        let row = self.entry(project, session, None);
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
    pub(crate) fn view<'a>(&'a self, project: Project, session: &'a str) -> Option<View<'a>> {
        (!self.killed).then(|| self.listed(project, session))
    }

    /// The row as the sessions query shows it, killed or not.
    pub(super) fn listed<'a>(&'a self, project: Project, session: &'a str) -> View<'a> {
        View {
            created_at: &self.created_at,
            updated_at: &self.updated_at,
            deleted_at: self.killed.then_some(&self.updated_at),
            created_by_id: self.created_by_id.as_deref(),
            updated_by_id: self.updated_by_id.as_deref(),
            name: self.name.as_deref(),
            description: self.description.as_deref(),
            id: &self.id,
            project_id: project.id(),
            session_id: session,
            archived_at: self.archived.then_some(&self.updated_at),
            origin: "manual",
            ..View::default()
        }
    }
}

#[derive(Default, Serialize)]
pub(crate) struct View<'a> {
    created_at: &'a str,
    updated_at: &'a str,
    deleted_at: Option<&'a str>,
    created_by_id: Option<&'a str>,
    updated_by_id: Option<&'a str>,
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
    /// Only in the listing of an API with sharing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) visibility: Option<&'a str>,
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
