//! Asking a module to take turns on a runtime that gives its guests no variables.

use anyhow::Result;

use super::{
    TURNS_VARIABLE,
    harness::{Harness, word},
    link::Options,
    parts::Parts,
    room::Room,
};

/// The command with WASI's two calls for variables replaced by functions of its own, by which it
/// finds [`TURNS_VARIABLE`] set and no other.
pub fn with_turns_variable(command: &[u8]) -> Result<Vec<u8>> {
    let parts = Parts::read(command)?;
    let mut harness = Harness::new(&parts, Room::Declared);
    let entry = format!("{TURNS_VARIABLE}=1\0");
    let [first, last] = [&entry[..8], &entry[8..]].map(|half| word(half.as_bytes()));
    harness.add(format!(
        "(func $store32 (param $at i32) (param $value i32) (local $end i32)
           (local.set $end (i32.add (local.get $at) (i32.const 4)))
           (loop $byte
             (call $store8 (local.get $at) (local.get $value))
             (local.set $value (i32.shr_u (local.get $value) (i32.const 8)))
             (local.set $at (i32.add (local.get $at) (i32.const 1)))
             (br_if $byte (i32.ne (local.get $at) (local.get $end)))))
         (func $environ_sizes_get (param $count i32) (param $size i32) (result i32)
           (call $store32 (local.get $count) (i32.const 1))
           (call $store32 (local.get $size) (i32.const {size}))
           (i32.const 0))
         (func $environ_get (param $list i32) (param $text i32) (result i32)
           (call $store32 (local.get $list) (local.get $text))
           (call $store64 (local.get $text) {first})
           (call $store64 (i32.add (local.get $text) (i32.const 8)) {last})
           (i32.const 0))",
        size = entry.len()
    ));
    for (function, import) in (0..).zip(parts.imported_functions()) {
        if ["environ_sizes_get", "environ_get"].contains(&import.name) {
            harness.add(format!(r#"(export "{function}" (func ${}))"#, import.name));
        }
    }
    let calls = harness.run_command()?;
    harness.link(&calls, &Options::default())
}
