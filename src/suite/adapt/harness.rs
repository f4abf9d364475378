//! The code that is added to a module, put together in the text format.
//!
//! Its own instructions are those of WebAssembly 1.0, and it keeps its state in globals. It has no data
//! segment and never grows the memory, so the module finds its memory as it would without the harness.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use wasmparser::{FuncType, MemoryType, ValType};

use super::{
    link::{self, MODULE, Options},
    parts::Parts,
    room::{Room, page_bits},
};
use crate::model::record::MARKER;

/// The bytes that a line needs, with what comes before it in `output.wat`.
pub const LINE_BYTES: u32 = 256;

/// A constant that holds up to eight bytes, the first of them lowest.
pub fn word(bytes: &[u8]) -> String {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    format!("(i64.const {})", i64::from_le_bytes(word))
}

/// Instructions that append this text to the line.
pub fn put(text: &str) -> String {
    let chunks = text.as_bytes().chunks(8);
    chunks
        .map(|chunk| format!("(call $put {})", word(chunk)))
        .collect::<String>()
}

/// The parameters and results of a function, as the text format declares them. Any reference
/// will do for one, as the linker gives the call the function's true type.
pub fn declared(signature: &FuncType) -> String {
    let name = |ty: &ValType| match ty {
        ValType::Ref(_) => " funcref".to_owned(),
        ty => format!(" {ty}"),
    };
    let list = |types: &[ValType]| types.iter().map(name).collect::<String>();
    let (params, results) = (list(signature.params()), list(signature.results()));
    format!("(param{params}) (result{results})")
}

/// An instruction that gives the size in bytes of the harness's memory `index`, whose type this is.
fn bytes_in(index: u32, memory: &MemoryType) -> String {
    let mut pages = format!("(memory.size {index})");
    if !memory.memory64 {
        pages = format!("(i64.extend_i32_u {pages})");
    }
    format!("(i64.shl {pages} (i64.const {}))", page_bits(memory))
}

pub struct Harness<'a> {
    pub module: &'a Parts<'a>,
    room: Room,
    /// Declarations by the name that they give to what is imported.
    imports: BTreeMap<String, String>,
    fields: Vec<String>,
}

impl<'a> Harness<'a> {
    pub fn new(module: &'a Parts<'a>, room: Room) -> Self {
        let mut harness = Self {
            module,
            room,
            imports: BTreeMap::new(),
            fields: Vec::new(),
        };
        harness.import_wasi("fd_write", "(param i32 i32 i32 i32) (result i32)");
        harness.add_memory();
        harness.add(include_str!("output.wat"));
        harness
    }

    pub fn add(&mut self, fields: impl Into<String>) {
        self.fields.push(fields.into());
    }

    pub fn imports_wasi(&self, name: &str) -> bool {
        self.imports.contains_key(name)
    }

