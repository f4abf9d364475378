//! The strings in JavaScript that may name a file or a package.
//!
//! This is no parser: it takes whatever stands between two quotation marks outside a comment. A string
//! that names nothing costs nothing, and a file that is missed is absent when the script runs.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// The marks follow white space, as those in an address or a pattern do not.
static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)(?:^|[\s;])(?://([^\n]*)|/\*((?s:.*?))\*/)").expect("the pattern is valid")
});

/// A longer string is data.
const MAX_BYTES: usize = 512;

#[derive(Debug, PartialEq)]
pub struct Mention {
    /// `*` stands for a part that the script computes.
    pub text: String,
    /// Whether it stands where an `import` or a `require` has its specifier.
    pub may_be_package: bool,
}

/// A template with `*` in place of each `${…}`.
fn with_stars(template: &str) -> String {
    let mut parts = template.split("${");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        text.push('*');
        text.push_str(part.split_once('}').map_or("", |(_, after)| after));
    }
    text
}

/// Only a comment that begins with `loads` names files. A very long line is minified code, in which
/// the marks were part of a string.
fn without_comments(source: &str) -> String {
    let kept = |found: &Captures| {
        let is_code = found.get(1).is_some_and(|line| line.len() > MAX_BYTES);
        let text = found
            .get(1)
            .or(found.get(2))
            .map_or("", |text| text.as_str());
        match is_code || text.trim_start().starts_with("loads ") {
            true => found[0].to_owned(),
            false => " ".to_owned(),
        }
    };
    COMMENT.replace_all(source, kept).into_owned()
}

pub fn mentions(source: &str) -> Vec<Mention> {
    let source = without_comments(source);
    let pieces: Vec<&str> = source.split(['"', '\'', '`']).collect();
    let mut found = Vec::new();
    let mut add = |text: String, may_be_package| {
        found.push(Mention {
            text,
            may_be_package,
        });
    };
    // For each piece, the path that it ends in a list such as `join(__dirname, "pkg", "a.wasm")`.
    let mut joined = vec![None::<String>; pieces.len()];
    for at in 1..pieces.len().saturating_sub(1) {
        let [before, piece, after] = [pieces[at - 1].trim(), pieces[at], pieces[at + 1].trim()];
        if piece.is_empty() || piece.len() > MAX_BYTES || piece.contains('\n') {
            continue;
        }
        let mut text = with_stars(piece);
        if after.starts_with('+') {
            add(format!("{text}*"), false);
        }
        let is_specifier = ["from", "import", "("].map(|word| before.ends_with(word));
        add(text.clone(), is_specifier.contains(&true));
        if before.ends_with("dirname,") {
            text = format!("./{text}");
        } else if let (",", Some(start)) = (before, &joined[at.saturating_sub(2)]) {
            text = format!("{start}/{text}");
        }
        if text.len() <= MAX_BYTES {
            // A folder on the way to a file is not wanted whole.
            if after != "," {
                add(text.clone(), false);
            }
            joined[at] = Some(text);
        }
    }
    found.dedup();
    found
}
