//! Copying the module's own functions. Only the indices of functions change in them, unless their
//! steps are to be counted.

use anyhow::Result;
use wasm_encoder::InstructionSink;
use wasmparser::{BinaryReader, FunctionBody, Operator};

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

    /// The body with instructions that add 1 to the global `counter`, at its start and in each loop.
    pub fn counting(&self, counter: u32) -> Result<Vec<u8>> {
        let body = FunctionBody::new(BinaryReader::new(&self.bytes, 0));
        let mut operators = body.get_operators_reader()?;
        let mut counting = Vec::new();
        let mut copied = 0;
        let mut is_step = true;
        while !operators.eof() {
            let (operator, position) = operators.read_with_offset()?;
            if is_step {
                counting.extend(&self.bytes[copied..position as usize]);
                copied = position as usize;
                let mut code = InstructionSink::new(&mut counting);
                code.global_get(counter).i64_const(1).i64_add();
                code.global_set(counter);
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
