//! The main path: dates to releases to stored figures.

use crate::support::{home::Home, stub::reports};

pub const BACKFILL: &str = "backfill 2023..2026 -r stub --suite mine --rounds 3";

pub fn three_years() -> Home {
    let home = Home::new();
    let [slow, middling, fast] = ["4000", "3000", "1500"].map(reports);
    home.publish(&[
        ("1.0.0", "2024-01-10", &slow),
        ("2.0.0", "2025-01-10", &middling),
        ("3.0.0", "2026-01-10", &fast),
    ]);
    home.suite(&["a", "b"]);
    home
}

#[test]
fn a_backfill_prints_and_stores_a_figure_per_year() {
    let home = three_years();
    home.run(BACKFILL).exits(0).prints(&[
        "No release yet (n/a): stub by 2023-06-23",
        "4.00× (4.00–4.00)",
        "stub got faster from 1.0.0 to 3.0.0: −62.5%",
        "−50.0% faster (−50.0% to −50.0%)",
    ]);
    assert_eq!(
        home.sql("SELECT year, version, round(slowdown, 6) FROM trend"),
        ["2024,1.0.0,4.0", "2025,2.0.0,3.0", "2026,3.0.0,1.5"]
    );
    assert_eq!(
        home.sql("SELECT year, round(ratio, 6), verdict FROM year_over_year"),
        ["2025,0.75,faster", "2026,0.5,faster"]
    );
    assert_eq!(
        home.sql("SELECT runtime, count(*) FROM results GROUP BY 1"),
        ["native,6", "stub,18"]
    );
}

#[test]
fn only_what_is_missing_is_measured() {
    let home = three_years();
    home.run("backfill 2024..2025 -r stub --suite mine --rounds 3")
        .exits(0);
    let states: Vec<_> = home
        .json(&format!("{BACKFILL} --dry-run"))
        .iter()
        .map(|row| row["state"].to_string())
        .collect();
    assert_eq!(
        states.concat(),
        r#""stored""stored""download""build""neighbour""control""#
    );
    let first = home.run(BACKFILL).exits(0);
    assert_eq!(
        home.sql("SELECT version, count(*) FROM results GROUP BY 1"),
        ["1.0.0,6", "2.0.0,12", "3.0.0,6", "native,12"]
    );
    home.server.take_requests();
    assert_eq!(
        home.run(BACKFILL)
            .exits(0)
            .tells(&["stored already"])
            .stdout,
        first.stdout
    );
    assert_eq!(
        (
            home.server.take_requests().len(),
            home.sql("SELECT count(*) FROM runs")
        ),
        (0, vec!["2".to_owned()])
    );
    home.run(&format!("{BACKFILL} --again")).exits(0);
    assert_eq!(home.sql("SELECT count(*) FROM runs"), ["3"]);
}

#[test]
fn without_a_native_build_the_oldest_version_is_the_reference() {
    let home = three_years();
    let own = "backfill 2024..2026 -r stub --module manifests/suites/mine/a.wasm --timing protocol --rounds 2";
    home.run(own)
        .exits(0)
        .prints(&["Time over that of stub@1.0.0", "0.375×", "1.50 µs"]);
    home.run(&format!("{own} --reference stub@3"))
        .exits(0)
        .prints(&["Time over that of stub@3.0.0", "2.67×"]);
    assert_eq!(
        home.sql("SELECT DISTINCT reference FROM trend ORDER BY 1"),
        ["stub@1.0.0:default", "stub@3.0.0:default"]
    );
}

#[test]
fn unknown_names_list_their_near_misses() {
    let home = three_years();
    home.run("run -r stbu")
        .exits(1)
        .tells(&["Did you mean `stub`?"]);
    home.run("run -r stub@2.0.1 --suite mine")
        .exits(1)
        .tells(&["Did you mean `2.0.0`?"]);
    home.run("run -r stub --suite mien")
        .exits(1)
        .tells(&["Did you mean `mine`?"]);
    home.run("run -r stub --features lime")
        .exits(2)
        .tells(&["Did you mean `lime1`?"]);
    home.run("run --as-of 03/04/2025")
        .exits(2)
        .tells(&["ambiguous"]);
}

#[test]
fn dates_that_choose_nothing_are_pointed_out() {
    let home = three_years();
    home.run("backfill 2024..2025 -r stub@3 --suite mine --rounds 2")
        .exits(0)
        .tells(&["dates are ignored"]);
    assert!(
        !home
            .run("run -r stub@3 --suite mine --rounds 2")
            .exits(0)
            .stderr
            .contains("ignored")
    );
    for verb in ["run --suite mine", "install"] {
        home.run(&format!("{verb} -r stub --as-of 2020"))
            .exits(1)
            .tells(&["n/a", "wasmdig releases"]);
    }
}
