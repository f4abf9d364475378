//! The parts of the harness that make a call, time it and print its result.

use anyhow::Result;
use wasmparser::{AbstractHeapType, FuncType, HeapType, RefType, ValType};

use super::{
    call::Call,
    entry::Entry,
    harness::{Harness, LINE_BYTES, declared, put, word},
    link::Options,
    parts::Parts,
    slot::Slot,
};

/// Set for a guest that is to take turns.
pub const TURNS_VARIABLE: &str = "WASMDIG_TURNS";

/// The last two arguments of a module that is to repeat its call, as a manifest would spell them.
pub const REPEAT_ARGS: [&str; 2] = ["warmup_ns={warmup_ns}", "budget_ns={budget_ns}"];

/// wasmdig looks for this text in a program's bytes to learn that it can take turns.
const READY: &str = "@wasmdig ready";

const BATCH_NS: &str = "(call $put_integer (global.get $batch_ns))";

/// What stands for a reference when results are compared. An `i31` has its own value, which is
/// neither of these.
const NULL: i64 = 1 << 32;
const OBJECT: i64 = 2 << 32;

/// The instructions that append the result in `global` to the line.
fn put_result(ty: ValType, global: &str) -> String {
    let value = format!("(global.get {global})");
    match ty {
        ValType::I32 => format!("(call $put_integer (i64.extend_i32_s {value}))"),
        ValType::I64 => format!("(call $put_integer {value})"),
        ValType::F32 => format!(
            "(call $put_float (f64.promote_f32 {value}) (f64.const 1e7)
               (i64.extend_i32_u (i32.reinterpret_f32 {value})) (i64.const 32))"
        ),
        ValType::F64 => format!(
            "(call $put_float {value} (f64.const 1e12) (i64.reinterpret_f64 {value}) (i64.const 64))"
        ),
        ValType::V128 => {
            let half = |lane| {
                format!("(call $put_hex (i64x2.extract_lane {lane} {value}) (i64.const 64))")
            };
            put("0x") + &half(1) + &half(0)
        }
        ValType::Ref(_) => format!(
            "(if (i64.eq {value} (i64.const {NULL})) (then {})
               (else (if (i64.eq {value} (i64.const {OBJECT})) (then {})
                 (else {} (call $put_integer {value})))))",
            put("null"),
            put("reference"),
            put("i31 ")
        ),
    }
}

/// Whether it refers to a struct, an array or an `i31`.
fn is_of_gc(module: &Parts, reference: RefType) -> bool {
    use AbstractHeapType::{Any, Array, Eq, I31, Struct};
    match reference.heap_type() {
        HeapType::Abstract { shared, ty } => {
            !shared && matches!(ty, Any | Array | Eq | I31 | Struct)
        }
        _ => {
            let index = reference
                .type_index()
                .and_then(|index| index.as_module_index());
            index.is_some_and(|index| module.signatures[index as usize].is_none())
        }
    }
}

/// Gives the instructions that take a reference off the stack, and set `global` to the number that
/// stands for it.
fn add_reference(harness: &mut Harness, reference: RefType, global: &str) -> String {
    harness.add(format!("(global {global} (mut i64) (i64.const 0))"));
    let null_or_object = format!(
        "(ref.is_null) (if (result i64) (then (i64.const {NULL})) (else (i64.const {OBJECT})))"
    );
    if !is_of_gc(harness.module, reference) {
        return format!("{null_or_object} (global.set {global})");
    }
    // A JIT leaves out the work that goes into an object which nothing keeps.
    harness.add(format!(
        "(global {global}.kept (mut anyref) (ref.null any))"
    ));
    let kept = format!("(global.get {global}.kept)");
    format!(
        "(global.set {global}.kept)
         (if (result i64) (ref.test (ref i31) {kept})
           (then (i64.extend_i32_s (i31.get_s (ref.cast (ref i31) {kept}))))
           (else {kept} {null_or_object}))
         (global.set {global})"
    )
}

/// Defines `$print_result`, and gives the instructions that take a call's results off the stack.
pub fn add_results(harness: &mut Harness, call: &Call) -> Result<String> {
    let types = harness.module.signature(call.function)?.results();
    let flush = "(call $flush (i32.const 1))";
    let mut keep = String::new();
    let mut print = put(if types.is_empty() {
        "result none"
    } else {
        "result"
    });
    for (index, ty) in types.iter().enumerate() {
        let global = format!("$result{index}");
        if let ValType::Ref(reference) = ty {
            keep.insert_str(0, &add_reference(harness, *reference, &global));
        } else {
            let zero = if *ty == ValType::V128 {
                "i64x2 0 0"
            } else {
                "0"
            };
            harness.add(format!("(global {global} (mut {ty}) ({ty}.const {zero}))"));
            keep.insert_str(0, &format!("(global.set {global})"));
        }
        // A function may have more results than fit on the line.
        print += if index > 0 { flush } else { "" };
        print += &(put(" ") + &put_result(*ty, &global));
    }
    print += &(put("\n") + flush);
    harness.borrowing("print_result", &format!("(i32.const {LINE_BYTES})"), &print);
    Ok(keep)
}

