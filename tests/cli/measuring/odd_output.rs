//! Control characters and extreme numbers, from a guest, a runtime or a flag.

use super::rig::*;
use crate::support::{home::Home, stub::reports};

const REPORT_FILES: [&str; 6] = ["a.txt", "a.md", "a.csv", "a.json", "a.html", "a.svg"];

/// The report in each of its forms, with the name of its file.
fn reports_of(home: &Home) -> [(&'static str, String); 6] {
    REPORT_FILES.map(|name| {
        home.run(&format!("report -o {name}")).exits(0);
        (name, home.text(name))
    })
}

#[track_caller]
fn assert_printable(what: &str, text: &str) {
    let is_odd = |c: &char| c.is_control() && *c != '\n' || "\u{fffe}\u{202e}".contains(*c);
    assert_eq!(text.chars().find(is_odd), None, "{what}:\n{text}");
}

#[test]
fn control_characters_reach_no_output() {
    let message = "trap\u{1b}[2J\u{7}\u{9b}\u{7f}\u{202e}\u{fffe}here";
    let home = yearly(
        &["a"],
        &[reports("2000"), format!("echo '{message}' >&2; exit 1")],
    );
    home.write_program("mine", &crate::support::stub::script(&reports("3000")));
    let run = format!("{RUN_BOTH} --local 'stub@x\u{fffe}=./mine' --host 'h\u{7}\u{fffe}'");
    for format in ["table", "markdown", "csv", "json"] {
        for line in [
            &run,
            "sql 'SELECT * FROM failures'",
            "compare stub@1 stub@2 --suite mine --rounds 2",
        ] {
            let ran = home.run(&format!("{line} --format {format}"));
            assert!(
                line.starts_with("compare") || ran.stdout.contains("trap"),
                "{ran}"
            );
            assert_printable(line, &ran.to_string());
        }
    }
    for (name, text) in reports_of(&home) {
        assert_printable(name, &text);
    }
    assert!(home.text("a.svg").contains(r"x\u{fffe}"));
    assert!(home.text("a.html").contains(r"trap\u{1b}[2J\u{7}"));
    let rows = home.json("sql 'SELECT message FROM failures'");
    assert!(rows[0]["message"].as_str().unwrap().contains(message));
}

#[test]
fn a_host_needs_a_name() {
    let home = plain();
    for name in ["", " "] {
        home.run(&format!("{RUN} --host '{name}'"))
            .exits(2)
            .tells(&["a host needs a name"]);
    }
    assert!(!home.path(DB).exists());
}

#[test]
fn extreme_metrics_are_stored_and_reported() {
    let home = single(&format!(
        "echo '@wasmdig metric min_ns 1.797693e+308'\n\
         echo '@wasmdig metric low -1.797693e+308'\n\
         echo '@wasmdig metric tiny_ns 5e-324'\n{}",
        reports("2000")
    ));
    home.run(RUN).exits(0);
    reports_of(&home);
    home.run("report")
        .exits(0)
        .prints(&["2.00×", "1.80e299 s", "-1.80e308", "4.94e-324 ns"]);
    assert_eq!(
        number(&home, "SELECT value FROM metrics WHERE metric = 'min_ns'"),
        1.797693e308
    );
}

#[test]
fn extreme_times_break_no_report() {
    let says = |count: &str, ns: &str| {
        format!(
            "echo '@wasmdig cold {ns}'; echo '@wasmdig batch {count} {ns}'; echo '@wasmdig done'"
        )
    };
    let bodies = [
        reports("2000"),
        says("1", "9e17"),
        says("18446744073709551615", "9e17"),
        says("18446744073709551615", "1e-300"),
        says("1", "0"),
    ];
    let home = dated(&["a"], &bodies, |index| format!("{}-01-10", 2022 + index));
    home.run("backfill 2022..2026 -r stub --suite mine --rounds 2 --copies 2")
        .exits(0);
    let not_a_number = regex_lite::Regex::new(r"\b(NaN|inf)\b").unwrap();
    for (name, text) in reports_of(&home) {
        assert!(!not_a_number.is_match(&text), "{name}:\n{text}");
    }
}
