//! A report's views as blocks, for a terminal or as Markdown.

use std::{collections::BTreeSet, ops::Range};

use unicode_width::UnicodeWidthStr;

use super::model::{Entrant, Grid, GridCell, Note, Section, View};
use crate::report::{
    answer,
    table::{Block, Format, Table},
    words::{self, CAVEAT_MARK},
};

/// In a terminal, a table of like columns that is wider than this continues below.
const MAX_WIDTH: usize = 100;
const GUTTER: usize = 2;

/// The caveats of a view, numbered as they come. Each is spelt out once, under the first table
/// that follows its first mark.
#[derive(Default)]
struct Footnotes<'a> {
    all: Vec<&'a str>,
    written: usize,
}

impl<'a> Footnotes<'a> {
    fn marked(&mut self, text: &str, caveats: &'a [String]) -> String {
        let mut numbers = BTreeSet::new();
        for caveat in caveats {
            let known = self.all.iter().position(|known| known == caveat);
            numbers.insert(known.unwrap_or(self.all.len()) + 1);
            self.all.extend(known.is_none().then_some(caveat.as_str()));
        }
        if numbers.is_empty() {
            return text.to_owned();
        }
        let numbers = Vec::from_iter(numbers.iter().map(usize::to_string));
        format!("{text} {CAVEAT_MARK}{}", numbers.join(","))
    }

    fn note(&mut self, note: &'a Note) -> String {
        let text = self.marked(&note.text, &note.caveats);
        match note.messages.first() {
            Some(message) => format!("{text} {}", words::brief(message)),
            None => text,
        }
    }

    /// The notes on the marks since the last call.
    fn take_new(&mut self) -> Vec<String> {
        let new = self
            .all
            .iter()
            .zip(1..)
            .skip(std::mem::replace(&mut self.written, self.all.len()));
        new.map(|(caveat, number)| format!("{CAVEAT_MARK}{number} {caveat}"))
            .collect()
    }
}

fn sentences<'a>(view: &'a View, footnotes: &mut Footnotes<'a>) -> Vec<String> {
    let leader = view.ranking.as_ref().map(|ranking| {
        let leaders = ranking
            .entrants
            .iter()
            .filter(|entrant| entrant.behind.is_empty());
        let names = Vec::from_iter(leaders.map(|Entrant { name, figure, .. }| {
            footnotes.marked(&format!("{} at {figure}", name.text), &name.caveats)
        }));
        format!("{}: {}.", ranking.opening, answer::tie(&names))
    });
    let rest = view.answer.iter().chain(view.steps.first());
    leader
        .into_iter()
        .chain(rest.map(|note| footnotes.note(note)))
        .collect()
}

/// A section's table and all that goes under it, which ends in `more` notes.
fn body<'a>(
    section: &'a Section,
    more: &'a [Note],
    footnotes: &mut Footnotes<'a>,
    format: Format,
) -> Vec<Block> {
    let mut blocks = Vec::from_iter(
        section
            .table
            .iter()
            .flat_map(|grid| tables(grid, footnotes, format)),
    );
    let notes = Vec::from_iter(
        section
            .notes
            .iter()
            .chain(more)
            .map(|note| footnotes.note(note)),
    );
    blocks.push(Block::List([footnotes.take_new(), notes].concat()));
    blocks
}

pub fn blocks(view: &View, format: Format) -> Vec<Block> {
    let no_table = Section::default();
    let (first, rest) = match view.sections.split_first() {
        Some((first, rest)) if first.title.is_empty() => (first, rest),
        _ => (&no_table, &view.sections[..]),
    };
    let footnotes = &mut Footnotes::default();
    let mut blocks = vec![
        Block::Heading(1, view.title.clone()),
        Block::List(sentences(view, footnotes)),
        Block::Text(view.lead.clone()),
    ];
    blocks.extend(body(first, &view.notes, footnotes, format));
    for section in rest {
        blocks.push(Block::Heading(2, section.title.clone()));
        blocks.extend((!section.lead.is_empty()).then(|| Block::Text(section.lead.clone())));
        blocks.extend(body(section, &[], footnotes, format));
    }
    blocks.push(Block::Text(view.machine.clone()));
    blocks
}

/// The columns after the first, in runs that fit beside it.
fn runs_that_fit(widths: &[usize], room: usize) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut start = 1;
    let mut used = widths[0];
    for (index, width) in widths.iter().enumerate().skip(1) {
        if used + GUTTER + width > room && index > start {
            runs.push(start..index);
            start = index;
            used = widths[0];
        }
        used += GUTTER + width;
    }
    runs.push(start..widths.len());
    runs
}

fn tables<'a>(grid: &'a Grid, footnotes: &mut Footnotes<'a>, format: Format) -> Vec<Block> {
    let titles: Vec<String> = grid
        .columns
        .iter()
        .map(|column| column.title.whole())
        .collect();
    let mut text = |cell: &'a GridCell| footnotes.marked(&cell.whole(), &cell.caveats);
    let rows: Vec<Vec<String>> = grid
        .rows
        .iter()
        .map(|row| row.cells.iter().map(&mut text).collect())
        .collect();
    let width = |index: usize| {
        rows.iter()
            .chain([&titles])
            .map(|row| row[index].width())
            .max()
            .unwrap_or(0)
    };
    let room = if format == Format::Table && grid.across {
        MAX_WIDTH
    } else {
        usize::MAX
    };
    let table = |run: Range<usize>| {
        let part = |row: &[String]| [&row[..1], &row[run.clone()]].concat();
        let mut table = Table {
            columns: part(&titles),
            rows: Vec::new(),
        };
        rows.iter().for_each(|row| table.push(part(row)));
        Block::Table(table)
    };
    runs_that_fit(&Vec::from_iter((0..titles.len()).map(width)), room)
        .into_iter()
        .map(table)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_table_loses_no_column() {
        assert_eq!(runs_that_fit(&[10, 8, 8, 8], 30), [1..3, 3..4]);
        assert_eq!(runs_that_fit(&[10, 50, 8], 30), [1..2, 2..3]);
    }
}
