//! Reports of much at once: long histories, and several measures, hosts or builds.

use crate::{
    answers::{headline, home_with},
    measuring::rig::yearly,
    report::{add_rival, first_table, first_view, page_data, rivalled},
    support::{
        history::{Entry, Run},
        home::Home,
    },
};

fn exact(name: &str, cost: f64, dates: &[&str]) -> Entry {
    Entry {
        noise: 1e-7,
        ..Entry::new(name, cost, dates)
    }
}

fn run_of(entries: impl IntoIterator<Item = Entry>) -> Run {
    Run {
        native_noise: 1e-7,
        ..Run::of(entries)
    }
}

/// Versions from 1, one a quarter, of which the last is of December 2026.
fn quarterly(runtime: &str, costs: &[f64]) -> Vec<Entry> {
    let entry = |(index, cost): (usize, &f64)| {
        let quarter = 2027 * 4 - costs.len() + index;
        let date = format!("{}-{:02}-23", quarter / 4, quarter % 4 * 3 + 3);
        exact(&format!("{runtime}@{}.0.0", index + 1), *cost, &[&date])
    };
    costs.iter().enumerate().map(entry).collect()
}

/// `a` has a very slow first release, and then a regression that is undone. `b` began later.
fn long_history() -> Home {
    let costs = [[90.0].as_slice(), &[3.0; 3], &[4.0; 3], &[3.0; 9]].concat();
    home_with(&[run_of(
        [quarterly("a", &costs), quarterly("b", &[2.0; 10])].concat(),
    )])
}

/// The rows of the table after a heading, without intervals, with their cells joined by commas.
fn table_after(home: &Home, command: &str, heading: &str) -> Vec<String> {
    let text = home.run(&format!("{command} --format markdown")).exits(0);
    let Some((_, rest)) = text.stdout.split_once(&format!("{heading}\n")) else {
        panic!("no {heading}{text}");
    };
    let lines = rest.lines().skip_while(|line| !line.starts_with('|'));
    let rows = lines.take_while(|line| line.starts_with('|'));
    let cells = |row: &str| {
        let cells = row.trim_matches('|').split('|');
        let bare = cells.map(|cell| cell.split(" (").next().unwrap().trim());
        bare.collect::<Vec<_>>().join(",")
    };
    rows.filter(|row| !row.contains("---")).map(cells).collect()
}

#[test]
fn the_opening_names_a_regression_that_was_undone() {
    let home = home_with(&[run_of(quarterly("a", &[3.0, 3.0, 4.0, 4.0, 3.0]))]);
    home.run("report").exits(0).prints(&[
        "a ended where it began from 1.0.0 to 5.0.0",
        "Its largest steps: +33.3% from 2.0.0 to 3.0.0, −25.0% from 4.0.0 to 5.0.0.",
    ]);
}

#[test]
fn a_long_table_keeps_the_ends_and_the_steps_of_each_line() {
    let home = long_history();
    let rows = first_table(&home, "", 6);
    let of_a: Vec<Vec<&str>> = rows.iter().map(|row| row.split(',').collect()).collect();
    let of_a: Vec<_> = of_a.iter().filter(|cells| cells[1] == "a").collect();
    let versions: Vec<&str> = of_a.iter().map(|cells| cells[2]).collect();
    assert_eq!(versions, ["16.0.0", "8.0.0", "5.0.0", "2.0.0", "1.0.0"]);
    assert!(of_a[2][5].starts_with("+33.3% slower") && of_a[2][5].ends_with("from 4.0.0"));
    home.run("report")
        .exits(0)
        .prints(&["not listed: 8 of b and 11 of a"]);
    assert_eq!(first_table(&home, "-r a", 3).len(), 16);
}

#[test]
fn runtimes_that_began_in_different_months_share_their_years() {
    assert_eq!(
        table_after(&long_history(), "report", "Year on year"),
        [
            "Year to,b,a",
            "2026-12-23,+0.0% same,+0.0% same",
            "2025-12-23,+0.0% same,+0.0% same",
            "2024-12-23,,+0.0% same",
        ]
    );
}

#[test]
fn a_very_slow_early_release_is_named_and_leaves_the_scale_to_the_rest() {
    let home = long_history();
    home.run("report -o a.svg").exits(0);
    let image = home.text("a.svg");
    assert!(image.contains("Off the scale: a 1.0.0 at 90.0×.") && image.contains(">↑90.0×<"));
    assert!(image.contains(">3.5×<") && !image.contains(">10×<"));
    let is_labelled = |version| image.contains(&format!(">{version}.0.0<"));
    assert_eq!([4, 5, 8].map(is_labelled), [false, true, true], "{image}");
}

#[test]
fn measures_stand_side_by_side_and_two_versions_never_share_a_row() {
    let time = run_of([
        exact("a@1", 3.0, &["2025-06-23"]),
        exact("a@2", 2.0, &["2026-06-23"]),
        exact("b@1", 4.0, &["2026-06-23"]),
    ]);
    let startup = Run {
        measure: "startup",
        ..run_of([
            exact("a@1", 7.0, &["2025-06-23"]),
            exact("b@1", 5.0, &["2026-06-23"]),
        ])
    };
    let home = home_with(&[time, startup]);
    assert_eq!(
        table_after(&home, "report", "made-up: every measure"),
        [
            "Runtime,Slowdown,Start-up time",
            "a 2,2.00×,",
            "a 1,3.00×,7.00 µs",
            "b 1,4.00×,5.00 µs",
        ]
    );
    for view in page_data(&home, "")["views"].as_array().unwrap() {
        assert_eq!(view["sections"][1]["id"], "every-measure");
    }
    let alone = home.run("report --measure time").exits(0).stdout;
    assert!(!alone.contains("every measure"), "{alone}");
}

