//! A command that runs as another does, and says what it does with files. It is never timed.

use anyhow::Result;

use super::{
    harness::{Harness, declared, put},
    link::Options,
    parts::Parts,
    room::Room,
};

/// The lines that a watched command writes, each at most once. The first shows that it has run.
pub const WATCHING: &str = "watching";
pub const USES_FILES: &str = "uses files";
pub const CREATES_FILES: &str = "creates files";
/// It has made a file call between two readings of the clock, and so may have timed one.
pub const TIMES_FILES: &str = "times files";

/// The WASI calls besides `path_open` that make a new name in a folder.
const CREATING: [&str; 4] = [
    "path_create_directory",
    "path_link",
    "path_rename",
    "path_symlink",
];

/// What the harness does before it passes on a call of this name, if that is of interest.
fn notice(call: &str) -> Option<&'static str> {
    Some(match call {
        "clock_time_get" => "(call $notice_clock)",
        // The lowest bit of its fifth argument is `O_CREAT`.
        "path_open" => {
            "(call $notice_file)
             (if (i32.and (local.get 4) (i32.const 1)) (then (call $once_creates)))"
        }
        _ if CREATING.contains(&call) => "(call $notice_file) (call $once_creates)",
        _ if call.starts_with("path_") => "(call $notice_file)",
        // A C library asks for the names of its folders as it starts, whether or not it uses them.
        _ if call.starts_with("fd_prestat") => return None,
        // The first three descriptors are the standard streams.
        _ if call.starts_with("fd_") => {
            "(if (i32.gt_u (local.get 0) (i32.const 2)) (then (call $notice_file)))"
        }
        _ => return None,
    })
}

/// Defines `$once_NAME`, which writes `line` the first time that it is called.
fn add_once(harness: &mut Harness, name: &str, line: &str) {
    harness.say(&format!("say_{name}"), &put(line));
    harness.add(format!(
        "(global $said_{name} (mut i32) (i32.const 0))
         (func $once_{name}
           (if (i32.eqz (global.get $said_{name})) (then (call $say_{name})))
           (global.set $said_{name} (i32.const 1)))"
    ));
}

/// `marks_region` says that the command was adapted to time a region. It then reads the clock once
/// before any of the module's code runs, which starts no timing.
pub fn watched(command: &[u8], marks_region: bool) -> Result<Vec<u8>> {
    let parts = Parts::read(command)?;
    let mut harness = Harness::new(&parts, Room::Declared);
    for (name, line) in [
        ("watching", WATCHING),
        ("uses", USES_FILES),
        ("creates", CREATES_FILES),
        ("times", TIMES_FILES),
    ] {
        add_once(&mut harness, name, line);
    }
    harness.add(format!(
        "(global $readings (mut i64) (i64.const {readings}))
         (global $has_file_call (mut i32) (i32.const 0))
         (func $notice_file
           (call $once_uses)
           (global.set $has_file_call (i64.gt_s (global.get $readings) (i64.const 0))))
         (func $notice_clock
           (global.set $readings (i64.add (global.get $readings) (i64.const 1)))
           (if (global.get $has_file_call) (then (call $once_times))))",
        readings = -i32::from(marks_region)
    ));
    for (function, import) in (0..).zip(parts.imported_functions()) {
        let Some(notice) = notice(import.name) else {
            continue;
        };
        let signature = parts.signature(function)?;
        let arguments: String = (0..signature.params().len())
            .map(|index| format!("(local.get {index})"))
            .collect();
        let (name, signature) = (import.name, declared(signature));
        harness.import_wasi(name, &signature);
        harness.add(format!(
            r#"(func (export "{function}") {signature} {notice} {arguments} (call ${name}))"#
        ));
    }
    // A memory that starts empty has no room for a line until the module has grown it.
    let greet = "(if (i64.ne (call $memory_bytes) (i64.const 0)) (then (call $once_watching)))";
    let calls = greet.to_owned() + &harness.run_command()?;
    harness.link(&calls, &Options::default())
}
