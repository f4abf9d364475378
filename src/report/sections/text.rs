//! A report's chapters as blocks, for a terminal or as Markdown.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::model::{Body, Chapter, Grid, Layout, Note, Panel};
use crate::report::{
    table::{Block, Format, Table},
    words,
};

/// In a terminal, a table of like columns that is wider than this continues below.
const MAX_WIDTH: usize = 132;
const GUTTER: usize = 2;

pub fn blocks(chapters: &[Chapter], format: Format) -> Vec<Block> {
    let mut blocks = Vec::new();
    for chapter in chapters {
        blocks.extend([
            Block::Heading(1, chapter.title.clone()),
            Block::Text(chapter.lead.clone()),
        ]);
        for section in &chapter.sections {
            let body: Vec<Block> = section
                .panels
                .iter()
                .filter(|panel| panel.in_text)
                .flat_map(|panel| panel_blocks(panel, format))
                .collect();
            if !body.is_empty() {
                blocks.push(Block::Heading(2, section.title.clone()));
                if !section.lead.is_empty() {
                    blocks.push(Block::Text(section.lead.clone()));
                }
                blocks.extend(body);
            }
        }
    }
    blocks
}

fn panel_blocks(panel: &Panel, format: Format) -> Vec<Block> {
    let mut blocks = match &panel.body {
        Body::Text(text) => vec![Block::Text(text.clone())],
        Body::Verdicts(notes) | Body::Notes(notes) => {
            vec![Block::List(notes.iter().map(note).collect())]
        }
        Body::Grid(grid) => tables(grid, format),
        Body::Curves(_) | Body::Dots(_) => return Vec::new(),
    };
    if !panel.title.is_empty() {
        blocks.insert(0, Block::Heading(3, panel.title.clone()));
    }
    blocks
}

fn note(note: &Note) -> String {
    let message = note
        .messages
        .first()
        .map(|message| format!(" {}", words::brief(message)))
        .unwrap_or_default();
    format!("{}: {}{message}", note.lead, note.text)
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

fn tables(grid: &Grid, format: Format) -> Vec<Block> {
    let titles: Vec<String> = grid
        .columns
        .iter()
        .map(|column| column.title.whole())
        .collect();
    let rows: Vec<Vec<String>> = grid
        .rows
        .iter()
        .map(|row| row.cells.iter().map(|cell| cell.whole()).collect())
        .collect();
    let width = |index: usize| {
        rows.iter()
            .chain([&titles])
            .map(|row| row[index].width())
            .max()
            .unwrap_or(0)
    };
    let room = if format == Format::Table && grid.layout != Layout::Fields {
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
