//! Placeholders in arguments. A value is put in once and never read again, so it stays text.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::text::Text;
use crate::model::names::unknown;

/// The placeholders that stand for several arguments.
const LISTS: &[&str] = &["flags", "variant", "dirs", "vars", "args", "sources"];

enum Piece<'a> {
    Literal(&'a str),
    Name(&'a str),
}

fn pieces(template: &str) -> Result<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    let mut rest = template;
    while let Some(at) = rest.find(['{', '}']) {
        pieces.push(Piece::Literal(&rest[..at]));
        rest = &rest[at..];
        if rest.starts_with("{{") || rest.starts_with("}}") {
            pieces.push(Piece::Literal(&rest[..1]));
            rest = &rest[2..];
        } else {
            let split = rest.strip_prefix('{').and_then(|open| open.split_once('}'));
            let (name, after) = split.with_context(|| {
                format!("`{template}` has a lone brace; write it twice to mean the brace itself")
            })?;
            pieces.push(Piece::Name(name));
            rest = after;
        }
    }
    pieces.push(Piece::Literal(rest));
    Ok(pieces)
}

/// The placeholders in a template that has been checked.
pub fn names(template: &str) -> Vec<&str> {
    let name = |piece| match piece {
        Piece::Name(name) => Some(name),
        Piece::Literal(_) => None,
    };
    pieces(template)
        .unwrap_or_default()
        .into_iter()
        .filter_map(name)
        .collect()
}

/// A template that stands for exactly `text`.
pub fn literal(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

/// Refuses any placeholder that is not `allowed`, with its line in `text`.
pub fn check<'a, S: AsRef<str>>(
    text: &Text,
    templates: impl IntoIterator<Item = &'a String>,
    allowed: &[S],
) -> Result<()> {
    for template in templates {
        pieces(template).map_err(|error| text.error_at(template, error))?;
        for name in names(template) {
            ensure!(
                allowed.iter().any(|one| one.as_ref() == name),
                text.error_at(template, unknown("placeholder", name, allowed))
            );
            let is_whole_argument = template.len() == name.len() + 2;
            text.require(
                is_whole_argument || !LISTS.contains(&name),
                template,
                format!("`{{{name}}}` is a list, so it must be a whole argument"),
            )?;
        }
    }
    Ok(())
}

/// The values of placeholders.
#[derive(Debug, Clone, Default)]
pub struct Vars(BTreeMap<String, Vec<String>>);

impl Vars {
    pub fn with(self, name: &str, value: impl Into<String>) -> Self {
        self.with_list(name, vec![value.into()])
    }

    pub fn with_list(mut self, name: &str, values: Vec<String>) -> Self {
        self.0.insert(name.to_owned(), values);
        self
    }

    pub fn expand(&self, template: &str) -> Result<String> {
        let text = |piece| match piece {
            Piece::Literal(text) => Ok(text),
            Piece::Name(name) => self
                .0
                .get(name)
                .and_then(|values| values.first())
                .map(String::as_str)
                .with_context(|| format!("`{{{name}}}` has no value in `{template}`")),
        };
        pieces(template)?.into_iter().map(text).collect()
    }

    pub fn expand_all(&self, templates: &[String]) -> Result<Vec<String>> {
        let mut arguments = Vec::new();
        for template in templates {
            let list = template
                .strip_prefix('{')
                .and_then(|open| open.strip_suffix('}'))
                .filter(|name| LISTS.contains(name));
            match list {
                Some(list) => arguments.extend(self.0.get(list).into_iter().flatten().cloned()),
                None => arguments.push(self.expand(template)?),
            }
        }
        Ok(arguments)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn values_and_literals_stay_text(text in "(\\{|\\}|module|args| |é|'){0,8}") {
            let vars = Vars::default()
                .with("module", text.clone())
                .with_list("args", vec![text.clone(); 2]);
            let templates = ["{module}", "{args}", "{flags}", &literal(&text)].map(str::to_owned);
            prop_assert_eq!(vars.expand_all(&templates).unwrap(), vec![text; 4]);
        }
    }
}
