//! The manual's examples, run. Stubs take the real runtimes' names, so this shows that an example
//! is a working command, and nothing about a runtime.

use std::{collections::BTreeSet, fs, path::Path};

use crate::{
    backfill::{BACKFILL, three_years},
    support::{
        forge,
        home::{Home, MANIFEST, Ran},
        stub::{
            reports, {self},
        },
    },
};

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn pages() -> Vec<String> {
    let docs = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap();
    let names = docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    names
        .filter(|name| name.ends_with(".md"))
        .chain(["README.md".to_owned()])
        .collect()
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    read(page)
        .split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}

/// A home in which every name and file of the examples exists.
fn stage() -> Home {
    let home = Home::new();
    fs::remove_file(home.path(MANIFEST)).unwrap();
    let releases = [
        ("1.2.17", "2019-01-01", 5000),
        ("22.0.0", "2024-06-20", 4000),
        ("34.0.0", "2025-06-20", 4000),
        ("46.0.1", "2026-06-20", 2000),
    ];
    let release = |(version, day, ns): (_, _, u32)| {
        forge::stub_release(
            &home.server,
            version,
            day,
            &stub::script(&reports(&ns.to_string())),
        )
    };
    let mut releases = releases.map(release);
    // With no digest from its publisher, a download is trusted on first use.
    releases
        .iter_mut()
        .for_each(|release| release["assets"][0]["digest"] = ().into());
    forge::list(&home.server, &releases);
    for name in home
        .json("runtimes")
        .iter()
        .map(|row| row["runtime"].as_str().unwrap())
    {
        let manifest = stub::MANIFEST.replace(
            "name = \"stub\"",
            &format!("name = '{name}'\nmodes = ['cranelift', 'winch']"),
        );
        let manifest = manifest.replace("\"{args}\"", "\"{args}\", \"{dirs}\"")
            + "dir = ['{host}::{guest}']\n"
            + stub::RUNS_SCRIPTS;
        home.write(&format!("manifests/runtimes/{name}.toml"), manifest);
    }
    home.write_program("native", &format!("#!/bin/sh\n{}\n", reports("1000")));
    for name in ["target/release/wasmtime", "wasmtime"] {
        home.write_program(name, &stub::script(&reports("2000")));
    }
    for name in ["app.wasm", "sum.wasm", "old.wasm"] {
        home.write(name, stub::module(""));
    }
    home.write("new.wasm", stub::module("new"));
    home.write(
        "sum.wat",
        r#"(module (func (export "triangle") (param i64) (result i64) local.get 0))"#,
    );
    for (folder, name) in [
        ("manifests/suites/libsodium", "libsodium"),
        ("manifests/suites/wasi", "wasi"),
        ("manifests/suites/apps", "apps"),
        ("examples/protocol", "sum"),
    ] {
        let copy = format!(
            "if [ $0 = native ]; then cp '{0}native' \"$1\"; else cp '{0}app.wasm' \"$1\"; fi",
            home.path("").display()
        );
        let keys = format!(
            "timing = 'protocol'\nargs = ['{{name}}']\n[build]\ncommand = ['sh', '-c', {copy:?}, '{{cpu}}', '{{output}}']"
        );
        let suite = format!(
            "format = 1\nname = '{name}'\nnames = ['generichash', 'scalarmult', 'sign']\nrounds = 2\n[defaults]\n{keys}\n"
        );
        home.write(&format!("{folder}/suite.toml"), suite);
    }
    for folder in [".", "old", "new"] {
        home.write(&format!("{folder}/bench.mjs"), format!("// {folder}"));
    }
    home.write("app.txt", "");
    home.write("data/file", "");
    home.write("query.sql", "SELECT 1");
    for line in [
        "backfill 2024..2026 -r wasmtime,node",
        "run -r wasmtime,node --suite wasi",
        "pin -r wasmtime",
    ] {
        home.run(line).exits(0);
    }
    for rest in [
        "original.sqlite",
        "shard-1.sqlite --shard 1/2",
        "shard-2.sqlite --shard 2/2",
    ] {
        home.run(&format!("run --locked wasmdig.lock --db {rest}"))
            .exits(0);
    }
    home
}

