//! Recipes: when each applies, and what they come to together.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    manifest::{template, text::Pattern},
    model::{
        feature::{Feature, Features, ModuleKind},
        platform::Platform,
        version::Version,
    },
};

/// The keys that are part of a result's identity are listed in `digest.rs`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Recipe {
    pub versions: Option<semver::VersionReq>,
    pub platforms: Vec<String>,
    pub sources: Vec<String>,
    pub modes: Vec<String>,
    pub cpu_lacks: Vec<String>,
    pub features: Vec<Feature>,
    /// The kinds of program that it is for. With none it is for all that the runtime can run.
    pub kinds: Vec<ModuleKind>,

    pub targets: BTreeMap<Platform, String>,
    pub assets: Option<Vec<String>>,
    pub checksums: Option<String>,
    pub unavailable: Option<String>,
    pub version: Option<Vec<String>>,
    pub programs: BTreeMap<String, String>,

    pub prepare: Option<Vec<Vec<String>>>,
    /// Whether `prepare` only translates a module, and leaves compiling it to each process.
    pub translates_only: Option<bool>,
    pub compiled: Option<String>,
    pub run: Option<Vec<String>>,
    pub flags: Vec<String>,
    pub dir: Option<Vec<String>>,
    /// Whether files that a guest makes in a folder preopened as `/` or `.` never reach the host.
    pub root_in_memory: Option<bool>,
    pub var: Option<Vec<String>>,
    /// The most variables that `var` can give a guest.
    pub max_vars: Option<usize>,
    pub env: BTreeMap<String, String>,
    pub warmup_ms: Option<u32>,
    pub imports: Option<Vec<String>>,
    pub unsupported: Option<String>,
    pub unsupported_output: Option<Vec<Pattern>>,
    pub fallback_output: Option<Vec<Pattern>>,
    /// Matches the line that names the cause of a crash, which a long trace may bury.
    pub cause_output: Option<Vec<Pattern>>,
    pub profile: Option<Profiling>,
    pub caveats: BTreeMap<Topic, String>,
    /// The cause and cure of a failure to build or start, by a phrase in that failure.
    pub hints: BTreeMap<String, String>,
}

/// How a runtime is made to write the map of its generated code that `perf` users know, and to give
/// up that code. None of it bears on a measurement, so none of it is in a digest.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Profiling {
    /// What `run` gets after its other flags.
    pub flags: Vec<String>,
    /// What the last step of `prepare` gets after its other arguments.
    pub prepare_flags: Vec<String>,
    /// Whether each function is to be named `f` and its index, for a runtime that gives no indices.
    pub numbered_names: bool,
    /// Matches the name of a guest's function in the map and in `code`. The first group that
    /// matches is the function's index, or its export's name without leading underscores.
    pub function: Option<Pattern>,
    /// The file or the folder that holds the machine code once a process has ended.
    pub code: Option<String>,
    /// Why this version or mode cannot be sampled.
    pub unsupported: Option<String>,
}

impl Profiling {
    /// Why its samples cannot be given to functions, if they cannot.
    pub fn refusal(&self) -> Option<&str> {
        let lack = "its manifest names no way to have it write a map of its code for `perf`";
        let reason = self.unsupported.as_deref().filter(|it| !it.is_empty());
        reason.or(self.function.is_none().then_some(lack))
    }

    pub fn gives_code(&self) -> bool {
        self.function.is_some() && self.code.is_some()
    }
}

/// The benchmarks that a caveat concerns: those that time file calls, those timed as a whole process,
/// or any.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Files,
    Process,
    Any,
}

/// The kind of machine that a recipe is chosen for.
#[derive(Debug, Clone)]
pub struct Machine {
    pub platform: Platform,
    pub cpu_lacks: Vec<String>,
}

impl Machine {
    pub const EXTENSIONS: [&str; 2] = ["avx2", "sse4.2"];
}

/// Everything that a condition can ask, bar the module's features.
#[derive(Debug, Clone, Copy)]
pub struct Case<'a> {
    pub version: &'a Version,
    pub machine: &'a Machine,
    pub source: &'a str,
    pub mode: &'a str,
}

