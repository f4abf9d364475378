//! Copying the module's own functions. Only the indices of functions change in them, unless their
//! steps are to be counted.

use anyhow::Result;
use wasm_encoder::InstructionSink;
use wasmparser::{BinaryReader, FunctionBody, Operator};

use super::parts::Parts;

/// Where a module's code counts its steps.
#[derive(Clone, Copy)]
pub struct Counter {
    pub global: u32,
    /// The functions that count a length of 32 bits and of 64, and give it back.
    pub of_length: [u32; 2],
}

/// For an instruction whose work depends on a length, which is its last operand, whether that has
/// 64 bits.
fn has_wide_length(operator: &Operator, module: &Parts) -> Option<bool> {
    let memory = |index: u32| module.memories[index as usize].memory64;
    let table = |index: u32| module.table_types[index as usize].table64;
    Some(match *operator {
        Operator::MemoryFill { mem } => memory(mem),
        Operator::MemoryCopy { dst_mem, src_mem } => memory(dst_mem) && memory(src_mem),
        Operator::TableFill { table: index } => table(index),
        Operator::TableCopy {
            dst_table,
            src_table,
        } => table(dst_table) && table(src_table),
        Operator::MemoryInit { .. }
        | Operator::TableInit { .. }
        | Operator::ArrayNew { .. }
        | Operator::ArrayNewDefault { .. }
        | Operator::ArrayNewData { .. }
        | Operator::ArrayNewElem { .. }
        | Operator::ArrayFill { .. }
        | Operator::ArrayCopy { .. }
        | Operator::ArrayInitData { .. }
        | Operator::ArrayInitElem { .. } => false,
        _ => return None,
    })
}

/// A function's body with new indices.
pub struct Body {
    pub bytes: Vec<u8>,
    /// For each byte that was added, the old offset of the instruction that it was added to.
    grown_at: Vec<u32>,
}

/// Appends `value` in at least `width` bytes.
fn push_leb(bytes: &mut Vec<u8>, mut value: u32, mut width: usize) {
    while value > 0x7f || width > 1 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
        width = width.saturating_sub(1);
    }
    bytes.push(value as u8);
}

impl Body {
    /// Encoding every instruction anew would also shorten padded numbers, and so change what a
    /// runtime has to parse and the offsets that its traps report.
    pub fn renumbered(body: &FunctionBody, functions: &[u32]) -> Result<Self> {
        let old = body.as_bytes();
        let offset = |position: u64| (position - body.range().start) as usize;
        let mut new = Self {
            bytes: Vec::with_capacity(old.len()),
            grown_at: Vec::new(),
        };
        let mut copied = 0;
        let mut operators = body.get_operators_reader()?;
        while !operators.eof() {
            let (operator, position) = operators.read_with_offset()?;
            let (Operator::Call { function_index }
            | Operator::ReturnCall { function_index }
            | Operator::RefFunc { function_index }) = operator
            else {
                continue;
            };
            // Each of the three has an opcode of one byte.
            let (start, end) = (offset(position) + 1, offset(operators.original_position()));
            new.bytes.extend(&old[copied..start]);
            let index = functions[function_index as usize];
            push_leb(&mut new.bytes, index, end - start);
            new.grown_at.resize(new.bytes.len() - end, start as u32 - 1);
            copied = end;
        }
        new.bytes.extend(&old[copied..]);
        Ok(new)
    }

    /// The body with instructions that count a step at its start and in each loop, and that count
    /// the length of each bulk instruction.
    pub fn counting(&self, counter: Counter, module: &Parts) -> Result<Vec<u8>> {
        let body = FunctionBody::new(BinaryReader::new(&self.bytes, 0));
        let mut operators = body.get_operators_reader()?;
        let mut counting = Vec::new();
        let mut copied = 0;
        let mut is_step = true;
        while !operators.eof() {
            let (operator, position) = operators.read_with_offset()?;
            counting.extend(&self.bytes[copied..position as usize]);
            copied = position as usize;
            let mut code = InstructionSink::new(&mut counting);
            if is_step {
                code.global_get(counter.global).i64_const(1).i64_add();
                code.global_set(counter.global);
            }
            if let Some(is_wide) = has_wide_length(&operator, module) {
                code.call(counter.of_length[usize::from(is_wide)]);
            }
            is_step = matches!(operator, Operator::Loop { .. });
        }
        counting.extend(&self.bytes[copied..]);
        Ok(counting)
    }

    /// Where the instruction is that was at this offset.
    pub fn offset(&self, old: u32) -> u32 {
        old.saturating_add(self.grown_at.partition_point(|at| *at < old) as u32)
    }
}
