//! Imports between the folders of `src` point one way, as `docs/architecture.md` shows.

use std::{collections::BTreeSet, path::Path};

use regex_lite::Regex;

/// Each folder, with the folders that it may import besides `model`.
const MAY_IMPORT: [(&str, &str); 15] = [
    (
        "cli",
        "commands snapshot report measure engine suite runtime store analysis manifest sys",
    ),
    (
        "commands",
        "snapshot report measure engine suite runtime store analysis manifest sys",
    ),
    (
        "snapshot",
        "measure engine suite runtime store analysis manifest sys",
    ),
    ("report", "store analysis"),
    (
        "measure",
        "engine suite runtime store analysis manifest load sys",
    ),
    ("engine", "suite runtime manifest sys"),
    ("suite", "runtime manifest load sys"),
    ("runtime", "manifest sys"),
    ("store", "analysis sys"),
    ("analysis", ""),
    ("manifest", "sys"),
    ("launcher", ""),
    ("load", ""),
    ("sys", ""),
    ("model", ""),
];

/// The first segment of every `crate::` path in `code`.
fn imports(code: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let token = Regex::new(r"\w+|[{},]").unwrap();
    for path in code.split("crate::").skip(1) {
        let mut depth = 0;
        let mut starts_a_path = true;
        for token in token.find_iter(path).map(|token| token.as_str()) {
            match token {
                "{" => depth += 1,
                "}" => depth -= 1,
                "," => starts_a_path = depth == 1,
                name if std::mem::take(&mut starts_a_path) => _ = found.insert(name.to_owned()),
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
    }
    found
}

#[test]
fn imports_point_one_way() {
    assert_eq!(
        Vec::from_iter(imports("use crate::{a::{b, c}, d}; crate::e::f()")),
        ["a", "d", "e"]
    );
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in walkdir::WalkDir::new(&src).min_depth(2) {
        let file = file.unwrap().into_path();
        if file.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let folder = file.strip_prefix(&src).unwrap().iter().next().unwrap();
        let (own, allowed) = MAY_IMPORT.iter().find(|(name, _)| folder == *name).unwrap();
        let allowed: Vec<&str> = allowed
            .split(' ')
            .chain([*own, "model", "testing"])
            .collect();
        for import in imports(&std::fs::read_to_string(&file).unwrap()) {
            assert!(
                allowed.contains(&import.as_str()),
                "{} imports {import}",
                file.display()
            );
        }
    }
}
