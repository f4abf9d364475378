//! Each question has one answer, whether a run, a report, the page or a view is asked.

use fastrand::Rng;
use serde_json::Value;

use crate::{
    measuring::rig::{DB, connect, number, yearly},
    report::{add_rival, first_table, first_view, page_data, rivalled},
    support::{
        history::{Entry, History, Run},
        home::Home,
    },
};

pub fn home_with(runs: &[Run]) -> Home {
    let home = Home::new();
    History::write(&home, DB, runs);
    home
}

/// The first sentence of what a command prints.
pub fn headline(home: &Home, command: &str) -> String {
    let text = home.run(&format!("{command} --format markdown")).exits(0);
    let first = text.stdout.lines().find(|line| line.starts_with("- "));
    first.unwrap().to_owned()
}

const RANKS: &str = "SELECT rank, runtime FROM ranking WHERE build = 'best' \
                     AND as_of = (SELECT max(as_of) FROM ranking) ORDER BY rank, runtime";

#[test]
fn the_noise_of_native_hides_no_gap_between_two_runtimes() {
    let entries = [("a@1", 2.0), ("b@1", 3.258), ("c@1", 3.27)];
    let home = home_with(&[Run {
        native_noise: 0.9,
        ..Run::of(entries.map(|(name, cost)| Entry::new(name, cost, &["2026-06-23"])))
    }]);
    let overlap = "SELECT max(high) FILTER (WHERE runtime = 'a') > max(low) FILTER (WHERE runtime = 'b') \
                   FROM trend";
    assert_eq!(home.sql(overlap), ["1"]);
    assert!(headline(&home, "report").starts_with("- Fastest as of 2026-06-23: a 1 at"));
    assert_eq!(first_table(&home, "", 2), ["1,a", "2–3,b", "2–3,c"]);
    assert_eq!(home.sql(RANKS), ["1,a", "2,b", "2,c"]);
    let pair = &first_view(&home, "")["versions"]["pairs"]["0-1"];
    assert_eq!(pair["overall"][0]["text"], "+62.8% slower");
}

#[test]
fn a_run_prints_the_report_of_what_it_was_asked_for() {
    let home = yearly(&["a", "b"], &["4000", "3000", "1500"].map(rivalled));
    add_rival(&home, "slow", 2);
    let backfill = "backfill 2024..2026 -r stub,slow --suite mine --rounds 3";
    let printed = home.run(backfill).exits(0).stdout;
    assert_eq!(printed, home.run("report").exits(0).stdout);
}

#[test]
fn the_headline_is_of_one_feature_set_and_names_it() {
    let day = ["2026-06-23"];
    let home = home_with(&[Run::of([
        Entry::new("a@1", 3.0, &day),
        Entry::new("b@1", 2.5, &day),
        Entry::new("a@1", 1.35, &day).on("lime1+simd128"),
        Entry::new("b@1", 2.0, &day).on("lime1+simd128"),
    ])]);
    let opening = "Fastest as of 2026-06-23, on baseline";
    assert!(headline(&home, "report").starts_with(&format!("- {opening}: b 1 at 2.50×")));
    assert_eq!(first_view(&home, "")["ranking"]["opening"], opening);
}

#[test]
fn whole_programs_are_ranked_by_total_time_if_some_were_compiled_ahead() {
    let run = |measure, [ahead, jit]: [f64; 2]| Run {
        measure,
        is_of_whole_programs: true,
        ..Run::of([
            Entry {
                compiles_ahead: true,
                ..Entry::new("ahead@1", ahead, &[])
            },
            Entry::new("jit@1", jit, &[]),
        ])
    };
    let runs = [run("time", [1.5, 2.8]), run("total", [17.1e6, 2.8e6])];
    let home = home_with(&runs);
    let fair = headline(&home, "report --measure time");
    assert!(
        fair.contains("in total time") && fair.contains(": jit 1 at 2.80 s"),
        "{fair}"
    );
    assert_eq!(first_table(&home, "", 2), ["1,jit", "2,ahead"]);
    assert!(
        headline(&home_with(&runs[..1]), "report")
            .contains("not counting compiling ahead: ahead 1")
    );
}

