//! Which function of one build is which of another. An index means nothing across builds, and a
//! name may change too.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use anyhow::Result;
use regex_lite::Regex;
use wasmparser::{FunctionBody, Operator, Parser, Payload};

use super::names::Functions;

/// What Rust appends to a name, mangled or not. It changes with the compiler and with the crate.
static RUST_HASH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(17|::)h[0-9a-f]{16}E?$").expect("the pattern is valid"));

/// A function that has yet to be paired.
struct Candidate {
    index: u32,
    /// None if it has only a number.
    name: Option<String>,
    digest: u64,
}

/// A digest of a function's code, without the indices that move when a function is added.
fn digest(module: &[u8], body: &FunctionBody) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    let mut operators = body.get_operators_reader()?;
    while !operators.eof() {
        let start = operators.original_position() as usize;
        let end = match operators.read()? {
            Operator::Call { .. }
            | Operator::ReturnCall { .. }
            | Operator::CallIndirect { .. }
            | Operator::ReturnCallIndirect { .. }
            | Operator::RefFunc { .. } => start + 1,
            _ => operators.original_position() as usize,
        };
        module[start..end].hash(&mut hasher);
    }
    Ok(hasher.finish())
}

fn candidates(module: &[u8], functions: &Functions) -> Result<Vec<Candidate>> {
    let mut all = Vec::new();
    for payload in Parser::new(0).parse_all(module) {
        if let Payload::CodeSectionEntry(body) = payload? {
            let index = functions.defined.start + all.len() as u32;
            all.push(Candidate {
                index,
                name: Some(functions.name(index)).filter(|it| !it.starts_with("function[")),
                digest: digest(module, &body)?,
            });
        }
    }
    Ok(all)
}

/// Takes out of `sides` the pairs that alone have their `key`.
fn take_pairs<K: Ord>(
    sides: &mut [Vec<Candidate>; 2],
    key: impl Fn(&Candidate) -> Option<K>,
) -> Vec<[Candidate; 2]> {
    let mut by_key: BTreeMap<Option<K>, [Vec<Candidate>; 2]> = BTreeMap::new();
    for (side, all) in sides.iter_mut().enumerate() {
        for one in all.drain(..) {
            by_key.entry(key(&one)).or_default()[side].push(one);
        }
    }
    let mut pairs = Vec::new();
    for (key, [mut a, mut b]) in by_key {
        if key.is_some() && a.len() == 1 && b.len() == 1 {
            pairs.push([a.remove(0), b.remove(0)]);
        }
        sides[0].extend(a);
        sides[1].extend(b);
    }
    pairs
}

/// Renames functions so that two have one name only if they are known to be the same function.
/// Gives the names of those whose Wasm code differs between the modules.
pub fn pair(modules: [&[u8]; 2], [a, b]: [&mut Functions; 2]) -> Result<BTreeSet<String>> {
    let mut left = [candidates(modules[0], a)?, candidates(modules[1], b)?];
    let has_as_many = left[0].len() == left[1].len();
    let mut pairs = take_pairs(&mut left, |it| it.name.clone());
    let without_hash = |it: &Candidate| Some(RUST_HASH.replace(it.name.as_ref()?, "").into_owned());
    pairs.extend(take_pairs(&mut left, without_hash));
    pairs.extend(take_pairs(&mut left, |it| Some(it.digest)));
    // Only where nothing has moved does an index tell a nameless function.
    if has_as_many && pairs.iter().all(|[a, b]| a.index == b.index) {
        pairs.extend(take_pairs(&mut left, |it| {
            it.name.is_none().then_some(it.index)
        }));
    }
    for (letter, functions, unpaired) in [("A", &mut *a, &left[0]), ("B", &mut *b, &left[1])] {
        for one in unpaired.iter().filter(|one| one.name.is_none()) {
            let name = format!("{} of {letter}", functions.name(one.index));
            functions.names.insert(one.index, name);
        }
    }
    let mut changed = BTreeSet::new();
    for [old, new] in pairs {
        b.names.insert(new.index, a.name(old.index));
        changed.extend((old.digest != new.digest).then(|| a.name(old.index)));
    }
    Ok(changed)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names of the second module's functions, and those that changed.
    fn paired(texts: [&str; 2]) -> [String; 2] {
        let modules = texts.map(|text| wat::parse_str(format!("(module {text})")).unwrap());
        let [mut a, mut b] = modules.each_ref().map(|it| Functions::of(it).unwrap());
        let changed = pair([&modules[0], &modules[1]], [&mut a, &mut b]).unwrap();
        let names: Vec<String> = b.defined.clone().map(|index| b.name(index)).collect();
        [names.join(", "), Vec::from_iter(changed).join(", ")]
    }

    #[test]
    fn nameless_functions_are_paired_by_their_code_once_one_has_moved() {
        let old = "(func nop) (func call 0) (func nop nop)";
        assert_eq!(
            paired([
                old,
                "(func unreachable) (func nop) (func call 1) (func return)"
            ]),
            [
                "function[0] of B, function[0], function[1], function[3] of B",
                ""
            ]
        );
        assert_eq!(
            paired([old, "(func nop) (func call 0) (func return)"]),
            ["function[0], function[1], function[2]", "function[2]"]
        );
    }

    #[test]
    fn a_name_of_rust_is_paired_without_its_hash() {
        let old = "_ZN3mix17h0123456789abcdefE";
        let new = "(func $other) (func $_ZN3mix17hfedcba9876543210E return)";
        assert_eq!(
            paired([&format!("(func ${old} nop)"), new]),
            [format!("other, {old}"), old.to_owned()]
        );
    }
}
