//! What every report for people is made of: sections, with tables of cells and notes. All text here
//! is plain. `text` writes it for a terminal or as Markdown, and the page gets it as JSON.

use serde::{Serialize, Serializer};

use super::{measures, words};
use crate::analysis::{Amount, Caveat, Change, Ratio};

/// Terminals set a command in backticks, and the page sets it in quotation marks.
fn quoted<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&words::with_quotation_marks(text))
}

fn all_quoted<S: Serializer>(texts: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(texts.iter().map(|text| words::with_quotation_marks(text)))
}

/// One series on one host and one feature set.
#[derive(Default, Serialize)]
pub struct View {
    pub title: String,
    /// What its figures are.
    pub lead: String,
    pub machine: String,
    #[serde(rename = "ranking")]
    pub headline: Option<Headline>,
    /// The sentences after the headline.
    pub answer: Vec<Note>,
    /// What has no figure, and what the reader must know to read those that there are.
    pub notes: Vec<Note>,
    pub sections: Vec<Section>,
}

/// The sentence on who is best. The page finishes it anew when runtimes are hidden.
#[derive(Serialize)]
pub struct Headline {
    /// The sentence up to the names of the leaders.
    pub opening: String,
    #[serde(rename = "entrants")]
    pub contenders: Vec<Contender>,
}

#[derive(Serialize)]
pub struct Contender {
    /// Its name, with the caveats on its figure.
    #[serde(flatten)]
    pub name: Note,
    pub figure: String,
    /// The contenders that are clearly better, by their index.
    pub behind: Vec<usize>,
    pub open: Vec<Open>,
}

/// An earlier contender that one can be neither ranked against nor said to tie with.
#[derive(Serialize)]
pub struct Open {
    pub index: usize,
    /// As in `too few rounds`.
    pub reason: &'static str,
}

/// What the page's script does with a section.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    /// Its rows are the headline's contenders, whose ranks follow the choice of runtimes.
    Rank,
    Compare,
    History,
    /// A chart of the best builds goes above its table.
    Best,
    /// Its columns are of several measures, so a copy must not name the view's own.
    Measures,
    /// The same for hosts, which its notes describe.
    Hosts,
}

/// Its parts are written in the order of its fields, and any may be empty.
#[derive(Default, Serialize)]
pub struct Section {
    /// A lasting word for the page's addresses.
    pub id: String,
    pub title: String,
    /// How to read it.
    #[serde(serialize_with = "quoted")]
    pub lead: String,
    /// A command to be copied, which is never broken over lines.
    #[serde(skip)]
    pub command: Option<String>,
    pub table: Option<Grid>,
    pub notes: Vec<Note>,
    /// Whether the page shows only its title until it is opened.
    pub folded: bool,
    pub tool: Option<Tool>,
}

impl Section {
    /// Its id is made from its title.
    pub fn new(title: impl Into<String>, lead: impl Into<String>, table: Option<Grid>) -> Self {
        let title: String = title.into();
        Self {
            id: title.to_lowercase().replace('\'', "").replace(' ', "-"),
            title,
            lead: lead.into(),
            table,
            ..Self::default()
        }
    }

    /// A section that is one paragraph.
    pub fn text(lead: impl Into<String>) -> Self {
        Self::new("", lead, None)
    }

    pub fn with_notes(self, notes: impl IntoIterator<Item = impl Into<Note>>) -> Self {
        Self {
            notes: notes.into_iter().map(Into::into).collect(),
            ..self
        }
    }

    pub fn folded(self) -> Self {
        Self {
            folded: true,
            ..self
        }
    }

    /// Whether it has nothing under its title and lead.
    pub fn is_empty(&self) -> bool {
        self.table.is_none() && self.notes.is_empty() && self.tool.is_none()
    }
}

#[derive(Default, Serialize)]
pub struct Note {
    /// The runtime and mode that it is about, if any. The page's filter goes by these.
    pub engine: String,
    #[serde(serialize_with = "quoted")]
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "all_quoted")]
    pub caveats: Vec<String>,
    /// What programs said. Text has room for the start of the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<String>,
}

impl<T: Into<String>> From<T> for Note {
    fn from(text: T) -> Self {
        Self::about("", text)
    }
}