#[test]
fn a_run_of_several_measures_ends_with_their_table_and_ranks_no_module_size() {
    let home = yearly(&["a"], &[rivalled("2000")]);
    add_rival(&home, "slow", 2);
    let run = "run -r stub,slow --suite mine --rounds 2 --measure time,wasm-size";
    let table = table_after(&home, run, "mine: every measure");
    assert_eq!(table[0], "Runtime,Slowdown,Module size");
    assert!(table[2].starts_with("slow 1.0.0,4.00×,"), "{table:?}");
    let said = headline(&home, "report --measure wasm-size");
    assert!(said.ends_with(" B, whatever the runtime."), "{said}");
    assert!(first_view(&home, "--measure wasm-size")["ranking"].is_null());
}

fn two_hosts() -> Home {
    let on = |host, [old, new]: [f64; 2]| Run {
        host,
        ..run_of([
            exact("a@1", old, &["2025-06-23"]),
            exact("a@2", new, &["2026-06-23"]),
        ])
    };
    home_with(&[on("arm", [4.0, 5.0]), on("x86", [3.0, 1.5])])
}

#[test]
fn hosts_stand_side_by_side_with_their_own_figures_and_changes() {
    let home = two_hosts();
    assert_eq!(
        table_after(&home, "report", "made-up: time, hosts side by side"),
        [
            "Runtime,x86,arm",
            "a 2,1.50×,5.00×",
            "a 1 → 2,−50.0% faster,+25.0% slower",
        ]
    );
    let sections = &first_view(&home, "")["sections"];
    assert_eq!(sections[0]["id"], "hosts-side-by-side");
    let alone = home.run("report --host arm").exits(0).stdout;
    assert!(!alone.contains("x86"), "{alone}");
}

#[test]
fn the_advice_under_a_chart_leads_to_the_other_host() {
    let home = two_hosts();
    let id = home.sql("SELECT series FROM series").remove(0);
    home.run("report -o a.svg").exits(0).tells(&[
        &format!("{id} made-up on arm"),
        "Draw one with --series ID --host NAME",
    ]);
    home.run(&format!("report --series {id} --host arm -o a.svg"))
        .exits(0);
    assert!(home.text("a.svg").contains("a 2: 5.00×"));
}

#[test]
fn the_best_build_is_drawn_and_says_what_was_not_tried() {
    let wide = "lime1+simd128";
    let home = home_with(&[run_of([
        exact("a@1", 4.0, &["2024-06-23"]),
        exact("a@2", 3.0, &["2025-06-23"]),
        exact("a@2", 3.5, &["2025-06-23"]).on(wide),
        exact("a@3", 3.0, &["2026-06-23"]),
        exact("a@3", 1.5, &["2026-06-23"]).on(wide),
    ])]);
    home.run("report --features best -o a.svg").exits(0);
    let image = home.text("a.svg");
    assert!(image.contains("a 3 on lime1+simd128: 1.50×"), "{image}");
    assert!(image.contains("baseline from 1"), "{image}");

    let best = &first_view(&home, "")["best"]["all"];
    let drawn = [0, 1, 2].map(|index| format!("{:.1}", best[index]["mark"][0].as_f64().unwrap()));
    let in_view = home.sql("SELECT round(slowdown, 1) FROM best_builds ORDER BY as_of");
    assert_eq!(in_view, ["4.0", "3.0", "1.5"]);
    assert_eq!(drawn.as_slice(), in_view);
    assert_eq!(
        best[0]["figure"]["caveats"][0],
        "not tried on lime1+simd128, which may be better"
    );
    assert!(best[1]["figure"]["caveats"].is_null());
    home.run("report --features best")
        .exits(2)
        .tells(&["-o FILE.svg"]);
}

#[test]
fn the_time_of_one_operation_is_not_headed_as_that_of_a_program() {
    let title = |is_of_whole_programs| {
        let home = home_with(&[Run {
            benchmarks: vec!["a".to_owned()],
            is_of_whole_programs,
            ..Run::of([Entry::new("a@1", 2.0, &[])])
        }]);
        table_after(&home, "report", "made-up: time").remove(0)
    };
    assert_eq!(title(true), "Runtime,Version,Slowdown,Time");
    assert_eq!(title(false), "Runtime,Version,Slowdown,Time per operation");
}

#[test]
fn a_column_is_said_to_be_of_other_modules_only_if_it_is() {
    let home = yearly(&["a"], &[rivalled("2000")]);
    let run = |measure: &str, body: &str| {
        home.write("app.wat", format!(r#"(module (func (export "f") {body}))"#));
        let flags = "-r stub --module app.wat --invoke f --rounds 2";
        home.run(&format!("run {flags} --measure {measure}"))
            .exits(0);
        home.run("report").exits(0)
    };
    let report = run("time,wasm-size", "").prints(&["every measure"]);
    assert!(!report.unwrapped().contains("other modules"), "{report}");
    run("wasm-size", "nop").prints(&["of other modules or benchmarks"]);
}
