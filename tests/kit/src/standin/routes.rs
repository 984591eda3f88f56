//! What each route does. Checks run in the API's order: 401, 422, 400, 403.

use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use serde::Serialize;
use serde_json::json;
use tokio::time::timeout;

use super::answer::Answer;
use super::auth::{authenticate, has_api_key};
use super::header::Edit;
use super::rows::View;
use super::{Call, Project, Role, Route, Shared, list};

const SSE_HEARTBEAT: Duration = Duration::from_secs(15);

type Handled = Result<Answer, Answer>;

pub(super) fn handle(shared: &mut Shared, call: &Call) -> Answer {
    let handler = match call.route {
        Route::Health => return Answer::ok(json!({"status": "ok"})),
        Route::Bytes => return bytes(call),
        Route::Preflight => return Answer::preflight(&call.headers),
        Route::NotAllowed => return Answer::not_allowed(),
        Route::NotFound => return not_found(),
        Route::Write => Handler::write,
        Route::Read => Handler::read,
        Route::Transcript => Handler::transcript,
        Route::Ingest => Handler::ingest,
        Route::List => Handler::list,
        Route::CurrentProject => Handler::current_project,
        Route::Heartbeat => Handler::heartbeat,
        Route::Send => Handler::send,
        Route::Kill => Handler::kill,
        Route::Delete => Handler::delete,
        Route::Archive | Route::Unarchive => Handler::archive,
        Route::Watch => Handler::watch,
    };
    let handled = authenticate(call, &shared.expired).and_then(|(project, role, user)| {
        handler(Handler {
            shared,
            call,
            project,
            role,
            user,
        })
    });
    handled.unwrap_or_else(|refusal| refusal)
}

struct Handler<'a> {
    shared: &'a mut Shared,
    call: &'a Call,
    project: Project,
    role: Role,
    user: u32,
}

#[derive(Serialize)]
struct Stream<'a> {
    stream: Option<View<'a>>,
}

impl<'a> Handler<'a> {
    fn write(self) -> Handled {
        let session = self.session_in_query()?;
        let edit = Edit::parse(self.call)?;
        self.may_change(session)?;
        if !edit.is_storable() {
            return Err(Answer::server_error(500));
        }
        let (rows, user) = (&mut self.shared.rows, Some(self.user));
        let has_owner = rows.has_sharing && rows.get(self.project, session).is_some();
        if has_owner && has_api_key(self.call) {
            return Err(not_found());
        }
        let row = rows.entry(self.project, session, user);
        if !row.killed {
            edit.apply(row)?;
            rows.touch(self.project, session, user);
            // Fails when nobody is watching.
            let _ = self.shared.changes.send((self.project, session.into()));
        }
        let row = rows.get(self.project, session);
        let stream = row.and_then(|row| row.view(self.project, session));
        Ok(Answer::ok(Stream { stream }))
    }

    fn read(mut self) -> Handled {
        let session = self.session_in_query()?;
        self.role.may_read()?;
        if !is_valid(session) {
            let detail = format!("Session id '{session}' is invalid.");
            return Err(Answer::error(422, detail));
        }
        if self.is_hidden(session) {
            return Ok(Answer::ok(Stream { stream: None }));
        }
        let row = self.shared.rows.get(self.project, session);
        let stream = row.and_then(|row| row.view(self.project, session));
        Ok(Answer::ok(Stream { stream }))
    }

    fn transcript(mut self) -> Handled {
        let session = self.session_in_body()?;
        self.role.may_read_transcripts()?;
        if self.is_hidden(&session) {
            return Ok(Answer::ok(json!({"count": 0, "records": []})));
        }
        Ok(self.shared.records.query(self.project, &session))
    }

    fn list(self) -> Handled {
        let query = list::Query::parse(self.call, self.shared.listing)?;
        self.role.may_read()?;
        Ok(query.answer(&self.shared.rows, self.project))
    }

    fn current_project(self) -> Handled {
        let project = json!({"project_id": self.project.id(), "project_name": "Default"});
        Ok(Answer::ok(project))
    }

    fn ingest(self) -> Handled {
        let session = self.session_in_body()?;
        self.role.may_write()?;
        let records = &mut self.shared.records;
        records.ingest(self.project, &session, self.call.json());
        Ok(done())
    }

    fn heartbeat(self) -> Handled {
        let session = self.session_in_body()?;
        self.may_change(&session)?;
        let body = self.call.json();
        let rows = &mut self.shared.rows;
        let row = rows.fill(
            self.project,
            &session,
            body["name"].as_str(),
            self.call.kind,
        );
        Ok(Answer::ok(json!({
            "stream": row.view(self.project, &session),
            "replica_id": body["replica_id"],
            "is_current_turn": true,
        })))
    }

