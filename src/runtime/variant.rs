//! Variants: modes that a user makes by giving flags and variables to one of a runtime's own modes.

use std::{collections::BTreeMap, fmt, str::FromStr};

use anyhow::{Context, Result, bail, ensure};

use super::recipe::Recipe;
use crate::{
    manifest::template,
    model::{feature::FeatureSet, names::unknown, selection::RuntimeSpec},
    sys::shell,
};

/// The place for a variant's flags in a command that has no `{flags}`.
const PLACE: &str = "{variant}";
const FLAGS: &str = "{flags}";

/// What follows the `=` of a definition: `[MODE] [NAME=VALUE]... [FLAG]... [compile: FLAG...]
/// [run: FLAG...]`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Variant {
    /// The mode that it builds on, if that is not the runtime's default.
    pub base: Option<String>,
    env: BTreeMap<String, String>,
    flags: Vec<String>,
    compile_flags: Vec<String>,
    run_flags: Vec<String>,
}

/// The name and value in a word that a shell would take for an assignment.
fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| {
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

impl FromStr for Variant {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(
            !text.contains(['–', '—', '“', '”', '‘', '’', '\u{a0}']),
            "`{text}` has a long dash, a curly quote or an invisible space; retype it with plain \
             ones"
        );
        let words = shlex::split(text.trim())
            .with_context(|| format!("`{text}` has a quote that is never closed"))?;
        let mut words = words.into_iter().peekable();
        let is_mode = |word: &String| !word.starts_with('-') && !word.contains(['=', ':']);
        let mut variant = Self {
            base: words.next_if(is_mode).map(|mode| mode.to_lowercase()),
            ..Self::default()
        };
        while let Some((name, value)) = words.peek().and_then(|word| assignment(word)) {
            variant.env.insert(name.to_owned(), value.to_owned());
            words.next();
        }
        let mut list = &mut variant.flags;
        for word in words {
            match word.as_str() {
                "compile:" => list = &mut variant.compile_flags,
                "run:" => list = &mut variant.run_flags,
                // A runtime would take such a word for the program that it is to run.
                _ if list.is_empty() && !word.starts_with('-') => {
                    bail!("`{word}` is not a flag, since it does not begin with `-`")
                }
                _ => list.push(word),
            }
        }
        ensure!(
            variant.has_flags() || !variant.env.is_empty(),
            "`{text}` holds no flag and no variable; a flag begins with `-`, and a variable is \
             NAME=VALUE"
        );
        Ok(variant)
    }
}

/// The same text for every spelling of one variant.
impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words: Vec<String> = self.base.iter().cloned().collect();
        words.extend(
            self.env
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        );
        words.extend_from_slice(&self.flags);
        for (marker, flags) in [("compile:", &self.compile_flags), ("run:", &self.run_flags)] {
            if !flags.is_empty() {
                words.push(marker.to_owned());
                words.extend_from_slice(flags);
            }
        }
        f.write_str(&shell::line(&words))
    }
}

/// Puts `flags` at the place for them in `commands`, and says whether there was one.
fn insert(commands: &mut [Vec<String>], flags: &[String]) -> bool {
    let has = |word: &str| commands.iter().flatten().any(|other| other == word);
    let Some(place) = [PLACE, FLAGS].into_iter().find(|word| has(word)) else {
        return flags.is_empty();
    };
    for command in commands {
        if let Some(index) = command.iter().position(|word| word == place) {
            command.splice(index + 1..index + 1, flags.iter().cloned());
        }
    }
    true
}

impl Variant {
    fn has_flags(&self) -> bool {
        let lists = [&self.flags, &self.compile_flags, &self.run_flags];
        lists.iter().any(|list| !list.is_empty())
    }

    /// Checks that it can be added under this name to a runtime with these modes.
    pub(super) fn check(&self, name: &str, runtime: &str, modes: &[String]) -> Result<()> {
        let is_plain = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_');
        ensure!(
            !name.is_empty() && name.chars().all(is_plain),
            "the name `{name}` must be made of small letters, digits, `-` and `_`"
        );
        ensure!(
            !modes.iter().any(|mode| mode == name),
            "{runtime} already has a mode `{name}`; choose another name, and begin the flags with \
             `{name}` to build on that mode"
        );
        ensure!(
            FeatureSet::parse_buildable(name).is_err(),
            "`{name}` is a feature set, so it cannot name a mode; choose another name"
        );
        match &self.base {
            Some(base) if !modes.contains(base) => {
                Err(unknown(&format!("mode of {runtime}"), base, modes))
            }
            _ => Ok(()),
        }
    }

    /// Adds itself to a finished recipe. A flag that has no place makes the recipe unsupported, as
    /// its figures would otherwise be those of another mode.
    pub(super) fn apply(&self, recipe: &mut Recipe) {
        let literal = |words: &[String]| {
            words
                .iter()
                .map(|w| template::literal(w))
                .collect::<Vec<_>>()
        };
        let mut for_compiler = literal(&self.compile_flags);
        let mut for_run = literal(&self.run_flags);
        let steps = recipe.prepare.iter().flatten().chain(&recipe.run);
        if steps.flatten().any(|word| word == FLAGS) {
            recipe.flags.extend(literal(&self.flags));
        } else {
            for_compiler.splice(..0, literal(&self.flags));
        }
        let prepare = recipe.prepare.as_deref_mut().unwrap_or_default();
        if prepare.is_empty() {
            for_run.splice(..0, for_compiler.drain(..));
        }
        for (step, commands, flags) in [
            ("prepare", prepare, for_compiler),
            ("run", recipe.run.as_mut_slice(), for_run),
        ] {
            if !insert(commands, &flags) {
                recipe.unsupported.get_or_insert(format!(
                    "its `{step}` command has no `{FLAGS}` or `{PLACE}`, so it cannot be given {}",
                    flags.join(" ")
                ));
            }
        }
        for (name, value) in &self.env {
            recipe.env.insert(name.clone(), template::literal(value));
        }
    }
}

