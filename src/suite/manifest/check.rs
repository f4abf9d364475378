//! The rules of a suite manifest that its types cannot express.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::{Benchmark, IN_SOURCE, Suite};
use crate::{
    manifest::template,
    model::{
        feature::FeatureSet,
        names::{Named, unknown},
    },
    suite::spec::{BenchmarkTable, Clock},
};

/// Checks one benchmark, before its files are read.
pub fn benchmark(suite: &Suite, benchmark: &Benchmark) -> Result<()> {
    let Benchmark { name, keys, .. } = benchmark;
    let require = |holds: bool, fault: &str| {
        let message = format!("benchmark `{name}` {fault}");
        suite.text.require(holds, name, message)
    };
    let build = suite.build();
    let is_buildable = keys.sources.is_some() || build.program.is_some() || build.command.is_some();
    require(
        keys.module.is_some() || is_buildable,
        "needs a `module`, `sources`, or a [build] command",
    )?;
    require(
        keys.module.is_none() || keys.sources.is_none(),
        "has both `module` and `sources`; keep one",
    )?;
    require(
        keys.module.is_some()
            || (keys.invoke.is_none() && keys.stub_imports.is_none() && keys.clocks.is_none()),
        "has `invoke`, `stub_imports` or `clocks`, which apply only to a prebuilt `module`",
    )?;
    require(
        keys.setup.is_none() || keys.invoke.is_some(),
        "has a `setup`, and so needs the `invoke` that it comes before",
    )?;
    require(
        benchmark.is_script() || keys.packages.is_none(),
        "has `packages`, which apply only to a `module` that is a script",
    )?;
    for package in benchmark.packages() {
        package.check(&suite.text)?;
    }
    if let Some(http) = &keys.http {
        let at_its_name = |error| {
            suite
                .text
                .error_at(name, format!("benchmark `{name}`: {error:#}"))
        };
        http.check().map_err(at_its_name)?;
        let is_a_command = keys.timing.is_some()
            || keys.pattern.is_some()
            || keys.stdin.is_some()
            || keys.expect_status.is_some()
            || keys.args.iter().flatten().next().is_some();
        require(
            !is_a_command,
            "is a server, so it takes no `args`, `stdin`, `timing`, `pattern` or `expect_status`",
        )?;
    }
    let gives_a_time = keys.pattern.iter().any(|pattern| {
        pattern.time_group().is_some() && (keys.unit.is_some() || pattern.catches_unit())
    });
    require(
        benchmark.clock() != Clock::Pattern || gives_a_time,
        "needs a `pattern` with a group in brackets, and a `unit` or a group `(?<unit>…)`",
    )?;
    let uses_source = keys.expect.iter().any(|path| path.starts_with(IN_SOURCE));
    require(
        suite.spec.source.is_some() || !uses_source,
        "uses {source}, but there is no [source]",
    )
}

/// Refuses a native twin that would be timed in another way than its module.
pub fn twin(suite: &Suite, benchmark: &Benchmark) -> Result<()> {
    let Benchmark {
        name,
        keys,
        marks_region,
        ..
    } = benchmark;
    let is_timed_inside = benchmark.repeats_a_call() || (*marks_region && keys.timing.is_none());
    suite.text.require(
        keys.native.is_none() || !is_timed_inside,
        name,
        format!(
            "only a part of `{name}` is timed, which wasmdig cannot do for its native twin; \
         leave the twin out, or time both as a whole with the timing `process`"
        ),
    )
}

/// Checks what concerns the suite as a whole.
pub fn suite(suite: &Suite) -> Result<()> {
    benchmarks_are_alike(suite)?;
    named_benchmarks_exist(suite)?;
    programs_have_one_list_of_sources(suite)?;
    targets_exist(suite)?;
    named_sources(suite)?;
    build_commands(suite)
}

fn benchmarks_are_alike(suite: &Suite) -> Result<()> {
    let count = |has: fn(&BenchmarkTable) -> bool| {
        let benchmarks = suite.runnable();
        benchmarks.filter(|benchmark| has(&benchmark.keys)).count()
    };
    let all = suite.runnable().count();
    let prebuilt = count(|keys| keys.module.is_some());
    let twins = count(|keys| keys.native.is_some());
    suite.text.require(
        all > 0,
        "name",
        "the suite has no benchmarks; add a [benchmark.NAME] table",
    )?;
    suite.text.require(
        prebuilt == 0 || prebuilt == all,
        "module",
        "either every benchmark has a prebuilt `module` or none has",
    )?;
    suite.text.require(
        !suite.is_of_scripts() || suite.runnable().all(Benchmark::is_script),
        "module",
        "scripts and modules run on different runtimes, so measure them in separate commands",
    )?;
    suite.text.require(
        [0, all].contains(&count(|keys| keys.http.is_some())),
        "http",
        "either every benchmark has an `http` table or none has",
    )?;
    suite.text.require(
        twins == 0 || twins == prebuilt,
        "native",
        "either every prebuilt module has a `native` twin or none has",
    )
}

