//! Making a WASI command of any core module or component, so that no runtime needs to know of other shapes.

mod call;
mod clocks;
mod code;
mod component;
mod customs;
mod entry;
mod harness;
mod indices;
mod link;
mod parts;
mod room;
mod sameness;
mod shift;
mod slot;
mod supply;
#[cfg(test)]
mod tests;
mod timing;
mod uses;
mod variable;
pub mod watch;

use anyhow::{Result, ensure};
use wasmparser::{ExternalKind, Import, Parser, TypeRef, Validator, WasmFeatures};

pub use self::{
    clocks::ImportedClock,
    link::LABEL_SECTION,
    sameness::{DIFFERS, sameness_check},
    shift::{MAX_PLACEMENTS, shifted},
    timing::{REPEAT_ARGS, TURNS_VARIABLE},
    variable::with_turns_variable,
};
use self::{
    entry::Entry,
    harness::{Harness, put},
    link::Options,
    parts::Parts,
    room::Room,
};
use super::inspect::is_wasi_call;
use crate::model::{names::some_of, record::MARKER};

/// The pattern of a string or a character in a call, with its quotation marks.
pub const STRING: &str = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;
/// How much of an import's name its stub quotes. A character has up to four bytes.
const QUOTED_CHARS: usize = 36;

const SECOND_MEMORY: &str = "adds a second memory, which older runtimes refuse, since the module's own \
                             starts smaller than 64 KiB";

const IGNORES_HOOKS: &str = "times the whole call, and so ignores bench.start and bench.end";
const CALLS_NOTHING: &str = "adds an entry point that calls nothing, so no answer is checked";

/// What the user asks for, beyond what the module's shape calls for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Adaptation<'a> {
    /// A call such as `triangle(100)`.
    pub invoke: Option<&'a str>,
    /// A call that is made once, before that one.
    pub setup: Option<&'a str>,
    pub stub_imports: bool,
    pub clocks: &'a [ImportedClock],
    /// Whether a module that cannot be run is still wanted, as a command that does nothing.
    pub may_call_nothing: bool,
}

pub struct Adapted {
    pub bytes: Vec<u8>,
    /// What was chosen for the user, each as a clause whose subject is wasmdig.
    pub choices: Vec<String>,
}

/// A valid command whose `_start` only writes the line `@wasmdig started` to standard error. Its
/// old `_start` and its start function are exported under other names, so they are still compiled.
pub fn until_start(module: &[u8]) -> Result<Vec<u8>> {
    let parts = Parts::read(module)?;
    // None of the module's code runs, so nothing can notice a larger memory.
    let mut harness = Harness::new(&parts, Room::Enlarged);
    harness.line("say_started", &put(&format!("{MARKER}started\n")));
    harness.link("(call $say_started)", &Options::default())
}

fn takes_and_gives_nothing(parts: &Parts, function: u32) -> bool {
    let signature = parts.signature(function);
    signature.is_ok_and(|ty| ty.params().is_empty() && ty.results().is_empty())
}

/// Whether this imported function is Sightglass's `bench.start` or `bench.end`.
fn is_hook(parts: &Parts, function: u32, import: &Import) -> bool {
    import.module == "bench"
        && ["start", "end"].contains(&import.name)
        && takes_and_gives_nothing(parts, function)
}

/// A module that was reduced by hand may still import hooks that it no longer calls.
fn has_hooks(parts: &Parts) -> bool {
    let imports = (0..).zip(parts.imported_functions());
    let hooks = imports.filter(|(function, import)| is_hook(parts, *function, import));
    let hooks = hooks.map(|(function, _)| function).collect::<Vec<_>>();
    let own = parts.imported_functions().count() as u32..parts.functions.len() as u32;
    !hooks.is_empty()
        && uses::imports_reached(parts, own.collect())
            .is_ok_and(|reached| hooks.iter().any(|hook| reached.contains(hook)))
}

