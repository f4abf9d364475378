//! A token and a path are planted by every flag, and the bytes of every output are searched.

use std::io::Read;

use super::rig::{
    DB, SUITE, allow_guest_settings, bytes, connect, extend_suite, plain, single, yearly,
};
use crate::support::{home::Home, stub};

/// Each planted value and folder has one of these in it.
const MARKS: [&str; 3] = ["Zq7planted", "Private Papers", "Büro"];
const ENV: &str = "env-Zq7planted-41";
const ARGUMENT: &str = "arg-Zq7planted-42";
const FLAG: &str = "flag-Zq7planted-43";
/// A runtime that fails, and repeats all that it was given.
const TELLS_ALL: &str = r#"[ $# -lt 4 ] || { echo "$0 $* $LICENCE $PATH $HOME" >&2; exit 1; }"#;
const NOTES_ALL: &str = r#"echo "$* $LICENCE" > "$top/given"; cat"#;

/// A folder that lies outside every home.
struct Outside(tempfile::TempDir);

impl Outside {
    fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("Private Papers ").tempdir();
        let outside = Self(folder.unwrap());
        std::fs::create_dir(outside.path("data")).unwrap();
        std::fs::write(outside.path("app.wasm"), stub::module("")).unwrap();
        for file in ["input", "answer"] {
            std::fs::write(outside.path(file), "input-Zq7planted\n").unwrap();
        }
        outside
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    fn flags(&self) -> String {
        let [module, input, answer, data] =
            ["app.wasm", "input", "answer", "data"].map(|name| self.path(name));
        format!(
            "-r stub@1:mine,stub@2:mine --variant stub:mine=LICENCE={FLAG} --rounds 2 \
             --module '{module}' --stdin '{input}' --expect '{answer}' --dir '{data}' \
             --env API_TOKEN={ENV} -- --size 1000 {ARGUMENT} '{data}/file'"
        )
    }
}

fn home() -> Home {
    let home = yearly(&["a"], &[NOTES_ALL, TELLS_ALL]);
    allow_guest_settings(&home);
    home
}

#[track_caller]
fn assert_clean(what: &str, bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for mark in MARKS {
        let line = text.split(['\n', '\0']).find(|line| line.contains(mark));
        assert_eq!(line, None, "{what} holds `{mark}`");
    }
}

/// Gives the Markdown.
#[track_caller]
fn assert_clean_reports(home: &Home, db: &str) -> String {
    for ending in ["html", "svg", "md", "txt", "csv", "json"] {
        let file = format!("report.{ending}");
        home.run(&format!("report --db {db} -o {file}")).exits(0);
        assert_clean(&file, &bytes(home, &file));
    }
    home.text("report.md")
}

#[test]
fn no_result_holds_a_private_value_or_path() {
    let (home, outside) = (home(), Outside::new());
    let program = outside.path("build");
    home.write_program(&program, &stub::script(TELLS_ALL));
    let local = format!("--local 'stub@branch={program}' -r stub@branch");
    let ran = home.run(&format!(
        "run --format markdown {local} {}",
        outside.flags()
    ));
    assert!(
        home.text("given")
            .contains(&format!("API_TOKEN={ENV} {FLAG}")),
        "{ran}"
    );
    assert_clean("the answer", ran.stdout.as_bytes());
    assert_clean("the database", &bytes(&home, DB));
    assert_clean_reports(&home, DB);
    assert_eq!(
        home.sql("SELECT DISTINCT arguments FROM series"),
        ["API_TOKEN=<API_TOKEN> --size 1000 <arg3> <arg4> < input"]
    );
    let messages = home.sql("SELECT message FROM failures").join("\n");
    for kept in ["…/build", "--size 1000 <arg3>", "API_TOKEN=<API_TOKEN>"] {
        assert!(messages.contains(kept), "`{kept}` is not in {messages}");
    }
}

