//! The private values in a runtime's files: those of a variant, and those of a recipe's `env`.

use anyhow::Result;
use toml::{Table, Value};

use super::variant::Definition;
use crate::{
    manifest::ManifestFiles,
    sys::{redact::Redactor, shell},
};

/// A place where a private value may be.
pub enum Setting<'a> {
    Variable { name: &'a str, value: &'a str },
    Variant(&'a [String]),
}

/// Gives the words that take a setting's place, of which a variable has one.
type Change<'a> = dyn FnMut(Setting) -> Result<Vec<String>> + 'a;

fn change_variant(text: &mut String, change: &mut Change) -> Result<()> {
    let words = shlex::split(text).unwrap_or_default();
    let changed = change(Setting::Variant(&words))?;
    if changed != words {
        *text = shell::line(&changed);
    }
    Ok(())
}

/// The texts in a table's inner table `key`, with their names.
fn texts<'a>(
    table: &'a mut Table,
    key: &str,
) -> impl Iterator<Item = (&'a String, &'a mut String)> + use<'a> {
    let entries = table.get_mut(key).and_then(Value::as_table_mut);
    entries
        .into_iter()
        .flatten()
        .filter_map(|entry| match entry {
            (name, Value::String(text)) => Some((name, text)),
            _ => None,
        })
}

/// The file at `path` under `manifests/`, with each setting changed. If none changes, it keeps its
/// layout and comments.
pub fn with_settings(path: &str, text: &str, change: &mut Change) -> Result<String> {
    let mut text = text.to_owned();
    if path.starts_with(Definition::FOLDER) {
        change_variant(&mut text, change)?;
    }
    // A manifest that does not parse gets its error when it is loaded.
    let manifest = path.starts_with("runtimes/").then(|| text.parse::<Table>());
    let Some(Ok(original)) = manifest else {
        return Ok(text);
    };
    let mut manifest = original.clone();
    for (_, variant) in texts(&mut manifest, "variants") {
        change_variant(variant, change)?;
    }
    let recipes = manifest.get_mut("recipe").and_then(Value::as_array_mut);
    for recipe in recipes
        .into_iter()
        .flatten()
        .filter_map(Value::as_table_mut)
    {
        for (name, value) in texts(recipe, "env") {
            *value = change(Setting::Variable { name, value })?.concat();
        }
    }
    if manifest == original {
        return Ok(text);
    }
    Ok(toml::to_string(&manifest)?)
}

/// The file with a name in place of each private value, which `redactor` learns.
pub fn redacted(
    library: &ManifestFiles,
    path: &str,
    text: &str,
    redactor: &mut Redactor,
) -> Result<String> {
    if library.shipped(path).is_some_and(|own| own.body == text) {
        return Ok(text.to_owned());
    }
    with_settings(path, text, &mut |setting| {
        Ok(match setting {
            Setting::Variable { name, value } => vec![redactor.argument(name, value)],
            Setting::Variant(words) => redactor.arguments(words),
        })
    })
}
