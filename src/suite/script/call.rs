//! The JavaScript that calls a script's export, for `--invoke`.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex_lite::Regex;
use serde_json::json;

use crate::suite::adapt::STRING;

const REPEAT: &str = include_str!("repeat.cjs");

static CALL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*([A-Za-z_$][\w$]*)\s*(?:\((.*)\))?\s*$").expect("the pattern is valid")
});

/// The first of a list of arguments: a string, a number or a constant.
static ARGUMENT: LazyLock<Regex> = LazyLock::new(|| {
    let integer = r"(?:0x[0-9a-fA-F][0-9a-fA-F_]*|0|[1-9][\d_]*)n?";
    let float = r"(?:0|[1-9][\d_]*)(?:\.\d+)?(?:[eE][-+]?\d+)?";
    let word = format!("-?(?:{integer}|{float}|Infinity)|NaN|true|false|null");
    Regex::new(&format!(r"^\s*(?:({STRING})|({word}))\s*(?:,|$)")).expect("the pattern is valid")
});

/// A call such as `hash("abc", 1_000)` as the object that `measure` takes. Only literals get into
/// it, so that a call is never code.
fn as_object(text: &str) -> Result<String> {
    let form = || {
        format!(
            "`{text}` is not a call of a script's export, such as 'count(1000)'; its arguments may be \
             numbers, strings, true, false and null"
        )
    };
    let call = CALL.captures(text).with_context(form)?;
    let mut rest = call.get(2).map_or("", |list| list.as_str().trim());
    let mut arguments = Vec::new();
    while !rest.is_empty() {
        let found = ARGUMENT.captures(rest).with_context(form)?;
        rest = &rest[found[0].len()..];
        arguments.push(match found.get(1) {
            Some(string) => string.as_str().to_owned(),
            // Older releases take no separators between digits.
            None => found[2].replace('_', ""),
        });
    }
    let name = json!(call[1]);
    Ok(format!(
        "{{ name: {name}, args: [{}] }}",
        arguments.join(", ")
    ))
}

/// A program to be saved beside the script of this name, which it loads with `loader`.
pub fn caller(script: &str, loader: &str, invoke: &str, setup: Option<&str>) -> Result<String> {
    let calls = [Some(invoke), setup].into_iter().flatten().map(as_object);
    let calls = calls.collect::<Result<Vec<_>>>()?.join(", ");
    let specifier = match loader {
        // An `import` takes an address.
        "import" => script
            .replace('%', "%25")
            .replace('#', "%23")
            .replace('?', "%3F"),
        _ => script.to_owned(),
    };
    let specifier = json!(format!("./{specifier}"));
    Ok(format!(
        "{REPEAT}\nmeasure((specifier) => {loader}(specifier), {specifier}, {calls});\n"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_keeps_its_literals() {
        assert_eq!(as_object("run").unwrap(), r#"{ name: "run", args: [] }"#);
        assert_eq!(
            as_object(r#" f(1_000, -1.5e3,0xff, 7n, "a, b" , 'c', null) "#).unwrap(),
            r#"{ name: "f", args: [1000, -1.5e3, 0xff, 7n, "a, b", 'c', null] }"#
        );
    }

    #[test]
    fn a_call_that_holds_code_is_refused() {
        for code in [
            "f(g())",
            "f(1);g(2)",
            "f(1 2)",
            "f(`a`)",
            "a.b(1)",
            "f(010)",
        ] {
            let error = as_object(code).unwrap_err().to_string();
            assert!(error.contains("is not a call"), "{code}: {error}");
        }
    }
}
