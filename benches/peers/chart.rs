//! The manual's chart: small panels of horizontal bars, as SVG.

use crate::peer::Peer;

const COLUMNS: usize = 2;
const PANEL_WIDTH: usize = 430;
const PANEL_HEIGHT: usize = 140;
const LABEL_WIDTH: usize = 105;
const LONGEST_BAR: f64 = 230.0;
const ROW_HEIGHT: usize = 23;
const MARGIN: usize = 20;

/// One measure on which less is better.
pub(crate) struct Panel {
    title: String,
    unit: &'static str,
    bars: Vec<(Peer, f64)>,
}

impl Panel {
    pub(crate) fn new<const N: usize>(
        title: impl Into<String>,
        unit: &'static str,
        peers: [Peer; N],
        values: [f64; N],
    ) -> Self {
        let bars = peers.into_iter().zip(values).collect();
        Self {
            title: title.into(),
            unit,
            bars,
        }
    }

    fn draw(&self, index: usize) -> String {
        let Self { title, unit, bars } = self;
        let largest = bars.iter().map(|bar| bar.1).fold(0.0, f64::max);
        let rows = bars.iter().zip(1..).map(|((peer, value), row)| {
            let (name, top) = (peer.name(), row * ROW_HEIGHT - 10);
            let (baseline, length) = (top + 13, value / largest * LONGEST_BAR);
            let end = LABEL_WIDTH as f64 + length + 6.0;
            let colour = if *peer == Peer::Nameguard {
                "#0969da"
            } else {
                "#afb8c1"
            };
            format!(
                r#"<text y="{baseline}">{name}</text>
<rect x="{LABEL_WIDTH}" y="{top}" width="{length:.1}" height="17" fill="{colour}"/>
<text x="{end:.1}" y="{baseline}">{value:.1} {unit}</text>
"#
            )
        });
        let rows: String = rows.collect();
        let x = MARGIN + index % COLUMNS * PANEL_WIDTH;
        let y = 2 * MARGIN + index / COLUMNS * PANEL_HEIGHT;
        format!(
            r#"<g transform="translate({x} {y})">
<text font-weight="bold">{title}</text>
{rows}</g>
"#
        )
    }
}

pub(crate) fn draw(panels: &[Panel]) -> String {
    let width = MARGIN + COLUMNS * PANEL_WIDTH;
    let height = MARGIN + panels.len().div_ceil(COLUMNS) * PANEL_HEIGHT;
    let panels: String = panels
        .iter()
        .enumerate()
        .map(|(index, panel)| panel.draw(index))
        .collect();
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>nameguard beside its peers; less is better</title>
<rect width="100%" height="100%" fill="#fff"/>
{panels}</svg>
"##
    )
}
