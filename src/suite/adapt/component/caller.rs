//! A command component that calls another's export as the harness calls a core module's function.
//!
//! It is made of a small core module, whose functions `setup` and `invoke` each make one call and
//! return a number. That module gets the usual harness, and then the preview 1 adapter.

use anyhow::{Context, Result, anyhow, ensure};
use wit_parser::{Function, FunctionKind, Type, TypeDefKind, abi::WasmType};

use super::{arguments::Memory, digest::Digests, exports::Exports};
use crate::suite::{
    adapt::{Adaptation, Entry, Harness, Options, Parts, Room, sameness, timing},
    componentize::{self, Adapter},
};

pub const INVOKE: &str = "invoke";
pub const SETUP: &str = "setup";
/// The first two imports, which the harness takes over. By them each call says that it has failed.
const FAILURES: &str = r#"(import "wasmdig" "invoke" (func $invoke_failed))
                          (import "wasmdig" "setup" (func $setup_failed))"#;

/// What a caller makes its calls for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// It reports `data_bytes` as the size of the called component's data.
    Time { data_bytes: u64 },
    /// The exports that are named in `counters` give the called component's steps.
    Compare { counters: &'a [String] },
}

pub struct Caller<'a> {
    exports: &'a Exports,
    memory: Memory,
    digests: Digests<'a>,
    /// The items of its world, in WIT.
    world: Vec<String>,
    imports: String,
    functions: String,
    has_setup: bool,
}

fn core_types(types: &[WasmType]) -> String {
    let name = |ty: &WasmType| match ty {
        WasmType::I64 | WasmType::PointerOrI64 => " i64",
        WasmType::F32 => " f32",
        WasmType::F64 => " f64",
        WasmType::I32 | WasmType::Pointer | WasmType::Length => " i32",
    };
    types.iter().map(name).collect()
}

impl<'a> Caller<'a> {
    pub fn new(exports: &'a Exports) -> Self {
        Self {
            exports,
            memory: Memory(Vec::new()),
            digests: Digests::new(exports),
            world: Vec::new(),
            imports: String::new(),
            functions: String::new(),
            has_setup: false,
        }
    }

    /// Adds a function to its world, as the import `role`.
    fn declare(&mut self, role: &str, function: &Function) -> Result<()> {
        let mut spell = |ty| self.exports.spell(ty, &mut self.world);
        let mut params = Vec::new();
        for param in &function.params {
            params.push(format!("%{}: {}", param.name, spell(&param.ty)?));
        }
        let result = function.result.as_ref().map(spell).transpose()?;
        let result = result.map_or(String::new(), |ty| format!(" -> {ty}"));
        let params = params.join(", ");
        self.world
            .push(format!("import {role}: func({params}){result};"));
        Ok(())
    }

    /// The type of the number that stands for a result, and the instructions that give it once the
    /// arguments are on the stack. `flat` is the core type of a result that needs no memory.
    fn result(&mut self, role: &str, result: Option<&Type>, flat: String) -> (String, String) {
        let call = format!("(call ${role})");
        let Some(ty) = result else {
            return (flat, call);
        };
        let may_fail = matches!(self.exports.kind(ty), Some(TypeDefKind::Result(_)));
        if !flat.is_empty() {
            return match self.exports.unaliased(ty) {
                _ if may_fail => (
                    String::new(),
                    format!("{call} (if (then (call ${role}_failed)))"),
                ),
                Type::U32 => (" i64".to_owned(), format!("{call} (i64.extend_i32_u)")),
                _ => (flat, call),
            };
        }
        let size = self.exports.sizes.size(ty).size_wasm32();
        let at = format!("(i32.const {})", self.memory.place(&vec![0; size]));
        let mut code = format!("(global.set $free (global.get $arena)) {at} {call}");
        if may_fail {
            code += &format!("(if (i32.load8_u {at}) (then (call ${role}_failed)))");
        }
        let mix = self.digests.of(ty);
        code +=
            &format!("(global.set $digest (i64.const 1)) (call {mix} {at}) (global.get $digest)");
        (" i64".to_owned(), code)
    }

    /// Has it import `function` as `role`, and call that with the arguments in `list`.
    pub fn add(&mut self, role: &str, function: &Function, list: &str) -> Result<()> {
        let name = &function.name;
        let advice = "export a function that calls it, and invoke that";
        let signature = self.exports.signature(function);
        ensure!(
            function.kind == FunctionKind::Freestanding,
            "`{name}` is async or belongs to a resource; {advice}"
        );
        let push = self.memory.arguments(self.exports, function, list)?;
        ensure!(
            !signature.indirect_params,
            "`{name}` has too many parameters; {advice}"
        );
        self.declare(role, function).map_err(|what| {
            anyhow!("`{name}` returns {what}, which cannot be checked; {advice}")
        })?;
        let [params, results] = [&signature.params, &signature.results].map(|all| core_types(all));
        self.imports += &format!(
            r#"(import "$root" "{role}" (func ${role} (param{params}) (result{results})))"#
        );
        let (ty, code) = self.result(role, function.result.as_ref(), results);
        self.functions += &format!(r#"(func (export "{role}") (result{ty}) {push} {code})"#);
        self.has_setup |= role == SETUP;
        Ok(())
    }

    fn module(&self) -> Result<Vec<u8>> {
        let data: String = (self.memory.0.iter().map(|byte| format!("\\{byte:02x}"))).collect();
        let text = format!(
            r#"(module {FAILURES} {} (memory (export "memory") {}) (data (i32.const 0) "{data}")
                 {} {} {})"#,
            self.imports,
            self.memory.0.len() / (1 << 16) + 1,
            include_str!("caller.wat"),
            self.digests.functions.concat(),
            self.functions
        );
        wat::parse_str(text).context("wasmdig's caller does not assemble")
    }

    pub fn finish(self, purpose: Purpose) -> Result<Vec<u8>> {
        let module = self.module()?;
        let parts = Parts::read(&module)?;
        let adaptation = Adaptation {
            invoke: Some(INVOKE),
            setup: self.has_setup.then_some(SETUP),
            ..Adaptation::default()
        };
        let entry = Entry::of(&parts, adaptation)?;
        let mut harness = Harness::new(&parts, Room::Declared);
        harness.add(include_str!("../numbers.wat"));
        harness.fail("invoke_failed", "the function returned an error");
        harness.fail("setup_failed", "the set-up returned an error");
        harness.add(r#"(export "0" (func $invoke_failed)) (export "1" (func $setup_failed))"#);
        let mut options = Options::default();
        let start = match purpose {
            Purpose::Time { data_bytes } => {
                let bytes = format!("(i64.const {data_bytes})");
                timing::add_repeating(&mut harness, &module, &entry, &bytes, &mut options)?
            }
            Purpose::Compare { counters } => {
                let counters = counters
                    .iter()
                    .filter_map(|name| parts.exported_function(name));
                sameness::add_comparison(&mut harness, &entry, &counters.collect::<Vec<_>>())?
            }
        };
        let command = harness.link(&start, &options)?;
        componentize::of_world(command, &self.world.join("\n"), Adapter::Command)
    }
}
