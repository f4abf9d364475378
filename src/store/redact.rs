//! Keeping private values and paths out of the database, and out of what is taken from the rows
//! that earlier releases stored with them. Those rows themselves are never changed.

use std::{path::Path, sync::LazyLock};

use anyhow::{Context, Result};
use regex_lite::Regex;
use rusqlite::types::Value;

use super::{Command, Db};
use crate::{
    model::record::{EngineIdentity, Series},
    sys::redact::{Redactor, input_word, placeholder},
};

/// The key that marks a series' definition whose `arguments` hold nothing private.
const REDACTED: &str = "redacted";
/// The variables that wasmdig gives to every process.
const OWN_VARIABLES: [&str; 4] = ["PATH", "LANG", "HOME", "TMPDIR"];

/// A variable as a shell's user would spell it, unlike a runtime's setting such as `opt-level=2`.
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^[A-Z_][A-Z0-9_]*=").expect("the pattern is valid"));

impl Command {
    /// A redactor that also knows the folders of the files that the command names.
    pub(super) fn with_folders(&self, redactor: &Redactor) -> Redactor {
        let mut redactor = redactor.clone();
        let home = self.environment.get("HOME");
        if let Some((home, _)) = home.and_then(|path| path.split_once("/cache/staging/")) {
            redactor.add_cache(&Path::new(home).join("cache"));
            redactor.add_folder(Path::new(home));
        }
        redactor.add_folders_of(&self.command);
        redactor
    }

    pub(super) fn redacted(&self, redactor: &Redactor) -> Self {
        let variable = |(name, value): (&String, &String)| match name.as_str() {
            "PATH" => (name.clone(), placeholder(name)),
            _ if OWN_VARIABLES.contains(&name.as_str()) => {
                (name.clone(), redactor.word(value, name))
            }
            // A recipe's value may have had a placeholder, and so be known only in part.
            _ => (
                name.clone(),
                redactor.without_values(&redactor.word(value, name)),
            ),
        };
        Self {
            command: redactor.command(&self.command),
            environment: self.environment.iter().map(variable).collect(),
        }
    }

    fn is_redacted(&self) -> bool {
        self.environment.get("PATH") == Some(&placeholder("PATH"))
    }

    /// What is private in a command that an earlier release stored whole. It did not mark a guest's
    /// variables, so whatever has the form of one counts as one.
    fn redactor(&self) -> Redactor {
        if self.is_redacted() {
            return Redactor::default();
        }
        let mut redactor = self.with_folders(&Redactor::default());
        let paths_only = redactor.clone();
        // A path is shortened, and any other value is hidden whole.
        let is_no_path = |word: &String| paths_only.without_paths(word) == *word;
        // A native twin has the guest's variables as its own, and an installed runtime its recipe's.
        let is_installed = self.command.iter().any(|word| word.contains("/installs-v"));
        for (name, value) in &self.environment {
            match (OWN_VARIABLES.contains(&name.as_str()), is_installed) {
                (false, true) if is_no_path(value) => drop(redactor.argument(name, value)),
                (false, false) => drop(redactor.value(name, value)),
                _ => {}
            }
        }
        let mut arguments = Vec::new();
        let mut words = self.command.iter();
        while let Some(word) = words.next() {
            let variable = match word.split_once("env=") {
                Some(("-" | "--", variable)) => Some(variable),
                _ if word == "--env" => words.next().map(String::as_str),
                _ => Some(word.as_str()).filter(|word| VARIABLE.is_match(word)),
            };
            let Some(variable) = variable else {
                arguments.extend(is_no_path(word).then(|| word.clone()));
                continue;
            };
            let apart = || (variable, words.next().map_or("", String::as_str));
            let (name, value) = variable.split_once('=').unwrap_or_else(apart);
            redactor.value(name, value);
        }
        redactor.arguments(&arguments);
        redactor
    }
}

/// An engine's `recipe`, in which a variant is spelt out after the digest.
pub(super) fn recipe(recipe: &str, id: i64, mut redactor: Redactor) -> String {
    let Some((digest, variant)) = recipe.split_once(' ') else {
        return recipe.to_owned();
    };
    match redactor.line(variant) {
        shown if shown == variant || variant.contains(EngineIdentity::ID_MARK) => recipe.to_owned(),
        shown => format!("{digest} {shown}{}{id}", EngineIdentity::ID_MARK),
    }
}

/// How an earlier release described a series' call: variables, a request, arguments and an input.
fn old_arguments(text: &str) -> String {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?:'[^']*'|"[^"]*"|\S)+"#).expect("the pattern is valid"));
    // Variables came first, and unquoted, so nothing tells where their values end.
    let name = text.split_once('=').map(|(name, _)| name);
    if let Some(name) = name.filter(|name| !name.starts_with('-') && !name.contains([' ', '/'])) {
        return format!("{name}={} …", placeholder(name));
    }
    let (call, input) = text.split_at(text.rfind("< ").unwrap_or(text.len()));
    let mut redactor = Redactor::default();
    let words = WORD.find_iter(call).map(|word| word.as_str().to_owned());
    let mut words = words.collect::<Vec<_>>();
    let is_method = |word: &String| word.chars().all(|c| c.is_ascii_uppercase());
    let is_request =
        matches!(&words[..], [method, path] if is_method(method) && path.starts_with('/'));
    if is_request {
        return redactor.request(call);
    }
    words = redactor.arguments(&words);
    words.extend(input.strip_prefix("< ").map(input_word));
    words.join(" ")
}

