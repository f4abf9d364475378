//! The `compare` command that reproduces what a bisection found.

use clap::{Arg, ArgMatches, CommandFactory};

use crate::{
    analysis::finding::Finding,
    cli::{Cli, ignored::is_typed},
    sys::{redact::Redactor, shell},
};

/// The arguments that `bisect` and `compare` both have, but that the command must not repeat.
const NOT_REPEATED: [&str; 8] = [
    "runtime", "nearest", "again", "measure", "format", "home", "db", "host",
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

/// The words for each argument of `compare` that was `typed` for `bisect`, in the order typed.
fn shared_words(typed: &ArgMatches) -> Vec<String> {
    let mut cli = Cli::command();
    cli.build();
    let compare = cli.find_subcommand("compare").expect("it is a verb");
    let is_repeated = |arg: &&Arg| {
        let id = arg.get_id();
        is_typed(typed, id.as_str()) && !NOT_REPEATED.contains(&id.as_str())
    };
    let mut args: Vec<&Arg> = compare.get_arguments().filter(is_repeated).collect();
    args.sort_by_key(|arg| (arg.is_last_set(), typed.index_of(arg.get_id().as_str())));
    args.iter().flat_map(|arg| words_of(arg, typed)).collect()
}

pub fn command(finding: &Finding, typed: &ArgMatches, redactor: Option<&Redactor>) -> String {
    let sides = [&finding.before, &finding.after];
    let mut words = sides.map(|side| side.label()).to_vec();
    let programs = finding.commit.iter().flat_map(|commit| &commit.programs);
    for (side, program) in sides.into_iter().zip(programs) {
        words.push(format!(
            "--local={}@{}={}",
            side.runtime,
            side.version,
            program.display()
        ));
    }
    let measure = finding.whole.measure;
    words.extend((!measure.is_time()).then(|| format!("--measure={measure}")));
    words.extend(shared_words(typed));
    if let Some(mut redactor) = redactor.cloned() {
        redactor.add_folders_of(&words);
        let shown = redactor.command(&words).into_iter();
        words = shown.map(|word| redactor.without_values(&word)).collect();
    }
    format!("wasmdig compare {}", shell::line(&words))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeated(line: &str) -> String {
        let matches = Cli::command().get_matches_from(line.split(' '));
        shared_words(matches.subcommand_matches("bisect").unwrap()).join(" ")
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