#[test]
fn a_region_that_a_program_times_itself_is_ranked_by_time() {
    let ahead = Entry {
        compiles_ahead: true,
        ..Entry::new("ahead@1", 1.5, &[])
    };
    let said = headline(
        &home_with(&[Run::of([ahead, Entry::new("jit@1", 2.8, &[])])]),
        "report",
    );
    assert!(
        said.contains("versions measured: ahead 1 at 1.50×"),
        "{said}"
    );
}

#[test]
fn the_fastest_runtime_is_ranked_though_it_lacks_the_latest_date() {
    let fails = r#"[ -z "$RIVAL" ] && exit 1"#;
    let home = yearly(
        &["a"],
        &[rivalled("2000"), format!("{fails}\n{}", rivalled("2000"))],
    );
    add_rival(&home, "slow", 2);
    let of_backfill = headline(
        &home,
        "backfill 2024..2025 -r stub,slow --suite mine --rounds 3",
    );
    assert!(
        of_backfill.contains("from 2024-06-23 to 2025-06-23: stub 1.0.0 at 2.00×"),
        "{of_backfill}"
    );
    assert_eq!(of_backfill, headline(&home, "report"));
    assert_eq!(home.sql(RANKS), ["1,stub", "2,slow"]);
}

#[test]
fn a_date_in_december_leaves_the_answers_of_june() {
    let both = |name, cost: f64, date| {
        let plain = Entry::new(name, cost, &[date]);
        let wide = Entry::new(name, cost / 2.0, &[date]).on("lime1+simd128");
        [plain, wide]
    };
    let mut june = [
        both("a@1", 4.0, "2025-06-23"),
        both("a@2", 3.392, "2026-06-23"),
    ]
    .concat();
    june.push(Entry::new("node@1", 5.0, &["2026-06-23"]));
    let december = Run::of(both("a@3", 3.0, "2026-12-23"));
    let home = home_with(&[Run::of(june), december]);
    let text = home.run("report").exits(0).stdout;
    let (_, best_builds) = text.split_once("Best build by year").unwrap();
    let is_june = |line: &str| line.contains("2026-06-23") && line.contains("−15.2% faster");
    assert!(
        best_builds.lines().any(is_june) && best_builds.contains("2026-12-23"),
        "{text}"
    );
    assert_eq!(home.sql(RANKS), ["1,a", "2,node"]);
    let flags = "SELECT flags FROM ranking WHERE runtime = 'node' AND as_of = '2026-12-23'";
    assert!(home.sql(flags)[0].contains("the version of 2026-06-23"));
}

#[test]
fn a_comma_in_a_name_changes_no_rank() {
    let ranks = |name: &str| {
        let crashing = Entry {
            fails: vec![name.to_owned()],
            ..Entry::new("b@1", 3.0, &[])
        };
        let home = home_with(&[Run {
            benchmarks: ["a", "b", name].map(String::from).to_vec(),
            ..Run::of([Entry::new("a@1", 2.0, &[]), crashing])
        }]);
        home.run("report")
            .exits(0)
            .prints(&[&format!("2 of 3 benchmarks, without {name}")]);
        headline(&home, "report")
    };
    assert!(ranks("a, b").contains("judged on the 2 benchmarks that all of them ran: a 1"));
    assert_eq!(ranks("a, b"), ranks("c"));
}

#[test]
fn copies_have_one_rate_after_a_quieter_run() {
    let run = |load, names: &[&str]| Run {
        measure: "throughput",
        copies: 2,
        load,
        ..Run::of(names.iter().map(|name| Entry {
            noise: 0.0,
            ..Entry::new(name, 1000.1, &[])
        }))
    };
    let mut quiet = run(1.0, &["a@1"]);
    quiet.rounds = 8;
    let home = home_with(&[quiet, run(2.0, &["a@1", "a@2"])]);
    let rate = "SELECT DISTINCT round(ops_per_s) FROM scaling WHERE version = '2'";
    assert_eq!(home.sql(rate), ["2000.0"]);
    let text = home.run("report").exits(0).prints(&["2,000/s = 2.00×"]);
    assert!(!text.stdout.contains("1,000/s = 2.00×"), "{text}");
}

