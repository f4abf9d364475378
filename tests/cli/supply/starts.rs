//! Builds that are installed and yet cannot start.

use super::{packages::with_npm, *};

/// What Linux's loader says and does about a program that needs a missing library.
const LACKS_LIBRARY: &str = "#!/bin/sh\necho \"$0: error while loading shared libraries: \
    libtinfo.so.5: cannot open shared object file: No such file or directory\" >&2\nexit 127\n";

/// Lists releases of `stub`, a year apart from 2020 on, each a version and its whole program.
fn list_programs(home: &Home, programs: &[(&str, &str)]) {
    let release = |((version, program), year): (&(&str, &str), u32)| {
        forge::stub_release(&home.server, version, &format!("{year}-01-10"), program)
    };
    let releases: Vec<Value> = programs.iter().zip(2020..).map(release).collect();
    forge::list(&home.server, &releases);
}

#[test]
fn a_build_that_does_not_start_gives_way_to_the_next_source() {
    let home = with_npm();
    list_programs(&home, &[("2.0.0", LACKS_LIBRARY)]);
    home.run("run -r stub@2.0.0 --suite mine --rounds 2")
        .exits(0)
        .tells(&["passed over stub 2.0.0 from github", "libtinfo.so.5"]);
    assert_eq!(
        home.sql("SELECT DISTINCT version, source, status FROM results WHERE runtime = 'stub'"),
        ["2.0.0,npm,ok"]
    );
}

#[test]
fn with_no_other_source_the_cure_is_named_and_only_nearest_takes_another_release() {
    let home = home();
    let works = stub::script(&stub::reports("2000"));
    list_programs(&home, &[("1.0.0", &works), ("2.0.0", LACKS_LIBRARY)]);
    let cure = ["needs the library libtinfo.so.5", "`libtinfo5`"];
    let installed = home.run("install stub@2.0.0").exits(0);
    installed
        .tells(&["is installed but does not start"])
        .tells(&cure);
    let run = "run -r stub@2.0.0 --suite mine --rounds 2";
    home.run(run)
        .exits(1)
        .prints(&["cannot start", "libtinfo5"]);
    assert_eq!(
        fields(
            &home.json(&format!("{run} --nearest")),
            "version wanted_version status"
        ),
        ["1.0.0 2.0.0 ok"]
    );
}

#[test]
fn a_release_is_measured_once_its_library_has_been_installed() {
    let home = home();
    let library = home.path("library");
    let works = stub::script(&stub::reports("2000"));
    let program = format!(
        "#!/bin/sh\nif [ ! -e '{}' ]; then\n{LACKS_LIBRARY}fi\n{works}",
        library.display()
    );
    list_programs(&home, &[("1.0.0", &program)]);
    let run = "run -r stub@1.0.0 --suite mine --rounds 2";
    home.run(run).exits(1).prints(&["cannot start"]);
    home.write("library", "");
    assert_eq!(fields(&home.json(run), "version status"), ["1.0.0 ok"]);
}

#[test]
fn the_search_for_a_stand_in_ends_after_three_releases_that_do_not_start() {
    let home = home();
    let versions = ["1.0.0", "2.0.0", "3.0.0", "4.0.0", "5.0.0"];
    list_programs(&home, &versions.map(|version| (version, LACKS_LIBRARY)));
    home.run("install stub@5.0.0 --nearest")
        .exits(0)
        .tells(&["stub@5.0.0 is installed but does not start", "libtinfo5"]);
    assert_eq!(home.cached("installs").len(), 3);
}

#[test]
fn a_manifests_hint_comes_before_a_misleading_message() {
    let home = home();
    home.extend("hints.'no SSE' = 'It does not know this CPU'");
    let program = "#!/bin/sh\necho 'the host has no SSE' >&2\nexit 1";
    list_programs(&home, &[("1.0.0", program)]);
    home.run(INSTALL)
        .exits(0)
        .tells(&["It does not know this CPU (", "the host has no SSE"]);
}

#[test]
fn an_install_whose_program_was_changed_is_made_again_from_its_download() {
    let home = offering(archive("echo whole"));
    home.run(INSTALL).exits(0);
    let program = home.cached("installs")[0].join("files").join(PROGRAM);
    std::fs::write(program, stub::script("echo wrong")).unwrap();
    home.asked();
    let ran = home.run(EXEC).exits(0).tells(&["is damaged"]);
    assert_eq!((ran.stdout.as_str(), home.asked().len()), ("whole\n", 0));
}

#[test]
fn a_library_is_refused_as_a_local_build() {
    let home = home();
    home.write_program("libstub.so", "");
    home.run("exec stub@mine --local stub@mine=libstub.so a.wasm")
        .exits(1)
        .tells(&["is a library", "give the program `stub`"]);
}
