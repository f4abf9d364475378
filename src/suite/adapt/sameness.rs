//! A command that tells whether an invoked function does the same each time that it is called.
//!
//! The time of a call is that of later calls, which says nothing if only the first did the work. This
//! command is never timed. It counts each call's *steps*, which are the functions entered, the
//! turns of loops and the lengths of bulk instructions, so its verdict does not depend on a runtime or on noise.

use anyhow::Result;
use wasmparser::ValType;

use super::{
    Adaptation,
    entry::Entry,
    harness::{Harness, put},
    link::Options,
    parts::Parts,
    room::Room,
    take_over_imports,
    timing::{add_arguments, add_results, result_bits},
};

/// How the line begins that says how a later call differed.
pub const DIFFERS: &str = "differs ";

/// It makes at least the first of these numbers of calls, and at most the second.
const CALLS: [u32; 2] = [3, 1000];
/// After the least number of calls, it stops once they have taken this many steps.
const MAX_STEPS: u64 = 100_000_000;
/// Two calls do the same work unless one takes twice the steps of the other and this many more. That
/// leaves room for an allocator that sets itself up.
const SLACK_STEPS: u64 = 1000;
/// A bulk instruction such as `memory.fill` takes a step for this many bytes or elements, as a loop
/// over vectors would.
pub const LENGTH_OF_A_STEP: u64 = 16;
/// Steps that never fall, and that rise from one call to the next this often, do not rise by chance.
const LEAST_RISES: u32 = 8;
/// About as many steps as a timed process takes, and the share by which a call may grow in those.
const STEPS_OF_A_PROCESS: f64 = 1e9;
const MAX_GROWTH: f64 = 0.02;

/// Defines `$note_steps`, for after each call, and `$keeps_growing`. A JIT's longer warm-up makes
/// more calls, so a function that grows with each would look slower there.
fn add_growth_check(harness: &mut Harness) {
    let float = |global: &str| format!("(f64.convert_i64_u (global.get {global}))");
    let [first, last, calls] = ["$first_steps", "$steps", "$calls"].map(float);
    harness.add(format!(
        "(global $previous_steps (mut i64) (i64.const 0))
         (global $rises (mut i32) (i32.const 0))
         (global $has_fallen (mut i32) (i32.const 0))
         (func $note_steps
           ;; The first call may have set something up.
           (if (i64.gt_u (global.get $calls) (i64.const 2))
             (then
               (global.set $rises (i32.add (global.get $rises)
                 (i64.gt_u (global.get $steps) (global.get $previous_steps))))
               (global.set $has_fallen (i32.or (global.get $has_fallen)
                 (i64.lt_u (global.get $steps) (global.get $previous_steps))))))
           (global.set $previous_steps (global.get $steps)))
         (func $keeps_growing (result i32)
           (i32.and
             (i32.and (i32.eqz (global.get $has_fallen))
                      (i32.ge_u (global.get $rises) (i32.const {LEAST_RISES})))
             (f64.gt (f64.mul (f64.div (f64.sub {last} {first}) {calls})
                              (f64.div (f64.const {STEPS_OF_A_PROCESS}) {first}))
                     (f64.mul {first} (f64.const {MAX_GROWTH})))))"
    ));
}

/// Defines `$is_same_result`, which also keeps the first call's result.
fn add_result_check(harness: &mut Harness, results: &[ValType]) {
    let mut checks = String::new();
    for (index, bits) in result_bits(results).into_iter().enumerate() {
        harness.add(format!("(global $first{index} (mut i64) (i64.const 0))"));
        checks += &format!(
            "(if (i64.eq (global.get $calls) (i64.const 1)) (then (global.set $first{index} {bits})))
             (if (i64.ne (global.get $first{index}) {bits}) (then (return (i32.const 0))))"
        );
    }
    harness.add(format!(
        "(func $is_same_result (result i32) {checks} (i32.const 1))"
    ));
}

