//! The manual's chart: small panels of horizontal bars, as SVG.

use crate::peer::Peer;

const COLUMNS: usize = 2;
const PANEL_WIDTH: usize = 430;
const LABEL_WIDTH: usize = 110;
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

    fn draw(&self, x: usize, y: usize) -> String {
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
    let mut height = 2 * MARGIN;
    let mut drawn = String::new();
    for row in panels.chunks(COLUMNS) {
        for (column, panel) in row.iter().enumerate() {
            drawn += &panel.draw(MARGIN + column * PANEL_WIDTH, height);
        }
        let bars = row.iter().map(|panel| panel.bars.len()).max().unwrap_or(0);
        height += (bars + 2) * ROW_HEIGHT;
    }
    height -= MARGIN;
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>nameguard beside its peers; less is better</title>
<rect width="100%" height="100%" fill="#fff"/>
{drawn}</svg>
"##
    )
}