#[test]
fn a_step_over_an_incomplete_version_has_its_own_dates() {
    let entry = |index: i32| {
        let date = format!("2026-{index:02}-01");
        let mut entry = Entry::new(
            &format!("a@{index}.0.0"),
            if index < 7 { 4.0 } else { 2.0 },
            &[&date],
        );
        entry.fails.extend((index == 6).then(|| "b".to_owned()));
        entry
    };
    let home = home_with(&[Run::of((1..=12).map(entry))]);
    let interrupt = "UPDATE raw_samples SET status = 'interrupted' WHERE status = 'crash'";
    connect(&home, DB).execute(interrupt, []).unwrap();
    assert_eq!(
        home.sql(
            "SELECT from_version, to_version, from_date, to_date FROM changes WHERE kind = 'step'"
        ),
        ["5.0.0,7.0.0,2026-05-01,2026-07-01"]
    );
}

#[test]
fn the_rounds_of_a_killed_run_count_though_a_shorter_command_finished_it() {
    let home = home_with(&[Run {
        rounds: 20,
        ..Run::of([Entry::new("a@1", 2.0, &[])])
    }]);
    let killed_and_finished = "DELETE FROM raw_samples WHERE round = 20 AND benchmark = 'b';
                               UPDATE raw_runs SET rounds = 2";
    connect(&home, DB)
        .execute_batch(killed_and_finished)
        .unwrap();
    assert_eq!(number(&home, "SELECT rounds FROM by_version"), 19.0);
}

#[test]
fn a_merge_that_adds_nothing_rebuilds_no_summary() {
    let home = Home::new();
    let [first, second] = ["a@1", "a@2"].map(|name| Run::of([Entry::new(name, 2.0, &[])]));
    History::write(&home, "less.sqlite", std::slice::from_ref(&first));
    History::write(&home, "more.sqlite", &[first, second]);
    home.run("merge less.sqlite").exits(0);
    connect(&home, DB)
        .execute("UPDATE sum_by_version SET slowdown = 99", [])
        .unwrap();
    let slowdowns = |file: &str| {
        home.run(&format!("merge {file}")).exits(0);
        home.sql("SELECT round(slowdown) FROM by_version")
    };
    assert_eq!(slowdowns("less.sqlite"), ["99.0"]);
    assert_eq!(slowdowns("more.sqlite"), ["2.0", "2.0"]);
}

/// Some years of some runtimes, in runs under different loads that may repeat the year before.
pub fn random_history(seed: u64) -> Vec<Run> {
    let mut random = Rng::with_seed(seed);
    let benchmarks: Vec<String> = (0..random.usize(1..6))
        .map(|n| format!("b{n}, x"))
        .collect();
    let runtimes = random.usize(2..5);
    let sets = &["baseline", "lime1+simd128"][..random.usize(1..=2)];
    let noise = [0.002, 0.02, 0.2][random.usize(..3)];
    let mut runs: Vec<Run> = Vec::new();
    let mut year_before: Vec<Entry> = Vec::new();
    for year in 2023..random.u32(2024..2028) {
        let mut entries = Vec::new();
        for runtime in 0..runtimes {
            for set in sets {
                let cost = [2.0, 2.01, 2.1, 2.5, 4.0][random.usize(..5)];
                let date = format!("{year}-06-23");
                let mut entry =
                    Entry::new(&format!("r{runtime}@{year}.0.0"), cost, &[&date]).on(set);
                entry.noise = noise;
                entry.fails = benchmarks.clone();
                entry.fails.retain(|_| random.u8(..20) == 0);
                entries.extend((random.u8(..8) > 0).then_some(entry));
            }
        }
        let mut beside = std::mem::replace(&mut year_before, entries.clone());
        beside.retain(|_| random.u8(..4) > 0);
        for measure in ["time", "memory"] {
            runs.push(Run {
                measure,
                benchmarks: benchmarks.clone(),
                rounds: random.u32(3..8),
                load: 1.0 + random.f64() * 0.2,
                native_noise: noise,
                ..Run::of([entries.clone(), beside.clone()].concat())
            });
        }
    }
    runs
}

fn assert_near(page: &Value, view: &Value, seed: u64) {
    let [page, view] = [page, view].map(|number| number.as_f64().unwrap());
    assert!(
        (page - view).abs() <= 1e-5 * view.abs().max(0.1),
        "seed {seed}: {page} and {view}"
    );
}