/// The result in `global` as numbers of type `i64`. Runtimes are free to differ in the bits of a NaN.
fn bits_of(ty: ValType, global: &str) -> Vec<String> {
    let value = format!("(global.get {global})");
    let of_float = |float: &str| {
        format!("(select (i64.reinterpret_f64 {float}) (i64.const -1) (f64.eq {float} {float}))")
    };
    match ty {
        ValType::I32 => vec![format!("(i64.extend_i32_u {value})")],
        ValType::I64 | ValType::Ref(_) => vec![value],
        ValType::F32 => vec![of_float(&format!("(f64.promote_f32 {value})"))],
        ValType::F64 => vec![of_float(&value)],
        ValType::V128 => (0..2)
            .map(|lane| format!("(i64x2.extract_lane {lane} {value})"))
            .collect(),
    }
}

/// The latest call's results, as expressions of type `i64`.
pub fn result_bits(results: &[ValType]) -> Vec<String> {
    let each = results.iter().enumerate();
    each.flat_map(|(index, ty)| bits_of(*ty, &format!("$result{index}")))
        .collect()
}

/// Gives the instructions for after each call, which note without a branch whether its result is the
/// first call's, and those for after a batch, which fail if one was not.
fn add_check_of_every_call(harness: &mut Harness, call: &Call) -> Result<[String; 2]> {
    let all_bits = result_bits(harness.module.signature(call.function)?.results());
    if all_bits.is_empty() {
        return Ok(Default::default());
    }
    let (mut note, mut keep_first) = (String::new(), String::new());
    for (index, bits) in all_bits.iter().enumerate() {
        harness.add(format!("(global $first{index} (mut i64) (i64.const 0))"));
        note += &format!(
            "(local.set $differs (i64.or (local.get $differs) (i64.xor {bits} (global.get $first{index}))))"
        );
        keep_first += &format!("(global.set $first{index} {bits})");
    }
    harness.fail(
        "fail_result",
        "a later call returned another result than the first",
    );
    harness.add(format!(
        "(global $has_first (mut i32) (i32.const 0))
         (func $check_results (param $differs i64)
           (if (i32.eqz (global.get $has_first))
             (then {keep_first} (global.set $has_first (i32.const 1)) (return)))
           (if (i64.ne (local.get $differs) (i64.const 0)) (then (call $fail_result))))"
    ));
    Ok([
        note,
        "(call $check_results (local.get $differs))".to_owned(),
    ])
}

/// Gives the instructions that push the arguments. They come from variables, so that no compiler
/// can work out the result beforehand.
pub fn add_arguments(harness: &mut Harness, call: &Call) -> String {
    let mut push = String::new();
    for (index, (ty, value)) in call.arguments.iter().enumerate() {
        harness.add(format!(
            "(global $argument{index} (mut {ty}) ({ty}.const {value}))"
        ));
        push += &format!("(global.get $argument{index})");
    }
    push
}

/// Gives the instructions that make the call once, and print its result if it has one.
pub fn add_single_call(harness: &mut Harness, call: &Call) -> Result<String> {
    let push = add_arguments(harness, call);
    let mut code = format!("{push} (call {})", harness.import(call.function)?);
    if !harness
        .module
        .signature(call.function)?
        .results()
        .is_empty()
    {
        code += &(add_results(harness, call)? + "(call $print_result)");
    }
    Ok(code)
}

/// Defines `$now`, `$since` and `$report_batch`, unless the harness has them.
pub fn add_clock(harness: &mut Harness) {
    if harness.imports_wasi("clock_time_get") {
        return;
    }
    harness.import_wasi("clock_time_get", "(param i32 i64 i32) (result i32)");
    harness.add(include_str!("clock.wat"));
    let count = "(call $put_integer (global.get $batch_count))";
    harness.say("say_batch", &(put("batch ") + count + &put(" ") + BATCH_NS));
    harness.say("say_done", &put("done"));
    harness.fail(
        "fail_clock",
        "the monotonic clock cannot be read, or went backwards",
    );
}

/// Defines `$open_region`, `$close_region`, `$return_from_program` and `$exit_program`.
pub fn add_region(harness: &mut Harness) {
    add_clock(harness);
    harness.add(include_str!("region.wat"));
    harness.fail("fail_order", "it must call bench.start and then bench.end");
    harness.import_wasi("proc_exit", "(param i32)");
    harness.add(
        "(func $exit_program (param $status i32)
           (call $report_region) (call $proc_exit (local.get $status)))",
    );
}

