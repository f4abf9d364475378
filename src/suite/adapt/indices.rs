//! Where the items of the module and of the harness are, once the two are one module.

use std::convert::Infallible;

use wasm_encoder::{
    ConstExpr, Instruction,
    reencode::{Error, Reencode},
};
use wasmparser::Operator;

type Mapped<T> = Result<T, Error<Infallible>>;

/// The module's own items keep their indices, except for its functions.
pub struct OfModule {
    pub functions: Vec<u32>,
    /// The first value of each global that was imported.
    pub supplied: Vec<Instruction<'static>>,
}

impl Reencode for OfModule {
    type Error = Infallible;

    /// A name section may speak of a function that does not exist.
    fn function_index(&mut self, index: u32) -> Mapped<u32> {
        let new = self.functions.get(index as usize);
        Ok(new.copied().unwrap_or(u32::MAX))
    }

    /// Without the GC proposal a constant may read only imported globals, and none is left.
    fn const_expr(&mut self, expression: wasmparser::ConstExpr) -> Mapped<ConstExpr> {
        let mut operators = expression.get_operators_reader();
        let mut instructions = Vec::new();
        while !operators.is_end_then_eof() {
            instructions.push(match operators.read()? {
                Operator::GlobalGet { global_index }
                    if (global_index as usize) < self.supplied.len() =>
                {
                    self.supplied[global_index as usize].clone()
                }
                operator => self.instruction(operator)?,
            });
        }
        Ok(ConstExpr::extended(instructions))
    }
}

/// The harness's items follow the module's.
pub struct OfHarness {
    pub functions: Vec<u32>,
    pub types: Vec<u32>,
    pub first_global: u32,
    /// The memory that WASI sees, and the module's own. They are usually one.
    pub memories: [u32; 2],
    pub table: u32,
}

impl Reencode for OfHarness {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Mapped<u32> {
        Ok(self.functions[index as usize])
    }

    fn type_index(&mut self, index: u32) -> Mapped<u32> {
        Ok(self.types[index as usize])
    }

    fn global_index(&mut self, index: u32) -> Mapped<u32> {
        Ok(self.first_global + index)
    }

    fn memory_index(&mut self, index: u32) -> Mapped<u32> {
        Ok(self.memories[index as usize])
    }

    fn table_index(&mut self, _: u32) -> Mapped<u32> {
        Ok(self.table)
    }
}
