//! What an audit prints: its findings, and each project's totals.

use std::fmt;

use arcstr::ArcStr;
use serde::Serialize;

use crate::cli::record::{Record, Source};
use crate::guard::{Audited, Loss};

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
    pub(super) replaced: u64,
}

#[derive(Serialize)]
pub(super) struct Finding<'a> {
    finding: &'static str,
    project_id: &'a str,
    session_id: &'a str,
    /// The row's, before any name was put back.
    name: &'a str,
    /// The person's name, if nobody asked for it to be replaced.
    lost_name: Option<&'a str>,
    /// The person's name, if they may have.
    replaced_name: Option<&'a str>,
    /// The number of its entry, for `restore --entry`.
    entry: Option<u64>,
    last_message: Option<&'a str>,
}

impl Totals {
    /// Counts a session, and returns what there is to say about it.
    pub(super) fn count<'a>(&mut self, session_id: &'a str, it: &'a Audited) -> Vec<Finding<'a>> {
        let record = Record::of(&it.journal).filter(|record| !record.name.is_empty());
        *match record.map(|record| record.source) {
            Some(Source::Person) => &mut self.person,
            Some(Source::Automatic | Source::Replaced) => &mut self.automatic,
            Some(Source::UnprovenBrowser | Source::UnprovenFound) => &mut self.unproven,
            None => &mut self.unnamed,
        } += 1;

        let plain = |finding| Finding {
            finding,
            project_id: &it.row.project,
            session_id,
            name: it.row.name(),
            lost_name: None,
            replaced_name: None,
            entry: None,
            last_message: None,
        };
        self.bypassed += u64::from(it.was_bypassed);
        let mut findings = Vec::from_iter(it.was_bypassed.then(|| plain("bypassed")));
        if let Some(displaced) = &it.displaced {
            let (finding, total) = match displaced.loss {
                Loss::Replaced => ("replaced", &mut self.replaced),
                Loss::Lost => ("lost", &mut self.lost),
                Loss::Repaired => ("repaired", &mut self.repaired),
            };
            *total += 1;
            let is_lost = displaced.loss != Loss::Replaced;
            findings.push(Finding {
                lost_name: is_lost.then_some(&*displaced.name),
                replaced_name: (!is_lost).then_some(&*displaced.name),
                entry: Some(displaced.entry),
                last_message: displaced.message.as_deref().filter(|_| !is_lost),
                ..plain(finding)
            });
        }
        findings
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
            "{} lost, {} repaired, {} bypassed, {} pruned, {} replaced",
            self.lost, self.repaired, self.bypassed, self.pruned, self.replaced
        )
    }
}

impl fmt::Display for Finding<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:9} {}  ", self.finding, self.session_id)?;
        match self.lost_name.or(self.replaced_name) {
            Some(persons) => write!(out, "\"{persons}\" was replaced by")?,
            None => write!(out, "an agent that bypasses the gateway named it")?,
        }
        write!(out, " \"{}\"", self.name)?;
        match self.last_message {
            Some(message) => write!(out, " after the message \"{message}\""),
            None => Ok(()),
        }
    }
}
