//! What stands in for an imported table or global.

use anyhow::{Result, bail};
use wasm_encoder::{Instruction, reencode::Reencode, reencode::RoundtripReencoder};
use wasmparser::{GlobalType, Import, TypeRef, ValType};

use super::{
    parts::Parts,
    room::{Room, page_bits},
};

/// The number that an imported global starts as. A linker's stack grows downwards, so it starts
/// at the end of the memory.
pub fn number(parts: &Parts, import: &Import) -> u32 {
    if import.name != "__stack_pointer" {
        return 0;
    }
    let memory = Room::Enlarged.memories(parts)[0];
    let bytes = memory.initial.saturating_mul(1 << page_bits(&memory));
    u32::try_from(bytes).unwrap_or(u32::MAX - 15)
}

/// Each imported global, with its first value.
pub fn globals(parts: &Parts) -> Result<Vec<(GlobalType, Instruction<'static>)>> {
    let mut globals = Vec::new();
    for import @ Import { module, name, ty } in &parts.imports {
        let held = match ty {
            TypeRef::Global(global) => global.content_type,
            TypeRef::Table(table) => ValType::Ref(table.element_type),
            _ => continue,
        };
        let value = match held {
            ValType::I32 => Instruction::I32Const(number(parts, import) as i32),
            ValType::I64 => Instruction::I64Const(number(parts, import).into()),
            ValType::F32 => Instruction::F32Const(0.0.into()),
            ValType::F64 => Instruction::F64Const(0.0.into()),
            ValType::V128 => Instruction::V128Const(0),
            ValType::Ref(reference) if reference.is_nullable() => {
                Instruction::RefNull(RoundtripReencoder.heap_type(reference.heap_type())?)
            }
            ValType::Ref(_) => bail!(
                "it imports `{module}.{name}`, which holds a reference that may not be null; \
                 define it in the module"
            ),
        };
        if let TypeRef::Global(global) = ty {
            globals.push((*global, value));
        }
    }
    Ok(globals)
}
