//! One benchmark of a suite, and what follows from its keys.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex_lite::Regex;

use crate::{
    manifest::text::Pattern,
    runtime::{recipe::Topic, tool::NpmPackage},
    suite::{
        adapt::{self, Adaptation},
        script,
        spec::{BenchmarkTable, Clock},
    },
    sys::redact::{self, Redactor},
};

/// `HOST` or `HOST::GUEST`, as host and guest paths.
pub fn split_dir(dir: &str) -> (&str, &str) {
    dir.rsplit_once("::").unwrap_or((dir, dir))
}

/// An argument as its guest gets it, if it has no placeholder.
pub fn with_single_braces(argument: &str) -> String {
    argument.replace("{{", "{").replace("}}", "}")
}

#[derive(Debug, Clone)]
pub struct Benchmark {
    pub name: String,
    /// The defaults are filled in, and so is `{name}` everywhere but in `args`.
    pub keys: BenchmarkTable,
    /// Whether its time is that of the region that its module marks with `bench.start` and `bench.end`.
    pub marks_region: bool,
    /// Set if it is one of several benchmarks whose times one program prints.
    pub timing: Option<NamedTiming>,
}

/// One of the timings that a pattern tells apart by its group `name`.
#[derive(Debug, Clone)]
pub struct NamedTiming {
    /// The name that the manifest gives to the benchmark which prints them all.
    pub whole: String,
    pub name: String,
    /// The names of all that it prints.
    pub all: Vec<String>,
}

impl Benchmark {
    pub fn clock(&self) -> Clock {
        if self.keys.http.is_some() {
            return Clock::Http;
        }
        match self.keys.timing {
            Some(clock) => clock,
            None if self.keys.pattern.is_some() => Clock::Pattern,
            None if self.keys.invoke.is_some() || self.marks_region => Clock::Protocol,
            None => Clock::Process,
        }
    }

    pub fn is_script(&self) -> bool {
        self.keys.module.as_ref().is_some_and(script::is_script)
    }

    pub fn packages(&self) -> &[NpmPackage] {
        self.keys.packages.as_deref().unwrap_or_default()
    }

    pub fn adaptation(&self) -> Adaptation<'_> {
        Adaptation {
            invoke: self.keys.invoke.as_deref(),
            setup: self.keys.setup.as_deref(),
            stub_imports: self.keys.stub_imports == Some(true),
            clocks: self.keys.clocks.as_deref().unwrap_or_default(),
            may_call_nothing: false,
        }
    }

    /// Refuses a call that holds a string which may be private. Calls are published whole, as a
    /// replay must make the same ones.
    pub fn check_calls_are_public(&self, mut redactor: Redactor) -> Result<()> {
        static STRING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(adapt::STRING).expect("the pattern is valid"));
        let calls = self.keys.setup.iter().chain(&self.keys.invoke);
        for quoted in calls.flat_map(|call| STRING.find_iter(call)) {
            let string = &quoted.as_str()[1..quoted.len() - 1];
            ensure!(
                redactor.is_public("invoke") || redactor.argument("invoke", string) == string,
                "a call is published with its results, and its argument `{string}` may be private; \
                 give it with --env, or add `--public invoke` if it is no secret"
            );
        }
        Ok(())
    }

    /// Whether one function of its module is called again and again.
    pub fn repeats_a_call(&self) -> bool {
        self.keys.invoke.is_some() && self.clock() == Clock::Protocol
    }

    /// The same benchmark, except that a function which it repeats is called once.
    pub fn called_once(&self) -> Self {
        let mut once = self.clone();
        if let Some(args) = once.keys.args.as_mut().filter(|_| self.repeats_a_call()) {
            args.truncate(args.len() - adapt::REPEAT_ARGS.len());
            once.keys.timing = Some(Clock::Process);
        }
        once
    }

    /// Whether it prints timings that its pattern tells apart by name.
    pub fn names_its_timings(&self) -> bool {
        self.clock() == Clock::Pattern && self.keys.pattern.iter().any(Pattern::catches_name)
    }

    /// The benchmark, called `name`, for one `timing` among `all` that this one prints.
    pub fn of_timing(&self, name: String, timing: &str, all: &[String]) -> Self {
        Self {
            name,
            timing: Some(NamedTiming {
                whole: self.name.clone(),
                name: timing.to_owned(),
                all: all.to_vec(),
            }),
            ..self.clone()
        }
    }

    pub fn name_in_manifest(&self) -> &str {
        self.timing.as_ref().map_or(&self.name, |one| &one.whole)
    }

    pub fn program(&self) -> &str {
        let own = self.keys.program.as_deref();
        own.unwrap_or(self.name_in_manifest())
    }

    /// The folders to preopen, as host and guest paths.
    pub fn dirs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.keys.dirs.iter().flatten().map(|dir| split_dir(dir))
    }

    /// Whether it is timed as a whole process, and shares no folder with its other processes.
    pub fn may_run_together(&self) -> bool {
        self.clock() == Clock::Process && self.dirs().next().is_none()
    }

    /// Whether its manifest lets it take turns, which arrive on standard input. One that uses files
    /// must ask for them, as file figures in turns differ from those of a process that runs alone.
    pub fn may_take_turns(&self) -> bool {
        let uses_files = self.topics().any(|topic| topic == Topic::Files);
        self.clock() == Clock::Protocol
            && self.keys.stdin.is_none()
            && self.keys.turns.unwrap_or(!uses_files)
    }

    /// Its variables, its call or request, its arguments and its input, much as a shell has them.
    pub fn arguments(&self, mut redactor: Redactor) -> String {
        let keys = self.keys.clone().redacted(&mut redactor);
        let variables = keys.env.iter().flatten();
        let mut words = variables
            .map(|(name, value)| format!("{name}={value}"))
            .collect::<Vec<_>>();
        words.extend(keys.setup.iter().map(|call| format!("{call};")));
        words.extend(keys.invoke.clone());
        words.extend(keys.http.as_ref().and_then(|http| http.request.clone()));
        // What wasmdig fills in is the same in every series.
        let filled = ["{name}", "{warmup_ns}", "{budget_ns}"];
        let is_own = |arg: &&String| !filled.iter().any(|placeholder| arg.contains(placeholder));
        words.extend(
            keys.args
                .iter()
                .flatten()
                .filter(is_own)
                .map(|arg| redact::shell_word(&with_single_braces(arg))),
        );
        words.extend(keys.stdin.as_deref().map(redact::input_word));
        let ignored = keys.ignore_output.map(String::from);
        words.extend(ignored.map(|regex| format!("# ignoring {}", redact::shell_word(&regex))));
        words.join(" ")
    }

    /// The kinds of benchmark that it is, for a recipe's caveats.
    pub fn topics(&self) -> impl Iterator<Item = Topic> + use<> {
        let uses_files = self.keys.scratch == Some(true) || self.dirs().next().is_some();
        let is_whole_process = self.clock() == Clock::Process;
        [
            uses_files.then_some(Topic::Files),
            is_whole_process.then_some(Topic::Process),
            Some(Topic::Any),
        ]
        .into_iter()
        .flatten()
    }
}