#[test]
fn a_result_belongs_to_its_private_values_whoever_may_see_them() {
    let home = single(&stub::reports("2000"));
    allow_guest_settings(&home);
    home.write("a.wasm", stub::module(""));
    let run = |flags: &str| {
        let variant = format!("-r stub:mine --variant stub:mine=LICENCE={FLAG}");
        let line = format!("run {variant} --module a.wasm --timing protocol --rounds 2 {flags}");
        home.run(&line).exits(0)
    };
    run("--env N=1").prints(&["N=<N>"]);
    let again = run("--env N=1 --public N").tells(&["stored already"]);
    assert!(!again.stderr.contains("other flags"), "{again}");
    run("--env N=2 --public N").prints(&["N=2"]);
    assert_eq!(
        home.sql("SELECT DISTINCT arguments, command ->> '$[2]' FROM results JOIN series USING (series) ORDER BY 1"),
        ["N=2,N=2", "N=<N>,N=<N>"]
    );
    home.run(&format!("merge {DB} --db other.sqlite")).exits(0);
    home.run("report --db other.sqlite")
        .exits(0)
        .prints(&["N=2", "1.00×"]);
}

#[test]
fn a_snapshot_holds_no_private_value_input_or_path_and_a_replay_asks_for_them() {
    let (home, outside) = (home(), Outside::new());
    let flags = outside.flags();
    home.run(&format!("pin --bundle all.tar.gz {flags}"))
        .exits(0)
        .tells(&[
            "`--public API_TOKEN` keeps it",
            "`--public stdin` keeps them",
        ]);
    assert_clean("the snapshot", &bytes(&home, "wasmdig.lock"));
    let mut bundle = Vec::new();
    let packed = bytes(&home, "all.tar.gz");
    flate2::read::GzDecoder::new(&packed[..])
        .read_to_end(&mut bundle)
        .unwrap();
    assert_clean("the bundle", &bundle);

    let replay = |home: &Home, flags: &str| {
        let data = outside.path("data");
        let line = format!(
            "run --locked all.tar.gz -r stub@1 --secret arg3={ARGUMENT} --secret 'dir={data}' \
             --secret 'arg4={data}/file' --secret LICENCE={FLAG} {flags}"
        );
        let mut command = home.command(&line);
        crate::support::home::Ran::from(command.env("API_TOKEN", "never read").output().unwrap())
    };
    replay(&home, "").exits(1).tells(&[
        "leaves out the private value of API_TOKEN;",
        "WASMDIG_SECRET_API_TOKEN",
    ]);
    replay(&home, "--secret TOKEN=x")
        .exits(2)
        .tells(&["API_TOKEN"]);
    let token = format!("--secret API_TOKEN={ENV}");
    replay(&home, &token).exits(0);
    assert!(
        home.text("given")
            .contains(&format!("API_TOKEN={ENV} {FLAG}"))
    );
    home.run(&format!("run {flags}"));
    assert_eq!(
        home.sql("SELECT count(*) FROM series WHERE measure = 'time'"),
        ["1"]
    );

    let other = Home::new();
    other.write("all.tar.gz", &packed);
    other.write("data/.keep", "");
    let token = format!("{token} --trust");
    replay(&other, &token).exits(1).tells(&["needs answer"]);
    other.write("answer", "input-Zq7planted\n");
    other.write("input", "input-Zq7planted\n");
    replay(&other, &token).exits(0);
}

#[test]
fn a_suites_variables_are_private_unless_it_says_otherwise() {
    let home = single(&format!(
        r#"shift; echo "$*" > "$top/given"; {}"#,
        stub::reports("2000")
    ));
    allow_guest_settings(&home);
    home.replace(SUITE, "[defaults]", "public = ['SIZE']\n[defaults]");
    extend_suite(
        &home,
        &format!("env = {{ SIZE = '12345', KEY = '{ENV}' }} # {ENV}"),
    );
    home.run("pin -r stub --suite mine --rounds 2").exits(0);
    assert_clean("the snapshot", &bytes(&home, "wasmdig.lock"));
    home.run_under(
        &format!("export WASMDIG_SECRET_KEY={ENV}"),
        "run --locked wasmdig.lock",
    )
    .exits(0)
    .prints(&["KEY=<KEY> SIZE=12345"]);
    assert_eq!(home.text("given"), format!("a KEY={ENV} SIZE=12345\n"));
    assert_clean("the database", &bytes(&home, DB));
}

