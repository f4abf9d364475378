//! A report as one HTML file that needs no network, and its trend chart as an SVG image.
//!
//! Users' text reaches the page only through the templates, which escape it. The script holds no
//! data: it reads attributes, and writes with `textContent`.

mod charts;
mod scale;

use std::{collections::BTreeMap, io::Write};

use anyhow::{Result, ensure};
use askama::Template;

use self::charts::{DotPlot, Plot};
use super::{
    sections::{
        StoredSeries, TITLE,
        model::{Body, Chapter, Curves, Dots, GridCell, Layout, Section, Tone},
    },
    words,
};

const CHART_STYLE: &str = include_str!("chart.css");
const PAGE_STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// How many colours `chart.css` has, and how many shapes `shapes.html`. They share no factor, so a
/// colour that is used again has another shape.
const COLOURS: usize = 8;
const SHAPES: usize = 7;
/// The ratios at which the heat map changes shade.
const SHADES: [f64; 9] = [0.5, 0.7, 0.9, 1.1, 1.5, 2.0, 3.0, 5.0, 10.0];

/// How an engine is drawn, in every chart.
#[derive(Clone)]
struct EngineStyle {
    class: String,
    shape: usize,
}

/// Every engine of a report. Those with figures come first, and so get the clearest colours.
struct EngineStyles {
    engines: Vec<String>,
}

impl EngineStyles {
    fn over(all_series: &[StoredSeries]) -> Self {
        let mut has_figure: BTreeMap<String, bool> = BTreeMap::new();
        for point in all_series
            .iter()
            .flat_map(|stored| &stored.figures.by_version)
        {
            *has_figure
                .entry(words::line(&point.place.line))
                .or_default() |= point.figure.slowdown.is_some();
        }
        let mut engines = Vec::from_iter(has_figure.keys().cloned());
        engines.sort_by_key(|engine| !has_figure[engine]);
        Self { engines }
    }

    fn of(&self, engine: &str) -> EngineStyle {
        match self.engines.iter().position(|other| other == engine) {
            Some(index) => EngineStyle {
                class: format!(
                    "c{}{}",
                    index % COLOURS,
                    if index < COLOURS { "" } else { " dashed" }
                ),
                shape: index % SHAPES,
            },
            None => EngineStyle {
                class: "neutral".to_owned(),
                shape: 0,
            },
        }
    }
}

#[derive(Template)]
#[template(path = "page.html")]
struct PageTemplate<'a> {
    chapters: &'a [Chapter],
    footnote: &'a str,
    styles: EngineStyles,
}

impl PageTemplate<'_> {
    fn plot<'a>(&self, chart: &'a Curves) -> Plot<'a> {
        Plot::new(chart, &self.styles)
    }

    fn dots<'a>(&'a self, chart: &'a Dots) -> DotPlot<'a> {
        DotPlot::new(chart, &self.styles)
    }
}

fn anchor(chapter: usize, section: &Section) -> String {
    format!(
        "{}-{chapter}",
        section.title.to_lowercase().replace(' ', "-")
    )
}

fn class(cell: &GridCell) -> String {
    match cell.tone {
        Tone::Plain => String::new(),
        Tone::Good => "good".to_owned(),
        Tone::Bad => "bad".to_owned(),
        Tone::Absent => "absent".to_owned(),
        Tone::Ratio(ratio) => format!("h{}", SHADES.partition_point(|edge| *edge <= ratio)),
    }
}

pub fn write(
    out: &mut dyn Write,
    all_series: &[StoredSeries],
    chapters: &[Chapter],
    footnote: &str,
) -> Result<()> {
    let page = PageTemplate {
        chapters,
        footnote,
        styles: EngineStyles::over(all_series),
    }
    .render()?;
    Ok(out.write_all(words::printable(&page).as_bytes())?)
}

#[derive(Template)]
#[template(path = "image.svg", escape = "html")]
struct ImageTemplate<'a> {
    title: String,
    plot: Plot<'a>,
}

/// The trend chart alone. It has its own background, since it may be shown on any colour.
pub fn write_chart(out: &mut dyn Write, stored: &StoredSeries) -> Result<()> {
    let (title, chart) = stored.trend_chart();
    ensure!(
        !chart.curves.is_empty(),
        "no version has a figure to draw; `wasmdig report` shows why"
    );
    let plot = Plot::new(&chart, &EngineStyles::over(std::slice::from_ref(stored)));
    let image = ImageTemplate { title, plot }.render()?;
    Ok(writeln!(out, "{}", words::printable(&image))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::sections::model::{
        AxisUnit, Curve, CurvePoint, GridColumn, GridRow, Mark, Note, Panel, grid,
    };

    #[test]
    fn users_text_stays_text() {
        let name = "</script><i x=\"'&\\";
        let cell = || GridCell::from(name).with(name).tip(name);
        let mark = Mark {
            value: 2.0,
            interval: None,
        };
        let point = CurvePoint {
            date: None,
            version: name.into(),
            mark,
            stand_in: false,
            step: None,
            tip: name.into(),
        };
        let curve = Curve {
            engine: name.into(),
            label: name.into(),
            points: vec![point],
        };
        let bodies = [
            Body::Text(name.into()),
            Body::Notes(vec![Note {
                messages: vec![name.into(); 2],
                ..Note::new(name, name, name)
            }]),
            grid(
                Layout::Heat,
                [GridColumn::new(cell()), GridColumn::new(cell())],
                [GridRow::new(name, [cell(), cell()])],
            ),
            Body::Curves(Curves {
                unit: AxisUnit::Ratio,
                caption: name.into(),
                curves: vec![curve],
            }),
        ];
        let sections = vec![Section::new(
            name,
            name,
            bodies.map(|body| Panel::new(name, body).about(name)),
        )];
        let chapters = &[Chapter {
            title: name.into(),
            lead: name.into(),
            sections,
        }];
        let page = PageTemplate {
            chapters,
            footnote: name,
            styles: EngineStyles {
                engines: vec![name.into(), "other".into()],
            },
        }
        .render()
        .unwrap();
        assert_eq!(page.matches("</script>").count(), 1);
        assert!(!page.contains("<i x"));
        assert!(!page.contains("x=\"'"));
        assert!(page.contains("<pre>&#60;/script&#62;&#60;i x=&#34;&#39;&#38;\\</pre>"));
    }
}
