//! The results, as Markdown on standard output and in the manual.

use std::fs;

use crate::chart::{self, Panel};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/performance.md");
const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/performance.svg");

#[derive(Default)]
pub(crate) struct Report {
    /// Each replaces the text between `<!-- name -->` and `<!-- /name -->` on the page.
    blocks: Vec<(&'static str, String)>,
    panels: Vec<Panel>,
}

impl Report {
    pub(crate) fn text(&mut self, name: &'static str, text: String) {
        println!("## {name}\n\n{text}\n");
        self.blocks.push((name, text));
    }

    /// `header` and each row are cells with ` | ` between them.
    pub(crate) fn table(
        &mut self,
        name: &'static str,
        header: &str,
        rows: impl IntoIterator<Item = String>,
    ) {
        let rule = format!("|---|{}", "--:|".repeat(header.matches('|').count()));
        let rows = rows.into_iter().map(|row| format!("\n| {row} |"));
        self.text(
            name,
            format!("| {header} |\n{rule}{}", rows.collect::<String>()),
        );
    }

    pub(crate) fn panel(&mut self, panel: Panel) {
        self.panels.push(panel);
    }

    pub(crate) fn update_page(&self) {
        let mut page = fs::read_to_string(PAGE).unwrap();
        for (name, text) in &self.blocks {
            let (open, close) = (format!("<!-- {name} -->"), format!("<!-- /{name} -->"));
            let Some((start, end)) = page.find(&open).zip(page.find(&close)) else {
                panic!("{PAGE} has no {open} and {close}");
            };
            page.replace_range(start + open.len()..end, &format!("\n\n{text}\n\n"));
        }
        fs::write(PAGE, page).unwrap();
    }

    pub(crate) fn update_chart(&self) {
        fs::write(CHART, chart::draw(&self.panels)).unwrap();
    }
}