#[test]
fn a_request_is_published_without_its_credentials_and_body() {
    let home = single("exit 1");
    home.extend(stub::SERVES);
    home.write("handler.wat", stub::HANDLER);
    home.write("order.json", "body-Zq7planted");
    let flags = format!(
        "-r stub --module handler.wat --rounds 1 --request 'POST /a?id=7&t={ARGUMENT}' \
         --header 'Authorization: Bearer {ENV}' --body order.json"
    );
    home.run(&format!("pin {flags}")).exits(0);
    assert_clean("the snapshot", &bytes(&home, "wasmdig.lock"));
    home.run(&format!("run {flags}")).exits(1);
    home.run(&format!(
        "run --locked wasmdig.lock --secret t={ARGUMENT} --secret 'Authorization=Bearer {ENV}'"
    ))
    .exits(1);
    assert_clean("the database", &bytes(&home, DB));
    assert_eq!(
        home.sql("SELECT arguments FROM series WHERE measure = 'throughput'"),
        ["POST /a?id=7&t=<t>"]
    );
    home.run(&format!("pin {flags} --public all -o open.lock"))
        .exits(0);
    for value in [ENV, ARGUMENT, "body-Zq7planted"] {
        assert!(home.text("open.lock").contains(value));
    }
}

#[test]
fn a_comparison_and_a_bisection_in_markdown_hold_no_private_value_or_path() {
    let home = yearly(&["a"], &["2000", "4000"].map(stub::reports));
    allow_guest_settings(&home);
    let outside = Outside::new();
    let (old, new) = (outside.path("app.wasm"), outside.path("new.wasm"));
    home.write(&new, stub::module("new"));
    let flags = format!("--timing protocol --rounds 3 --env API_TOKEN={ENV} --format markdown");
    for (line, kept) in [
        (format!("compare '{old}' '{new}' -r stub@1"), "new"),
        (
            format!("bisect stub --from 1 --to 2 --module '{old}'"),
            "…/app.wasm",
        ),
    ] {
        let ran = home
            .run(&format!("{line} {flags}"))
            .exits(0)
            .prints(&[kept]);
        assert_clean(&line, ran.stdout.as_bytes());
    }
    assert_clean("the database", &bytes(&home, DB));
}

#[test]
fn an_old_database_keeps_its_secrets_to_itself() {
    let (home, outside) = (home(), Outside::new());
    home.run(&format!("run --db old.sqlite {}", outside.flags()));
    // These are the rows as the last release wrote them.
    let (scratch, input) = (
        home.path("cache/staging/1-a/tb/0001-000"),
        outside.path("input"),
    );
    let command = serde_json::json!([
        outside.path("stub"),
        format!("--env=API_TOKEN={ENV}"),
        ARGUMENT
    ]);
    let environment =
        serde_json::json!({ "PATH": home.path("tools"), "HOME": scratch, "LICENCE": FLAG });
    let message = format!("{input} in {}: {ENV} {ARGUMENT} {FLAG}", scratch.display());
    let arguments = format!("API_TOKEN={ENV} {ARGUMENT} < {input}");
    let old = connect(&home, "old.sqlite");
    let set = |sql: &str, value: &str| assert!(old.execute(sql, [value]).unwrap() > 0, "{sql}");
    set("UPDATE raw_commands SET command = ?", &command.to_string());
    set(
        "UPDATE raw_commands SET environment = ?",
        &environment.to_string(),
    );
    set(
        "UPDATE raw_samples SET message = ? WHERE message NOTNULL AND command NOTNULL",
        &message,
    );
    set("UPDATE sum_failures SET message = ?", &message);
    set(
        "UPDATE raw_series SET arguments = ?1,
             definition = json_set(json_remove(definition, '$.redacted'), '$.arguments', ?1)",
        &arguments,
    );
    set(
        "UPDATE raw_engines SET recipe = substr(recipe, 1, 17) || ? WHERE instr(recipe, ' ')",
        &format!("LICENCE={FLAG}"),
    );
    drop(old);
    let before = bytes(&home, "old.sqlite");

    let report = assert_clean_reports(&home, "old.sqlite");
    home.run("merge old.sqlite --db clean.sqlite").exits(0);
    assert_clean("the merged database", &bytes(&home, "clean.sqlite"));
    assert_eq!(assert_clean_reports(&home, "clean.sqlite"), report);
    for file in home.json("publish site --db old.sqlite") {
        let name = format!("site/{}", file["file"].as_str().unwrap());
        assert_clean(&name, &bytes(&home, &name));
    }
    home.run("sql --db clean.sqlite 'SELECT message FROM failures'")
        .prints(&["…/input in <scratch>: <API_TOKEN> <arg1> <LICENCE>"]);
    home.run("sql --db old.sqlite 'SELECT arguments FROM series'")
        .prints(&[ENV]);
    assert!(bytes(&home, "old.sqlite") == before);
}

