//! What a report is made of, whichever way it is written out. All text here is plain, and each
//! writer escapes it.
//!
//! Figures here are already worded, and come with charts, tooltips and emphasis. `text` reduces
//! them to the paragraphs and tables that `report::table` writes for every command.

use crate::{
    analysis::{
        figures::{Change, Slowdown},
        stats::Verdict,
    },
    model::{date::Date, record::Status},
    report::words,
};

/// One series on one host.
pub struct Chapter {
    pub title: String,
    pub lead: String,
    pub sections: Vec<Section>,
}

pub struct Section {
    pub title: String,
    /// How to read it.
    pub lead: String,
    pub panels: Vec<Panel>,
}

impl Section {
    pub fn new(
        title: impl Into<String>,
        lead: impl Into<String>,
        panels: impl IntoIterator<Item = Panel>,
    ) -> Self {
        Self {
            title: title.into(),
            lead: lead.into(),
            panels: panels
                .into_iter()
                .filter(|panel| !panel.body.is_empty())
                .collect(),
        }
    }
}

pub struct Panel {
    pub title: String,
    /// The runtime and mode that all of it is about, if any. The page's filter goes by these.
    pub engine: String,
    pub body: Body,
    pub in_text: bool,
    pub on_page: bool,
    /// Whether the page shows only its title until it is opened.
    pub folded: bool,
}

impl Panel {
    pub fn new(title: impl Into<String>, body: Body) -> Self {
        Self {
            title: title.into(),
            engine: String::new(),
            body,
            in_text: true,
            on_page: true,
            folded: false,
        }
    }

    pub fn untitled(body: Body) -> Self {
        Self::new("", body)
    }

    pub fn about(self, engine: &str) -> Self {
        Self {
            engine: engine.to_owned(),
            ..self
        }
    }

    /// For a table whose every figure the page has on a chart.
    pub fn text_only(self) -> Self {
        Self {
            on_page: false,
            ..self
        }
    }

    pub fn folded_if(self, folded: bool) -> Self {
        Self { folded, ..self }
    }

    /// Marks detail that the text leaves out, and that the page keeps folded.
    pub fn extra(self) -> Self {
        Self {
            in_text: false,
            folded: true,
            ..self
        }
    }
}

pub enum Body {
    Text(String),
    Verdicts(Vec<Note>),
    Notes(Vec<Note>),
    Grid(Grid),
    Curves(Curves),
    Dots(Dots),
}

impl Body {
    fn is_empty(&self) -> bool {
        match self {
            Self::Text(text) => text.is_empty(),
            Self::Verdicts(notes) | Self::Notes(notes) => notes.is_empty(),
            Self::Grid(grid) => grid.rows.is_empty() || grid.columns.len() < 2,
            Self::Curves(chart) => chart.curves.is_empty(),
            Self::Dots(chart) => chart.rows.is_empty(),
        }
    }
}

#[derive(Default)]
pub struct Note {
    pub engine: String,
    pub lead: String,
    pub text: String,
    /// What programs said, verbatim. Text has room for the start of the first.
    pub messages: Vec<String>,
}

impl Note {
    pub fn new(engine: &str, lead: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            engine: engine.to_owned(),
            lead: lead.into(),
            text: text.into(),
            messages: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Each column is a different field.
    Fields,
    /// The columns after the first are alike, so a terminal may show a few at a time.
    Across,
    /// As `Across`, with cells shaded by their ratio.
    Heat,
}

pub struct Grid {
    pub layout: Layout,
    pub columns: Vec<GridColumn>,
    pub rows: Vec<GridRow>,
}

pub struct GridColumn {
    pub engine: String,
    pub title: GridCell,
}

pub struct GridRow {
    pub engine: String,
    pub cells: Vec<GridCell>,
}

impl GridColumn {
    pub fn new(title: impl Into<GridCell>) -> Self {
        Self {
            engine: String::new(),
            title: title.into(),
        }
    }
}

impl GridRow {
    pub fn new(engine: &str, cells: impl IntoIterator<Item = GridCell>) -> Self {
        Self {
            engine: engine.to_owned(),
            cells: cells.into_iter().collect(),
        }
    }
}

/// A grid without its empty columns.
pub fn grid(
    layout: Layout,
    columns: impl IntoIterator<Item = GridColumn>,
    rows: impl IntoIterator<Item = GridRow>,
) -> Body {
    let mut columns = Vec::from_iter(columns);
    let mut rows = Vec::from_iter(rows);
    for index in (0..columns.len()).rev() {
        if rows.iter().all(|row| row.cells[index].text.is_empty()) {
            columns.remove(index);
            for row in &mut rows {
                row.cells.remove(index);
            }
        }
    }
    Body::Grid(Grid {
        layout,
        columns,
        rows,
    })
}

/// A grid whose `titles` are separated by commas.
pub fn fields(titles: &str, rows: impl IntoIterator<Item = GridRow>) -> Body {
    grid(
        Layout::Fields,
        titles.split(", ").map(GridColumn::new),
        rows,
    )
}

/// Emphasis for what a cell's text already says.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Bad,
    Absent,
    Ratio(f64),
}