impl Recipe {
    pub fn fits(&self, case: Case) -> bool {
        let any = |listed: &[String], holds: &dyn Fn(&String) -> bool| {
            listed.is_empty() || listed.iter().any(holds)
        };
        self.versions
            .as_ref()
            .is_none_or(|range| case.version.is_in(range))
            && any(&self.platforms, &|platform| {
                case.machine.platform.is(platform)
            })
            && any(&self.sources, &|source| source == case.source)
            && any(&self.modes, &|mode| mode == case.mode)
            && any(&self.cpu_lacks, &|extension| {
                case.machine.cpu_lacks.contains(extension)
            })
    }

    pub fn is_for(&self, kind: ModuleKind) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&kind)
    }

    /// Whether `prepare` runs the runtime's compiler.
    pub fn compiles_ahead(&self) -> bool {
        self.prepare.iter().flatten().next().is_some() && self.translates_only != Some(true)
    }

    fn apply(&mut self, later: &Self) {
        macro_rules! later_wins {
            ($($key:ident),+) => {$(
                if later.$key.is_some() {
                    self.$key.clone_from(&later.$key);
                }
            )+};
        }
        later_wins!(assets, checksums, unavailable, version);
        later_wins!(
            prepare, compiled, run, dir, var, max_vars, warmup_ms, imports
        );
        later_wins!(
            translates_only,
            root_in_memory,
            unsupported,
            unsupported_output,
            fallback_output,
            cause_output,
            profile
        );
        self.targets.extend(later.targets.clone());
        self.programs.extend(later.programs.clone());
        self.caveats.extend(later.caveats.clone());
        self.hints.extend(later.hints.clone());
        self.env.extend(later.env.clone());
        self.flags.extend(later.flags.clone());
    }

    /// What `recipes` come to for a module with these needs.
    pub fn merged<'a>(recipes: impl Iterator<Item = &'a Self>, needs: &Features) -> Self {
        let mut all = Self::default();
        for recipe in recipes {
            if recipe.features.iter().all(|one| needs.contains(one)) {
                all.apply(recipe);
            }
        }
        // An empty value takes an earlier one back.
        for text in [
            &mut all.checksums,
            &mut all.unavailable,
            &mut all.compiled,
            &mut all.unsupported,
        ] {
            text.take_if(|text| text.is_empty());
        }
        for list in [
            &mut all.version,
            &mut all.dir,
            &mut all.var,
            &mut all.imports,
        ] {
            list.take_if(|list| list.is_empty());
        }
        all
    }

    /// A failure's message, after the hint for it if there is one.
    pub fn with_hint(&self, message: &str) -> String {
        let mut hints = self.hints.iter();
        match hints.find(|(phrase, hint)| !hint.is_empty() && message.contains(*phrase)) {
            Some((_, hint)) => format!("{hint} ({message})"),
            None => message.to_owned(),
        }
    }

    pub fn describes_install(&self) -> bool {
        let texts = self.checksums.is_some() || self.unavailable.is_some();
        texts
            || self.assets.is_some()
            || self.version.is_some()
            || !self.targets.is_empty()
            || !self.programs.is_empty()
    }

    /// Every template that makes up a process.
    pub fn process_templates(&self) -> impl Iterator<Item = &String> {
        let commands = self
            .prepare
            .iter()
            .flatten()
            .chain(&self.run)
            .chain(&self.version)
            .flatten();
        commands.chain(&self.flags).chain(self.env.values())
    }

    /// The placeholders that its processes use.
    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.process_templates()
            .flat_map(|template| template::names(template))
    }

    pub fn tools(&self) -> impl Iterator<Item = &str> {
        self.placeholders()
            .filter_map(|name| name.strip_prefix("tool:"))
    }

    pub fn launchers(&self) -> impl Iterator<Item = &str> {
        self.placeholders()
            .filter_map(|name| name.strip_prefix("launcher:"))
    }
}
