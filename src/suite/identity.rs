//! The digest of a workload's work, which names its series and so its stored history.
//!
//! The layout of this key is frozen: changing it would orphan every stored result. Each manifest
//! table is taken apart field by field, so a new field does not compile until it is dealt with here.
//! A new field that affects the work must be added to the key only when it is set.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde_json::{Value, json};

use super::{
    manifest::{Benchmark, Blob, Content},
    spec::{BenchmarkTable, BuildTable, CrateFile, WholeCrate},
    workload::Workload,
};
use crate::{
    model::{digest::Sha256, feature::FeatureSet},
    suite::module::Modules,
};

/// The targets whose flags are always in the key. This list does not grow with the feature sets.
const KEYED_TARGETS: [&str; 7] = [
    "native",
    "mvp",
    "baseline",
    "lime1",
    "lime1+simd128",
    "lime1+simd128+wide_arithmetic",
    "custom",
];

const RELEASED_FILES: &str = include_str!("released-files.tsv");

/// A digest of C code that is blind to comments, blank lines and indentation.
fn code_digest(source: &str) -> Sha256 {
    static LITERAL_OR_GAP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|(?:(?s:/\*.*?\*/)|//[^\n]*|[ \t])+"#,
        )
        .expect("the pattern is valid")
    });
    let keep_literals = |found: &Captures| {
        found
            .get(1)
            .map_or(" ", |literal| literal.as_str())
            .to_owned()
    };
    let code = LITERAL_OR_GAP.replace_all(source, keep_literals);
    let lines: Vec<&str> = code
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    Sha256::of(lines.join("\n").as_bytes())
}

/// The digest that stands for a source file in the key. A shipped file keeps the digest that it was
/// released with for as long as its code does the same work; any other file has that of its bytes.
fn file_digest(owner: &str, name: &str, blob: &Blob) -> String {
    let prefix = format!("{owner}/{name}\t");
    let released = || {
        let mut rows = RELEASED_FILES
            .lines()
            .filter_map(|row| row.strip_prefix(&prefix)?.split_once('\t'))
            .peekable();
        rows.peek()?;
        let source = match &blob.content {
            Content::Memory(bytes) => String::from_utf8(bytes.clone()).ok()?,
            Content::Disk(path) => std::fs::read_to_string(path).ok()?,
            Content::Packed(_) => return None,
        };
        let code = code_digest(&source);
        rows.find(|(known, _)| *known == code.short())
            .map(|(_, digest)| digest.to_owned())
    };
    released().unwrap_or_else(|| blob.sha256.to_string())
}

/// All that decides what wasmdig's own build of the suite computes.
fn recipe_digest(workload: &Workload) -> Sha256 {
    let suite = &workload.suite;
    let source = suite.spec.source.as_ref().map(
        |CrateFile {
             name,
             version,
             file,
             sha256,
         }| json!({ "crate": name, "version": version, "file": file, "sha256": sha256 }),
    );
    let BuildTable {
        library,
        program,
        command,
        native,
        wit,
        flags,
    } = suite.build();
    let mut build = json!({ "library": library, "program": program, "command": command, "native": native, "flags": flags });
    if let Some(wit) = wit {
        build["wit"] = wit.into();
    }
    for (folder, source) in &suite.spec.sources {
        let WholeCrate {
            name,
            version,
            sha256,
            // This says when a source is fetched. A build that reads it is the same either way.
            programs: _,
        } = source;
        build["sources"][folder] = json!({ "crate": name, "version": version, "sha256": sha256 });
    }

    let option_targets = workload
        .build_options()
        .flat_map(|option| option.flags.keys());
    let later_targets = option_targets
        .map(String::as_str)
        .filter(|target| *target != "wasm" && !KEYED_TARGETS.contains(target));
    let flags: Vec<_> = KEYED_TARGETS
        .into_iter()
        .chain(later_targets)
        .map(|target| workload.flags(target))
        .collect();

    let inputs: Vec<_> = suite
        .build_inputs
        .iter()
        .map(|name| {
            (
                name,
                file_digest(&suite.spec.name, name, &suite.files[name]),
            )
        })
        .collect();
    let harness: Vec<_> = workload
        .harness
        .iter()
        .map(|(name, blob)| (name, file_digest("harness", name, blob)))
        .collect();
    Sha256::of_value(&(&workload.zig_version, source, build, flags, inputs, harness))
}

