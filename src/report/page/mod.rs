//! A report as one HTML file that needs no network, and its chart as an SVG image.
//!
//! The page holds its views as JSON, from which its script builds what the reader has chosen. The
//! script writes text only as text nodes. A reader with no script gets the terminal's report.

mod chart;
mod data;
pub mod image;
mod labels;
mod pairs;
mod scale;
mod texts;

use std::io::{self, Write};

use anyhow::Result;
use askama::Template;
use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};

pub use self::data::Page;
use super::words;

const STYLE: &str = include_str!("page.css");
const MODULES: [&str; 12] = [
    include_str!("script/dom.js"),
    include_str!("script/state.js"),
    include_str!("script/notes.js"),
    include_str!("script/copies.js"),
    include_str!("script/tables.js"),
    include_str!("script/drawing.js"),
    include_str!("script/charts.js"),
    include_str!("script/tools.js"),
    include_str!("script/controls.js"),
    include_str!("script/ranking.js"),
    include_str!("script/sections.js"),
    include_str!("script/main.js"),
];

/// The modules as one. They import each other only so that linters can check each by itself.
fn script() -> String {
    let lines = MODULES
        .iter()
        .flat_map(|module| module.split_inclusive('\n'));
    lines.filter(|line| !line.starts_with("import ")).collect()
}

/// Writes JSON that cannot end its `<script>`, and in which unprintable characters are spelt out.
struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let text = words::printable(text)
            .replace('\\', r"\\")
            .replace('<', r"\u003c");
        out.write_all(text.as_bytes())
    }

    fn write_char_escape<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        escape: CharEscape,
    ) -> io::Result<()> {
        let control = match escape {
            CharEscape::AsciiControl(byte) => byte,
            CharEscape::Backspace => 0x08,
            CharEscape::FormFeed => 0x0c,
            other => return CompactFormatter.write_char_escape(out, other),
        };
        self.write_string_fragment(out, &char::from(control).to_string())
    }
}

fn inert_json(value: &impl Serialize) -> Result<String> {
    let mut json = Vec::new();
    value.serialize(&mut Serializer::with_formatter(&mut json, Inert))?;
    Ok(String::from_utf8(json)?)
}

#[derive(Template)]
#[template(path = "page.html")]
struct PageTemplate<'a> {
    json: String,
    text: &'a str,
    footnote: String,
    links: &'a [(&'a str, &'a str)],
}

impl Page {
    /// `text` is the report as a terminal shows it. `links` are files beside the page, each with
    /// what it holds.
    pub fn write(
        &self,
        out: &mut dyn Write,
        text: &str,
        footnote: &str,
        links: &[(&str, &str)],
    ) -> Result<()> {
        let page = PageTemplate {
            json: inert_json(self)?,
            text,
            footnote: words::printable(footnote),
            links,
        };
        Ok(page.write_into(out)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_cannot_leave_the_json() {
        let json = inert_json(&"</script><!--\"\\\n\u{1b}\u{8}\u{202e}").unwrap();
        assert!(!json.contains('<'));
        assert_eq!(
            serde_json::from_str::<String>(&json).unwrap(),
            "</script><!--\"\\\n\\u{1b}\\u{8}\\u{202e}"
        );
    }
}