#[derive(Clone, Default)]
pub struct GridCell {
    pub text: String,
    /// Follows the text, in smaller print where there is any.
    pub detail: String,
    pub tip: String,
    pub tone: Tone,
}

impl<T: Into<String>> From<T> for GridCell {
    fn from(text: T) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }
}

impl GridCell {
    /// The value as text, or an empty cell if there is none.
    pub fn optional(value: Option<impl ToString>) -> Self {
        value
            .map(|value| value.to_string().into())
            .unwrap_or_default()
    }

    pub fn with(self, detail: impl Into<String>) -> Self {
        Self {
            detail: detail.into(),
            ..self
        }
    }

    pub fn tip(self, tip: impl Into<String>) -> Self {
        Self {
            tip: tip.into(),
            ..self
        }
    }

    /// Marks a figure that has caveats, and adds them to its tip.
    pub fn with_caveats(mut self, caveats: Option<&String>) -> Self {
        if let Some(caveats) = caveats.filter(|_| self.tone != Tone::Absent) {
            self.text += words::CAVEAT_MARK;
            if !self.tip.contains(caveats) {
                self.tip = format!("{}\n{caveats}", self.tip).trim().to_owned();
            }
        }
        self
    }

    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    fn interval_apart(figure: &str) -> Self {
        let (value, interval) = figure.split_once(' ').unwrap_or((figure, ""));
        Self::from(value).with(interval)
    }

    pub fn slowdown(figure: Slowdown) -> Self {
        Self::interval_apart(&words::slowdown(figure))
    }

    /// The figure, or why there is none.
    pub fn outcome(figure: Slowdown, status: Status) -> Self {
        if figure.slowdown.is_some() {
            Self::slowdown(figure)
        } else {
            Self::from(words::no_figure(status)).toned(Tone::Absent)
        }
    }

    pub fn change(change: Change) -> Self {
        Self::interval_apart(&words::change(change))
    }

    pub fn verdict(change: Change) -> Self {
        let tone = match change.verdict {
            Some(Verdict::Faster) => Tone::Good,
            Some(Verdict::Slower) => Tone::Bad,
            Some(Verdict::Same) => Tone::Plain,
            _ => Tone::Absent,
        };
        change
            .ratio
            .map(|_| Self::from(words::verdict(change.verdict)).toned(tone))
            .unwrap_or_default()
    }

    pub fn whole(&self) -> String {
        if self.detail.is_empty() {
            self.text.clone()
        } else {
            format!("{} {}", self.text, self.detail)
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AxisUnit {
    Ratio,
    Nanoseconds,
    Mebibytes,
}

/// A positive value to draw, with its interval.
#[derive(Clone, Copy)]
pub struct Mark {
    pub value: f64,
    pub interval: Option<(f64, f64)>,
}

impl Mark {
    pub fn new(value: Option<f64>, low: Option<f64>, high: Option<f64>) -> Option<Self> {
        Some(Self {
            value: value.filter(|value| value.is_normal() && *value > 0.0)?,
            interval: low.zip(high),
        })
    }

    /// The ends of its interval, or its value twice if it has none.
    pub fn bounds(self) -> (f64, f64) {
        self.interval.unwrap_or((self.value, self.value))
    }

    pub fn of(figure: Slowdown) -> Option<Self> {
        Self::new(figure.slowdown, figure.low, figure.high)
    }
}

/// Values over time.
pub struct Curves {
    pub unit: AxisUnit,
    /// What the axes show.
    pub caption: String,
    pub curves: Vec<Curve>,
}

pub struct Curve {
    pub engine: String,
    pub label: String,
    pub points: Vec<CurvePoint>,
}

pub struct CurvePoint {
    pub date: Option<Date>,
    pub version: String,
    pub mark: Mark,
    pub stand_in: bool,
    /// The ratio of the step that ends here.
    pub step: Option<f64>,
    pub tip: String,
}

/// Ratios side by side.
pub struct Dots {
    pub caption: String,
    pub rows: Vec<DotRow>,
}

pub struct DotRow {
    /// A heading over this row and those after it, up to the next.
    pub group: String,
    pub engine: String,
    pub label: GridCell,
    pub mark: Mark,
    /// Drawn hollow.
    pub second: Option<Mark>,
    pub figure: GridCell,
    pub tip: String,
}