/// How a benchmark is run and checked. Files are named by content, so moving one changes nothing.
fn benchmark_key(benchmark: &Benchmark, workload: &Workload, modules: &Modules) -> Value {
    let files = &workload.suite.files;
    let BenchmarkTable {
        module,
        native,
        sources,
        program,
        args,
        env,
        stdin,
        dirs,
        scratch,
        expect,
        expect_status,
        ignore_output,
        timing,
        pattern,
        unit,
        aside,
        exclude,
        setup,
        // These change the module, whose digest is in the key.
        invoke: _,
        stub_imports: _,
        clocks: _,
        packages: _,
        http,
        // The method of measuring is no part of the work.
        turns: _,
        description: _,
    } = &benchmark.keys;
    let content = |name: &Option<String>| {
        let name = name.as_ref()?;
        Some(
            files
                .get(name)
                .map_or_else(|| name.clone(), |blob| blob.sha256.to_string()),
        )
    };
    // A module in the text format is named by its binary, so that its layout does not count.
    let mut programs = modules
        .iter()
        .filter(|((set, _), _)| *set != FeatureSet::Native);
    let binary = module
        .as_ref()
        .and(programs.find(|((_, name), _)| *name == benchmark.name));
    let binary = binary.map(|(_, module)| module.facts.sha256.to_string());
    let mut key = json!({
        "module": binary.or_else(|| content(module)),
        "native": content(native),
        "sources": sources,
        "program": program,
        "args": args,
        "env": env,
        "stdin": content(stdin),
        "dirs": dirs,
        "scratch": scratch,
        "expect": content(expect),
        "timing": timing,
        "pattern": pattern,
        "unit": unit,
        "aside": aside,
        "exclude": exclude,
    });
    if let Some(status) = expect_status.filter(|status| *status != 0) {
        key["expect_status"] = status.into();
    }
    if let Some(setup) = setup {
        key["setup"] = json!(setup);
    }
    if let Some(ignored) = ignore_output {
        key["ignore_output"] = json!(ignored);
    }
    let preopened = benchmark
        .dirs()
        .map(|(name, _)| workload.preopened[name].digest());
    let contents: Vec<Sha256> = preopened.collect();
    if !contents.is_empty() {
        key["dir_contents"] = json!(contents);
        // Where the user keeps a folder is no part of the work, and a snapshot does not say.
        key["dirs"] = benchmark.dirs().map(|(_, guest)| guest).collect();
    }
    if let Some(http) = http {
        key["http"] = http.key(content(&http.body));
    }
    key
}