    fn send(self) -> Handled {
        let session = self.session_in_body()?;
        self.may_change(&session)?;
        let body = self.call.json();
        let message = body["data"]["inputs"]["messages"][0]["content"].as_str();
        let mode = match message {
            None => "cancel",
            Some(_) if body["force"] == true => "steer",
            Some(_) => "send",
        };
        if message.is_some() {
            let rows = &mut self.shared.rows;
            rows.set_killed(self.project, &session, false);
            rows.fill(self.project, &session, message, self.call.kind);
        }
        Ok(Answer::ok(json!({
            "mode": mode,
            "session_id": session,
            "turn_id": message.map(|_| "0e000000-0000-7000-8000-000000000001"),
            "watcher_id": null,
            "detached": message.is_none(),
        })))
    }

    fn kill(self) -> Handled {
        let session = self.session_in_query()?;
        self.may_change(session)?;
        self.shared.rows.set_killed(self.project, session, true);
        Ok(done())
    }

    fn delete(self) -> Handled {
        let session = self.session_in_query()?;
        self.may_change(session)?;
        self.shared.rows.delete(self.project, session);
        Ok(done())
    }

    fn archive(self) -> Handled {
        let session = self.session_in_query()?;
        self.may_change(session)?;
        let Some(row) = self.shared.rows.get(self.project, session) else {
            return Ok(Answer::ok(json!({"count": 0})));
        };
        row.archived = self.call.route == Route::Archive;
        let shown = json!({"id": row.id, "session_id": session, "name": row.name});
        let rows = &mut self.shared.rows;
        rows.touch(self.project, session, Some(self.user));
        Ok(Answer::ok(json!({"count": 1, "session": shown})))
    }

    fn watch(self) -> Handled {
        self.role.may_read()?;
        let project = self.project;
        let changes = self.shared.changes.subscribe();
        let events = stream::unfold(changes, move |mut changes| async move {
            let event = loop {
                match timeout(SSE_HEARTBEAT, changes.recv()).await {
                    Err(_) => break ": heartbeat\n\n".to_owned(),
                    Ok(Err(_)) => return None,
                    Ok(Ok((changed_in, id))) if changed_in == project => {
                        let data =
                            json!({"type": "session-changed", "entity": "session", "id": id});
                        break format!("event: session-changed\ndata: {data}\n\n");
                    }
                    Ok(Ok(_)) => {}
                }
            };
            Some((Bytes::from(event), changes))
        });
        let opening = ["retry: 5000\n\n", "event: ready\ndata: {}\n\n"].map(Bytes::from);
        Ok(Answer::events(stream::iter(opening).chain(events).boxed()))
    }

    fn is_hidden(&mut self, session: &str) -> bool {
        let row = self.shared.rows.get(self.project, session);
        row.is_some_and(|row| row.private) && has_api_key(self.call)
    }

    fn session_in_query(&self) -> Result<&'a str, Answer> {
        let session = self.call.param("session_id");
        session.ok_or_else(|| Answer::invalid("missing", &["query", "session_id"]))
    }

    fn session_in_body(&self) -> Result<String, Answer> {
        let session = self.call.json()["session_id"].as_str().map(str::to_owned);
        session.ok_or_else(|| Answer::invalid("missing", &["body", "session_id"]))
    }

    fn may_change(&self, session: &str) -> Result<(), Answer> {
        if !is_valid(session) {
            let detail = "session_id contains invalid characters or is empty.";
            return Err(Answer::error(400, detail));
        }
        self.role.may_write()
    }
}

/// `^[A-Za-z0-9_-]{1,128}$` as Python matches it, which allows one final newline.
fn is_valid(session: &str) -> bool {
    let id = session.strip_suffix('\n').unwrap_or(session);
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    (1..=128).contains(&id.len()) && id.bytes().all(is_allowed)
}

/// Up to 16 MiB, without copying.
fn bytes(call: &Call) -> Answer {
    static FILLER: LazyLock<Vec<u8>> = LazyLock::new(|| vec![b'x'; 16 << 20]);
    let size = call.uri.path().rsplit('/').next();
    let body = size.and_then(|size| FILLER.get(..size.parse().ok()?));
    body.map_or_else(not_found, Answer::raw)
}

fn done() -> Answer {
    Answer::ok(json!({"ok": true}))
}

fn not_found() -> Answer {
    Answer::error(404, "Not Found")
}
