//! Which function holds a module's work, and what it is called with.

use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use wasmparser::{ExternalKind, ValType};

use super::{customs, parts::Parts};
use crate::model::names::{some_of, unknown};

/// Exports that prepare a module. The first that it has is called, as it calls the other.
const INITIALISERS: [&str; 2] = ["_initialize", "__wasm_call_ctors"];
/// What a linker exports so that the pointers in a relocatable module's data can be set.
const RELOCATOR: &str = "__wasm_apply_data_relocs";
/// The names that compilers give to `main`.
const MAINS: [&str; 3] = ["main", "__main_void", "__main_argc_argv"];

#[derive(Debug, PartialEq)]
pub struct Call {
    pub function: u32,
    /// How a message names the function.
    pub words: String,
    /// Each argument's type, and its value in the text format.
    pub arguments: Vec<(ValType, String)>,
    /// Whether it is the call that instantiating the module makes, and not a further one.
    is_start: bool,
}

/// A whole number in decimal, in hexadecimal or with an exponent, as in `1e8`.
pub fn integer(text: &str) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let size = match (digits.strip_prefix("0x"), digits.split_once('e')) {
        (Some(hex), _) => u64::from_str_radix(hex, 16).ok()?,
        (None, Some((mantissa, zeros))) => {
            let scale = 10u64.checked_pow(zeros.parse().ok()?)?;
            scale.checked_mul(mantissa.parse().ok()?)?
        }
        (None, None) => digits.parse().ok()?,
    };
    Some(sign * i128::from(size))
}

/// A number that is too large is refused, as it would pass for infinity.
pub fn float<T: FromStr + Copy + Into<f64>>(text: &str) -> Option<T> {
    let fits = |value: &T| !(*value).into().is_infinite() || text.contains("inf");
    text.parse().ok().filter(fits)
}

/// As in the text format, an integer may be signed or unsigned.
fn literal(ty: ValType, typed: &str) -> Option<String> {
    let text = typed.replace('_', "").to_lowercase();
    let of_width = |bits: u32| {
        let value = integer(&text).filter(|value| (-1 << (bits - 1)..1 << bits).contains(value))?;
        Some(value.to_string())
    };
    let spelt = |value: f64| format!("{value:e}").to_lowercase();
    match ty {
        ValType::I32 => of_width(32),
        ValType::I64 => of_width(64),
        ValType::F32 => Some(spelt(float::<f32>(&text)?.into())),
        ValType::F64 => Some(spelt(float(&text)?)),
        ValType::V128 | ValType::Ref(_) => None,
    }
}

fn exported_functions<'a>(parts: &Parts<'a>) -> Vec<(&'a str, u32)> {
    let exports = parts.exports.iter();
    let functions = exports.filter(|export| export.kind == ExternalKind::Func);
    functions
        .map(|export| (export.name, export.index))
        .collect::<Vec<_>>()
}

/// A function as `--invoke` would name it, with types in place of its arguments.
fn form(parts: &Parts, name: &str, function: u32) -> String {
    let types = parts.signature(function).map_or(&[][..], |ty| ty.params());
    let types = types.iter().map(ValType::to_string).collect::<Vec<_>>();
    format!("{name}({})", types.join(", "))
}

impl Call {
    fn plain(words: String, function: u32) -> Self {
        Self {
            function,
            words,
            arguments: Vec::new(),
            is_start: false,
        }
    }

