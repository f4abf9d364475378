//! TOML that people write, and errors that point into it.

use std::{fmt::Display, path::Path};

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use toml::{
    Spanned,
    de::{DeTable, DeValue, ValueDeserializer},
};

use crate::{
    model::{date, names::suggestion},
    sys::files,
};

/// The one format of manifests and snapshots so far.
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone)]
pub struct Text {
    /// The file, as errors name it.
    pub label: String,
    pub body: String,
    /// The offset from which errors look for the key or value that they are about.
    scope_start: usize,
}

/// Collects each key, string and empty array under `value`, with its offset in the file.
fn collect_words<'a>(value: &'a Spanned<DeValue>, words: &mut Vec<(usize, &'a str)>) {
    match value.get_ref() {
        DeValue::String(text) => words.push((value.span().start, text)),
        DeValue::Array(items) if items.is_empty() => words.push((value.span().start, "[]")),
        DeValue::Array(items) => items.iter().for_each(|item| collect_words(item, words)),
        DeValue::Table(table) => {
            for (key, value) in table {
                words.push((key.span().start, key.get_ref()));
                collect_words(value, words);
            }
        }
        _ => {}
    }
}

/// Turns TOML's own dates into strings, so that a date may be written with or without quotes.
fn quote_dates(value: &mut DeValue) {
    match value {
        DeValue::Datetime(moment) => {
            let text = moment.to_string();
            let day = date::day_of_moment(&text).map_or(text, |day| day.to_string());
            *value = DeValue::String(day.into());
        }
        DeValue::Array(items) => items
            .iter_mut()
            .for_each(|item| quote_dates(item.get_mut())),
        DeValue::Table(table) => table
            .iter_mut()
            .for_each(|(_, item)| quote_dates(item.get_mut())),
        _ => {}
    }
}

impl Text {
    pub fn new(label: String, body: String) -> Self {
        Self {
            label,
            body,
            scope_start: 0,
        }
    }

    pub fn decode(bytes: &[u8], label: String) -> Result<Self> {
        let body = files::decode(bytes, &label)?;
        Ok(Self::new(label, body))
    }

    pub fn read(path: &Path, max_mib: u64) -> Result<Self> {
        let bytes = files::read_limited(path, max_mib)?;
        Self::decode(&bytes, path.display().to_string())
    }

    fn document(&self) -> Result<Spanned<DeValue<'_>>, toml::de::Error> {
        let table = DeTable::parse(&self.body)?;
        Ok(Spanned::new(
            table.span(),
            DeValue::Table(table.into_inner()),
        ))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let mut document = self.document().map_err(|error| self.explain(&error))?;
        quote_dates(document.get_mut());
        // A newer file may fail anywhere, so its being newer is the cause to name.
        let format = document
            .get_ref()
            .get("format")
            .and_then(|format| format.get_ref().as_integer());
        if let Some(format) = format.and_then(|format| format.as_str().parse().ok()) {
            self.check_format(format)?;
        }
        T::deserialize(ValueDeserializer::from(document)).map_err(|error| self.explain(&error))
    }

    /// The file's values whatever its format, with each date as a string.
    pub fn values(&self) -> Result<toml::Table> {
        let mut document = self.document()?;
        quote_dates(document.get_mut());
        Ok(toml::Table::deserialize(ValueDeserializer::from(document))?)
    }

    fn line_number(&self, offset: usize) -> usize {
        self.body[..self.body.floor_char_boundary(offset)]
            .split('\n')
            .count()
    }

    pub fn check_format(&self, format: u32) -> Result<()> {
        ensure!(
            format <= FORMAT,
            "{} has format {format}, from a newer wasmdig; this one reads format {FORMAT}, so \
             upgrade it",
            self.label
        );
        let message = format!("there is no format 0; write `format = {FORMAT}`");
        self.require(format > 0, "format", message)
    }

    fn explain(&self, error: &toml::de::Error) -> anyhow::Error {
        let number = self.line_number(error.span().map_or(0, |span| span.start));
        let line = self.body.lines().nth(number - 1).unwrap_or_default();
        let mut message = error
            .message()
            .replace("unknown field", "unknown key")
            .replace("missing field", "missing key");
        if message.starts_with("unknown ") {
            // The message quotes the unknown name, and then every valid one.
            let quoted: Vec<&str> = error.message().split('`').skip(1).step_by(2).collect();
            if let Some((given, valid)) = quoted.split_first() {
                message += &suggestion(given, valid.iter().copied());
            }
        } else if line.contains(['“', '”', '‘', '’', '\u{a0}', '\u{200b}']) {
            message +=
                ". The line has a curly quote or an invisible space; retype it with plain ones";
        }
        anyhow!("{}:{number}: {message}", self.label)
    }

    /// The same text, with errors looking from the table `[[name]]` of this index onward. An error
    /// in that table then does not point at the same word in an earlier one.
    pub fn onward(&self, name: &str, index: usize) -> Self {
        let table_start = |document: Spanned<DeValue>| {
            let tables = document.get_ref().get(name)?;
            Some(tables.get_ref().get(index)?.span().start)
        };
        Self {
            scope_start: self.document().ok().and_then(table_start).unwrap_or(0),
            ..self.clone()
        }
    }

    /// Fails with `message` at `word`, as [`Text::error_at`] finds it, unless the condition holds.
    pub fn require(&self, holds: bool, word: &str, message: impl Display) -> Result<()> {
        ensure!(holds, self.error_at(word, message));
        Ok(())
    }

    /// An error on the line of the first key or string that is `word`, or failing that contains it.
    /// The word `[]` stands for an empty array.
    pub fn error_at(&self, word: &str, message: impl Display) -> anyhow::Error {
        let document = self.document().ok();
        let mut words = Vec::new();
        if let Some(document) = &document {
            collect_words(document, &mut words);
        }
        words.retain(|(offset, text)| *offset >= self.scope_start && text.contains(word));
        let best = words
            .into_iter()
            .min_by_key(|(offset, text)| (*text != word, *offset));
        let offset = best.map_or(self.scope_start, |(offset, _)| offset);
        self.error_on_line(self.line_number(offset), message)
    }

    /// An error at the heading of the table that [`Text::onward`] chose.
    pub fn error_here(&self, message: impl Display) -> anyhow::Error {
        self.error_on_line(self.line_number(self.scope_start), message)
    }

    pub fn error_on_line(&self, number: usize, message: impl Display) -> anyhow::Error {
        anyhow!("{}:{number}: {message:#}", self.label)
    }
}

/// A regular expression, checked as it is read. `^` and `$` match at every line.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    text: String,
    pub regex: regex_lite::Regex,
}

impl Pattern {
    /// Whether it has a group in brackets, which is where a time is read from.
    pub fn has_group(&self) -> bool {
        self.regex.captures_len() > 1
    }
}

impl TryFrom<String> for Pattern {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        let regex = regex_lite::RegexBuilder::new(&text)
            .multi_line(true)
            .crlf(true)
            .build()
            .map_err(|error| anyhow!("`{text}` is not a regular expression: {error}"))?;
        Ok(Self { text, regex })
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
