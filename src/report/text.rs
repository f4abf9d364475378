//! Views and sections for a terminal or as Markdown, with their caveats as numbered footnotes.

use std::{collections::BTreeSet, io::Write, ops::Range};

use anyhow::Result;
use unicode_width::UnicodeWidthStr;

use super::{
    document::{Cell, Grid, Headline, Note, Section, View},
    table::{Format, Table},
    words::{self, CAVEAT_MARK},
};

/// In a terminal, a sentence is broken to this width, and a wider table of like columns continues
/// below.
const MAX_WIDTH: usize = 100;
const GUTTER: usize = 2;

/// Writes blocks of text with an empty line between them.
pub struct TextWriter<'a> {
    out: &'a mut dyn Write,
    format: Format,
    has_begun: bool,
    /// The caveats that have been marked, in the order of their numbers.
    footnotes: Vec<String>,
    footnotes_written: usize,
}

/// The columns after the first, in ranges that fit beside it.
fn ranges_that_fit(widths: &[usize], room: usize) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = 1;
    let mut used = widths[0];
    for (index, width) in widths.iter().enumerate().skip(1) {
        if used + GUTTER + width > room && index > start {
            ranges.push(start..index);
            start = index;
            used = widths[0];
        }
        used += GUTTER + width;
    }
    ranges.push(start..widths.len());
    ranges
}

impl<'a> TextWriter<'a> {
    pub fn new(out: &'a mut dyn Write, format: Format) -> Self {
        Self {
            out,
            format,
            has_begun: false,
            footnotes: Vec::new(),
            footnotes_written: 0,
        }
    }

