//! The commands that take up a result again, made from what the user typed.

use clap::{Arg, ArgMatches, CommandFactory};

use super::{Cli, app::App, ignored::is_typed};
use crate::{
    analysis::{comparison::Comparison, explanation::benchmark_of},
    runtime::supplier::Supplier,
    suite::workload::Workload,
    sys::{
        redact::{Redactor, has_private_path},
        shell,
    },
};

/// The arguments that a command must not repeat, as it names its sides itself, or as they concern
/// only the user's machine or this one run.
const NOT_REPEATED: [&str; 14] = [
    "a", "b", "more", "runtime", "as_of", "nearest", "again", "measure", "format", "home", "db",
    "host", "output", "function",
];

/// The words that give an argument its `typed` values.
fn words_of(arg: &Arg, typed: &ArgMatches) -> Vec<String> {
    let occurrences = typed.get_raw_occurrences(arg.get_id().as_str());
    let mut words = Vec::new();
    for values in occurrences.into_iter().flatten() {
        let values: Vec<String> = values
            .map(|value| value.to_string_lossy().into_owned())
            .collect();
        let list = values.join(",");
        match arg.get_long() {
            None => words.extend(["--".to_owned()].into_iter().chain(values)),
            Some(flag) if !arg.get_action().takes_values() => words.push(format!("--{flag}")),
            Some(flag) if list.starts_with('-') => words.push(format!("--{flag}={list}")),
            Some(flag) => words.extend([format!("--{flag}"), list]),
        }
    }
    words
}

/// What takes the private values and paths out of a command for this workload.
pub fn redactor(supplier: &Supplier, workload: &Workload) -> Redactor {
    let runtimes = supplier.catalog.runtimes.iter();
    let variants = runtimes.flat_map(|one| one.variants.values());
    supplier.workspace.with_folders(workload.redactor(variants))
}

/// Makes commands for other verbs.
pub struct Repeat<'a> {
    typed: &'a ArgMatches,
    /// Given if the commands are to be published.
    redactor: Option<&'a Redactor>,
    /// More arguments that are not to be repeated.
    pub without: Vec<&'static str>,
}

/// A word that may name a path outside the working folder, with only the last part of that path.
fn without_folders(word: String) -> String {
    let (head, path) = word.split_at(word.rfind('=').map_or(0, |sign| sign + 1));
    match path.trim_end_matches('/').rsplit_once('/') {
        Some((_, last)) if has_private_path(path) => format!("{head}…/{last}"),
        _ => word,
    }
}

impl<'a> Repeat<'a> {
    pub fn new(app: &'a App, redactor: Option<&'a Redactor>) -> Self {
        Self {
            typed: &app.typed,
            redactor,
            without: Vec::new(),
        }
    }

    /// The words for each argument of `verb` that was typed, in the order typed.
    fn shared_words(&self, verb: &str) -> Vec<String> {
        let mut cli = Cli::command();
        cli.build();
        let verb = cli.find_subcommand(verb).expect("it is a verb");
        let is_repeated = |arg: &&Arg| {
            let id = arg.get_id().as_str();
            is_typed(self.typed, id) && !NOT_REPEATED.contains(&id) && !self.without.contains(&id)
        };
        let mut args: Vec<&Arg> = verb.get_arguments().filter(is_repeated).collect();
        args.sort_by_key(|arg| {
            (
                arg.is_last_set(),
                self.typed.index_of(arg.get_id().as_str()),
            )
        });
        let words = args.iter().flat_map(|arg| words_of(arg, self.typed));
        words.collect()
    }

    /// The verb with its own `words`, and then with what was typed.
    pub fn command(&self, verb: &str, mut words: Vec<String>) -> String {
        words.extend(self.shared_words(verb));
        if let Some(mut redactor) = self.redactor.cloned() {
            redactor.add_folders_of(&words);
            let shown = redactor.command(&words).into_iter();
            let shown = shown.map(|word| without_folders(redactor.without_values(&word)));
            words = shown.collect();
        }
        format!("wasmdig {verb} {}", shell::line(&words))
    }

    /// The `explain` of the benchmark that changed most. `words` name the sides with their feature
    /// sets, unless those are the workload's own.
    pub fn explain(mut self, mut words: Vec<String>, comparison: &Comparison) -> String {
        let [(_, a), (_, b)] = &comparison.sides;
        self.without.extend((a != b).then_some("features"));
        if let Some(detail) = benchmark_of(comparison).filter(|_| comparison.details.len() > 1) {
            self.without.push("bench");
            words.push(format!("--bench={}", detail.benchmark));
        }
        self.command("explain", words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeated(line: &str) -> String {
        let matches = Cli::command().get_matches_from(line.split(' '));
        let repeat = Repeat {
            typed: matches.subcommand_matches("bisect").unwrap(),
            redactor: None,
            without: Vec::new(),
        };
        repeat.shared_words("compare").join(" ")
    }

    #[test]
    fn only_what_compare_needs_is_repeated() {
        assert_eq!(
            repeated(
                "wasmdig --db x bisect node --from=1 --rounds=4 --nearest --bench node --bench bisect --quick --sources package,repack"
            ),
            "--rounds 4 --bench node --bench bisect --quick --sources package,repack"
        );
        assert_eq!(
            repeated(
                "wasmdig --offline bisect node --from 1 --git . --build make --program p --module=-a.wasm -- --to x"
            ),
            "--offline --module=-a.wasm -- --to x"
        );
    }
}
