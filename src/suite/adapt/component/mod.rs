//! Making a command of a component that is a library, or that marks a region. Its own bytes stay as
//! they are, and what wasmdig adds stands beside it.

mod arguments;
mod caller;
mod compose;
mod digest;
mod exports;
mod region;
mod steps;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, bail, ensure};
use wasm_encoder::ComponentExportKind as Kind;
use wasmparser::{Operator, Parser, Payload};

use self::{
    caller::{Caller, INVOKE, Purpose, SETUP},
    compose::{Command, Item},
    exports::Exports,
    region::HOOKS,
};
use super::{Adaptation, Adapted, IGNORES_HOOKS, room::page_bits};
use crate::{model::names::some_of, suite::inspect::component::Outline};

/// The most that a memory can hold.
const FULL_MEMORY_BYTES: u64 = 1 << 32;

pub fn marks_a_region(component: &[u8]) -> bool {
    Outline::read(component).is_ok_and(|outline| outline.imports.contains(&HOOKS))
}

/// The most data that it may come to hold, as no other component can ask how much it has.
fn data_bytes(component: &[u8]) -> Result<u64> {
    let mut bytes: u64 = 0;
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::MemorySection(memories) => {
                for memory in memories {
                    let memory = memory?;
                    bytes = bytes.saturating_add(memory.initial << page_bits(&memory));
                }
            }
            Payload::CodeSectionEntry(body) => {
                for operator in body.get_operators_reader()? {
                    if let Operator::MemoryGrow { .. } = operator? {
                        return Ok(FULL_MEMORY_BYTES);
                    }
                }
            }
            _ => {}
        }
    }
    Ok(bytes.min(FULL_MEMORY_BYTES))
}

/// Adds the user's component, with hooks that do nothing if it imports any, and gives its instance.
fn add_untimed(command: &mut Command, component: &[u8]) -> Result<u32> {
    let hooks = marks_a_region(component).then(|| region::add_idle(command));
    let hooks = hooks.transpose()?.map(|idle| (Kind::Instance, idle));
    command.add(component, |name| hooks.filter(|_| name == HOOKS))
}

/// `NAME` or `NAME(ARGUMENTS)`, as those two parts.
fn split_call(text: &str) -> Result<(&str, &str)> {
    let Some((name, rest)) = text.split_once('(') else {
        return Ok((text.trim(), ""));
    };
    let list = rest.trim_end().strip_suffix(')');
    let list = list.with_context(|| format!("`{text}` is not a call; write it as 'NAME(1, 2)'"))?;
    Ok((name.trim(), list))
}

/// Adds the component and a caller, and gives the function that runs the latter.
fn add_invoked(
    command: &mut Command,
    component: &[u8],
    adaptation: Adaptation,
    purpose: Purpose,
) -> Result<Item> {
    let library = add_untimed(command, component)?;
    let exports = Exports::read(component)?;
    let mut caller = Caller::new(&exports);
    let mut supplied = Vec::new();
    let mut calls = vec![(SETUP, adaptation.setup), (INVOKE, adaptation.invoke)];
    if let Purpose::Compare { counters } = purpose {
        calls.extend(
            counters
                .iter()
                .map(|name| (name.as_str(), Some(name.as_str()))),
        );
    }
    for (role, text) in calls {
        let Some(text) = text else { continue };
        let (name, list) = split_call(text)?;
        let export = exports.find(name)?;
        caller.add(role, export.function, list)?;
        let interface = export.interface.as_deref();
        supplied.push((
            role,
            command.function(library, interface, &export.function.name),
        ));
    }
    let caller = caller.finish(purpose)?;
    let instance = command.add(&caller, |name| {
        let found = supplied.iter().find(|(role, _)| *role == name);
        found.map(|(_, function)| *function)
    })?;
    command.run_of(instance, &caller)
}

/// The command that tells whether each call of an invoked export does the same.
pub fn sameness_check(component: &[u8], adaptation: Adaptation) -> Result<Vec<u8>> {
    let (copy, counters) = &steps::counting(component)?;
    let mut command = Command::default();
    let run = add_invoked(
        &mut command,
        copy,
        adaptation,
        Purpose::Compare { counters },
    )?;
    Ok(command.finish(run))
}

pub fn calling_nothing(component: &[u8]) -> Result<Vec<u8>> {
    let mut command = Command::default();
    add_untimed(&mut command, component)?;
    let idle = region::add_idle(&mut command)?;
    let run = command.function(idle, None, "run");
    Ok(command.finish(run))
}

/// A valid component as a command, or none if it is a command or a handler already.
pub fn adapt(component: &[u8], adaptation: Adaptation) -> Result<Option<Adapted>> {
    ensure!(
        adaptation.clocks.is_empty(),
        "it is a component, which has wasi:clocks for the time; leave out --clock"
    );
    let outline = Outline::read(component)?;
    let mut command = Command::default();
    let mut choices = Vec::new();
    let run = if adaptation.invoke.is_some() {
        choices.extend(marks_a_region(component).then(|| IGNORES_HOOKS.to_owned()));
        let data_bytes = data_bytes(component)?;
        add_invoked(
            &mut command,
            component,
            adaptation,
            Purpose::Time { data_bytes },
        )?
    } else if outline.exports.iter().any(|name| name.starts_with("wasi:")) {
        if !marks_a_region(component) {
            return Ok(None);
        }
        region::add_timed(&mut command, component)?
    } else {
        let forms = Exports::read(component).map_or(Vec::new(), |exports| exports.forms());
        if forms.is_empty() {
            return Ok(None);
        }
        bail!(
            "it is a component that does not export `wasi:cli/run`; say what to call with --invoke \
             'NAME(1, 2)'. It exports {}",
            some_of(&forms, 8)
        );
    };
    let bytes = command.finish(run);
    Ok(Some(Adapted { bytes, choices }))
}