#[test]
fn a_value_that_is_given_as_a_secret_stays_one_however_plain_it_looks() {
    let home = home();
    home.write("a.wasm", stub::module(""));
    let ignored = format!("--ignore-output '^{}'", home.path("log").display());
    home.run(&format!(
        "pin -r stub@1 --module a.wasm {ignored} -- -p Zq7x9!k"
    ))
    .exits(0);
    assert!(home.text("wasmdig.lock").contains("<ignore_output>"));
    home.run("run --locked wasmdig.lock --rounds 2 --secret p=walrus --secret ignore_output=^log")
        .exits(0)
        .prints(&["-p <p>"]);
    let held = "SELECT count(*) FROM results WHERE command LIKE '%walrus%'";
    assert_eq!(home.sql(held), ["0"]);

    // Only the user's own `--public` shows it, and not the snapshot's.
    let snapshot = home.text("wasmdig.lock");
    let edited = snapshot.replacen("[defaults]", "public = ['all']\n[defaults]", 1);
    assert_ne!(edited, snapshot);
    let mut lines: Vec<&str> = edited.lines().collect();
    let _checksum = lines.remove(2);
    home.write("edited.lock", lines.join("\n"));
    let replay = "run --locked edited.lock --trust --secret p=otter --secret ignore_output=^log";
    home.run(replay).exits(0).prints(&["-p <p>"]);
    home.run(&format!("{replay} --public p --db shown.sqlite"))
        .exits(0)
        .prints(&["-p otter"]);
}

#[test]
fn a_replay_asks_only_for_the_secrets_of_what_it_runs() {
    let home = home();
    home.write("a.wasm", stub::module(""));
    home.write(
        "suite.toml",
        "format = 1\nname = 'two'\n[defaults]\nmodule = 'a.wasm'\n\
         [benchmark.open]\n[benchmark.closed]\nenv = { TOKEN = 'abcdef' }",
    );
    home.run("pin -r stub@1 --suite suite.toml").exits(0);
    let replay = "run --locked wasmdig.lock --rounds 2";
    home.run(replay).exits(1).tells(&["--secret TOKEN="]);
    home.run(&format!("{replay} --bench open")).exits(0);
}

#[test]
fn pin_writes_over_none_of_its_inputs() {
    let home = home();
    home.write("a.wasm", stub::module(""));
    home.write("input", "work");
    for output in ["--bundle ./a.wasm", "-o input"] {
        home.run(&format!(
            "pin -r stub@1 --module a.wasm --stdin input {output}"
        ))
        .exits(2)
        .tells(&["is an input"]);
    }
    assert_eq!(home.text("input"), "work");
}

#[test]
fn a_build_s_inputs_bring_no_private_value_or_preopened_file_into_a_snapshot() {
    let home = home();
    home.write("built/a.wasm", stub::module(""));
    home.write("built/data/file", "Zq7planted");
    home.write("built/notes.txt", "for all to see");
    home.write("built/src/.env", "Zq7hidden");
    home.write("outside", "Zq7linked");
    std::os::unix::fs::symlink("../outside", home.path("built/link")).unwrap();
    home.write(
        "built/suite.toml",
        "format = 1\nname = 'built'\ninputs = ['.']\n[build]\ncommand = ['cp', 'a.wasm', '{output}']\n\
         native = false\n\
         [benchmark.a]\nenv = { PIN = 'Zq7' }\ndirs = ['data::/data']",
    );
    home.run("pin -r stub@1 --suite built")
        .exits(0)
        .tells(&["suite.toml is pinned only by its digest", "`--public dir`"])
        .tells(&[
            "link, src/.env are pinned only",
            "holds the text of notes.txt\n",
        ]);
    let snapshot = home.text("wasmdig.lock");
    assert!(!snapshot.contains("Zq7") && snapshot.contains("for all to see"));
    home.run("run --locked wasmdig.lock --rounds 2 --secret PIN=Zq7")
        .exits(0);
}

