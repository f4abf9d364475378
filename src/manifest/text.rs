//! TOML that people write, and errors that point into it.

use std::fmt::Display;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{model::names::nearest, sys::files};

/// The one format of manifests and snapshots so far.
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone)]
pub struct Text {
    /// The file, as errors name it.
    pub label: String,
    pub body: String,
}

fn plain(line: &str) -> String {
    line.replace([' ', '\t'], "").replace('\'', "\"")
}

impl Text {
    pub fn decode(bytes: &[u8], label: String) -> Result<Self> {
        Ok(Self {
            body: files::decode(bytes, &label)?,
            label,
        })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.body).map_err(|error| {
            // A newer file may fail anywhere; its being newer is the cause to name.
            let format = self
                .body
                .parse::<toml::Table>()
                .ok()
                .and_then(|table| u32::try_from(table.get("format")?.as_integer()?).ok());
            format
                .and_then(|format| self.check_format(format).err())
                .unwrap_or_else(|| self.explain(&error))
        })
    }

    pub fn check_format(&self, format: u32) -> Result<()> {
        ensure!(
            format <= FORMAT,
            "{} has format {format}, from a newer wasmdig; this one reads format {FORMAT}, so upgrade it",
            self.label
        );
        ensure!(
            format > 0,
            self.error_at(
                "format",
                format!("there is no format 0; write `format = {FORMAT}`")
            )
        );
        Ok(())
    }

    fn explain(&self, error: &toml::de::Error) -> anyhow::Error {
        let offset = self
            .body
            .floor_char_boundary(error.span().map_or(0, |span| span.start));
        let number = self.body[..offset].split('\n').count();
        let line = self.body.lines().nth(number - 1).unwrap_or_default();
        let mut message = error
            .message()
            .replace("unknown field", "unknown key")
            .replace("missing field", "missing key");
        if message.starts_with("unknown ") {
            // The message quotes the unknown name, and then every valid one.
            let quoted: Vec<&str> = error.message().split('`').skip(1).step_by(2).collect();
            if let Some(guess) = quoted
                .split_first()
                .and_then(|(given, valid)| nearest(given, valid.iter().copied()))
            {
                message = format!("{message}. Did you mean `{guess}`?");
            }
        } else if line.contains(['“', '”', '‘', '’', '\u{a0}', '\u{200b}']) {
            message +=
                ". The line has a curly quote or an invisible space; retype it with plain ones";
        } else if message.starts_with("invalid type: map")
            && self.body[offset..].starts_with(|c: char| c.is_ascii_digit())
        {
            // Serde sees TOML's own dates as maps.
            message = "a date is written in quotes, as \"2025-06-23\"".to_owned();
        }
        anyhow!("{}:{number}: {message}", self.label)
    }

    /// The text from the table `[[name]]` of this index on, with its lines where they were, so that
    /// an error in that table does not point at the same word in an earlier one.
    pub fn onward(&self, name: &str, index: usize) -> Self {
        let heading = format!("[[{name}]]");
        let mut starts = self
            .body
            .lines()
            .enumerate()
            .filter(|(_, line)| plain(line).starts_with(&heading));
        let start = starts.nth(index).map_or(0, |(number, _)| number);
        let lines: Vec<&str> = self
            .body
            .lines()
            .enumerate()
            .map(|(number, line)| if number < start { "" } else { line })
            .collect();
        Self {
            label: self.label.clone(),
            body: lines.join("\n"),
        }
    }

    /// An error on the first line that has `needle` outside a comment, however it is spaced or quoted.
    pub fn error_at(&self, needle: &str, message: impl Display) -> anyhow::Error {
        let needle = plain(needle);
        let line = self
            .body
            .lines()
            .map(plain)
            .position(|line| !line.starts_with('#') && line.contains(&needle));
        anyhow!(
            "{}:{}: {message:#}",
            self.label,
            line.map_or(1, |index| index + 1)
        )
    }
}

/// A regular expression, checked as it is read. `^` and `$` match at every line.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    text: String,
    pub regex: regex_lite::Regex,
}

impl TryFrom<String> for Pattern {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        let regex = regex_lite::RegexBuilder::new(&text)
            .multi_line(true)
            .crlf(true)
            .build();
        Ok(Self {
            regex: regex
                .map_err(|error| anyhow!("`{text}` is not a regular expression: {error}"))?,
            text,
        })
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.text
    }
}

/// A glob in which `*` does not cross a `/`.
pub fn glob(pattern: &str) -> Result<globset::GlobMatcher> {
    Ok(globset::GlobBuilder::new(pattern)
        .literal_separator(true)
        .build()?
        .compile_matcher())
}