/// Takes `{variant}` out of a finished recipe, so that the mere place is no part of its digest.
pub(super) fn close_places(recipe: &mut Recipe) {
    for command in recipe.prepare.iter_mut().flatten().chain(&mut recipe.run) {
        command.retain(|word| word != PLACE);
    }
}

/// `NAME:MODE=FLAGS`, as `--variant` takes it.
#[derive(Debug, Clone)]
pub struct Definition {
    pub runtime: String,
    pub mode: String,
    pub variant: Variant,
}

impl Definition {
    /// Definitions travel among the manifests' files under this folder, so snapshots pin them too.
    pub const FOLDER: &str = "variants";

    pub fn path(&self) -> String {
        format!("{}/{}/{}", Self::FOLDER, self.runtime, self.mode)
    }
}

impl FromStr for Definition {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let form =
            || format!("`{text}` is not NAME:MODE=FLAGS, such as node:liftoff=--liftoff-only");
        let (head, words) = text.split_once('=').with_context(form)?;
        let spec: RuntimeSpec = head.parse().ok().with_context(form)?;
        let mode = spec.mode.with_context(form)?;
        if let Some(version) = spec.version {
            bail!(
                "a variant is for every version: define it as {0}:{mode}=..., and select it as \
                 {0}@{version}:{mode}",
                spec.name
            );
        }
        // A shell keeps the inner quotes of 'node:x="-a -b"', which are not meant to make one flag.
        let words = match shlex::split(words).as_deref() {
            Some([only]) if words.trim().starts_with(['"', '\'']) => only.clone(),
            _ => words.to_owned(),
        };
        Ok(Self {
            runtime: spec.name,
            mode,
            variant: words.parse()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The `prepare` and `run` commands that a variant makes of these, or why it cannot.
    fn applied(variant: &str, prepare: &[&str], run: &str) -> String {
        let words = |line: &str| line.split(' ').map(str::to_owned).collect::<Vec<_>>();
        let mut recipe = Recipe {
            prepare: Some(prepare.iter().map(|line| words(line)).collect()),
            run: Some(words(run)),
            ..Recipe::default()
        };
        variant.parse::<Variant>().unwrap().apply(&mut recipe);
        close_places(&mut recipe);
        let commands = recipe.prepare.iter().flatten().chain(&recipe.run);
        let lines = commands
            .map(|command| command.join(" "))
            .collect::<Vec<_>>()
            .join("; ");
        let lines = lines.replace(FLAGS, &recipe.flags.join(" "));
        recipe.unsupported.unwrap_or(lines)
    }

    #[test]
    fn a_flag_reaches_the_steps_that_it_is_meant_for() {
        let all = "-a compile: -c run: -r";
        assert_eq!(
            applied(all, &["cc {flags} m"], "go {flags} m"),
            "cc -a -c m; go -a -r m"
        );
        assert_eq!(applied(all, &[], "go {flags} m"), "go -a -c -r m");
        assert_eq!(
            applied(all, &["cc {variant} m"], "go {variant} m"),
            "cc -a -c m; go -r m"
        );
        assert_eq!(applied(all, &[], "go {variant} m"), "go -a -c -r m");
        assert_eq!(
            applied("-a compile: -c", &["to-c {flags}", "cc {variant} m"], "go"),
            "to-c -a; cc -c m; go"
        );
    }

    #[test]
    fn a_flag_is_never_dropped_in_silence() {
        assert!(applied("-a", &[], "go m").ends_with("cannot be given -a"));
        assert!(applied("compile: -c", &["cc m"], "go {flags}").contains("`prepare`"));
    }

    #[test]
    fn a_flag_stays_text() {
        assert_eq!(
            applied("-a={module}", &[], "go {flags}"),
            "go -a={{module}}"
        );
    }

    #[test]
    fn a_variant_reads_back_from_its_own_text() {
        let typed = " Winch  B='x y' A=1 -O opt-level=0 run: '-#' \"it's\" compile: -c\r\n";
        let variant: Variant = typed.parse().unwrap();
        let text = variant.to_string();
        assert!(text.starts_with("winch A=1 'B=x y' -O opt-level=0 compile: -c run: "));
        assert_eq!(text.parse::<Variant>().unwrap(), variant);
    }

    #[test]
    fn quotes_around_all_the_flags_do_not_join_them() {
        let flags = |text: &str| text.parse::<Definition>().unwrap().variant.flags;
        assert_eq!(flags("node:x=\"-a -b\""), ["-a", "-b"]);
        assert_eq!(flags("node:x=-a='1 2'"), ["-a=1 2"]);
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, message) in [
            ("node=--liftoff-only", "is not NAME:MODE=FLAGS"),
            ("node:liftoff", "is not NAME:MODE=FLAGS"),
            ("node@26:x=-a", "select it as node@26:x"),
            ("node:x=", "holds no flag"),
            ("node:x=liftoff-only", "a flag begins with `-`"),
            ("node:x=opt-level=0", "`opt-level=0` is not a flag"),
            ("node:x=-a '", "never closed"),
            ("node:x=—liftoff-only", "a long dash"),
        ] {
            let error = text.parse::<Definition>().unwrap_err().to_string();
            assert!(error.contains(message), "{text}: {error}");
        }
    }
}
