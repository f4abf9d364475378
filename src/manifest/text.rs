//! TOML that people write, and errors that point into it.

use std::{collections::BTreeMap, fmt::Display, path::Path};

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use toml::{
    Spanned,
    de::{DeTable, DeValue, ValueDeserializer},
};

use crate::{
    model::{
        date::{self, Date},
        names::suggestion,
    },
    sys::files,
};

/// The one format of manifests and snapshots so far.
pub const FORMAT: u32 = 1;

/// What a word processor or a web page puts in the place of plain quotes and spaces.
const LOOKALIKES: [char; 6] = ['“', '”', '‘', '’', '\u{a0}', '\u{200b}'];

#[derive(Debug, Clone)]
pub struct Text {
    /// The file, as errors name it.
    pub label: String,
    pub body: String,
    /// The table from which errors look for what they are about: an array's name, and an index.
    scope: Option<(&'static str, usize)>,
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

/// Turns TOML's own dates into strings, so that a date may be written with or without quotes. A
/// value whose offset is among `days` becomes that day.
fn spell_dates(value: &mut Spanned<DeValue>, days: &BTreeMap<usize, Date>) {
    let day = days.get(&value.span().start);
    match value.get_mut() {
        DeValue::String(text) => {
            if let Some(day) = day {
                *text = day.to_string().into();
            }
        }
        DeValue::Datetime(moment) => {
            let text = moment.to_string();
            let day = date::day_of_moment(&text).map_or(text, |day| day.to_string());
            *value.get_mut() = DeValue::String(day.into());
        }
        DeValue::Array(items) => items.iter_mut().for_each(|item| spell_dates(item, days)),
        DeValue::Table(table) => table
            .iter_mut()
            .for_each(|(_, item)| spell_dates(item, days)),
        _ => {}
    }
}

fn stated_format(document: &DeValue) -> Option<u32> {
    let format = document.get("format")?.get_ref().as_integer()?;
    format.as_str().parse().ok()
}

/// What to add to the parser's `message` about `line`, if the mistake is a common one.
fn advice(message: &str, line: &str) -> String {
    if message.starts_with("unknown ") {
        // The message quotes the unknown name, and then every valid one.
        let mut quoted = message.split('`').skip(1).step_by(2);
        return suggestion(quoted.next().unwrap_or_default(), quoted);
    }
    let is_quoted_scalar = message
        .strip_prefix("invalid type: string \"")
        .and_then(|rest| rest.split_once("\", expected "))
        .filter(|(_, expected)| !["a sequence", "a map"].contains(expected))
        .is_some_and(|(text, _)| text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok());
    let advice = if line.contains(LOOKALIKES) {
        ". The line has a curly quote or an invisible space; retype it with plain ones"
    } else if line.starts_with("```") {
        ". The line is a Markdown fence; delete it and the one that closes it"
    } else if is_quoted_scalar {
        ". Write it without quotes"
    } else {
        ""
    };
    advice.to_owned()
}

impl Text {
    pub fn new(label: String, body: String) -> Self {
        Self {
            label,
            body,
            scope: None,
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
        ensure!(
            !self.body.trim().is_empty(),
            self.error_on_line(1, "the file is empty")
        );
        // Only `T` knows which strings are dates, so each one that it refuses is spelt afresh.
        let mut days = BTreeMap::new();
        loop {
            let mut document = self.document().map_err(|error| self.explain(&error))?;
            // A newer file may fail anywhere, so its being newer is the cause to name.
            if let Some(format) = stated_format(document.get_ref()) {
                self.check_format(format)?;
            }
            spell_dates(&mut document, &days);
            let error = match T::deserialize(ValueDeserializer::from(document)) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let (offset, text) = self
                .refused_date(&error)
                .ok_or_else(|| self.explain(&error))?;
            let line = self.line_number(offset);
            let day = date::parse_day(&text).map_err(|error| self.error_on_line(line, error))?;
            // A date that is refused twice is a key, and keys are left as they are.
            ensure!(
                days.insert(offset, day).is_none(),
                self.error_on_line(line, format!("write the date `{text}` as {day}"))
            );
        }
    }

    /// The offset and text of the string that `error` is about, if it failed to be read as a date.
    fn refused_date(&self, error: &toml::de::Error) -> Option<(usize, String)> {
        let document = self.document().ok()?;
        let mut words = Vec::new();
        collect_words(&document, &mut words);
        let start = error.span()?.start;
        let (_, text) = words.into_iter().find(|(offset, _)| *offset == start)?;
        let as_date = text.parse::<Date>().err()?;
        (as_date.to_string() == error.message()).then(|| (start, text.to_owned()))
    }

    /// The file's values whatever its format, with each date as a string.
    pub fn values(&self) -> Result<toml::Table> {
        let mut document = self.document()?;
        spell_dates(&mut document, &BTreeMap::new());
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
        let message = error
            .message()
            .replace("unknown field", "unknown key")
            .replace("unknown variant", "unknown value")
            .replace("missing field", "missing key");
        let advice = advice(&message, line);
        self.error_on_line(number, message + &advice)
    }

    /// The same text, with errors looking from the table `[[name]]` of this index onward. An error
    /// in that table then does not point at the same word in an earlier one.
    pub fn onward(&self, array: &'static str, index: usize) -> Self {
        Self {
            scope: Some((array, index)),
            ..self.clone()
        }
    }

    /// The offset of the table that [`Text::onward`] chose. Finding it means parsing the file again,
    /// so it is left until there is an error.
    fn scope_start(&self) -> usize {
        let table_start = |(array, index): (&str, usize)| {
            let document = self.document().ok()?;
            Some(
                document
                    .get_ref()
                    .get(array)?
                    .get_ref()
                    .get(index)?
                    .span()
                    .start,
            )
        };
        self.scope.and_then(table_start).unwrap_or(0)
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
        let start = self.scope_start();
        words.retain(|(offset, text)| *offset >= start && text.contains(word));
        let best = words
            .into_iter()
            .min_by_key(|(offset, text)| (*text != word, *offset));
        let offset = best.map_or(start, |(offset, _)| offset);
        self.error_on_line(self.line_number(offset), message)
    }

    /// An error at the heading of the table that [`Text::onward`] chose.
    pub fn error_here(&self, message: impl Display) -> anyhow::Error {
        self.error_on_line(self.line_number(self.scope_start()), message)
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
    /// The names of the groups that catch what a printed time is called, and its unit.
    pub const NAME: &str = "name";
    pub const UNIT: &str = "unit";

    pub fn has_group(&self) -> bool {
        self.regex.captures_len() > 1
    }

    fn group(&self, name: &str) -> Option<usize> {
        self.regex.capture_names().position(|own| own == Some(name))
    }

    pub fn catches_name(&self) -> bool {
        self.group(Self::NAME).is_some()
    }

    pub fn catches_unit(&self) -> bool {
        self.group(Self::UNIT).is_some()
    }

    /// The group that a time is read from: `time`, or else the first that has no other job.
    pub fn time_group(&self) -> Option<usize> {
        let taken = [Self::NAME, Self::UNIT].map(|name| self.group(name));
        let mut groups = 1..self.regex.captures_len();
        self.group("time")
            .or_else(|| groups.find(|group| !taken.contains(&Some(*group))))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, Deserialize)]
    #[serde(default)]
    struct Keys {
        days: Vec<Date>,
        by_day: BTreeMap<Date, u32>,
        note: String,
        rounds: u32,
    }

    fn parse(body: &str) -> Result<Keys> {
        Text::new("file".to_owned(), body.to_owned()).parse()
    }

    #[test]
    fn a_date_may_have_any_spelling_with_one_meaning_and_other_strings_stay_as_they_are() {
        let keys = parse(
            "note = '23.06.2025'\n\
             days = [2025-06-23, '23.06.2025', '2025-06-23T12:00:00Z', 'June 23, 2025']",
        )
        .unwrap();
        assert_eq!(keys.days, [Date::constant(2025, 6, 23); 4]);
        assert_eq!(keys.note, "23.06.2025");
    }

    #[test]
    fn a_common_mistake_is_named_with_its_line_and_its_cure() {
        for (line, message) in [
            (
                "days = ['03/04/2025']",
                "the date `03/04/2025` is ambiguous",
            ),
            ("days = ['2025-06']", "`2025-06` is more than one day"),
            ("days = ['today']", "`today` is not a date; write it as"),
            (
                "by_day = { '2025/6/23' = 1 }",
                "write the date `2025/6/23` as 2025-06-23",
            ),
            ("rounds = '3'", "Write it without quotes"),
            ("```toml", "a Markdown fence"),
        ] {
            let error = parse(&format!("\n{line}")).unwrap_err().to_string();
            assert!(
                error.starts_with("file:2: ") && error.contains(message),
                "{error}"
            );
        }
        assert_eq!(
            parse("\n").unwrap_err().to_string(),
            "file:1: the file is empty"
        );
    }
}
