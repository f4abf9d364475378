//! `report`, in each of its forms. `.ci/check-page` drives the page in a browser.

use serde_json::Value;

use crate::{
    backfill::{BACKFILL, three_years},
    measuring::rig::{
        allow_guest_settings, build_suite, compile_ahead, extend_suite, number, yearly,
    },
    support::{
        home::{Home, MANIFEST},
        stub::{self, reports},
    },
};

fn backfilled() -> Home {
    let home = three_years();
    home.run(BACKFILL).exits(0);
    home
}

#[test]
fn every_form_shows_the_figures_of_the_views() {
    let home = backfilled();
    home.server.take_requests();
    for format in ["table", "markdown"] {
        home.run(&format!("report --format {format}"))
            .exits(0)
            .prints(&["4.00", "3.00", "1.50", "faster", "3.0.0"]);
    }
    // The page also holds the terminal's text, so its figures are looked for in its data.
    let versions = &first_view(&home, "")["versions"]["all"];
    let figures = [0, 1, 2].map(|index| &versions[index]["figure"]["text"]);
    assert_eq!(figures, ["4.00×", "3.00×", "1.50×"]);
    let rows = home.json("report");
    let figures: Vec<_> = rows
        .iter()
        .map(|row| format!("{},{:.1}", row["year"], row["slowdown"].as_f64().unwrap()))
        .collect();
    assert_eq!(
        figures,
        home.sql("SELECT year, round(slowdown, 1) FROM trend")
    );
    assert!(home.server.take_requests().is_empty());
}

#[test]
fn the_extension_chooses_the_form_and_the_database_is_never_overwritten() {
    let home = backfilled();
    for (name, start) in [
        ("a.html", "<!doctype html>"),
        ("a.svg", "<svg"),
        ("a.md", "#"),
        ("a.json", "["),
    ] {
        assert_eq!(home.run(&format!("report -o {name}")).exits(0).stdout, "");
        assert!(
            home.text(name).to_lowercase().starts_with(start),
            "{name}: {}",
            home.text(name)
        );
    }
    assert!(
        !["stylesheet", " src=", "@import"]
            .iter()
            .any(|load| home.text("a.html").contains(load))
    );
    home.run("report -o db/results.sqlite")
        .exits(2)
        .tells(&["choose another file"]);
    assert_eq!(home.sql("SELECT count(*) FROM trend"), ["3"]);
}

#[test]
fn odd_names_and_messages_stay_text_in_the_page() {
    let home = Home::new();
    let fail = "case $2 in map*) echo '</script><img onerror=x>' >&2; exit 1;; esac";
    home.publish(&[(
        "1.0.0",
        "2024-01-10",
        &format!("{fail}\n{}", reports("2000")),
    )]);
    home.suite(&["map<string,int>", "sort, \"big\"", "it's", "<b>&amp;"]);
    home.run("run -r stub --suite mine --rounds 2").exits(0);
    let page = home
        .run("report --format html")
        .exits(0)
        .prints(&[
            r"map\u003cstring,int>",
            "map&#60;string,int&#62;",
            "&#60;b&#62;&#38;amp;",
        ])
        .stdout;
    assert!(
        !["<img", "map<string", "<b>&amp;"]
            .iter()
            .any(|raw| page.contains(raw))
    );
}

#[test]
fn hosts_and_series_stay_apart_and_can_be_chosen() {
    let home = backfilled();
    home.run(&format!("{BACKFILL} --host other")).exits(0);
    home.run(&format!("{BACKFILL} --bench a")).exits(0);
    let count = |flags: &str| home.json(&format!("report {flags}")).len();
    assert_eq!(["", "--host other", "--all"].map(count), [6, 3, 9]);
    home.run("report")
        .exits(0)
        .prints(&["on other", "Other series"]);
    home.run("report -r stbu")
        .exits(1)
        .tells(&["Did you mean `stub`?"]);
}