    fn begin_block(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_begun, true) {
            writeln!(self.out)?;
        }
        Ok(())
    }

    /// In a terminal, `rule` underlines it.
    fn heading(&mut self, text: &str, markdown: &str, rule: &str) -> Result<()> {
        self.begin_block()?;
        let text = self.format.literal(text);
        match self.format {
            Format::Markdown => writeln!(self.out, "{markdown} {text}")?,
            _ => writeln!(self.out, "{text}\n{}", rule.repeat(text.width()))?,
        }
        Ok(())
    }

    /// One block of paragraphs, each after `bullet`. Nothing is written if all are empty.
    fn paragraphs(&mut self, bullet: &str, texts: &[impl AsRef<str>]) -> Result<()> {
        if texts.iter().all(|text| text.as_ref().is_empty()) {
            return Ok(());
        }
        self.begin_block()?;
        let indent = " ".repeat(bullet.len());
        let options = textwrap::Options::new(MAX_WIDTH)
            .initial_indent(bullet)
            .subsequent_indent(&indent)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .break_words(false);
        for text in texts {
            let text = self.format.literal(text.as_ref());
            match self.format {
                Format::Markdown => writeln!(self.out, "{bullet}{text}")?,
                _ => writeln!(self.out, "{}", textwrap::fill(&text, &options))?,
            }
        }
        Ok(())
    }

    /// The text, followed by the numbers of its caveats' footnotes.
    fn marked(&mut self, text: &str, caveats: &[String]) -> String {
        let mut numbers = BTreeSet::new();
        for caveat in caveats {
            let known = self.footnotes.iter().position(|known| known == caveat);
            numbers.insert(known.unwrap_or(self.footnotes.len()) + 1);
            self.footnotes
                .extend(known.is_none().then(|| caveat.clone()));
        }
        if numbers.is_empty() {
            return text.to_owned();
        }
        let numbers: Vec<String> = numbers.iter().map(usize::to_string).collect();
        format!("{text} {CAVEAT_MARK}{}", numbers.join(","))
    }

    fn note(&mut self, note: &Note) -> String {
        let text = self.marked(&note.text, &note.caveats);
        match note.messages.first() {
            Some(message) => format!("{text} {}", words::brief(message)),
            None => text,
        }
    }

    fn grid(&mut self, grid: &Grid) -> Result<()> {
        let titles: Vec<String> = grid.columns.iter().map(|one| one.title.whole()).collect();
        let mut text = |cell: &Cell| self.marked(&cell.whole(), &cell.caveats);
        let rows = grid.rows.iter();
        let rows: Vec<Vec<String>> = rows
            .map(|row| row.cells.iter().map(&mut text).collect())
            .collect();
        let width = |index: usize| {
            let cells = rows.iter().chain([&titles]).map(|row| row[index].width());
            cells.max().unwrap_or(0)
        };
        let widths: Vec<usize> = (0..titles.len()).map(width).collect();
        let may_continue = self.format == Format::Table && grid.across;
        for range in ranges_that_fit(&widths, if may_continue { MAX_WIDTH } else { usize::MAX }) {
            let part = |row: &[String]| [&row[..1], &row[range.clone()]].concat();
            let mut table = Table {
                columns: part(&titles),
                rows: Vec::new(),
            };
            rows.iter().for_each(|row| table.push(part(row)));
            self.begin_block()?;
            table.write(self.out, self.format)?;
        }
        Ok(())
    }

    /// Under its table come the footnotes that are not yet spelt out, its notes, and `more` notes.
    fn section_with(&mut self, section: &Section, more: &[Note]) -> Result<()> {
        if !section.title.is_empty() {
            self.heading(&section.title, "##", "=")?;
        }
        self.paragraphs("", &[&section.lead])?;
        if let Some(command) = &section.command {
            self.begin_block()?;
            writeln!(self.out, "    {}", Format::Table.literal(command))?;
        }
        section.table.iter().try_for_each(|grid| self.grid(grid))?;
        let notes = section.notes.iter().chain(more);
        let notes: Vec<String> = notes.map(|note| self.note(note)).collect();
        let written = std::mem::replace(&mut self.footnotes_written, self.footnotes.len());
        let new = self.footnotes.iter().zip(1..).skip(written);
        let footnotes = new.map(|(caveat, number)| format!("{CAVEAT_MARK}{number} {caveat}"));
        self.paragraphs("- ", &footnotes.chain(notes).collect::<Vec<_>>())
    }

    pub fn sections(&mut self, sections: &[Section]) -> Result<()> {
        sections
            .iter()
            .try_for_each(|one| self.section_with(one, &[]))
    }

    fn headline(&mut self, headline: &Headline) -> String {
        let leaders = headline
            .contenders
            .iter()
            .filter(|one| one.behind.is_empty());
        let names: Vec<String> = leaders
            .clone()
            .map(|one| {
                self.marked(
                    &format!("{} at {}", one.name.text, one.figure),
                    &one.name.caveats,
                )
            })
            .collect();
        let opening = &headline.opening;
        let mut open = leaders.flat_map(|one| &one.open);
        let doubt = open.find(|open| headline.contenders[open.index].behind.is_empty());
        match (&names[..], doubt) {
            ([best], _) => format!("{opening}: {best}."),
            (_, Some(doubt)) => format!(
                "{opening}: {} to rank {}.",
                doubt.reason,
                words::and(&names)
            ),
            (_, None) => format!(
                "{opening}: a tie between {}, as no gap is clear.",
                words::and(&names)
            ),
        }
    }

    /// A first section with no title is the table of the answer, and the view's notes go under it.
    pub fn view(&mut self, view: &View) -> Result<()> {
        self.footnotes.clear();
        self.footnotes_written = 0;
        self.heading(&view.title, "#", "#")?;
        let mut sentences: Vec<String> =
            view.headline.iter().map(|one| self.headline(one)).collect();
        sentences.extend(view.answer.iter().map(|note| self.note(note)));
        self.paragraphs("- ", &sentences)?;
        self.paragraphs("", &[&view.lead])?;
        let no_table = Section::default();
        let (first, rest) = match view.sections.split_first() {
            Some((first, rest)) if first.title.is_empty() => (first, rest),
            _ => (&no_table, &view.sections[..]),
        };
        self.section_with(first, &view.notes)?;
        self.sections(rest)?;
        self.paragraphs("", &[&view.machine])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_table_loses_no_column() {
        assert_eq!(ranges_that_fit(&[10, 8, 8, 8], 30), [1..3, 3..4]);
        assert_eq!(ranges_that_fit(&[10, 50, 8], 30), [1..2, 2..3]);
    }
}
