//! Rows as an aligned table, Markdown, CSV or JSON. Whatever is in a cell stays text in each.
//!
//! Cells here are values, which programs get in full and which may be written as they come. The
//! worded tables of reports for people are in `document`.

use std::io::{self, Write};

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::{Map, Value};
use unicode_width::UnicodeWidthStr;

use super::words;

/// How many rows decide the columns' widths. Later ones are written as they come.
const ROWS_TO_ALIGN: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum)]
pub enum Format {
    Table,
    Markdown,
    Csv,
    Json,
    Html,
}

impl Format {
    /// Whether it is for people, who get words and rounded figures, rather than for programs.
    pub fn is_prose(self) -> bool {
        matches!(self, Self::Table | Self::Markdown)
    }

    /// Text as one line that a terminal or a Markdown reader shows as it is.
    pub fn literal(self, text: &str) -> String {
        let mut shown = String::with_capacity(text.len());
        let characters: Vec<char> = text.chars().collect();
        for (index, c) in characters.iter().copied().enumerate() {
            let is_word = |at: Option<usize>| {
                at.and_then(|at| characters.get(at))
                    .is_some_and(|c| c.is_alphanumeric())
            };
            let in_word = c == '_' && is_word(index.checked_sub(1)) && is_word(Some(index + 1));
            match c {
                '\n' | '\t' => shown.push(' '),
                _ if words::is_unprintable(c) => shown.extend(c.escape_default()),
                _ if self == Self::Markdown && "\\`*_[]<>|~&$".contains(c) && !in_word => {
                    shown.extend(['\\', c])
                }
                _ => shown.push(c),
            }
        }
        shown
    }
}

#[derive(Debug, Clone, Default)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

impl Table {
    /// `columns` are separated by commas.
    pub fn new(columns: &str) -> Self {
        Self {
            columns: columns
                .split(',')
                .map(|name| name.trim().to_owned())
                .collect(),
            rows: Vec::new(),
        }
    }

    /// These fields of each row. One that a row lacks is null.
    pub fn of<T: Serialize>(columns: &str, rows: impl IntoIterator<Item = T>) -> Self {
        let mut table = Self::new(columns);
        for row in rows {
            let fields = serde_json::to_value(row).expect("rows are made of plain data");
            table.rows.push(
                table
                    .columns
                    .iter()
                    .map(|name| fields[name].clone())
                    .collect(),
            );
        }
        table
    }

    /// Every field of rows that all have the same ones.
    pub fn of_all_fields<T: Serialize>(rows: Vec<T>) -> Self {
        let first = serde_json::json!(rows.first());
        let names = first.as_object().into_iter().flat_map(Map::keys);
        let columns: Vec<&str> = names.map(String::as_str).collect();
        Self::of(&columns.join(","), rows)
    }

    /// The rows of tables that have the same columns, one below the other.
    pub fn stacked(tables: impl IntoIterator<Item = Self>) -> Self {
        let stack = |mut above: Self, below: Self| {
            above.rows.extend(below.rows);
            above
        };
        tables.into_iter().reduce(stack).unwrap_or_default()
    }

    pub fn push<V: Into<Value>>(&mut self, row: impl IntoIterator<Item = V>) {
        self.rows.push(row.into_iter().map(Into::into).collect());
    }

    pub fn without_empty_columns(mut self) -> Self {
        for index in (0..self.columns.len()).rev() {
            let is_blank = |row: &Vec<Value>| row[index].is_null() || row[index] == "";
            if !self.rows.is_empty() && self.rows.iter().all(is_blank) {
                self.columns.remove(index);
                for row in &mut self.rows {
                    row.remove(index);
                }
            }
        }
        self
    }

    pub fn write(self, out: &mut dyn Write, format: Format) -> Result<()> {
        let mut writer = RowWriter::new(out, format, self.columns)?;
        self.rows.into_iter().try_for_each(|row| writer.row(row))?;
        writer.finish()
    }
}

struct ColumnLayout {
    width: usize,
    is_numeric: bool,
}

/// Writes rows as they come.
pub struct RowWriter<'a> {
    out: &'a mut dyn Write,
    format: Format,
    columns: Vec<String>,
    waiting: Vec<Vec<Value>>,
    /// It is decided when the heading is written.
    layout: Option<Vec<ColumnLayout>>,
    written: u64,
}

/// A cell for CSV. Text that a spreadsheet would run as a formula gets an apostrophe before it.
fn csv_cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text)
            if text.starts_with(['\t', '\r'])
                || text.trim_start().starts_with(['=', '+', '-', '@']) =>
        {
            format!("'{}", words::printable(text))
        }
        Value::String(text) => words::printable(text),
        other => json_text(other),
    }
}

