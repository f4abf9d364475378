//! The place in a table through which the harness repeats a call, where the module cannot reach it.
//!
//! A second table needs reference types, which older runtimes lack. A module that does without them
//! cannot ask for the size of its table, so that table gets one more place wherever the module would
//! still trap on coming to it.

use anyhow::Result;
use wasmparser::{Element, ElementItems, ElementKind, Operator, Validator, WasmFeatures};

use super::{parts::Parts, supply, uses};

#[derive(Debug, Clone, Copy)]
pub struct Slot {
    /// The harness's first type stands for this function's own.
    pub function: u32,
    /// One of the module's tables, which grows by one, or the index after them for a new table.
    pub table: u32,
    pub place: u64,
    /// If this is not 0, the place holds a relay to the function, with this many more parameters. That
    /// gives it a type which the module's own indirect calls never expect.
    pub extra_parameters: usize,
}

fn needs_reference_types(module: &[u8]) -> bool {
    let older = (WasmFeatures::all() - WasmFeatures::REFERENCE_TYPES)
        | WasmFeatures::CALL_INDIRECT_OVERLONG;
    let mut validator = Validator::new_with_features(older);
    validator.validate_all(module).is_err()
}

/// Whether a segment is certain to fit in a table of `size`. One that does not must fail to.
fn fits(parts: &Parts, element: &Element, size: u64) -> Result<bool> {
    let ElementKind::Active { offset_expr, .. } = &element.kind else {
        return Ok(true);
    };
    let mut operators = offset_expr.get_operators_reader();
    let offset = match operators.read()? {
        Operator::I32Const { value } => Some(value as u32),
        Operator::GlobalGet { global_index } => {
            let import = parts.imported_globals().nth(global_index as usize);
            import.map(|import| supply::number(parts, import))
        }
        _ => None,
    };
    let length = match &element.items {
        ElementItems::Functions(items) => items.count(),
        ElementItems::Expressions(_, items) => items.count(),
    };
    Ok(operators.is_end_then_eof()
        && offset.is_some_and(|offset| u64::from(offset) + u64::from(length) <= size))
}

/// The size of the module's only table, if nothing but an indirect call can come past its end.
fn extensible_size(module: &[u8], parts: &Parts, called: &[u32]) -> Result<Option<u64>> {
    let [table] = parts.table_types[..] else {
        return Ok(None);
    };
    if table.table64 || needs_reference_types(module) {
        return Ok(None);
    }
    for element in &parts.elements {
        if !fits(parts, element, table.initial)? {
            return Ok(None);
        }
    }
    let writes = |operator: &Operator| {
        matches!(
            operator,
            Operator::TableCopy { .. } | Operator::TableInit { .. }
        )
    };
    Ok((!uses::may_execute(parts, called, writes)?).then_some(table.initial))
}

impl Slot {
    /// `called` are all the functions that the harness calls, of which it repeats `function`.
    pub fn choose(module: &[u8], parts: &Parts, function: u32, called: &[u32]) -> Result<Self> {
        let Some(place) = extensible_size(module, parts, called)? else {
            return Ok(Self {
                function,
                table: parts.table_types.len() as u32,
                place: 0,
                extra_parameters: 0,
            });
        };
        let signature = parts.signature(function)?;
        let expects_its_type = |operator: &Operator| match operator {
            Operator::CallIndirect { type_index, .. }
            | Operator::ReturnCallIndirect { type_index, .. } => {
                parts.signatures[*type_index as usize].as_ref() == Some(signature)
            }
            _ => false,
        };
        let mut extra_parameters = 0;
        if uses::may_execute(parts, called, expects_its_type)? {
            let is_taken = |extra: usize| {
                let mut types = parts.signatures.iter().flatten();
                types.any(|ty| ty.params().len() == signature.params().len() + extra)
            };
            while is_taken(extra_parameters) {
                extra_parameters += 1;
            }
        }
        Ok(Self {
            function,
            table: 0,
            place,
            extra_parameters,
        })
    }
}
