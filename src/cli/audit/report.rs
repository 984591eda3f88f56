//! What an audit prints: its findings, and each project's totals.

use std::fmt;

use arcstr::ArcStr;
use serde::Serialize;

use crate::cli::record::{Record, Source};
use crate::guard::Audited;

#[derive(Default, Serialize)]
pub(super) struct Totals {
    pub(super) project_id: ArcStr,
    person: u64,
    automatic: u64,
    unproven: u64,
    unnamed: u64,
    pub(super) lost: u64,
    repaired: u64,
    bypassed: u64,
    pub(super) pruned: usize,
}

#[derive(Serialize)]
pub(super) struct Finding<'a> {
    finding: &'static str,
    project_id: &'a str,
    session_id: &'a str,
    /// The row's, before any repair.
    name: &'a str,
    lost_name: Option<&'a str>,
}

impl Totals {
    /// Counts a session, and returns what there is to say about it.
    pub(super) fn count<'a>(&mut self, session_id: &'a str, it: &'a Audited) -> Vec<Finding<'a>> {
        let record = Record::of(&it.journal).filter(|record| !record.name.is_empty());
        *match record.map(|record| record.source) {
            Some(Source::Person) => &mut self.person,
            Some(Source::Automatic) => &mut self.automatic,
            Some(Source::UnprovenBrowser | Source::UnprovenFound) => &mut self.unproven,
            None => &mut self.unnamed,
        } += 1;

        let findings = [
            ("bypassed", it.was_bypassed, &mut self.bypassed),
            ("lost", it.lost.is_some() && !it.is_repaired, &mut self.lost),
            ("repaired", it.is_repaired, &mut self.repaired),
        ];
        let found = findings.into_iter().filter(|&(_, applies, _)| applies);
        Vec::from_iter(found.map(|(finding, _, total)| {
            *total += 1;
            Finding {
                finding,
                project_id: &it.row.project,
                session_id,
                name: it.row.name(),
                lost_name: it.lost.as_deref().filter(|_| finding != "bypassed"),
            }
        }))
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "project {}: {} person, {} automatic, {} unproven, {} unnamed; ",
            self.project_id, self.person, self.automatic, self.unproven, self.unnamed
        )?;
        write!(
            out,
            "{} lost, {} repaired, {} bypassed, {} pruned",
            self.lost, self.repaired, self.bypassed, self.pruned
        )
    }
}

impl fmt::Display for Finding<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:9} {}  ", self.finding, self.session_id)?;
        match self.lost_name {
            Some(lost) => write!(out, "\"{lost}\" was replaced by")?,
            None => write!(out, "an agent that goes round the gateway named it")?,
        }
        write!(out, " \"{}\"", self.name)
    }
}
