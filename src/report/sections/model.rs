//! What a report is made of, whichever way it is written out. All text here is plain, and each
//! writer escapes it.
//!
//! `text` reduces it to the paragraphs and tables that `report::table` writes for every command.
//! The page gets it as JSON.

use serde::Serialize;

use crate::{
    analysis::{figures::Change, measure_rows::Amount},
    report::{measures, words},
};

/// One series on one host and one feature set.
#[derive(Default, Serialize)]
pub struct View {
    pub title: String,
    /// What its figures are.
    pub lead: String,
    pub machine: String,
    pub ranking: Option<Ranking>,
    /// The sentences after the one on the ranking.
    pub answer: Vec<Note>,
    /// Each runtime's biggest step, the biggest first. Only one is shown.
    pub steps: Vec<Note>,
    /// What has no figure, and what the reader must know to read those that there are.
    pub notes: Vec<Note>,
    pub sections: Vec<Section>,
}

/// The versions that compete for first place, best first.
#[derive(Serialize)]
pub struct Ranking {
    /// The sentence up to the names of the leaders.
    pub opening: String,
    pub entrants: Vec<Entrant>,
}

#[derive(Serialize)]
pub struct Entrant {
    /// Its name, with the caveats on its figure.
    #[serde(flatten)]
    pub name: Note,
    pub figure: String,
    /// The entrants that are clearly better, by their index.
    pub behind: Vec<usize>,
}

/// What the page's script does with a section.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    /// Its rows are the entrants, whose ranks follow the choice of runtimes.
    Rank,
    Compare,
    History,
}

#[derive(Default, Serialize)]
pub struct Section {
    pub title: String,
    /// How to read it.
    pub lead: String,
    pub table: Option<Grid>,
    pub notes: Vec<Note>,
    /// Whether the page shows only its title until it is opened.
    pub folded: bool,
    pub tool: Option<Tool>,
}

impl Section {
    pub fn new(title: impl Into<String>, lead: impl Into<String>, table: Option<Grid>) -> Self {
        Self {
            title: title.into(),
            lead: lead.into(),
            table,
            ..Self::default()
        }
    }

    pub fn folded(self) -> Self {
        Self {
            folded: true,
            ..self
        }
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_none() && self.notes.is_empty() && self.tool.is_none()
    }
}

#[derive(Default, Serialize)]
pub struct Note {
    /// The runtime and mode that it is about, if any. The page's filter goes by these.
    pub engine: String,
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    /// What programs said, verbatim. Text has room for the start of the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<String>,
}

impl Note {
    pub fn new(engine: &str, text: impl Into<String>) -> Self {
        Self {
            engine: engine.to_owned(),
            text: text.into(),
            ..Self::default()
        }
    }

    pub fn with_caveats(self, caveats: Vec<String>) -> Self {
        Self { caveats, ..self }
    }
}

#[derive(Serialize)]
pub struct Grid {
    /// Whether the columns after the first are alike, so that a few may be shown at a time.
    pub across: bool,
    pub columns: Vec<GridColumn>,
    pub rows: Vec<GridRow>,
}

#[derive(Serialize)]
pub struct GridColumn {
    pub engine: String,
    pub title: GridCell,
}

#[derive(Serialize)]
pub struct GridRow {
    pub engine: String,
    pub cells: Vec<GridCell>,
}

impl GridColumn {
    pub fn new(engine: &str, title: impl Into<GridCell>) -> Self {
        Self {
            engine: engine.to_owned(),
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

impl Grid {
    /// A grid whose columns after the first are alike. Empty columns are dropped, and a grid that
    /// is left with nothing to say is none.
    pub fn across(
        columns: impl IntoIterator<Item = GridColumn>,
        rows: impl IntoIterator<Item = GridRow>,
    ) -> Option<Self> {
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
        (columns.len() > 1).then_some(Self {
            across: true,
            columns,
            rows,
        })
    }

    /// Like [`Grid::across`], with a different field in each column.
    pub fn fields<'t>(
        titles: impl IntoIterator<Item = &'t str>,
        rows: impl IntoIterator<Item = GridRow>,
    ) -> Option<Self> {
        let columns = titles.into_iter().map(|title| GridColumn::new("", title));
        Some(Self {
            across: false,
            ..Self::across(columns, rows)?
        })
    }
}

/// Emphasis for what a cell's text already says.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Good,
    Bad,
    Absent,
}

impl Tone {
    /// Only a change that has passed as one gets a colour.
    pub fn of(change: Change) -> Option<Self> {
        match change.verdict? {
            verdict if verdict.is_better() => Some(Self::Good),
            verdict => verdict.is_worse().then_some(Self::Bad),
        }
    }
}

#[derive(Clone, Default, Serialize)]
pub struct GridCell {
    pub text: String,
    /// Follows the text, in smaller print where there is any.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// What the page says when the cell is pointed at.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tip: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tone: Option<Tone>,
    /// Each becomes a mark on the cell and a note under its table.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    /// Whether its text names a benchmark, whose history the page opens from it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub benchmark: bool,
}

impl<T: Into<String>> From<T> for GridCell {
    fn from(text: T) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }
}

/// The flags whose names alone would tell a reader little, each with its meaning.
const MEANINGS: [(&str, &str); 3] = [
    ("flaky", "it failed in some rounds"),
    (
        "never steady",
        "its speed had not settled when it was timed",
    ),
    (
        "near the floor of memory readings",
        "the true peak may be a few MiB lower",
    ),
];

/// The parts of a `flags` or `note` column.
pub fn caveats(column: &Option<String>) -> Vec<String> {
    let explained = |part: &str| {
        let (flag, names) = part.split_at(part.find(": ").unwrap_or(part.len()));
        match MEANINGS.iter().find(|(name, _)| flag.ends_with(name)) {
            Some((_, meaning)) => format!("{flag}{names} ({meaning})"),
            None => part.to_owned(),
        }
    };
    let parts = column.iter().flat_map(|text| text.split("; "));
    parts.map(explained).collect()
}

impl GridCell {
    /// The value as text, or an empty cell if there is none.
    pub fn optional(value: Option<impl ToString>) -> Self {
        value
            .map(|value| value.to_string().into())
            .unwrap_or_default()
    }

    pub fn absent(text: impl Into<String>) -> Self {
        Self {
            tone: Some(Tone::Absent),
            ..Self::from(text)
        }
    }

    pub fn with(self, detail: impl Into<String>) -> Self {
        Self {
            detail: detail.into(),
            ..self
        }
    }

    pub fn with_caveats(self, caveats: Vec<String>) -> Self {
        Self { caveats, ..self }
    }

    /// A figure whose interval, in brackets, goes into smaller print.
    pub fn figure(figure: &str) -> Self {
        let (value, interval) = figure.split_at(figure.find(" (").unwrap_or(figure.len()));
        Self::from(value).with(interval.trim_start())
    }

    pub fn amount(amount: &Amount) -> Self {
        Self::figure(&measures::amount(amount))
    }

    /// A change and its verdict, which are never parted.
    pub fn change(change: Change) -> Self {
        let mut cell = Self::figure(&words::change(change));
        if change.ratio.is_some() {
            cell.text += &format!(" {}", words::verdict(change.verdict));
        }
        Self {
            tone: Tone::of(change),
            ..cell
        }
    }

    pub fn whole(&self) -> String {
        if self.detail.is_empty() {
            self.text.clone()
        } else {
            format!("{} {}", self.text, self.detail)
        }
    }
}
