//! Whole programs that run at the same time, and are timed by their processor time.

use super::rig::*;
use crate::support::stub;

const WHOLE: &str = "run -r stub@1,stub@2 --reference stub@1 --module app.wasm --rounds 2";

#[test]
fn the_shorter_program_is_restarted_until_the_longer_ends() {
    // After its untimed first go, the second ends only once the first has run three times more.
    let waits = r#"mkdir "$top/tried" 2>/dev/null && exit; calls() { grep -c '' "$top/calls"; }; goal=$(($(calls) + 3)); until [ $(calls) -ge $goal ]; do sleep 0.01; done"#;
    let home = yearly(&["a"], &[COUNT, waits]);
    home.write("app.wasm", stub::module(""));
    home.write("calls", "");
    home.run(&format!("{WHOLE} --method together"))
        .exits(0)
        .prints(&["timed by processor time"]);
    assert_eq!(
        home.sql("SELECT DISTINCT status, method FROM results"),
        ["ok,together"]
    );
    assert_eq!(
        home.sql("SELECT count(*) FROM results WHERE version = '2.0.0' AND ns_per_op = cpu_ns"),
        ["2"]
    );
}

#[test]
fn neither_kind_of_time_stands_in_for_the_other() {
    let home = yearly(&["a"], &["true", "true"]);
    home.write("app.wasm", stub::module(""));
    for method in ["", "--method together", "--method together", ""] {
        home.run(&format!("{WHOLE} {method}")).exits(0);
    }
    assert_eq!(
        home.sql("SELECT method FROM runs ORDER BY run_id"),
        ["sequential", "together", "sequential"]
    );
}

#[test]
fn a_program_that_fails_costs_only_its_own_cell() {
    let home = yearly(&["a"], &["true", "exit 1"]);
    home.write("app.wasm", stub::module(""));
    home.run(&format!("{WHOLE} --method together")).exits(0);
    assert_eq!(home.sql("SELECT status FROM by_version"), ["ok", "crash"]);
}
