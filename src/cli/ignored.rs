//! Refusing a flag that the command would otherwise accept and ignore.

use anyhow::{Result, ensure};
use clap::{ArgMatches, parser::ValueSource};

use super::usage::usage;

/// The verbs that neither obtain nor describe a runtime.
const WITHOUT_RUNTIMES: &[&str] = &[
    "report",
    "sql",
    "runs",
    "merge",
    "cache",
    "completions",
    "man",
];

/// A global flag, the verbs for which it means nothing, and what to do in its place. `--home`,
/// `--db`, `--offline` and `--verbose` are not here: a verb with no use for one still obeys it.
const RULES: [(&str, &[&str], &str); 5] = [
    (
        "host",
        &["sql"],
        "choose a host in the query, with WHERE host = 'NAME'",
    ),
    (
        "host",
        &[
            "runs",
            "publish",
            "profile",
            "runtimes",
            "releases",
            "resolve",
            "install",
            "exec",
            "cache",
            "completions",
            "man",
        ],
        "leave it out",
    ),
    ("sources", WITHOUT_RUNTIMES, "leave it out"),
    ("variant", WITHOUT_RUNTIMES, "leave it out"),
    ("format", &["exec", "completions", "man"], "leave it out"),
];

/// Whether the user typed this argument, and did not leave it to its default.
pub fn is_typed(typed: &ArgMatches, id: &str) -> bool {
    typed.ids().any(|known| known == id) && typed.value_source(id) == Some(ValueSource::CommandLine)
}

/// Only what was typed is refused, as a variable such as `WASMDIG_HOST` is set for all verbs.
pub fn check_globals(verb: &str, typed: &ArgMatches) -> Result<()> {
    for (flag, verbs, cure) in RULES {
        ensure!(
            !(verbs.contains(&verb) && is_typed(typed, flag)),
            usage(format!("--{flag} means nothing to `{verb}`; {cure}"))
        );
    }
    Ok(())
}
