//! A child session's report is recorded as the user's, and is no message of the person's.

use testkit::Caller;
use testkit::record::{self, Harness};
use testkit::session::{IS_MANUAL, Session};

use super::rig::{A_LONG_WHILE, AGENTS, Rig, wait};
use crate::{FIRST_MESSAGE, SESSION};

const REPORT: &str = "The research is done";

async fn named() -> (Rig, Session) {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    wait(10.0).await;
    s.rename(Caller::BROWSER, "Mine").await;
    wait(10.0).await;
    (rig, s)
}

#[tokio::test(start_paused = true)]
async fn a_report_does_not_count_as_asking() {
    // The second is too long for its record to keep the text.
    for report in [REPORT.to_owned(), "計画".repeat(20_000)] {
        for agent in [Caller::LEGACY_AGENT, Caller::AGENT] {
            let (_rig, s) = named().await;
            s.ingest([record::child_update(&report)]);
            let refusal = s.agent_calls(agent, "Stale").await;
            let reply = s.agent_retries(agent, "Stale", &refusal).await;
            s.assert_refused(&reply, IS_MANUAL, "Mine");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_report_does_not_take_back_what_the_person_asked() {
    for agent in AGENTS {
        let (_rig, s) = named().await;
        s.user_says("Name this session after what the research finds");
        s.ingest([record::child_update(REPORT)]);
        let refusal = s.agent_calls(agent, "Budget").await;
        s.assert_applied(&s.agent_retries(agent, "Budget", &refusal).await, "Budget");
    }
}

#[tokio::test(start_paused = true)]
async fn a_report_does_not_end_the_turn_of_a_standalone_agents_call() {
    let (_rig, s) = named().await;
    let call = record::rename_call(Harness::Pi, "c", "Stale");
    s.ingest([call, record::child_update(REPORT)]);
    s.refuses(Caller::STANDALONE_AGENT, "Stale").await;
}

#[tokio::test(start_paused = true)]
async fn the_auto_title_is_of_the_persons_first_message_and_not_of_a_report() {
    let (_rig, s) = Rig::start();
    s.ingest([record::child_update(REPORT)]);
    s.user_says(FIRST_MESSAGE);
    s.rename(Caller::BROWSER, "Mine").await;
    s.refuses(Caller::LEGACY_BROWSER, FIRST_MESSAGE).await;
    s.rename(Caller::LEGACY_BROWSER, REPORT).await;
    wait(A_LONG_WHILE).await;
    s.keeps(REPORT).await;
}

#[tokio::test(start_paused = true)]
async fn a_found_name_is_not_automatic_for_having_a_reports_words() {
    let (rig, s) = Rig::start();
    s.user_says(FIRST_MESSAGE);
    s.ingest([record::child_update(REPORT)]);
    rig.api.write_around(SESSION, REPORT);
    s.keeps(REPORT).await;
}