fn run_examples(lines: impl Iterator<Item = String>) -> usize {
    let (staged, plain) = (stage(), Home::new());
    let words = lines.filter_map(|line| {
        let line = line.trim();
        Some(
            line.strip_prefix("wasmdig ")
                .or(line.strip_prefix("cargo run --release -- "))?
                .to_owned(),
        )
    });
    let run = |words: String| {
        let home = if words.contains("study-2026") {
            &plain
        } else {
            &staged
        };
        // Each example is for a folder of its own, which has no snapshot yet.
        if words.starts_with("pin ") && !words.contains(" -o ") && !words.contains("--dry-run") {
            fs::remove_file(home.path("wasmdig.lock")).unwrap();
        }
        let mut command = home.shell(&format!(r#"exec "$0" {words}"#));
        // A built-in snapshot has real addresses, and no test may leave loopback.
        command.env("HTTPS_PROXY", "http://127.0.0.1:1");
        let ran = Ran::from(command.output().unwrap());
        // Whole processes of stubs differ by noise alone, so a gate may go either way.
        let is_gated = words.contains("--fail-if-slower");
        assert!(
            ran.status == Some(0) || (is_gated && ran.status == Some(3)),
            "wasmdig {words}\n{}{}",
            ran.stdout,
            ran.stderr
        );
    };
    // A stub has no history to build, no guest code to profile, and no turns for `doctor` to try.
    // Those have tests of their own.
    let words = words.filter(|words| {
        !["profile ", "explain ", " --git ", "doctor --releases"]
            .iter()
            .any(|part| words.contains(part))
    });
    words.map(run).count()
}

#[test]
fn every_command_in_the_manual_works() {
    let blocks: Vec<String> = pages().iter().flat_map(|page| blocks(page, "sh")).collect();
    assert!(
        run_examples(
            blocks
                .iter()
                .flat_map(|block| block.lines().map(str::to_owned))
        ) > 30
    );
}

#[test]
fn every_help_has_examples_that_work() {
    let home = Home::new();
    let (mut verbs, mut examples) = (vec![String::new()], Vec::new());
    while let Some(verb) = verbs.pop() {
        let help = home
            .run(&format!("{verb} --help"))
            .exits(0)
            .prints(&["Examples:\n  wasmdig "])
            .stdout;
        let listed = help
            .lines()
            .skip_while(|line| *line != "Commands:")
            .skip(1)
            .take_while(|line| !line.is_empty());
        let names = listed
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
            .filter(|name| !["", "help"].contains(name));
        verbs.extend(names.map(|name| format!("{verb} {name}")));
        examples.push(help.split("Examples:").nth(1).unwrap().to_owned());
    }

    assert!(
        run_examples(
            examples
                .iter()
                .rev()
                .flat_map(|text| text.lines().map(str::to_owned))
        ) > 40
    );
}

#[test]
fn the_ten_queries_return_rows() {
    let home = three_years();
    home.suite(&["scalarmult", "broken", "b"]);
    home.write_program(
        "manifests/suites/mine/native",
        &format!(
            "#!/bin/sh\n[ $1 = broken ] && exit 1\n{}\n",
            reports("1000")
        ),
    );

    home.run(BACKFILL).exits(1).tells(&["failed broken"]);
    let queries = blocks("docs/sql.md", "sql");
    assert_eq!(queries.len(), 10);
    for query in queries {
        assert!(!home.sql(&query).is_empty(), "{query}");
    }
}

#[test]
fn the_manual_names_every_view_and_column_and_no_other() {
    let (home, page) = (Home::new(), read("docs/sql.md"));
    let quoted = |text: &str| {
        text.split('`')
            .skip(1)
            .step_by(2)
            .map(str::to_owned)
            .collect::<BTreeSet<_>>()
    };
    let shared = quoted(
        page.split("## Views of figures\n\n")
            .nth(1)
            .unwrap()
            .split("\n\n")
            .next()
            .unwrap(),
    );
    let row = |view: &str| {
        quoted(
            page.lines()
                .find(|line| line.starts_with(&format!("| `{view}` |")))
                .expect(view)
                .rsplit(" | ")
                .next()
                .unwrap(),
        )
    };
    let views = BTreeSet::from_iter(home.sql("SELECT name FROM sqlite_master WHERE type = 'view'"));
    for view in &views {
        let columns =
            BTreeSet::from_iter(home.sql(&format!("SELECT name FROM pragma_table_info('{view}')")));
        let (others, mut named): (BTreeSet<_>, BTreeSet<_>) = row(view)
            .into_iter()
            .partition(|name| views.contains(name) && !columns.contains(name));
        named.extend(others.iter().flat_map(|other| row(other)));
        assert_eq!(&named - &columns, BTreeSet::new(), "{view} lacks these");
        assert_eq!(
            &(&columns - &named) - &shared,
            BTreeSet::new(),
            "the manual leaves these of {view} out"
        );
    }
}

#[test]
fn the_manifests_in_the_manual_load() {
    let home = Home::new();
    home.write(
        "manifests/runtimes/example.toml",
        &blocks("docs/manifests.md", "toml")[0],
    );
    let archive = forge::tar_gz(&[(
        "example-2/bin/example",
        b"#!/bin/sh\ngrep -qs 'wasmdig probe' \"$3\" && echo 'wasmdig probe'; echo $1 $2",
    )]);
    let release = forge::release(
        "v2.0.0",
        "2025-01-01",
        vec![forge::asset(
            &home.server,
            "example-2.0.0-x86_64-linux.tar.gz",
            archive,
        )],
    );
    home.server.file(
        "/repos/example/example/releases",
        serde_json::to_vec(&[release]).unwrap(),
    );
    home.write("hello.wasm", stub::module(""));
    let mut exec = home.command("exec example@latest:interpreter hello.wasm");
    Ran::from(
        exec.env("WASMDIG_PLATFORM", "linux-x86_64")
            .output()
            .unwrap(),
    )
    .exits(0)
    .prints(&["run --interpret"]);

    home.write(
        "manifests/runtimes/node.toml",
        &blocks("docs/manifests.md", "toml")[1],
    );
    home.run("runtimes node@26.2.0")
        .exits(0)
        .prints(&["liftoff", "--liftoff-only"]);

    home.write(
        "manifests/suites/mine/suite.toml",
        &blocks("docs/workloads.md", "toml")[0],
    );
    ["parse.c", "parse.txt"]
        .iter()
        .for_each(|name| home.write(&format!("manifests/suites/mine/{name}"), ""));
    home.publish(&[("1.0.0", "2024-01-10", "")]);
    assert_eq!(
        home.json("run -r stub --suite mine --quick --dry-run")[0]["state"],
        "download"
    );
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    for page in pages() {
        for link in read(&page)
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() {
                page.clone()
            } else {
                Path::new(&page).with_file_name(file).display().to_string()
            };
            let slug = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
                    .replace(' ', "-")
            };
            let text = read(&path);
            assert!(
                anchor.is_empty()
                    || text
                        .lines()
                        .any(|line| line.starts_with('#') && slug(line) == anchor),
                "{page}: {link}"
            );
        }
    }
}

#[test]
fn completions_and_man_pages_know_the_verbs() {
    let home = Home::new();
    for shell in ["bash", "zsh", "fish"] {
        home.run(&format!("completions {shell}"))
            .exits(0)
            .prints(&["backfill", "fail-if-slower"]);
    }
    home.run("man")
        .exits(0)
        .prints(&[".TH wasmdig 1", "bisect"]);
    home.run("man --dir man1").exits(0);
    assert!(home.text("man1/wasmdig-backfill.1").contains(r"\-\-every"));
}