/// JSON in which the unprintable characters that it allows in a string are escaped too.
fn json_text(value: &Value) -> String {
    let mut text = String::new();
    for c in value.to_string().chars() {
        if words::is_unprintable(c) {
            text += &format!("\\u{:04x}", u32::from(c));
        } else {
            text.push(c);
        }
    }
    text
}

impl<'a> RowWriter<'a> {
    pub fn new(out: &'a mut dyn Write, format: Format, mut columns: Vec<String>) -> Result<Self> {
        if format == Format::Json {
            // A query may name two columns alike, and an object would keep only one.
            for index in 1..columns.len() {
                while columns[..index].contains(&columns[index]) {
                    columns[index].push('_');
                }
            }
        }
        let mut writer = Self {
            out,
            format,
            columns,
            waiting: Vec::new(),
            layout: None,
            written: 0,
        };
        match format {
            Format::Html => bail!("only `report` writes HTML; choose table, markdown, csv or json"),
            Format::Json => write!(writer.out, "[")?,
            Format::Csv => writer.row(writer.heading())?,
            Format::Table | Format::Markdown => {}
        }
        Ok(writer)
    }

    fn heading(&self) -> Vec<Value> {
        self.columns
            .iter()
            .map(|name| name.as_str().into())
            .collect()
    }

    pub fn row(&mut self, row: Vec<Value>) -> Result<()> {
        match self.format {
            Format::Json => {
                let object: Map<String, Value> = self.columns.iter().cloned().zip(row).collect();
                write!(
                    self.out,
                    "{}\n  {}",
                    if self.written > 0 { "," } else { "" },
                    json_text(&Value::Object(object))
                )?;
            }
            Format::Csv => {
                let mut record = csv::WriterBuilder::new()
                    .buffer_capacity(512)
                    .from_writer(Vec::new());
                record.write_record(row.iter().map(csv_cell))?;
                self.out.write_all(&record.into_inner()?)?;
            }
            _ if self.layout.is_some() => self.line(&row)?,
            _ => {
                self.waiting.push(row);
                if self.waiting.len() == ROWS_TO_ALIGN {
                    self.align()?;
                }
            }
        }
        self.written += 1;
        Ok(())
    }

    fn text(&self, value: &Value) -> String {
        match value {
            Value::Null => String::new(),
            Value::String(text) => self.format.literal(text),
            Value::Number(number) if number.is_f64() => {
                words::significant(number.as_f64().unwrap_or_default(), 5)
            }
            other => json_text(other),
        }
    }

    fn line(&mut self, row: &[Value]) -> io::Result<()> {
        let pad = |(value, column): (&Value, &ColumnLayout)| {
            let text = self.text(value);
            let blanks = " ".repeat(column.width.saturating_sub(text.width()));
            if column.is_numeric {
                blanks + &text
            } else {
                text + &blanks
            }
        };
        let cells: Vec<String> = row
            .iter()
            .zip(self.layout.iter().flatten())
            .map(pad)
            .collect();
        match self.format {
            Format::Markdown => writeln!(self.out, "| {} |", cells.join(" | ")),
            _ => writeln!(self.out, "{}", cells.join("  ").trim_end()),
        }
    }

    fn align(&mut self) -> io::Result<()> {
        let heading = self.heading();
        let rows = std::mem::take(&mut self.waiting);
        let column = |index: usize| {
            let width = rows
                .iter()
                .chain([&heading])
                .map(|row| self.text(&row[index]).width())
                .max()
                .unwrap_or(0);
            ColumnLayout {
                width: width.clamp(3, 80),
                is_numeric: rows.iter().any(|row| row[index].is_number()),
            }
        };
        let layout: Vec<ColumnLayout> = (0..heading.len()).map(column).collect();
        let rule: Vec<Value> = layout
            .iter()
            .map(|column| "-".repeat(column.width).into())
            .collect();
        self.layout = Some(layout);
        [heading, rule]
            .iter()
            .chain(&rows)
            .try_for_each(|row| self.line(row))
    }

    pub fn finish(mut self) -> Result<()> {
        match self.format {
            Format::Json => writeln!(self.out, "{}]", if self.written > 0 { "\n" } else { "" })?,
            Format::Table | Format::Markdown if self.layout.is_none() => self.align()?,
            _ => {}
        }
        Ok(self.out.flush()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(format: Format, cell: &str) -> String {
        let mut table = Table::new("name, n");
        let mut out = Vec::new();
        table.push([Value::from(cell), (-1.5).into()]);
        table.write(&mut out, format).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_cell_stays_text() {
        assert_eq!(written(Format::Csv, " =1+1"), "name,n\n' =1+1,-1.5\n");
        assert!(written(Format::Markdown, "a|<b>_c_d").contains(r"| a\|\<b\>\_c_d |"));
        assert!(written(Format::Table, "\u{1b}[2J\nx").contains(r"\u{1b}[2J x"));
    }
}