/// Whether the module marks its own timed region, which it then reports by the line protocol.
pub fn marks_a_region(module: &[u8]) -> bool {
    Parts::read(module).is_ok_and(|parts| has_hooks(&parts)) || component::marks_a_region(module)
}

/// Whether every runtime takes it as it is. Some insist on an exported memory, refuse a command
/// with `_initialize`, or offer WASI only once the start function has run.
fn is_plain_command(parts: &Parts) -> bool {
    let starts_quietly =
        |start| uses::imports_reached(parts, vec![start]).is_ok_and(|it| it.is_empty());
    let entry = parts.exported_function("_start");
    entry.is_some_and(|function| takes_and_gives_nothing(parts, function))
        && parts.imports.iter().all(is_wasi_call)
        && parts.exported("memory", ExternalKind::Memory).is_some()
        && parts.exports.iter().all(|one| one.name != "_initialize")
        && parts.start.is_none_or(starts_quietly)
}

fn full_name(import: &Import) -> String {
    format!("{}.{}", import.module, import.name)
        .escape_debug()
        .to_string()
}

/// Has the harness take the place of each imported function that runtimes do not offer, and gives
/// the indices of those that became traps.
fn take_over_imports(
    harness: &mut Harness,
    times_region: bool,
    clocks: &[ImportedClock],
) -> Result<Vec<u32>> {
    let parts = harness.module;
    let mut stubs = Vec::new();
    harness.add("(func $ignore)");
    for (function, import) in (0..).zip(parts.imported_functions()) {
        let is_exit = import.name == "proc_exit"
            && parts
                .signature(function)
                .is_ok_and(|ty| ty.params() == [wasmparser::ValType::I32]);
        if let Some(clock) = clocks.iter().find(|clock| clock.is(import)) {
            let name = clock.add(harness, function)?;
            harness.add(format!(r#"(export "{function}" (func ${name}))"#));
            continue;
        }
        let replacement = match (is_hook(parts, function, import), is_wasi_call(import)) {
            (true, _) if !times_region => "ignore".to_owned(),
            (true, _) if import.name == "start" => "open_region".to_owned(),
            (true, _) => "close_region".to_owned(),
            (_, true) if times_region && is_exit => "exit_program".to_owned(),
            (_, true) => continue,
            (_, false) => {
                let name = full_name(import)
                    .chars()
                    .take(QUOTED_CHARS)
                    .collect::<String>();
                let stub = format!("stub{function}");
                harness.fail(&stub, &format!("it called `{name}`, which is only a stub"));
                stubs.push(function);
                stub
            }
        };
        harness.add(format!(r#"(export "{function}" (func ${replacement}))"#));
    }
    Ok(stubs)
}

/// Refuses a module that may call one of the `stubs`, starting from the functions `called`.
fn check_stubs_are_unused(parts: &Parts, stubs: &[u32], called: Vec<u32>) -> Result<()> {
    if stubs.is_empty() {
        return Ok(());
    }
    let reached = uses::imports_reached(parts, called)?;
    let missing: Vec<String> = (0..)
        .zip(parts.imported_functions())
        .filter(|(function, _)| stubs.contains(function) && reached.contains(function))
        .map(|(_, import)| format!("`{}`", full_name(import)))
        .collect();
    ensure!(
        missing.is_empty(),
        "it may call {}, {}: only WASI preview 1 is on offer. If the work never does, \
         --stub-imports supplies functions that trap. If it asks for the time, give \
         --clock MODULE.NAME=UNIT",
        some_of(&missing, 6),
        if missing.len() == 1 {
            "a missing import"
        } else {
            "which are missing imports"
        }
    );
    Ok(())
}

/// The memories, tables, globals and tags that are supplied, if there are any.
fn supplies(parts: &Parts) -> Option<String> {
    let describe = |import: &Import| match import.ty {
        TypeRef::Func(_) | TypeRef::FuncExact(_) => None,
        TypeRef::Global(global) if !global.content_type.is_reference_type() => Some(format!(
            "`{}` as {}",
            full_name(import),
            supply::number(parts, import)
        )),
        _ => Some(format!("`{}`", full_name(import))),
    };
    let supplied = parts
        .imports
        .iter()
        .filter_map(describe)
        .collect::<Vec<_>>();
    (!supplied.is_empty()).then(|| format!("supplies {}", some_of(&supplied, 6)))
}

fn adapt_valid(module: &[u8], parts: &Parts, adaptation: Adaptation) -> Result<Adapted> {
    let entry = Entry::of(parts, adaptation)?;
    let call = &entry.call;
    let times_region = adaptation.invoke.is_none() && has_hooks(parts);
    let called = entry.called();
    let has_results = !parts.signature(call.function)?.results().is_empty();
    let reports =
        adaptation.invoke.is_some() || times_region || has_results || !adaptation.clocks.is_empty();
    let room = Room::choose(parts, &called, reports)?;
    let mut harness = Harness::new(parts, room);
    harness.add(include_str!("numbers.wat"));
    let stubs = take_over_imports(&mut harness, times_region, adaptation.clocks)?;
    if !adaptation.stub_imports {
        check_stubs_are_unused(parts, &stubs, called.clone())?;
    }
    let mut choices = Vec::from_iter(supplies(parts));
    if room == Room::Apart {
        choices.push(SECOND_MEMORY.to_owned());
    }
    let mut options = Options {
        names_all: true,
        // The bytes of any other adapted module name a series that a release has stored.
        marks_letters: adaptation.invoke.is_some() && has_results,
        ..Options::default()
    };
    let start = if adaptation.invoke.is_some() {
        choices.extend(has_hooks(parts).then(|| IGNORES_HOOKS.to_owned()));
        let bytes = harness.module_bytes();
        timing::add_repeating(&mut harness, module, &entry, &bytes, &mut options)?
    } else {
        let is_usual = parts.exported_function("_start") == Some(call.function);
        choices.extend((!is_usual).then(|| format!("calls {}", call.words)));
        entry.add_preparations(&mut harness)? + &timing::add_single_call(&mut harness, call)?
    };
    let start = if times_region {
        timing::add_region(&mut harness);
        format!("(drop (call $now)) {start} (call $return_from_program)")
    } else {
        start
    };
    let bytes = harness.link(&start, &options)?;
    Ok(Adapted { bytes, choices })
}

/// A command that has all the code of a valid module or component, and runs none of it.
pub fn calling_nothing(module: &[u8]) -> Result<Vec<u8>> {
    if Parser::is_component(module) {
        return component::calling_nothing(module);
    }
    let parts = Parts::read(module)?;
    let mut harness = Harness::new(&parts, Room::Enlarged);
    take_over_imports(&mut harness, false, &[])?;
    harness.link("", &Options::default())
}

/// The module as a WASI command, or none if it is one already. What is not valid
/// also gives none, and is left for `inspect` to explain.
pub fn adapt(module: &[u8], adaptation: Adaptation) -> Result<Option<Adapted>> {
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    let asks_for_nothing = adaptation.invoke.is_none() && adaptation.clocks.is_empty();
    let adapted = match Parts::read(module) {
        Ok(parts) if asks_for_nothing && is_plain_command(&parts) => Ok(None),
        _ if validator.validate_all(module).is_err() => Ok(None),
        Ok(parts) => adapt_valid(module, &parts, adaptation).map(Some),
        Err(_) => component::adapt(module, adaptation),
    };
    match adapted {
        Err(_) if asks_for_nothing && adaptation.may_call_nothing => Ok(Some(Adapted {
            bytes: calling_nothing(module)?,
            choices: vec![CALLS_NOTHING.to_owned()],
        })),
        adapted => adapted,
    }
}