/// Defines `$read_LIST`, which looks through WASI's `args` or `environ` for each key, and puts its
/// number in a global.
fn add_settings(harness: &mut Harness, list: &str, settings: &[(&str, &str)]) {
    let signature = "(param i32 i32) (result i32)";
    harness.import_wasi(&format!("{list}_sizes_get"), signature);
    harness.import_wasi(&format!("{list}_get"), signature);
    let size = format!(
        "(call $check_settings (call ${list}_sizes_get (i32.const 16) (i32.const 20)))
         (call $place_strings)"
    );
    harness.borrowing(&format!("size_{list}"), "(i32.const 24)", &size);
    let mut search =
        format!("(call $check_settings (call ${list}_get (i32.const 32) (global.get $strings)))");
    for (global, key) in settings {
        let (key, length) = (key.as_bytes(), key.len());
        let (first, last) = (word(&key[..8]), word(&key[length - 8..]));
        search +=
            &format!("(global.set ${global} (call $setting {first} {last} (i32.const {length})))");
    }
    harness.borrowing(
        &format!("search_{list}"),
        "(global.get $strings_end)",
        &search,
    );
    harness.add(format!(
        "(func $read_{list} (call $size_{list}) (call $check_room)
           ;; Some runtimes refuse to give an empty list.
           (if (i32.ne (global.get $strings) (global.get $strings_end)) (then (call $search_{list}))))"
    ));
}

/// Puts the function in its slot, and gives the instruction that calls it there once its arguments
/// are on the stack.
fn add_slot(harness: &mut Harness, slot: Slot) -> Result<String> {
    let mut entry = harness.import(slot.function)?;
    let mut ty = "$callee";
    if slot.extra_parameters > 0 {
        let own = harness.module.signature(slot.function)?;
        let extra = std::iter::repeat_n(ValType::I32, slot.extra_parameters);
        let parameters = own.params().iter().copied().chain(extra);
        let signature = declared(&FuncType::new(parameters, own.results().to_vec()));
        let arguments: String = (0..own.params().len())
            .map(|index| format!("(local.get {index})"))
            .collect();
        harness.add(format!(
            "(type $relayed (func {signature}))
             (func $relay (type $relayed) {arguments} (call {entry}))"
        ));
        (entry, ty) = ("$relay".to_owned(), "$relayed");
    }
    let place = slot.place;
    harness.add(format!(
        "(table 1 funcref) (elem (i32.const {place}) {entry})
         (global $place (mut i32) (i32.const {place}))"
    ));
    let padding = "(i32.const 0)".repeat(slot.extra_parameters);
    Ok(format!(
        "{padding} (call_indirect (type {ty}) (global.get $place))"
    ))
}

/// Defines `$repeat`, and `$read_args` and `$read_environ`, which must run before it.
fn add_repeated_call(
    harness: &mut Harness,
    call: &Call,
    slot: Slot,
    data_bytes: &str,
) -> Result<()> {
    add_clock(harness);
    harness.add(include_str!("repeat.wat"));
    add_settings(
        harness,
        "args",
        &[("warmup_ns", "warmup_ns="), ("budget_ns", "budget_ns=")],
    );
    add_settings(
        harness,
        "environ",
        &[("takes_turns", &format!("{TURNS_VARIABLE}="))],
    );
    harness.fail(
        "fail_settings",
        "its arguments or variables cannot be read into its memory",
    );
    harness.import_wasi("fd_read", "(param i32 i32 i32 i32) (result i32)");
    harness.borrowing("await_turn", "(i32.const 64)", "(call $read_turn)");
    harness.fail(
        "fail_turn",
        "cannot read a turn from standard input; try --method sequential",
    );
    harness.say("say_cold", &(put("cold ") + BATCH_NS));
    let bytes = format!("(call $put_integer {data_bytes})");
    harness.say("say_memory", &(put("memory ") + &bytes));
    harness.say("say_ready", &put("ready"));

    // Calling through a table, at a place that is a variable, keeps a compiler from merging the
    // function into the loop and lifting its work out.
    let (push, keep) = (add_arguments(harness, call), add_results(harness, call)?);
    let [note, check] = add_check_of_every_call(harness, call)?;
    let differs = if note.is_empty() {
        ""
    } else {
        "(local $differs i64)"
    };
    let call = add_slot(harness, slot)?;
    harness.add(format!(
        "(func $time (param $count i64) (result i64) (local $start i64) {differs}
           (local.set $start (call $now))
           (loop $again
             {push} {call} {keep} {note}
             (local.set $count (i64.sub (local.get $count) (i64.const 1)))
             (br_if $again (i64.ne (local.get $count) (i64.const 0))))
           (call $since (local.get $start)) {check})"
    ));
    Ok(())
}

/// Gives the instructions that prepare `module` and repeat its call, and sets the `options` that
/// they need. `data_bytes` is an instruction that gives the size of the data which the call uses.
pub fn add_repeating(
    harness: &mut Harness,
    module: &[u8],
    entry: &Entry,
    data_bytes: &str,
    options: &mut Options,
) -> Result<String> {
    let prepare = entry.add_preparations(harness)?;
    let slot = Slot::choose(module, harness.module, entry.call.function, &entry.called())?;
    add_repeated_call(harness, &entry.call, slot, data_bytes)?;
    options.slot = Some(slot);
    options.label = Some(READY);
    Ok(format!(
        "(call $read_args) (call $read_environ) {prepare} (call $repeat)"
    ))
}
