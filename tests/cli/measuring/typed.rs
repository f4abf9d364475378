//! Flags, variables and queries as people type them.

use super::rig::*;
use crate::support::home::Ran;

#[test]
fn spaces_around_a_host_or_a_class_of_source_do_not_count() {
    let home = plain();
    home.run(&format!(
        "{RUN} --host ' lab ' --sources 'package, Upstream'"
    ))
    .exits(0);
    assert_eq!(home.sql("SELECT host FROM hosts"), ["lab"]);
}

#[test]
fn a_tilde_that_no_shell_expanded_is_the_users_folder() {
    let home = plain();
    let mut command = home.command(&format!("{RUN} --db=~/mine.sqlite"));
    command.env("HOME", home.path("")).env("WASMDIG_HOME", "~");
    Ran::from(command.output().unwrap()).exits(0);
    assert!(home.path("mine.sqlite").is_file() && home.path("cache").is_dir());
    assert!(!home.path("~").exists());
}

#[test]
fn curly_quotes_in_a_query_are_named() {
    plain()
        .run("sql 'SELECT * FROM trend WHERE runtime = ‘stub’'")
        .exits(1)
        .tells(&["retype the curly quotes"]);
}
