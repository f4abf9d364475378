//! Which functions of a module call which.

use std::collections::BTreeSet;

use anyhow::Result;
use wasmparser::{Operator, Parser, Payload};

use super::names::Functions;

/// The functions that any of `callers` calls directly.
pub fn callees(module: &[u8], functions: &Functions, callers: &[u32]) -> Result<BTreeSet<u32>> {
    let mut indices = functions.defined.clone();
    let mut callees = BTreeSet::new();
    for payload in Parser::new(0).parse_all(module) {
        if let Payload::CodeSectionEntry(body) = payload?
            && indices.next().is_some_and(|index| callers.contains(&index))
        {
            for operator in body.get_operators_reader()? {
                if let Operator::Call { function_index } | Operator::ReturnCall { function_index } =
                    operator?
                {
                    callees.insert(function_index);
                }
            }
        }
    }
    Ok(callees)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indices_count_the_imports() {
        let text =
            r#"(module (import "a" "b" (func)) (func call 0) (func call 1 return_call 3) (func))"#;
        let module = wat::parse_str(text).unwrap();
        let functions = Functions::of(&module).unwrap();
        assert_eq!(callees(&module, &functions, &[2]).unwrap(), [1, 3].into());
    }
}
