//! Sightglass's hooks for a component, which imports them as the instance `bench`.

use anyhow::Result;
use wasm_encoder::ComponentExportKind as Kind;

use super::compose::{Command, Item};
use crate::suite::{
    adapt::{Harness, Options, Parts, Room, timing},
    componentize::{self, Adapter},
    inspect::component::offered,
};

pub const HOOKS: &str = "bench";

/// A core module that only passes its hooks and its exit on, so that they can be taken over as any
/// module's are.
const RELAY: &str = r#"(module
    (import "bench" "start" (func $start))
    (import "bench" "end" (func $end))
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
    (memory (export "memory") 1)
    ;; A runtime may set up its clock on first use, which is not the region's cost.
    (func (export "prepare") (drop (call $clock (i32.const 1) (i64.const 1) (i32.const 16))))
    (export "start" (func $start))
    (export "end" (func $end))
    (export "exit" (func $exit))
    (export "exit-with-code" (func $exit)))"#;

const TIMER_WORLD: &str = "
    export prepare: func();
    export start: func();
    export end: func();
    export exit: func(status: result);
    export exit-with-code: func(status-code: u8);";

/// Runs the program and then exits, which is when the timer reports.
const RUNNER: &str = r#"(component
    (import "prepare" (func $prepare))
    (import "work" (func $work (result (result))))
    (import "exit" (func $exit (param "status" (result))))
    (core module $code
      (import "" "prepare" (func $prepare))
      (import "" "work" (func $work (result i32)))
      (import "" "exit" (func $exit (param i32)))
      (func (export "run") (result i32) (call $prepare) (call $exit (call $work)) (unreachable)))
    (core func $prepare (canon lower (func $prepare)))
    (core func $work (canon lower (func $work)))
    (core func $exit (canon lower (func $exit)))
    (core instance $running (instantiate $code (with "" (instance
      (export "prepare" (func $prepare)) (export "work" (func $work)) (export "exit" (func $exit))))))
    (func (export "run") (result (result)) (canon lift (core func $running "run"))))"#;

/// Hooks that do nothing, and a command that does nothing.
const IDLE: &str = r#"(component
    (core module $code (func (export "nothing")) (func (export "run") (result i32) (i32.const 0)))
    (core instance $running (instantiate $code))
    (func (export "start") (canon lift (core func $running "nothing")))
    (func (export "end") (canon lift (core func $running "nothing")))
    (func (export "run") (result (result)) (canon lift (core func $running "run"))))"#;

/// Adds an instance whose functions `start`, `end` and `run` do nothing.
pub fn add_idle(command: &mut Command) -> Result<u32> {
    command.add(&wat::parse_str(IDLE)?, |_| None)
}

fn timer() -> Result<Vec<u8>> {
    let relay = wat::parse_str(RELAY)?;
    let parts = Parts::read(&relay)?;
    let mut harness = Harness::new(&parts, Room::Declared);
    harness.add(include_str!("../numbers.wat"));
    timing::add_region(&mut harness);
    // A program that ends well must have closed its region. Any other has its own error to show.
    harness.add(
        r#"(export "0" (func $open_region))
           (export "1" (func $close_region))
           (func (export "2") (param $status i32)
             (if (i32.eqz (local.get $status)) 
               (then (call $return_from_program))
               (else (call $report_region)))
             (call $proc_exit (local.get $status)))"#,
    );
    let options = Options {
        label: Some("timer"),
        ..Options::default()
    };
    componentize::of_world(harness.link("", &options)?, TIMER_WORLD, Adapter::Reactor)
}

/// Adds a command that imports the hooks, and gives the function that runs it and reports its region.
pub fn add_timed(command: &mut Command, component: &[u8]) -> Result<Item> {
    let timer = command.add(&timer()?, |_| None)?;
    let is_timers =
        |name: &str| name == HOOKS || offered(name).is_ok_and(|it| it == "wasi:cli/exit");
    let program = command.add(component, |name| {
        is_timers(name).then_some((Kind::Instance, timer))
    })?;
    let work = command.run_of(program, component)?;
    let [prepare, exit] = ["prepare", "exit"].map(|name| command.function(timer, None, name));
    let runner = command.add(&wat::parse_str(RUNNER)?, |name| match name {
        "prepare" => Some(prepare),
        "work" => Some(work),
        _ => Some(exit),
    })?;
    Ok(command.function(runner, None, "run"))
}
