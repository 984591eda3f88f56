//! The sessions query: pages of a project's rows, by last activity.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::answer::Answer;
use super::auth::has_api_key;
use super::rows::Rows;
use super::{Call, Project, Row};

const LARGEST_PAGE: usize = 200;

/// Which release's sessions query the API has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Listing {
    #[default]
    Paged,
    /// 0.106 to 0.111. It honours `limit`, but gives no `windowing` to go on with, and no `total`.
    Early,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Query {
    session_ids: Option<Vec<String>>,
    include_ended: bool,
    include_archived: bool,
    include_total: bool,
    windowing: Option<Window>,
    #[serde(skip)]
    listing: Listing,
    #[serde(skip)]
    sees_private: bool,
}

#[derive(Clone, Default, Deserialize, Serialize)]
struct Window {
    newest: Option<String>,
    oldest: Option<String>,
    next: Option<String>,
    limit: Option<usize>,
    order: Option<Order>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Order {
    Ascending,
    Descending,
}

impl Query {
    pub(super) fn parse(call: &Call, listing: Listing) -> Result<Self, Answer> {
        let mut query: Self = serde_json::from_slice(&call.body)
            .map_err(|_| Answer::invalid("value_error", &["body"]))?;
        (query.listing, query.sees_private) = (listing, !has_api_key(call));
        let window = query.windowing.clone().unwrap_or_default();
        if !(1..=LARGEST_PAGE).contains(&window.limit.unwrap_or(1)) {
            return Err(Answer::invalid("value_error", &["body", "windowing"]));
        }
        if window.next.is_some() && window.bounds().0.is_none() {
            return Err(Answer::error(422, "windowing.next requires its bound."));
        }
        Ok(query)
    }

    pub(super) fn answer(self, rows: &Rows, project: Project) -> Answer {
        let mut window = self.windowing.clone().unwrap_or_default();
        let mut page: Vec<_> = rows.of(project).filter(|(s, r)| self.wants(s, r)).collect();
        let total = page.len();
        page.retain(|(_, row)| window.shows(row));
        let order = |(_, a): &(_, &Row), (_, b): &(_, &Row)| {
            let (a, b) = if window.ascends() { (a, b) } else { (b, a) };
            (&a.updated_at, &a.id).cmp(&(&b.updated_at, &b.id))
        };
        // Only the page is sorted, so that a benchmark with many sessions does not wait for this.
        if let Some(limit) = window.limit.filter(|limit| *limit < page.len()) {
            page.select_nth_unstable_by(limit, order);
            page.truncate(limit);
        }
        page.sort_by(order);
        let is_full = window.limit == Some(page.len());
        window.resume_after(page.last().filter(|_| is_full).map(|(_, row)| *row));
        let sessions = page.iter().map(|(id, row)| {
            let mut listed = row.listed(project, id);
            let visibility = if row.private { "private" } else { "project" };
            listed.visibility = rows.has_sharing.then_some(visibility);
            listed
        });
        let is_paged = self.listing == Listing::Paged;
        Answer::ok(without_nulls(json!({
            "count": page.len(),
            "total": (is_paged && self.include_total).then_some(total),
            "sessions": sessions.collect::<Vec<_>>(),
            "windowing": (is_paged && self.windowing.is_some()).then_some(window),
        })))
    }

    fn wants(&self, session: &String, row: &Row) -> bool {
        (self.include_ended || !row.killed)
            && (self.include_archived || !row.archived)
            && (self.sees_private || !row.private)
            && (self.session_ids.as_ref()).is_none_or(|ids| ids.contains(session))
    }
}

impl Window {
    fn ascends(&self) -> bool {
        self.order == Some(Order::Ascending)
    }

    /// The time that the page starts after, and the last that it may reach.
    fn bounds(&self) -> (Option<&String>, Option<&String>) {
        if self.ascends() {
            (self.oldest.as_ref(), self.newest.as_ref())
        } else {
            (self.newest.as_ref(), self.oldest.as_ref())
        }
    }

    fn shows(&self, row: &Row) -> bool {
        let follows = |a: &String, b: &String| if self.ascends() { a > b } else { a < b };
        let (start, end) = self.bounds();
        let wins_tie = self.next.as_ref().is_some_and(|id| follows(&row.id, id));
        let time = &row.updated_at;
        start.is_none_or(|start| follows(time, start) || time == start && wins_tie)
            && end.is_none_or(|end| !follows(time, end))
    }

    fn resume_after(&mut self, last: Option<&Row>) {
        self.next = last.map(|row| row.id.clone());
        match last.map(|row| row.updated_at.clone()) {
            Some(time) if self.ascends() => self.oldest = Some(time),
            Some(time) => self.newest = Some(time),
            None => {}
        }
    }
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        value => value,
    }
}

#[cfg(test)]
mod tests {
    use http::Method;
    use serde_json::{Value, json};
    use tower::ServiceExt;

    use crate::standin::StandIn;
    use crate::{Caller, Reply};

    /// Pages by two, with a heartbeat for `active` after the first page.
    async fn listed(order: &str, active: &str) -> String {
        let api = StandIn::legacy();
        for session in ["a", "b", "c", "d", "e"] {
            api.heartbeat(session, "A title");
        }
        let (mut seen, mut window) = (String::new(), json!({"limit": 2, "order": order}));
        loop {
            let body = json!({"windowing": window}).to_string();
            let request = Caller::SCRIPT.request(Method::POST, "/api/sessions/query", body);
            let answer = api.clone().oneshot(request).await.unwrap();
            let page = Reply::read(answer).await.unwrap().json();
            if seen.is_empty() {
                api.heartbeat(active, "");
            }
            let sessions = page["sessions"].as_array().unwrap().iter();
            seen.extend(sessions.filter_map(|session| session["session_id"].as_str()));
            window = page["windowing"].clone();
            if window["next"] == Value::Null {
                return seen;
            }
        }
    }

    #[tokio::test]
    async fn activity_while_paging_hides_a_session_or_repeats_it() {
        assert_eq!(listed("descending", "b").await, "edca");
        assert_eq!(listed("ascending", "b").await, "abcdeb");
    }
}