/// Checks one view of the page against the terminal's table and against the SQL views, and gives
/// how many figures, changes and ranks it compared.
fn check_view(home: &Home, view: &Value, seed: u64) -> [usize; 3] {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let (measure, set) = (text(&view["measure"]), text(&view["features"]));
    let own = format!("measure = '{measure}' AND feature_set = '{set}'");
    let rows = |query: String| home.json(&format!("sql \"{query}\""));
    let name = |runtime: &Value, version: &Value| format!("{},{}", text(runtime), text(version));
    let all = view["versions"]["all"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    let index_of = |wanted: String| {
        let mut names = all.iter().map(|one| name(&one["engine"], &one["version"]));
        names.position(|known| known == wanted).unwrap()
    };
    let table = first_table(home, &format!("--measure {measure} --features {set}"), 7);
    let line_of = |name: &str| table.iter().find(|line| line.contains(name)).unwrap();

    let figures = rows(format!(
        "SELECT * FROM measures WHERE {own} AND value NOTNULL"
    ));
    assert_eq!(figures.len(), all.len(), "seed {seed}");
    for row in &figures {
        let name = name(&row["runtime"], &row["version"]);
        let cell = &all[index_of(name.clone())]["figure"];
        for field in ["value", "low", "high"] {
            assert_near(&cell["number"][field], &row[field], seed);
        }
        let worded = format!("{} {}", text(&cell["text"]), text(&cell["detail"]));
        assert!(
            line_of(&name).contains(&worded),
            "seed {seed}: {worded} {table:?}"
        );
    }

    let changes = rows(format!(
        "SELECT * FROM changes WHERE {own} AND kind IN ('version', 'span')"
    ));
    for row in &changes {
        let [from, to] = ["from_version", "to_version"].map(|end| name(&row["runtime"], &row[end]));
        let key = format!("{}-{}", index_of(from), index_of(to.clone()));
        let cell = &view["versions"]["pairs"][key]["overall"][0];
        let percent = (row["ratio"].as_f64().unwrap() - 1.0) * 100.0;
        assert_near(&cell["number"]["value"], &percent.into(), seed);
        assert_eq!(
            cell["number"]["verdict"],
            row["verdict"].as_str().unwrap_or("no verdict")
        );
        let is_in_table = line_of(&to).contains(&text(&cell["text"]));
        assert!(
            is_in_table || row["kind"] == "span",
            "seed {seed}: {cell} {table:?}"
        );
    }

    let entrants = view["ranking"]["entrants"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    let name_of = |entrant: &Value| text(&entrant["text"]).replace(' ', ",");
    let latest = format!("SELECT max(as_of) FROM ranking WHERE build = '{set}'");
    let ranks = home.sql(&format!(
        "SELECT rank, runtime, version FROM ranking WHERE build = '{set}' AND as_of = ({latest})"
    ));
    for entrant in &entrants {
        let behind = entrant["behind"].as_array().unwrap();
        let (name, rank) = (name_of(entrant), behind.len() + 1);
        assert!(
            line_of(&name).starts_with(&rank.to_string()),
            "seed {seed}: {table:?}"
        );
        let is_in_view = ranks.contains(&format!("{rank},{name}"));
        assert!(
            is_in_view || measure != "time",
            "seed {seed}: {rank},{name} {ranks:?}"
        );
        // A pair may cover more benchmarks than the ranking, which its opening then says.
        if text(&view["ranking"]["opening"]).contains("judged on") {
            continue;
        }
        for better in behind {
            let better = index_of(name_of(&entrants[better.as_u64().unwrap() as usize]));
            let own = index_of(name.clone());
            let pair =
                &view["versions"]["pairs"][format!("{}-{}", better.min(own), better.max(own))];
            assert_eq!(
                pair["overall"][usize::from(own < better)]["tone"],
                "bad",
                "seed {seed}"
            );
        }
    }
    [figures.len(), changes.len(), entrants.len()]
}

#[test]
fn the_terminal_the_page_and_the_views_agree_on_random_histories() {
    let mut compared = [0; 3];
    for seed in 0..20 {
        let home = home_with(&random_history(seed));
        for view in page_data(&home, "")["views"].as_array().unwrap() {
            let counts = check_view(&home, view, seed);
            compared = [0, 1, 2].map(|kind| compared[kind] + counts[kind]);
        }
    }
    assert!(compared.iter().all(|count| *count > 100), "{compared:?}");
}
