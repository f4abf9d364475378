//! What a report is made of, whichever way it is written out. All text here is plain, and each
//! writer escapes it.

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

    /// Detail that would swamp the text, and that the page keeps folded.
    pub fn extra_if(self, extra: bool) -> Self {
        Self {
            in_text: !extra,
            folded: extra,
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
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
}

pub struct Column {
    pub engine: String,
    pub title: Cell,
}

pub struct Row {
    pub engine: String,
    pub cells: Vec<Cell>,
}

impl Column {
    pub fn new(title: impl Into<Cell>) -> Self {
        Self {
            engine: String::new(),
            title: title.into(),
        }
    }
}

impl Row {
    pub fn new(engine: &str, cells: impl IntoIterator<Item = Cell>) -> Self {
        Self {
            engine: engine.to_owned(),
            cells: cells.into_iter().collect(),
        }
    }
}

/// A grid without its empty columns.
pub fn grid(
    layout: Layout,
    columns: impl IntoIterator<Item = Column>,
    rows: impl IntoIterator<Item = Row>,
) -> Body {
    let (mut columns, mut rows) = (Vec::from_iter(columns), Vec::from_iter(rows));
    for index in (0..columns.len()).rev() {
        if rows.iter().all(|row| row.cells[index].text.is_empty()) {
            columns.remove(index);
            rows.iter_mut()
                .for_each(|row| drop(row.cells.remove(index)));
        }
    }
    Body::Grid(Grid {
        layout,
        columns,
        rows,
    })
}

/// A grid whose `titles` are parted by commas.
pub fn fields(titles: &str, rows: impl IntoIterator<Item = Row>) -> Body {
    grid(Layout::Fields, titles.split(", ").map(Column::new), rows)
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
pub struct Cell {
    pub text: String,
    /// Follows the text, in smaller print where there is any.
    pub detail: String,
    pub tip: String,
    pub tone: Tone,
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }
}

impl Cell {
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
pub enum Unit {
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

    pub fn of(figure: Slowdown) -> Option<Self> {
        Self::new(figure.slowdown, figure.low, figure.high)
    }
}

/// Values over time.
pub struct Curves {
    pub unit: Unit,
    /// What the axes show.
    pub caption: String,
    pub curves: Vec<Curve>,
}

pub struct Curve {
    pub engine: String,
    pub label: String,
    pub points: Vec<Point>,
}

pub struct Point {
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
    pub label: Cell,
    pub mark: Mark,
    /// Drawn hollow.
    pub second: Option<Mark>,
    pub figure: Cell,
    pub tip: String,
}