/// The command for a module that [`super::adapt`] has taken with this `adaptation`, if that invokes
/// a function.
pub fn sameness_check(module: &[u8], adaptation: Adaptation) -> Result<Option<Vec<u8>>> {
    if adaptation.invoke.is_none() {
        return Ok(None);
    }
    if wasmparser::Parser::is_component(module) {
        return super::component::sameness_check(module, adaptation).map(Some);
    }
    let parts = Parts::read(module)?;
    let entry = Entry::of(&parts, adaptation)?;
    let mut harness = Harness::new(&parts, Room::choose(&parts, &entry.called(), true)?);
    harness.add(include_str!("numbers.wat"));
    take_over_imports(&mut harness, false, adaptation.clocks)?;
    let start = add_comparison(&mut harness, &entry, &[])?;
    harness.link(&start, &Options::default()).map(Some)
}

/// Gives the instructions that prepare the module and compare its calls. `counters` are those of
/// its functions that give the steps which were taken outside it since they were last called.
pub fn add_comparison(harness: &mut Harness, entry: &Entry, counters: &[u32]) -> Result<String> {
    let (parts, call) = (harness.module, &entry.call);
    let mut collect = String::new();
    for counter in counters {
        let take = harness.import(*counter)?;
        collect += &format!("(global.set $steps (i64.add (global.get $steps) (call {take})))");
    }
    let prepare = entry.add_preparations(harness)?;
    let push = add_arguments(harness, call);
    let function = harness.import(call.function)?;
    let keep = add_results(harness, call)?;
    add_result_check(harness, parts.signature(call.function)?.results());
    add_growth_check(harness);

    let number = |global: &str| format!("(call $put_integer (global.get {global}))");
    let later_call = put(&format!("{DIFFERS}call ")) + &number("$calls");
    let other_result = put(" returns another result than the first");
    harness.say("say_result", &(later_call.clone() + &other_result));
    let other_work = [
        put(" takes "),
        number("$steps"),
        put(" steps where the first takes "),
        number("$first_steps"),
    ];
    harness.say("say_work", &(later_call + &other_work.concat()));
    let [least, most] = CALLS;
    harness.add(format!(
        r#"(global $steps (export "steps") (mut i64) (i64.const 0))
           (global $first_steps (mut i64) (i64.const 0))
           (global $calls (mut i64) (i64.const 0))
           (func $length64 (export "length64") (param $length i64) (result i64)
             (global.set $steps (i64.add (global.get $steps)
               (i64.div_u (local.get $length) (i64.const {LENGTH_OF_A_STEP}))))
             (local.get $length))
           (func (export "length32") (param $length i32) (result i32)
             (i32.wrap_i64 (call $length64 (i64.extend_i32_u (local.get $length)))))
           (func $far_exceeds (param $one i64) (param $other i64) (result i32)
             (i64.gt_u (local.get $one)
               (i64.add (i64.shl (local.get $other) (i64.const 1)) (i64.const {SLACK_STEPS}))))
           (func $compare (local $spent i64)
             (loop $again
               (global.set $calls (i64.add (global.get $calls) (i64.const 1)))
               (global.set $steps (i64.const 0))
               {push} (call {function}) {keep} {collect}
               (if (i64.eq (global.get $calls) (i64.const 1))
                 (then (global.set $first_steps (global.get $steps))))
               (if (i32.eqz (call $is_same_result)) (then (call $say_result) (return)))
               (if (i32.or (call $far_exceeds (global.get $steps) (global.get $first_steps))
                           (call $far_exceeds (global.get $first_steps) (global.get $steps)))
                 (then (call $say_work) (return)))
               (call $note_steps)
               (local.set $spent (i64.add (local.get $spent) (global.get $steps)))
               (br_if $again (i64.lt_u (global.get $calls) (i64.const {least})))
               (br_if $again (i32.and (i64.lt_u (global.get $calls) (i64.const {most}))
                                      (i64.lt_u (local.get $spent) (i64.const {MAX_STEPS})))))
             (if (call $keeps_growing) (then (call $say_work))))"#
    ));
    Ok(format!("{prepare} {collect} (call $compare)"))
}
