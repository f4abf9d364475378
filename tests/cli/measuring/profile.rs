//! What `profile` refuses, and why. Real runtimes are profiled by `.ci/profile-runs`.

use super::rig::{plain, yearly};
use crate::support::stub::reports;

#[test]
fn a_profile_is_of_one_benchmark() {
    yearly(&["a", "b"], &[reports("1000")])
        .run("profile stub --suite mine")
        .exits(2)
        .tells(&["choose it with --bench from a, b"]);
}

#[test]
fn a_missing_or_forbidden_perf_is_explained() {
    let home = plain();
    home.run("profile stub --suite mine")
        .exits(1)
        .tells(&["linux-perf"]);
    home.write_program(
        "tools/perf",
        "#!/bin/sh\necho 'No permission' >&2; exit 255\n",
    );
    home.run("profile stub --suite mine")
        .exits(1)
        .tells(&["No permission", "perf_event_paranoid"]);
}

#[test]
fn a_runtime_that_writes_no_map_says_that_it_cannot() {
    let home = plain();
    home.write_program("tools/perf", "#!/bin/sh\n");
    home.run("profile stub --suite mine")
        .exits(1)
        .tells(&["cannot profile stub@1.0.0:default", "map of its code"]);
    home.extend("profile.unsupported = 'it only interprets'");
    home.run("profile stub --suite mine")
        .exits(1)
        .tells(&["it only interprets"]);
}
