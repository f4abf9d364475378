//! Components: who runs them, by which recipe, and what the results say of them.

use super::rig::{RUN, build_suite, compile_ahead, number, plain, single};
use crate::support::{
    home::Home,
    stub::{self, reports},
};

const OF_COMPONENT: &str = "run -r stub --module command.wat --timing protocol --rounds 2";
/// A component takes four times as long as a module.
const BY_KIND: &str = "[[recipe]]\nkinds = ['command']\nenv = { NS = '8000' }";

fn able() -> Home {
    let home = single(&reports("${NS:-2000}"));
    home.write("command.wat", stub::COMMAND);
    home
}

#[test]
fn a_runtime_with_no_recipe_for_components_is_not_even_downloaded() {
    let home = plain();
    home.write("command.wat", stub::COMMAND);
    home.write_program("twin", "#!/bin/sh\n");
    let line = "run -r stub --module command.wat --native twin";
    let planned = home.json(&format!("{line} --dry-run"));
    assert_eq!(planned[0]["state"], "unsupported");
    home.run(line).prints(&["no way to run a WASI 0.2 command"]);
    assert_eq!(
        home.sql("SELECT source, status FROM failures"),
        ["none,unsupported"]
    );
    home.run("exec stub command.wat")
        .exits(1)
        .tells(&["no way to run"]);
}

#[test]
fn a_recipe_for_components_leaves_the_results_of_modules_in_use() {
    let home = able();
    home.run(RUN).exits(0);
    home.extend(BY_KIND);
    home.run(RUN).exits(0);
    assert_eq!(number(&home, "SELECT count(*) FROM runs"), 1.0);

    home.run(OF_COMPONENT).exits(0);
    let stored = "SELECT feature_set, round(ns_per_op) FROM by_benchmark WHERE suite = 'command'";
    assert_eq!(home.sql(stored), ["wasip2,8000.0"]);
}

#[test]
fn a_suite_is_shown_both_ways_and_the_adapter_is_named() {
    let home = able();
    home.extend(BY_KIND);
    build_suite(&home, &["a"], r#"cp a.wasm "$3""#);
    home.run(&format!("{RUN} --features baseline,wasip2"))
        .exits(0)
        .prints(&["WASI 0.2", "8.00 µs", "include the adapter's work"]);
    let slowdowns = "SELECT feature_set, round(slowdown), coalesce(flags, '') LIKE '%adapter%' FROM by_feature_set ORDER BY 1";
    assert_eq!(home.sql(slowdowns), ["baseline,2.0,0", "wasip2,8.0,1"]);
}

#[test]
fn translating_a_component_is_no_compile_step() {
    let home = able();
    compile_ahead(&home, r#"cp "$1" "$2""#);
    home.extend(&format!("{BY_KIND}\ntranslates_only = true"));
    home.run("run -r stub --module command.wat --rounds 2 --measure time,compile,startup,total");
    let statuses = "SELECT measure, status FROM measures ORDER BY 1";
    assert_eq!(
        home.sql(statuses),
        [
            "compile,unsupported",
            "startup,unsupported",
            "time,ok",
            "total,ok"
        ]
    );
    assert_eq!(number(&home, "SELECT count(*) FROM compilations"), 0.0);
}

#[test]
fn a_tool_that_cannot_be_had_fails_only_the_components() {
    let home = able();
    home.extend("[[recipe]]\nkinds = ['command']\nenv = { TOOL = '{tool:jco}' }");
    build_suite(&home, &["a"], r#"cp a.wasm "$3""#);
    home.run(&format!("{RUN} --features baseline,wasip2"));
    let statuses = "SELECT feature_set, status FROM by_version ORDER BY 1";
    assert_eq!(home.sql(statuses), ["baseline,ok", "wasip2,unavailable"]);
    assert!(home.sql("SELECT message FROM failures")[0].contains("npm"));
}