/// A suite that wasmdig builds is known by its sources, and any other by its built `modules`.
pub fn work_digest(workload: &Workload, modules: &Modules) -> Sha256 {
    let programs = if workload.suite.is_hermetic() {
        recipe_digest(workload)
    } else {
        let digests: Vec<_> = modules
            .iter()
            .map(|(key, module)| (key, &module.facts.sha256))
            .collect();
        Sha256::of_value(&digests)
    };
    let benchmarks: Vec<Value> = workload
        .benchmarks
        .iter()
        .map(|benchmark| benchmark_key(benchmark, workload, modules))
        .collect();
    Sha256::of_value(&(programs, benchmarks, workload.budget_ns()))
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeMap, path::Path, sync::Arc};

    use super::*;
    use crate::{
        manifest::ManifestFiles,
        model::record::Kind,
        runtime::catalog::Catalog,
        suite::{
            manifest::Suite,
            script::{self, Source},
            workload::Filter,
        },
        sys::cache::Cache,
        testing::Silent,
    };

    /// Each built-in selection as suite, `--quick` and `--option`, with its id when it was released.
    const RELEASED_IDS: [(&str, bool, &[&str], &str); 10] = [
        ("libsodium", true, &[], "f163e21baaa2"),
        ("libsodium", false, &[], "4c7b0c89aeac"),
        ("libsodium-study", true, &[], "cc6589f6f773"),
        ("libsodium-study", false, &[], "a27acab24da7"),
        ("libsodium-study", false, &["max-memory"], "5cec3a61ab49"),
        ("wasi", true, &[], "0139492485c9"),
        ("wasi", false, &[], "5516ba5809e0"),
        ("apps", true, &[], "6a8447e61a79"),
        ("apps", false, &[], "e892508e3ce9"),
        ("http", false, &[], "e614649ffb8f"),
    ];

    fn series_id(home: &Path, suite: &str, quick: bool, options: &[&str]) -> String {
        let catalog = Catalog::load(ManifestFiles::new(home, BTreeMap::new())).unwrap();
        let suite = Suite::find(&catalog.library, suite).unwrap();
        let options = options.iter().map(|option| option.to_string()).collect();
        let filter = Filter {
            quick,
            options,
            ..Filter::default()
        };
        let zig_version = catalog.toolchain.dates.keys().next().unwrap();
        let workload = Workload::new(&catalog.library, zig_version, suite, &filter, &[]).unwrap();
        workload.series(Kind::Run, &Modules::new(), None, 1).id()
    }

    /// The digest of the suite `npm` covers its scripts, its pins and the code that makes the calls.
    #[test]
    fn the_suite_of_scripts_keeps_its_released_work_in_a_checkout_too() {
        let work = |home: &Path| {
            let library = ManifestFiles::new(home, BTreeMap::new());
            let suite = Suite::find(&library, "npm").unwrap();
            let workload = Workload::new(&library, "", suite, &Filter::default(), &[]).unwrap();
            let stage = tempfile::tempdir().unwrap();
            let cache = Cache::new(stage.path().to_owned(), Arc::new(Silent));
            let load = |benchmark: &Benchmark| {
                let source = Source::of(&workload.suite, benchmark);
                let key = (FeatureSet::Custom, benchmark.name.clone());
                (key, script::load(&cache, None, &source).unwrap())
            };
            let modules = workload.benchmarks.iter().map(load).collect();
            work_digest(&workload, &modules).short().to_owned()
        };
        assert_eq!(
            work(tempfile::tempdir().unwrap().path()),
            "d3eef9b462cb2dc1"
        );
        assert_eq!(
            work(Path::new(env!("CARGO_MANIFEST_DIR"))),
            "d3eef9b462cb2dc1"
        );
    }

    /// The id of the quick libsodium set, in a home whose copy of one shipped file is edited.
    fn id_after_edit(path: &str, old: &str, new: &str) -> String {
        let home = tempfile::tempdir().unwrap();
        let shipped = ManifestFiles::new(home.path(), BTreeMap::new())
            .text(path)
            .unwrap()
            .body;
        assert!(shipped.contains(old), "{path} lacks `{old}`");
        let copy = home.path().join("manifests").join(path);
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::write(copy, shipped.replacen(old, new, 1)).unwrap();
        series_id(home.path(), "libsodium", true, &[])
    }

    #[test]
    fn built_in_suites_keep_their_released_ids() {
        let home = tempfile::tempdir().unwrap();
        let library = ManifestFiles::new(home.path(), BTreeMap::new());
        let code = |file: &str| {
            let folder = if file.starts_with("harness/") {
                ""
            } else {
                "suites/"
            };
            code_digest(&library.text(&format!("{folder}{file}")).unwrap().body)
        };
        let files = RELEASED_FILES
            .lines()
            .filter_map(|row| Some(row.split_once('\t')?.0));
        let rows = files.map(|file| format!("{file}\t{}", code(file).short()));
        let changed: Vec<String> = rows.filter(|row| !RELEASED_FILES.contains(row)).collect();
        let now = RELEASED_IDS.map(|(suite, quick, options, _)| {
            (suite, series_id(home.path(), suite, quick, options))
        });
        assert_eq!(
            now,
            RELEASED_IDS.map(|(suite, .., id)| (suite, id.to_string())),
            "A suite would lose its history. Changed code: {changed:?}; see released-files.tsv"
        );
    }

    #[test]
    fn editing_a_comment_keeps_the_id() {
        let edits = [
            (
                "harness/wasmdig.h",
                "#include <errno.h>",
                "/* A new\n * remark. */\n\n#include <errno.h> // And one more.",
            ),
            (
                "suites/libsodium/driver.c",
                "The longest expected output",
                "The most that is \"expected\"",
            ),
            (
                "suites/libsodium/suite.toml",
                "[source]",
                "# A new remark.\n[source]",
            ),
        ];
        for (path, old, new) in edits {
            assert_eq!(id_after_edit(path, old, new), RELEASED_IDS[0].3, "{path}");
        }
    }

    #[test]
    fn changing_the_work_starts_a_new_series() {
        let edits = [
            ("harness/wasmdig.h", "call();", "call(), call();"),
            (
                "suites/libsodium/driver.c",
                "generator = 0;",
                "generator = 1;",
            ),
            (
                "suites/libsodium/driver.c",
                "return \"wasmdig\";",
                "return \"wasmdig/* */\";",
            ),
            (
                "suites/libsodium/suite.toml",
                "-OReleaseFast",
                "-OReleaseSmall",
            ),
            (
                "suites/libsodium/suite.toml",
                "\"{budget_ns}\"]",
                "\"{budget_ns}\", \"more\"]",
            ),
        ];
        for (path, old, new) in edits {
            assert_ne!(id_after_edit(path, old, new), RELEASED_IDS[0].3, "{new}");
        }
    }
}