impl Note {
    pub fn about(engine: &str, text: impl Into<String>) -> Self {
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
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
}

/// `engine` is the runtime and mode that it is about, or empty, as in a note.
#[derive(Serialize)]
pub struct Column {
    pub engine: String,
    pub title: Cell,
}

#[derive(Serialize)]
pub struct Row {
    pub engine: String,
    pub cells: Vec<Cell>,
}

impl Column {
    pub fn new(engine: &str, title: impl Into<Cell>) -> Self {
        Self {
            engine: engine.to_owned(),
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

impl Grid {
    /// A grid whose columns after the first are alike. Empty columns are dropped, and a grid that
    /// is left with nothing to say is none.
    pub fn across(
        columns: impl IntoIterator<Item = Column>,
        rows: impl IntoIterator<Item = Row>,
    ) -> Option<Self> {
        let mut columns: Vec<Column> = columns.into_iter().collect();
        let mut rows: Vec<Row> = rows.into_iter().collect();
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
    pub fn fields(
        titles: impl IntoIterator<Item = impl Into<Cell>>,
        rows: impl IntoIterator<Item = Row>,
    ) -> Option<Self> {
        let columns = titles.into_iter().map(|title| Column::new("", title));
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

/// The number that a cell's text gives, for a copy as CSV.
#[derive(Clone, Copy, Serialize)]
pub struct Number {
    value: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    low: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    high: Option<f64>,
    /// `×`, `%`, `ns`, `bytes`, `requests/s`, or nothing for a count.
    unit: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<&'static str>,
}

#[derive(Clone, Default, Serialize)]
pub struct Cell {
    pub text: String,
    /// Follows the text, in smaller print where there is any.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// What the page says when the cell is pointed at.
    #[serde(skip_serializing_if = "String::is_empty", serialize_with = "quoted")]
    pub tip: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tone: Option<Tone>,
    /// Each becomes a mark on the cell and a note under its table.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "all_quoted")]
    pub caveats: Vec<String>,
    /// Whether its text names a benchmark, whose history the page opens from it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub benchmark: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<Number>,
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
    /// The value as text, or an empty cell if there is none.
    pub fn optional(value: Option<impl ToString>) -> Self {
        Self::from(value.map(|value| value.to_string()).unwrap_or_default())
    }

    pub fn absent(text: impl Into<String>) -> Self {
        Self {
            tone: Some(Tone::Absent),
            ..Self::from(text)
        }
    }

    /// A number and its interval, as `text` words them. The brackets go into smaller print.
    pub fn of_number(text: &str, numbers: [Option<f64>; 3], unit: &'static str) -> Self {
        let (head, interval) = text.split_at(text.find(" (").unwrap_or(text.len()));
        let [value, low, high] = numbers.map(|number| number.map(words::to_six_digits));
        let number = value.map(|value| Number {
            value,
            low,
            high,
            unit,
            verdict: None,
        });
        Self {
            number,
            ..Self::from(head).with(interval.trim_start())
        }
    }

    pub fn time(ns: f64) -> Self {
        Self::of_number(&words::time(ns), [Some(ns), None, None], "ns")
    }

    pub fn size(bytes: f64) -> Self {
        Self::of_number(&words::size(bytes), [Some(bytes), None, None], "bytes")
    }

    pub fn count(count: f64) -> Self {
        Self::of_number(&words::amount(count), [Some(count), None, None], "")
    }

    pub fn amount(amount: Amount) -> Self {
        let numbers = [Some(amount.value), amount.low(), amount.high()];
        Self::of_number(
            &measures::amount(amount),
            numbers,
            measures::unit(amount.measure),
        )
    }

    /// A ratio as a percentage, with no verdict.
    pub fn percent(ratio: Ratio) -> Self {
        let percents = [ratio.ratio, ratio.low, ratio.high].map(|end| Some((end? - 1.0) * 100.0));
        Self::of_number(&words::change(ratio), percents, "%")
    }

    /// A ratio as a percentage and its verdict, which are never parted. Only a clear change gets a
    /// colour.
    pub fn verdict(ratio: Ratio) -> Self {
        let mut cell = Self::percent(ratio);
        if let Some(number) = &mut cell.number {
            number.verdict = Some(words::verdict(ratio.verdict));
            cell.text += &format!(" {}", words::verdict(ratio.verdict));
        }
        cell.tone = match ratio.verdict {
            Some(verdict) if verdict.is_better() => Some(Tone::Good),
            Some(verdict) if verdict.is_worse() => Some(Tone::Bad),
            _ => None,
        };
        cell
    }

    /// A change with its caveats. One that it has from a version is worded as it is on that
    /// version's figure, so that both get the same footnote.
    pub fn change(change: &Change) -> Self {
        let mut caveats = words::caveats(change.caveats.iter().map(Caveat::without_side));
        let coverage = change.coverage;
        let is_partial = coverage.is_partial();
        caveats.extend(
            is_partial.then(|| format!("a change on {} benchmarks", words::coverage(coverage))),
        );
        Self::verdict(change.ratio()).with_caveats(caveats)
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

    /// Its text and its detail.
    pub fn whole(&self) -> String {
        if self.detail.is_empty() {
            self.text.clone()
        } else {
            format!("{} {}", self.text, self.detail)
        }
    }
}