    /// `NAME` or `NAME(ARGUMENT, …)`, where the name is an export's or is in the name section.
    pub fn parse(parts: &Parts, text: &str) -> Result<Self> {
        let mut known = exported_functions(parts);
        let own_names = customs::function_names(parts).into_iter();
        known.extend(own_names.map(|(function, name)| (name, function)));
        let find = |name: &str| known.iter().find(|one| one.0 == name).map(|one| one.1);
        let text = text.trim();
        let split = text.strip_suffix(')').and_then(|it| it.rsplit_once('('));
        // The name of a function may itself end in brackets.
        let (name, list) = split.filter(|_| find(text).is_none()).unwrap_or((text, ""));
        let name = name.trim();
        let Some(function) = find(name).or_else(|| find(name.strip_prefix('$')?)) else {
            ensure!(
                !name.contains([' ', '(', ')', ',']),
                "`{text}` is not a call; write it as 'NAME(1, 2)'"
            );
            let names = known
                .iter()
                .map(|one| one.0)
                .collect::<std::collections::BTreeSet<_>>();
            bail!(unknown("function", name, names));
        };
        let form = form(parts, name, function);
        let types = parts.signature(function)?.params();
        ensure!(
            !types
                .iter()
                .any(|ty| matches!(ty, ValType::V128 | ValType::Ref(_))),
            "`{form}` takes more than numbers; export a function that calls it, and invoke that"
        );
        let typed = list
            .trim()
            .split_terminator(',')
            .map(str::trim)
            .collect::<Vec<_>>();
        ensure!(
            typed.len() == types.len(),
            "`{text}` does not fit `{form}`; give one number for each parameter"
        );
        let argument = |(ty, typed): (&ValType, &str)| {
            let value = literal(*ty, typed)
                .with_context(|| format!("`{typed}` is not an {ty}, which `{form}` needs"))?;
            Ok((*ty, value))
        };
        let arguments = types.iter().zip(typed).map(argument);
        Ok(Self {
            arguments: arguments.collect::<Result<_>>()?,
            ..Self::plain(format!("`{name}`"), function)
        })
    }

    /// The call that a module leaves no doubt about. A guess could time a function that does none
    /// of the work.
    pub fn implied(parts: &Parts) -> Result<Self> {
        let params = |function| parts.signature(function).map(|ty| ty.params());
        for name in ["_start"].into_iter().chain(MAINS) {
            let Some(function) = parts.exported_function(name) else {
                continue;
            };
            match params(function)? {
                [] => return Ok(Self::plain(format!("`{name}`"), function)),
                // Any other parameters are likely to be the size of the work.
                [ValType::I32, ValType::I32] if name != "_start" => {
                    return Self::parse(parts, &format!("{name}(0, 0)"));
                }
                _ => bail!(
                    "its `{0}` takes arguments; give them with --invoke '{0}'",
                    form(parts, name, function)
                ),
            }
        }
        let mut exports = exported_functions(parts);
        exports.retain(|(name, _)| !INITIALISERS.contains(name) && *name != RELOCATOR);
        let has_exports = parts
            .exports
            .iter()
            .any(|one| one.kind == ExternalKind::Func);
        let candidate = match (&exports[..], parts.start) {
            ([only], _) => Some(*only),
            ([], Some(start)) => {
                return Ok(Self {
                    is_start: true,
                    ..Self::plain("its start function".to_owned(), start)
                });
            }
            ([], None) if parts.bodies.len() == 1 && !has_exports => {
                let only = parts.functions.len() as u32 - 1;
                if params(only)?.is_empty() {
                    return Ok(Self::plain("its only function".to_owned(), only));
                }
                None
            }
            _ => None,
        };
        if let Some((name, function)) = candidate
            && params(function)?.is_empty()
        {
            return Ok(Self::plain(format!("`{name}`"), function));
        }
        let forms = exports
            .iter()
            .map(|(name, it)| form(parts, name, *it))
            .collect::<Vec<_>>();
        ensure!(
            !forms.is_empty(),
            "it exports no `_start` and no other function to run; export the one to measure"
        );
        bail!(
            "it exports no `_start`; say what to call with --invoke 'NAME(1, 2)'. It exports {}",
            some_of(&forms, 8)
        )
    }

    /// The functions that must run once before this call, in order.
    pub fn preparations(&self, parts: &Parts) -> Result<Vec<u32>> {
        let mut functions = Vec::new();
        // A command prepares itself.
        if parts.exported_function("_start") != Some(self.function) {
            let mut initialisers = INITIALISERS.into_iter();
            functions.extend(parts.exported_function(RELOCATOR));
            functions.extend(initialisers.find_map(|name| parts.exported_function(name)));
        }
        functions.dedup();
        functions.retain(|function| *function != self.function);
        // Instantiating runs the start function, even if it is then called again under some name.
        functions.splice(0..0, parts.start.filter(|_| !self.is_start));
        for function in &functions {
            let signature = parts.signature(*function)?;
            ensure!(
                signature.params().is_empty() && signature.results().is_empty(),
                "the function that initialises it has parameters or results; give it none"
            );
        }
        Ok(functions)
    }
}