#[test]
fn a_runtime_manifests_values_are_private_unless_they_are_plain() {
    let home =
        single(r#"echo "$LICENCE $KEPT $LEVEL" > "$top/given"; cat "$top/given" >&2; exit 1"#);
    home.extend(&format!(
        "env = {{ LICENCE = '{{scratch}}/{ENV}', LEVEL = '3' }}\n[variants]\nmine = 'KEPT={FLAG}'"
    ));
    home.run("pin -r stub:mine --suite mine --rounds 2")
        .exits(0);
    assert_clean("the snapshot", &bytes(&home, "wasmdig.lock"));
    let replay = format!("run --locked wasmdig.lock --secret KEPT={FLAG}");
    home.run(&replay).exits(1).tells(&["--secret LICENCE="]);
    home.run(&format!("{replay} --secret LICENCE={{scratch}}/{ENV}"));
    assert!(home.text("given").ends_with(&format!("/{ENV} {FLAG} 3\n")));
    home.run("run -r stub:mine --suite mine --rounds 2 --again");
    assert_clean("the database", &bytes(&home, DB));
    let stored = "SELECT count(DISTINCT recipe), environment ->> 'LEVEL' FROM results
                  WHERE runtime = 'stub' AND command NOTNULL";
    assert_eq!(home.sql(stored), ["1,3"]);
}

#[test]
fn a_replay_fills_in_only_what_was_left_out() {
    let home = single(r#"shift; echo "$*" > "$top/given""#);
    allow_guest_settings(&home);
    home.write("a.wasm", stub::module(""));
    home.run(
        "pin -r stub --module a.wasm --rounds 2 --env A='<B>' --env TOK=abcd --env B=b -- '<TOK>'",
    )
    .exits(0);
    home.run("run --locked wasmdig.lock --secret A=<TOK_2> --secret TOK_2=abcd --secret B_2=b")
        .exits(0);
    assert_eq!(home.text("given"), "<TOK> A=<TOK_2> B=b TOK=abcd\n");
}

#[test]
fn modules_of_one_name_are_not_named_by_private_folders() {
    let (home, outside) = (plain(), Outside::new());
    for folder in ["old", "new"] {
        home.write(&format!("{folder}/app.wasm"), stub::module(folder));
    }
    let private = format!("'{}'", outside.path("app.wasm"));
    for first in [&private, "old/app.wasm"] {
        let modules = format!("--module {first} --module new/app.wasm");
        home.run(&format!(
            "run -r stub {modules} --timing protocol --rounds 2"
        ))
        .exits(0);
    }
    assert_eq!(
        home.sql("SELECT suite FROM series ORDER BY 1"),
        ["app-1+app-2", "new/app+old/app"]
    );
}

#[test]
fn a_call_with_a_private_string_is_refused_for_components_and_scripts_alike() {
    let home = single(":");
    home.write("app.wat", stub::COMMAND);
    home.write("app.mjs", "");
    let private = format!(r#"'log-in("me", "{ARGUMENT}!")'"#);
    for module in ["app.wat", "app.mjs"] {
        for calls in [
            format!("--invoke {private}"),
            format!("--invoke f --setup {private}"),
        ] {
            for verb in ["run", "pin"] {
                home.run(&format!("{verb} -r stub --module {module} {calls}"))
                    .exits(1)
                    .tells(&["may be private", "--public invoke"]);
            }
        }
    }
    home.extend(stub::RUNS_SCRIPTS);
    let call = r#"--invoke 'f("hello!", "a@b")'"#;
    home.run(&format!("exec stub app.mjs {call}")).exits(0);
    home.run(&format!(
        "run -r stub --module app.mjs {call} --timing process --rounds 2 --public invoke"
    ))
    .exits(0);
}
