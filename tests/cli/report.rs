//! `report`, in each of its forms. `.ci/check-page` drives the page in a browser.

use crate::{
    backfill::{BACKFILL, three_years},
    support::{home::Home, stub::reports},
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
    for format in ["table", "markdown", "html"] {
        home.run(&format!("report --format {format}"))
            .exits(0)
            .prints(&["4.00", "3.00", "1.50", "faster", "3.0.0"]);
    }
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
        .prints(&["map&#60;string,int&#62;", "&#60;b&#62;&#38;amp;"])
        .stdout;
    assert!(
        !["<img", "<string", "<b>&amp;"]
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