#[test]
fn an_empty_database_says_what_to_run() {
    Home::new()
        .run("report")
        .exits(1)
        .tells(&["wasmdig backfill"]);
}

const MINE: &str = "--suite mine --rounds 2";

/// Adds a runtime that has the stub's releases, in which `$RIVAL` is `factor`.
pub fn add_rival(home: &Home, name: &str, factor: u32) {
    let manifest = home
        .text(MANIFEST)
        .replace("name = \"stub\"", &format!("name = '{name}'"));
    home.write(
        &format!("manifests/runtimes/{name}.toml"),
        format!("{manifest}env = {{ RIVAL = '{factor}' }}\n"),
    );
}

/// A release that takes `ns` a call in the stub, and a multiple of that in a rival.
pub fn rivalled(ns: &str) -> String {
    reports(&format!("({ns}) * ${{RIVAL:-1}}"))
}

/// The JSON that the page's script is given.
pub fn page_data(home: &Home, flags: &str) -> Value {
    let page = home
        .run(&format!("report --format html {flags}"))
        .exits(0)
        .stdout;
    let (_, rest) = page.split_once(r#"id="data">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

pub fn first_view(home: &Home, flags: &str) -> Value {
    page_data(home, flags)["views"][0].clone()
}

/// The first `columns` cells of each row of the report's first table, which are joined by commas.
pub fn first_table(home: &Home, flags: &str, columns: usize) -> Vec<String> {
    let text = home
        .run(&format!("report --format markdown {flags}"))
        .exits(0)
        .stdout;
    let lines = text.lines().skip_while(|line| !line.starts_with('|'));
    let rows = lines.take_while(|line| line.starts_with('|')).skip(2);
    let cells = |row: &str| {
        row.split('|')
            .skip(1)
            .take(columns)
            .map(str::trim)
            .collect::<Vec<_>>()
            .join(",")
    };
    rows.map(cells).collect()
}

#[test]
fn it_opens_with_who_is_fastest_and_who_got_faster_and_ties_are_ties() {
    let home = yearly(&["a"], &["4000", "3000", "1500"].map(rivalled));
    add_rival(&home, "twin", 1);
    add_rival(&home, "slow", 2);
    home.run(&format!("backfill 2024..2026 -r stub,twin,slow {MINE}"))
        .exits(0);
    let text = home.run("report --format markdown").exits(0).stdout;
    let opening = text.lines().skip(2).take(4).collect::<Vec<_>>();
    assert_eq!(
        opening[0],
        "- Fastest as of 2026-06-23: a tie between stub 3.0.0 at 1.50× (1.50–1.50) and twin 3.0.0 \
         at 1.50× (1.50–1.50), as no gap is clear."
    );
    assert!(
        opening.contains(&"- slow got faster from 1.0.0 to 3.0.0: −62.5% (−62.5% to −62.5%), between 2024-06-23 and 2026-06-23. \
            Its largest steps: −25.0% from 1.0.0 to 2.0.0, −50.0% from 2.0.0 to 3.0.0."),
        "{text}"
    );
}

#[test]
fn what_is_named_is_ranked_among_itself() {
    let home = yearly(&["a"], &["4000", "3000", "1500"].map(rivalled));
    add_rival(&home, "slow", 2);
    add_rival(&home, "slower", 3);
    home.run(&format!("backfill 2024..2026 -r stub,slow,slower {MINE}"))
        .exits(0);
    let ranked = |flags: &str| {
        let mut rows = first_table(&home, flags, 3);
        rows.retain(|row| !row.starts_with(','));
        rows
    };
    assert_eq!(ranked("-r slow,slower"), ["1,slow,3.0.0", "2,slower,3.0.0"]);
    assert_eq!(ranked("-r stub@1,stub@3"), ["1,stub,3.0.0", "2,stub,1.0.0"]);
    home.run("report -r stub@1,stub@3")
        .exits(0)
        .prints(&["−62.5% faster"]);
    home.run("report -r stub@7")
        .exits(1)
        .tells(&["version of stub", "3.0.0"]);
}

#[test]
fn runs_of_other_dates_rounds_and_load_keep_their_dates_and_give_a_version_one_figure() {
    // Load slows the runtimes more than the native build.
    let loaded = |ns: &str| rivalled(&format!(r#"{ns} * $(cat "$top/load")"#));
    let home = yearly(&["a", "b"], &["4000", "3000", "1500"].map(loaded));
    add_rival(&home, "slow", 5);
    home.write("load", "1");
    home.run("backfill 2024..2025 -r stub,slow --suite mine --rounds 4")
        .exits(0);
    home.write("load", "2");
    home.run(&format!("run -r stub --as-of 2026-12-23 {MINE}"))
        .exits(0);
    assert_eq!(
        first_table(&home, "", 5),
        [
            "1,stub,3.0.0,2026-12-23,3.00× (3.00–3.00)",
            ",stub,2.0.0,2025-06-23,3.00× (3.00–3.00) †1",
            ",stub,1.0.0,2024-06-23,4.00× (4.00–4.00)",
            "2,slow,2.0.0,2025-06-23,15.0× (15.0–15.0)",
            ",slow,1.0.0,2024-06-23,20.0× (20.0–20.0)",
        ]
    );
    home.run("report").exits(0).prints(&[
        "Fastest of the newest versions measured, from 2025-06-23 to 2026-12-23: stub 3.0.0 at 3.00×",
        "−50.0% faster",
        "†1 from an earlier run",
    ]);
    home.run("report -r stub@2 -o a.svg").exits(0);
    assert!(
        home.text("a.svg")
            .contains("† stub 2.0.0: from an earlier run")
    );

    // The page's pair of the ends is the span of the view `changes`, and not 3.00 over 4.00.
    let span = number(
        &home,
        "SELECT ratio FROM changes WHERE kind = 'span' AND runtime = 'stub'",
    );
    assert!((span - 0.375).abs() < 1e-9, "{span}");
    let pairs = &first_view(&home, "")["versions"]["pairs"];
    assert_eq!(pairs["0-2"]["route"], "chained");
    assert_eq!(pairs["0-2"]["overall"][0]["text"], "−62.5% faster");
    assert_eq!(pairs["0-2"]["overall"][1]["text"], "+166.7% slower");
    assert_eq!(
        [&pairs["1-4"]["route"], &pairs["2-4"]["route"]],
        ["together", "apart"]
    );
}

#[test]
fn a_ranking_on_fewer_benchmarks_says_so_and_changes_no_figure() {
    let fails = r#"[ "$2$RIVAL" = c2 ] && exit 1"#;
    let time = rivalled(r#"$([ "$2" = c ] && echo 64000 || echo 1000)"#);
    let home = yearly(&["a", "b", "c"], &[format!("{fails}\n{time}")]);
    add_rival(&home, "slow", 2);
    home.run(&format!("run -r stub,slow {MINE}")).exits(0);
    home.run("report").exits(0).prints(&[
        "judged on the 2 benchmarks that all of them ran: stub 1.0.0 at 1.00×",
        "2.00× (2.00–2.00) †1",
        "†1 a mean of 2 of 3 benchmarks, without c",
        "stub 1.0.0 1.00×, slow 1.0.0 2.00×",
    ]);
}

#[test]
fn only_a_change_that_has_passed_as_one_is_coloured() {
    let count = r#"echo >> "$top/calls$2"; call=$(grep -c '' "$top/calls$2")"#;
    let noisy = format!(
        r#"{count}; {}"#,
        reports(r#"$([ "$2" = b ] && echo $((call * call * 9000)) || echo 1000)"#)
    );
    let home = yearly(&["a", "b"], &[reports("2000"), noisy]);
    home.run(&format!("backfill 2024..2025 -r stub {MINE}"))
        .exits(0);
    let view = first_view(&home, "");
    let pair = &view["versions"]["pairs"]["0-1"];
    assert!(
        pair["overall"][0]["text"]
            .as_str()
            .unwrap()
            .ends_with("inconclusive"),
        "{pair}"
    );
    assert!(
        !view["sections"].to_string().contains(r#""tone":"bad""#),
        "{view}"
    );
    assert_eq!(pair["verdicts"][0], "03", "faster and inconclusive");
    home.run("report")
        .exits(0)
        .prints(&["Inconclusive: the change may or may not reach 2%"]);
}

#[test]
fn a_caveat_marks_the_benchmark_that_it_bears_on_and_a_gap_has_a_remedy() {
    let crashes = "case $2 in a | b) exit 1;; esac".to_owned();
    let home = yearly(&["a", "b"], &[crashes, reports("2000")]);
    allow_guest_settings(&home);
    extend_suite(
        &home,
        "[benchmark.b]\nscratch = true\ndescription = 'Writes a file'",
    );
    home.extend("caveats.files = 'this package has another WASI'");
    home.run(&format!("backfill 2024..2025 -r stub {MINE}"))
        .exits(0);
    let text = home.run("report").exits(0).prints(&[
        "†1 this package has another WASI",
        "No figure for stub 1.0.0: crash (exit status 1). Next: `wasmdig exec`",
    ]);
    let is_marked = |name: &str| {
        text.stdout
            .lines()
            .find(|line| line.starts_with(name))
            .unwrap()
            .contains("†1")
    };
    assert_eq!(["a ", "b "].map(is_marked), [false, true], "{text}");
    assert_eq!(
        first_view(&home, "")["versions"]["benchmarks"][1]["tip"],
        "Writes a file"
    );
}

#[test]
fn a_feature_set_can_be_chosen_for_the_tables_and_the_chart() {
    let home = yearly(
        &["a"],
        &[reports(r#"$(grep -q simd "$1" && echo 2000 || echo 5000)"#)],
    );
    home.write("manifests/suites/mine/plain.wasm", stub::module(""));
    home.write("manifests/suites/mine/wide.wasm", stub::module("simd"));
    build_suite(
        &home,
        &["a"],
        r#"case $1 in *simd*) cp wide.wasm "$3";; *) cp plain.wasm "$3";; esac"#,
    );
    home.run(&format!(
        "run -r stub {MINE} --features baseline,lime1+simd128"
    ))
    .exits(0);
    home.run("report")
        .exits(0)
        .prints(&["stub 1.0.0 is at 5.00×", "Feature sets"]);
    home.run("report --features lime1+simd128")
        .exits(0)
        .prints(&["stub 1.0.0 is at 2.00×"]);
    home.run("report --features lime1+simd128 -o a.svg")
        .exits(0);
    assert!(home.text("a.svg").contains("stub 1.0.0: 2.00×"));
    home.run("report --features all -o a.svg").exits(0);
    assert!(home.text("a.svg").contains("stub (baseline) 1.0.0: 5.00×"));
    assert_eq!(
        ["", "--features baseline"].map(|flags| home.json(&format!("report {flags}")).len()),
        [2, 1]
    );
    home.run("report --features mvp")
        .exits(1)
        .tells(&["only for baseline and lime1+simd128", "run --features mvp"]);
}

#[test]
fn every_measure_is_shown_even_without_time_and_can_be_chosen() {
    let body = |bytes| format!("#bytes {bytes}\n{}", reports("2000"));
    let home = yearly(&["a"], &[1000, 500].map(body));
    compile_ahead(
        &home,
        r#"grep -q 'wasmdig probe' "$1" && exec cp "$1" "$2"
        head -c $(grep '^#bytes' "$3" | tr -dc 0-9) /dev/zero > "$2""#,
    );
    home.run(&format!(
        "backfill 2024..2025 -r stub {MINE} --measure size,compile"
    ))
    .exits(0);
    home.run("report").exits(0).prints(&[
        "mine: compile time",
        "mine: compiled size",
        "stub got smaller from 1.0.0 to 2.0.0: −50.0%",
    ]);
    let rows = home.json("report --measure size");
    assert_eq!(
        rows.iter()
            .map(|row| row["value"].as_f64().unwrap().round())
            .collect::<Vec<_>>(),
        [1000.0, 500.0]
    );
    assert!(rows[0]["slowdown"].is_null());
    home.run("report --measure size -o a.svg").exits(0);
    assert!(home.text("a.svg").contains("stub 2.0.0: 500 B"));
    home.run("report --measure memory")
        .exits(1)
        .tells(&["only compile and size", "run --measure memory"]);
}

#[test]
fn a_suite_names_the_runtimes_that_were_run_on_others_only() {
    let home = yearly(&["a"], &[rivalled("2000")]);
    add_rival(&home, "slow", 2);
    home.run(&format!("run -r stub,slow {MINE}")).exits(0);
    home.run("run -r stub --module manifests/suites/mine/a.wasm --rounds 2")
        .exits(0);
    home.run("report")
        .exits(0)
        .prints(&["Not run on this suite, measure and build: slow."]);
}

#[test]
fn a_comparison_is_shown_by_its_series() {
    let home = backfilled();
    home.run(&format!("compare stub@1 stub@3 {MINE}")).exits(0);
    let id = home
        .sql("SELECT DISTINCT series FROM comparisons")
        .remove(0);
    home.run("report")
        .exits(0)
        .prints(&[&format!("Other series: {id} mine, compared")]);
    for format in ["table", "markdown", "html"] {
        home.run(&format!("report --series {id} --format {format}"))
            .exits(0)
            .prints(&["stub@3.0.0:default, is faster than A, stub@1.0.0:default: −62.5%"]);
    }
    let rows = home.json(&format!("report --series {id}"));
    assert_eq!(
        rows.iter().map(|row| &row["verdict"]).collect::<Vec<_>>(),
        ["faster"; 3]
    );
    home.run(&format!("report --series {id} -o a.svg"))
        .exits(1)
        .tells(&["a comparison has no chart"]);
}

#[test]
fn csv_keeps_its_released_columns_in_their_places() {
    let text = backfilled().run("report --format csv").exits(0).stdout;
    let released = "host,series,suite,reference,runtime,mode,feature_set,version,source,released,\
        position,slowdown,low,high,benchmarks,benchmarks_total,status,message,left_out,\
        cold_slowdown,cold_low,cold_high,compile_ns,size_bytes,max_rss_kib,same_as,flags,rounds,\
        hosts,missing_shards,run_id,method,as_of,year,stand_in,wanted_version,";
    assert!(text.starts_with(released), "{text}");
}

#[test]
fn series_of_one_module_are_told_apart_by_their_arguments() {
    let home = yearly(&["a"], &[rivalled("2000")]);
    for rest in ["-- --size 10", "-- 'two words'"] {
        let module = "--module manifests/suites/mine/a.wasm";
        home.run(&format!("run -r stub {module} --rounds 2 {rest}"))
            .exits(0);
    }
    assert_eq!(
        home.sql("SELECT arguments FROM series WHERE arguments LIKE '%size%' OR arguments LIKE '%two%' ORDER BY 1"),
        ["'two words'", "'--size 10"]
    );
    home.run("report --all")
        .exits(0)
        .prints(&["a (--size 10)", "a ('two words')"]);
}

#[test]
fn pin_takes_the_dates_that_a_backfill_does() {
    let home = backfilled();
    let pinned = home.json(&format!("pin 2024..2025 --on 12-01 -r stub {MINE}"));
    let dates = pinned.iter().map(|row| &row["as_of"]).collect::<Vec<_>>();
    assert_eq!(dates, ["2024-12-01", "2025-12-01"]);
    home.run("pin --every month").exits(2);
    home.run("pin 2024..2025 --as-of 2024").exits(2);
}
