//! What is shown side by side was measured side by side, or says that it was not.

use super::rig::*;
use crate::support::{home::Home, stub::reports};

const CHANGES: &str = "SELECT year, round(ratio, 6), note FROM year_over_year";

/// Three releases that are twice as slow while the file `loaded` exists. Native is not.
fn sensitive_to_load() -> Home {
    let body = |ns: u32| {
        format!(
            "load=1; [ -e \"$top/loaded\" ] && load=2\n{}",
            reports(&format!("{ns} * load"))
        )
    };
    yearly(&["a"], &[4000, 3000, 1500].map(body))
}

fn backfill(span: &str) -> String {
    format!("backfill {span} -r stub --suite mine --rounds 2")
}

#[test]
fn a_year_added_under_load_shows_no_false_change() {
    let home = sensitive_to_load();
    home.run(&backfill("2024..2025")).exits(0);
    home.write("loaded", "");
    home.run(&backfill("2026")).exits(0).prints(&["−50.0%"]);
    assert_eq!(home.sql(CHANGES), ["2025,0.75,", "2026,0.5,"]);
    assert_eq!(
        home.sql("SELECT version, round(slowdown, 6), flags FROM by_version"),
        [
            "1.0.0,4.0,from an earlier run than the version beside it",
            "2.0.0,6.0,",
            "3.0.0,3.0,"
        ]
    );
    home.run("report")
        .exits(0)
        .prints(&["4.00× (4.00–4.00) †1", "†1 from an earlier run"]);
}

#[test]
fn a_neighbour_that_cannot_be_had_again_leaves_a_note() {
    let home = sensitive_to_load();
    home.run(&backfill("2025")).exits(0);
    home.run("cache prune --all").exits(0);
    home.run("install stub@3").exits(0);
    home.run(&format!("{} --offline", backfill("2026")))
        .exits(0)
        .prints(&[
            "Year on year",
            "faster (−50.0% to −50.0%) †1",
            "measured in different runs",
        ]);
}

#[test]
fn a_neighbour_keeps_a_figure_that_had_more_rounds() {
    let home = sensitive_to_load();
    home.run("backfill 2025 -r stub --suite mine --rounds 5")
        .exits(0);
    home.write("loaded", "");
    home.run(&backfill("2026")).exits(0);
    assert_eq!(home.sql("SELECT rounds FROM by_version"), ["5", "2"]);
    assert_eq!(home.sql(CHANGES), ["2026,0.5,"]);
}