fn named_benchmarks_exist(suite: &Suite) -> Result<()> {
    let known = suite
        .runnable()
        .map(|benchmark| &benchmark.name)
        .collect::<Vec<_>>();
    let mut named = suite.spec.quick.iter().flatten().collect::<Vec<_>>();
    for pair in &suite.spec.pair {
        named.extend([&pair.before, &pair.after]);
    }
    if let Some(name) = named.into_iter().find(|name| !known.contains(name)) {
        bail!(suite.text.error_at(name, unknown("benchmark", name, known)));
    }
    Ok(())
}

fn programs_have_one_list_of_sources(suite: &Suite) -> Result<()> {
    let mut first_lists = BTreeMap::new();
    for benchmark in suite.runnable() {
        let program = benchmark.program();
        let sources = &benchmark.keys.sources;
        let first = *first_lists.entry(program).or_insert(sources);
        suite.text.require(
            first == sources,
            &benchmark.name,
            format!("the program `{program}` is given two lists of `sources`"),
        )?;
    }
    Ok(())
}

fn named_sources(suite: &Suite) -> Result<()> {
    let text = &suite.text;
    let known = suite
        .benchmarks
        .iter()
        .map(Benchmark::program)
        .collect::<BTreeSet<_>>();
    let mut folders = BTreeSet::new();
    for (name, source) in &suite.spec.sources {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        text.require(
            !name.is_empty() && name.chars().all(is_plain),
            name,
            format!("the source `{name}` names a folder; use only letters, digits, `-` and `_`"),
        )?;
        // Some file systems would take the two for one folder.
        text.require(
            folders.insert(name.to_lowercase()),
            name,
            format!("the source `{name}` differs from another only in case; rename one"),
        )?;
        text.require(
            suite.is_hermetic(),
            name,
            format!(
                "the source `{name}` is unpacked only for `library` and `program` steps; \
                 build with those, or remove it"
            ),
        )?;
        for program in source.programs.iter().flatten() {
            if !known.contains(program.as_str()) {
                bail!(text.error_at(program, unknown("program", program, known)));
            }
        }
    }
    Ok(())
}

fn targets_exist(suite: &Suite) -> Result<()> {
    let text = &suite.text;
    for set in suite.spec.features.iter().flatten() {
        FeatureSet::parse_buildable(set.name())
            .map_err(|error| text.error_at("features", error))?;
    }
    let mut known = vec!["native", "wasm"];
    known.extend(FeatureSet::BUILDABLE.map(FeatureSet::name));
    let build = suite.build();
    let option_flags = suite.spec.option.values().map(|option| &option.flags);
    for target in option_flags.chain([&build.flags]).flat_map(BTreeMap::keys) {
        if !known.contains(&target.as_str()) {
            bail!(text.error_at(target, unknown("target", target, known)));
        }
    }
    Ok(())
}

fn build_commands(suite: &Suite) -> Result<()> {
    let text = &suite.text;
    let build = suite.build();
    text.require(
        build.command.is_none() || (build.library.is_empty() && build.program.is_none()),
        "command",
        "`command` takes the place of `library` and `program`; keep one way",
    )?;
    text.require(
    build.wit.is_none() || (suite.is_of_servers() && !suite.is_prebuilt()),
    "wit",
    "`wit` makes HTTP handlers of what the suite builds, so every benchmark needs an `http` table and no `module`",
)?;
    let per_program = build.program.iter().flatten().chain(&build.command);
    text.require(
        !per_program.clone().chain(&build.library).any(Vec::is_empty),
        "[]",
        "a command needs at least a program",
    )?;
    template::check(
        text,
        build.library.iter().flatten(),
        &["zig", "target", "cpu", "flags"],
    )?;
    template::check(
        text,
        per_program.flatten(),
        &["zig", "target", "cpu", "flags", "name", "output", "sources"],
    )
}
