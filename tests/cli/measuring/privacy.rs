//! A token and a path are planted by every flag, and the bytes of every output are searched.

use std::io::Read;

use super::rig::{DB, SUITE, allow_guest_settings, bytes, connect, extend_suite, single, yearly};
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
    let again = run("--env N=1 --public n").tells(&["stored already"]);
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
        .tells(&["`--public API_TOKEN` keeps it", "`--public stdin` keeps it"]);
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
    home.run("sql --db clean.sqlite 'SELECT message FROM failures'")
        .prints(&["…/input in <scratch>: <API_TOKEN> <arg1> <LICENCE>"]);
    home.run("sql --db old.sqlite 'SELECT arguments FROM series'")
        .prints(&[ENV]);
    assert!(bytes(&home, "old.sqlite") == before);
}
