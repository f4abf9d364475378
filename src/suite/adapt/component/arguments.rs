//! From the text of a call to the core values and the bytes in memory that a component is given.

use anyhow::{Context, Result, bail, ensure};
use wit_parser::{Function, Type, TypeDefKind};

use super::exports::Exports;
use crate::suite::adapt::call::{float, integer};

/// The items of a list, split at the commas that lie outside any quotes and brackets.
fn items(list: &str) -> Vec<&str> {
    let (mut depth, mut quote, mut is_escaped) = (0, None, false);
    let is_separator = |letter: char| {
        match (quote, letter) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some(_), '\\') => is_escaped = true,
            (Some(opening), _) => quote = quote.filter(|_| letter != opening),
            (None, '"' | '\'') => quote = Some(letter),
            (None, '[' | '(' | '{') => depth += 1,
            (None, ']' | ')' | '}') => depth -= 1,
            (None, _) => return letter == ',' && depth == 0,
        }
        false
    };
    let items = list.trim().split_terminator(is_separator);
    items.map(str::trim).collect()
}

/// The bits of a value that is neither a string nor a list. A signed one is extended to 64.
fn scalar(ty: Type, text: &str) -> Option<u64> {
    let number = text.replace('_', "").to_lowercase();
    let within = |least: i64, most: u64| {
        let range = i128::from(least)..=i128::from(most);
        Some(integer(&number).filter(|value| range.contains(value))? as u64)
    };
    let unsigned = |bits: u32| within(0, u64::MAX >> (64 - bits));
    let signed = |bits: u32| within(-1 << (bits - 1), u64::MAX >> (65 - bits));
    match ty {
        Type::Bool => text.parse::<bool>().ok().map(u64::from),
        Type::Char => {
            let letter = text.strip_prefix('\'')?.strip_suffix('\'')?;
            letter.parse::<char>().ok().map(u64::from)
        }
        Type::U8 => unsigned(8),
        Type::U16 => unsigned(16),
        Type::U32 => unsigned(32),
        Type::U64 => unsigned(64),
        Type::S8 => signed(8),
        Type::S16 => signed(16),
        Type::S32 => signed(32),
        Type::S64 => signed(64),
        Type::F32 => Some(float::<f32>(&number)?.to_bits().into()),
        Type::F64 => Some(float::<f64>(&number)?.to_bits()),
        Type::String | Type::ErrorContext | Type::Id(_) => None,
    }
}

/// The start of a caller's memory.
pub struct Memory(pub Vec<u8>);

impl Memory {
    /// Adds these bytes at an address that suits any type, and gives that.
    pub fn place(&mut self, bytes: &[u8]) -> u64 {
        let address = self.0.len().next_multiple_of(8);
        self.0.resize(address, 0);
        self.0.extend(bytes);
        address as u64
    }

    /// A value as it would lie in memory. A string or a list is the address and the number of its
    /// items, which are placed here.
    fn bytes_of(&mut self, exports: &Exports, ty: &Type, text: &str) -> Option<Vec<u8>> {
        let (bytes, count) = match (exports.unaliased(ty), exports.kind(ty)) {
            (Type::String, _) => {
                let string: String = serde_json::from_str(text).ok()?;
                let length = string.len();
                (string.into_bytes(), length)
            }
            (_, Some(TypeDefKind::List(item))) => {
                let texts = items(text.strip_prefix('[')?.strip_suffix(']')?);
                let all = texts.iter().map(|text| self.bytes_of(exports, item, text));
                (all.collect::<Option<Vec<_>>>()?.concat(), texts.len())
            }
            (ty, _) => {
                let size = exports.sizes.size(&ty).size_wasm32();
                return Some(scalar(ty, text)?.to_le_bytes()[..size].to_vec());
            }
        };
        let pair = self.place(&bytes) | (count as u64) << 32;
        Some(pair.to_le_bytes().to_vec())
    }

    /// The instructions that push one argument.
    fn push(&mut self, exports: &Exports, ty: &Type, text: &str) -> Option<String> {
        let ty = exports.unaliased(ty);
        let bits = match ty {
            Type::String | Type::Id(_) => {
                let pair = u64::from_le_bytes(self.bytes_of(exports, &ty, text)?.try_into().ok()?);
                return Some(format!(
                    "(i32.const {}) (i32.const {})",
                    pair as u32,
                    pair >> 32
                ));
            }
            _ => scalar(ty, text)?,
        };
        // A value that is read from memory is one that no compiler can know beforehand.
        let address = self.place(&bits.to_le_bytes());
        let core = match ty {
            Type::U64 | Type::S64 => "i64",
            Type::F32 => "f32",
            Type::F64 => "f64",
            _ => "i32",
        };
        Some(format!("({core}.load (i32.const {address}))"))
    }

    /// The instructions that push the arguments in `list`.
    pub fn arguments(
        &mut self,
        exports: &Exports,
        function: &Function,
        list: &str,
    ) -> Result<String> {
        let form = exports.form(function);
        for param in &function.params {
            let mut ty = &param.ty;
            while let Some(kind) = exports.kind(ty) {
                let TypeDefKind::List(item) = kind else {
                    bail!(
                        "`{form}` takes more than numbers, strings and lists; export a function \
                         that calls it, and invoke that"
                    );
                };
                ty = item;
            }
        }
        let texts = items(list);
        ensure!(
            texts.len() == function.params.len(),
            "`{}({list})` does not fit `{form}`; give one value for each parameter",
            function.name
        );
        let mut code = String::new();
        for (param, text) in function.params.iter().zip(texts) {
            code += &self.push(exports, &param.ty, text).with_context(|| {
                format!(
                    "`{text}` does not fit the parameter `{}` of `{form}`; write values as in \
                     -1, 0.5, true, 'c', \"text\" and [1, 2]",
                    param.name
                )
            })?;
        }
        Ok(code)
    }
}