    /// Imports a call as `$NAME`, from the version of WASI that the module uses.
    pub fn import_wasi(&mut self, name: &str, signature: &str) {
        let mut imports = self.module.imports.iter();
        let version = if imports.any(|import| import.module == "wasi_unstable") {
            "wasi_unstable"
        } else {
            "wasi_snapshot_preview1"
        };
        let import = format!(r#"(import "{version}" "{name}" (func ${name} {signature}))"#);
        self.imports.insert(name.to_owned(), import);
    }

    /// Imports one of the module's functions, and returns its name.
    pub fn import(&mut self, function: u32) -> Result<String> {
        let signature = declared(self.module.signature(function)?);
        let name = format!("$function{function}");
        let import = format!(r#"(import "{MODULE}" "{function}" (func {name} {signature}))"#);
        self.imports.insert(name.clone(), import);
        Ok(name)
    }

    /// Gives the instructions that run a module which is a command already.
    pub fn run_command(&mut self) -> Result<String> {
        let main = self.module.exported_function("_start");
        let main = main.context("it exports no `_start`")?;
        let functions = self.module.start.into_iter().chain([main]);
        functions
            .map(|function| Ok(format!("(call {})", self.import(function)?)))
            .collect()
    }

    /// All of the harness's loads and stores, since the memory may have 64-bit addresses.
    fn add_memory(&mut self) {
        let memory = self.room.memories(self.module)[self.room.memory(self.module) as usize];
        let at = if memory.memory64 {
            "(i64.extend_i32_u (local.get 0))"
        } else {
            "(local.get 0)"
        };
        let bytes = bytes_in(0, &memory);
        self.add(format!(
            "(memory 1)
             (func $load8 (param i32) (result i32) (i32.load8_u {at}))
             (func $load32 (param i32) (result i32) (i32.load {at}))
             (func $load64 (param i32) (result i64) (i64.load {at}))
             (func $store8 (param i32 i32) (i32.store8 {at} (local.get 1)))
             (func $store64 (param i32 i64) (i64.store {at} (local.get 1)))
             (func $memory_bytes (result i64) {bytes})"
        ));
    }

    /// An instruction that gives the size in bytes of the module's own memory.
    pub fn module_bytes(&self) -> String {
        match self.room {
            Room::Declared | Room::Enlarged => "(call $memory_bytes)".to_owned(),
            Room::Apart => bytes_in(1, &self.module.memories[self.module.wasi_memory() as usize]),
        }
    }

    /// Defines `$NAME`, which runs `body` and then puts back the first `bytes` of the memory. They
    /// wait in the locals of a function that calls itself, 64 at each depth.
    pub fn borrowing(&mut self, name: &str, bytes: &str, body: &str) {
        let at = |word: u32| format!("(i32.add (local.get $at) (i32.const {}))", word * 8);
        let each = |line: &dyn Fn(u32) -> String| (0..8).map(line).collect::<String>();
        let locals = each(&|word| format!("(local $word{word} i64)"));
        let save = each(&|word| format!("(local.set $word{word} (call $load64 {}))", at(word)));
        let restore = each(&|word| format!("(call $store64 {} (local.get $word{word}))", at(word)));
        self.add(format!(
            "(func ${name} (call ${name}.borrowing (i32.const 0)))
             (func ${name}.borrowing (param $at i32) {locals}
               (if (i32.ge_u (local.get $at) {bytes}) (then {body} (return)))
               {save} (call ${name}.borrowing {next}) {restore})",
            next = at(8)
        ));
    }

    /// Defines `$NAME`, which writes to standard error what `body` puts together.
    pub fn line(&mut self, name: &str, body: &str) {
        let body = format!("{body} (call $flush (i32.const 2))");
        self.borrowing(name, &format!("(i32.const {LINE_BYTES})"), &body);
    }

    /// Defines `$NAME`, which writes a line of the protocol.
    pub fn say(&mut self, name: &str, body: &str) {
        // A module that writes may have left a line unfinished.
        let can_write = self.module.imports.iter().any(|one| one.name == "fd_write");
        let lead = format!("{}{MARKER}", if can_write { "\n" } else { "" });
        self.line(name, &(put(&lead) + body + &put("\n")));
    }

    /// Defines `$NAME`, which reports a failure and traps.
    pub fn fail(&mut self, name: &str, message: &str) {
        self.say(&format!("say_{name}"), &put(&format!("fail {message}")));
        self.add(format!("(func ${name} (call $say_{name}) (unreachable))"));
    }

    /// The module as a command whose `_start` is these instructions.
    pub fn link(self, start: &str, options: &Options) -> Result<Vec<u8>> {
        let imports = self.imports.into_values().collect::<String>();
        let first_type = match options.slot {
            Some(slot) => declared(self.module.signature(slot.function)?),
            None => String::new(),
        };
        let text = format!(
            "(module (type $callee (func {first_type})) {imports}\n{}\n\
             (func $_start (export \"_start\") {start}))",
            self.fields.join("\n")
        );
        let harness = wat::parse_str(text).context("wasmdig's harness does not assemble")?;
        link::link(self.module, &harness, options, self.room)
    }
}
