//! Which of its functions a module can call, and so which instructions it can execute.

use std::collections::BTreeSet;

use anyhow::Result;
use wasmparser::{ElementItems, Operator, OperatorsReader, TableInit};

use super::parts::{Parts, all};

/// The functions that these instructions name, and whether they call any through a reference.
fn named_in(operators: OperatorsReader) -> Result<(Vec<u32>, bool)> {
    let (mut named, mut is_indirect) = (Vec::new(), false);
    for operator in operators {
        match operator? {
            Operator::Call { function_index }
            | Operator::ReturnCall { function_index }
            | Operator::RefFunc { function_index } => named.push(function_index),
            Operator::CallIndirect { .. }
            | Operator::ReturnCallIndirect { .. }
            | Operator::CallRef { .. }
            | Operator::ReturnCallRef { .. } => is_indirect = true,
            _ => {}
        }
    }
    Ok((named, is_indirect))
}

/// The functions that the module puts in tables and globals.
fn stored(parts: &Parts) -> Result<Vec<u32>> {
    let mut functions = Vec::new();
    let mut constants = parts
        .defined_globals
        .iter()
        .map(|it| it.init_expr.clone())
        .collect::<Vec<_>>();
    for table in &parts.defined_tables {
        if let TableInit::Expr(constant) = &table.init {
            constants.push(constant.clone());
        }
    }
    for element in &parts.elements {
        match element.items.clone() {
            ElementItems::Functions(items) => functions.extend(all(items)?),
            ElementItems::Expressions(_, items) => constants.extend(all(items)?),
        }
    }
    for constant in constants {
        functions.extend(named_in(constant.get_operators_reader())?.0);
    }
    Ok(functions)
}

/// The functions that may be called once these functions are.
fn functions_reached(parts: &Parts, mut pending: Vec<u32>) -> Result<BTreeSet<u32>> {
    let imported = parts.imported_functions().count();
    let mut stored = stored(parts)?;
    let mut reached = BTreeSet::new();
    while let Some(function) = pending.pop() {
        let defined = (function as usize).checked_sub(imported);
        if reached.insert(function)
            && let Some(body) = defined.and_then(|at| parts.bodies.get(at))
        {
            let (named, is_indirect) = named_in(body.get_operators_reader()?)?;
            pending.extend(named);
            if is_indirect {
                pending.append(&mut stored);
            }
        }
    }
    Ok(reached)
}

/// The imported functions that may be called once these functions are.
pub fn imports_reached(parts: &Parts, called: Vec<u32>) -> Result<BTreeSet<u32>> {
    let imported = parts.imported_functions().count();
    let mut reached = functions_reached(parts, called)?;
    reached.retain(|function| (*function as usize) < imported);
    Ok(reached)
}

/// Whether an instruction that `is_sought` may be executed once these functions are called.
pub fn may_execute(
    parts: &Parts,
    called: &[u32],
    is_sought: impl Fn(&Operator) -> bool,
) -> Result<bool> {
    let imported = parts.imported_functions().count() as u32;
    for function in functions_reached(parts, called.to_vec())?.range(imported..) {
        let body = &parts.bodies[(function - imported) as usize];
        for operator in body.get_operators_reader()? {
            if is_sought(&operator?) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