pub(super) fn definition_of(series: &Series) -> Result<String> {
    let mut definition = serde_json::to_value(series)?;
    definition[REDACTED] = true.into();
    Ok(definition.to_string())
}

pub(super) fn series_of(definition: &str) -> Result<Series> {
    let definition: serde_json::Value = serde_json::from_str(definition)?;
    let is_redacted = definition.get(REDACTED).is_some();
    let mut series: Series = serde_json::from_value(definition)?;
    if !is_redacted {
        series.arguments = series.arguments.as_deref().map(old_arguments);
    }
    Ok(series)
}

impl Db {
    fn command(&self, id: i64) -> Result<Command> {
        let sql = "SELECT command, environment FROM raw_commands WHERE id = ?";
        let (command, environment): (String, String) =
            self.get(sql, [id])?.pop().context("a command is missing")?;
        Ok(Command {
            command: serde_json::from_str(&command)?,
            environment: serde_json::from_str(&environment)?,
        })
    }

    /// A stored message, less whatever is private in the command of its process.
    pub(super) fn public_message(&self, message: &str, command: Option<i64>) -> Result<String> {
        let command = command.map(|id| self.command(id)).transpose()?;
        let redactor = command.as_ref().map(Command::redactor);
        Ok(redactor.unwrap_or_default().text(message))
    }

    /// Takes what is private out of one of its rows that is on its way to another database.
    pub(super) fn redact_row(
        &self,
        table: &str,
        columns: &[&str],
        row: &mut [Value],
    ) -> Result<()> {
        let place = |name| columns.iter().position(|column| *column == name);
        let integer = |name| match row[place(name)?] {
            Value::Integer(number) => Some(number),
            _ => None,
        };
        let text = |name| match &row[place(name)?] {
            Value::Text(text) => Some(text.as_str()),
            _ => None,
        };
        let mut changes: Vec<(&str, Option<String>)> = Vec::new();
        match (table, integer("id")) {
            ("raw_series", _) => {
                let series = self.series(text("series").unwrap_or_default())?;
                changes.push(("definition", Some(definition_of(&series)?)));
                changes.push(("arguments", series.arguments));
            }
            ("raw_commands", Some(id)) => {
                let command = self.command(id)?;
                if command.is_redacted() {
                    return Ok(());
                }
                let shown = command.redacted(&command.redactor());
                changes.push(("command", Some(serde_json::to_string(&shown.command)?)));
                let environment = serde_json::to_string(&shown.environment)?;
                changes.push(("environment", Some(environment)));
            }
            ("raw_engines", Some(id)) => {
                let shown = text("recipe").map(|text| recipe(text, id, Redactor::default()));
                changes.push(("recipe", shown));
            }
            _ => {}
        }
        for column in ["message", "warnings", "reason"] {
            if let Some(message) = text(column) {
                let shown = self.public_message(message, integer("command"))?;
                changes.push((column, Some(shown)));
            }
        }
        for (column, shown) in changes {
            row[place(column).context("a column is missing")?] = shown.into();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_series_keeps_what_is_surely_plain() {
        for (stored, shown) in [
            ("A=Bearer x B=2 --size 3", "A=<A> …"),
            (
                "f(1, 2.5) --size 3 < /home/a b/in",
                "f(1, 2.5) --size 3 < in",
            ),
            ("--token x '/home/a b/c d'", "--token <token> <arg3>"),
            ("GET /a?id=7&key=x", "GET /a?id=7&key=<key>"),
        ] {
            assert_eq!(old_arguments(stored), shown);
        }
    }

    #[test]
    fn an_old_command_loses_a_variable_in_each_runtimes_form() {
        for (stored, shown) in [
            ("--env A=word m", "--env A=<A> m"),
            ("--env=A=word", "--env=A=<A>"),
            ("-env=A=1 -O opt-level=2", "-env=A=<A> -O opt-level=2"),
            ("--env A 'two words' m", "--env A <A> m"),
            (
                "'/home/a b/c/run' -O 2 --key word",
                "…/run -O 2 --key <key>",
            ),
        ] {
            let command = Command {
                command: shlex::split(stored).unwrap(),
                environment: [("B".to_owned(), "x".to_owned())].into(),
            };
            let redacted = command.redacted(&command.redactor());
            assert_eq!(redacted.command.join(" "), shown);
            assert_eq!(redacted.environment["B"], "<B>");
        }
    }
}
