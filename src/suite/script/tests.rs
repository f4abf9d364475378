use std::{os::unix::fs::symlink, path::Path};

use super::pack;
use crate::model::digest::Sha256;

/// A folder with these files. A text that starts with `-> ` makes a link.
fn project(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::Builder::new().prefix("a").tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        match text.strip_prefix("-> ") {
            Some(target) => symlink(target, path).unwrap(),
            None => std::fs::write(path, text).unwrap(),
        }
    }
    folder
}

/// The members of the first file's archive.
fn packed(files: &[(&str, &str)]) -> Vec<String> {
    let folder = project(files);
    let bytes = pack(&folder.path().join(files[0].0)).unwrap().bytes;
    let mut archive = tar::Archive::new(&bytes[..]);
    let members = archive.entries().unwrap().map(Result::unwrap);
    members
        .map(|member| member.path().unwrap().display().to_string())
        .collect()
}

#[test]
fn a_file_is_found_however_the_script_names_it() {
    for mention in [
        r#"import "./pkg/a.js";"#,
        r#"require('./pkg/a')"#,
        r#"new URL("pkg/a.js", import.meta.url)"#,
        r#"readFileSync(__dirname + "/pkg/a.js")"#,
        r#"readFileSync(`${__dirname}/pkg/a.js`)"#,
        r#"join(__dirname, "pkg", "a.js")"#,
        r#"join(here, 'pkg', 'a.js')"#,
        r#"import(`./pkg/${name}.js`)"#,
        r#"import("./pkg/a" + ending)"#,
        r#"const it = "it's"; /* loads "pkg/a.js" */"#,
    ] {
        let files = [
            ("bench.mjs", mention),
            ("pkg/a.js", "locateFile('a.wasm')"),
            ("pkg/a.wasm", ""),
            ("pkg/unused.txt", ""),
            ("notes.txt", ""),
        ];
        assert_eq!(
            packed(&files),
            ["bench.mjs", "pkg/a.js", "pkg/a.wasm"],
            "{mention}"
        );
    }
}

#[test]
fn a_named_folder_is_taken_but_no_hidden_file_and_never_the_whole_project() {
    let script = r#"["./data/", ".env", "target", ".", "./", "..", "/", `${a}/${b}`, `${n}s`]"#;
    let files = [
        ("bench.mjs", script),
        ("data/deep/in.txt", ""),
        ("data/.token", ""),
        (".env", ""),
        ("target/big", ""),
        ("secrets", ""),
    ];
    assert_eq!(packed(&files), ["bench.mjs", "data/deep/in.txt"]);
}

#[test]
fn a_file_that_a_comment_only_mentions_is_not_taken() {
    let script = "// see \"a.json\"\nrun(); // or 'a.json'\n/**\n * `a.json`\n */\nget('http://host', 1, 'b.json')";
    let files = [("bench.mjs", script), ("a.json", ""), ("b.json", "")];
    assert_eq!(packed(&files), ["bench.mjs", "b.json"]);
}

#[test]
fn a_file_that_is_named_from_the_projects_folder_is_found_from_the_scripts() {
    for script in [r#"read("data/a.txt")"#, r#"join(root, "data", "a.txt")"#] {
        let files = [
            ("bench/b.mjs", script),
            ("package.json", "{}"),
            ("data/a.txt", ""),
            ("data/unused.txt", ""),
        ];
        let expected = ["bench/b.mjs", "bench/data", "data/a.txt", "package.json"];
        assert_eq!(packed(&files), expected, "{script}");
    }
}

#[test]
fn a_package_comes_whole_with_what_it_depends_on() {
    let files = [
        ("bench/b.mjs", "import a from '@s/a/sub'; import 'absent'"),
        ("package.json", r#"{"dependencies": {"unused": "1"}}"#),
        (
            "node_modules/@s/a/package.json",
            r#"{"dependencies": {"b": "1"}, "devDependencies": {"unused": "1"}}"#,
        ),
        ("node_modules/@s/a/a.wasm", ""),
        (
            "node_modules/@s/a/node_modules/b/package.json",
            r#"{"peerDependencies": {"c": "1"}}"#,
        ),
        ("node_modules/b/index.js", ""),
        ("node_modules/c/index.js", ""),
        ("node_modules/unused/index.js", ""),
    ];
    let expected = [
        "bench/b.mjs",
        "node_modules/@s/a/a.wasm",
        "node_modules/@s/a/node_modules/b/package.json",
        "node_modules/@s/a/package.json",
        "node_modules/c/index.js",
        "package.json",
    ];
    assert_eq!(packed(&files), expected);
}

#[test]
fn the_links_of_pnpm_are_kept() {
    let files = [
        ("b.mjs", "import 'a'"),
        ("node_modules/a", "-> .pnpm/a@1/node_modules/a"),
        (
            "node_modules/.pnpm/a@1/node_modules/a/package.json",
            r#"{"dependencies": {"b": "1"}}"#,
        ),
        (
            "node_modules/.pnpm/a@1/node_modules/b",
            "-> ../../b@1/node_modules/b",
        ),
        ("node_modules/.pnpm/b@1/node_modules/b/index.js", ""),
    ];
    let mut expected = files.map(|(name, _)| name);
    expected[1..].sort();
    assert_eq!(packed(&files), expected);
}

#[test]
fn of_a_package_of_the_users_own_only_what_it_exports_is_taken() {
    for specifier in ["mine", "linked", "..", "#own"] {
        let script = format!("import '{specifier}'");
        let files = [
            ("bench/b.mjs", &*script),
            (
                "package.json",
                r#"{"name": "mine", "exports": {"import": "./dist/a.mjs"}}"#,
            ),
            ("dist/a.mjs", ""),
            ("node_modules/linked", "-> .."),
            ("target/big", ""),
        ];
        let mut found = packed(&files);
        found.retain(|name| name != "node_modules/linked");
        let expected = ["bench/b.mjs", "dist/a.mjs", "package.json"];
        assert_eq!(found, expected, "{specifier}");
    }
}

#[test]
fn a_whole_path_to_a_users_file_is_refused() {
    let folder = project(&[("in.txt", "")]);
    let script = folder.path().join("b.mjs");
    let text = format!("readFileSync({:?})", folder.path().join("in.txt"));
    std::fs::write(&script, text).unwrap();
    let error = pack(&script).unwrap_err().to_string();
    assert!(error.contains("by its whole path"), "{error}");
}

/// A snapshot holds this digest, so a change of the archive's layout would make old ones fail.
#[test]
fn the_archive_depends_on_nothing_but_what_is_loaded() {
    let digest = |manifest: &str| {
        let files = [
            ("b.js", "import './a.js'"),
            ("a.js", ""),
            ("package.json", manifest),
        ];
        let bytes = pack(&project(&files).path().join(Path::new("b.js")));
        Sha256::of(&bytes.unwrap().bytes).short().to_owned()
    };
    assert_eq!(digest(r#"{"type": "module"}"#), "f06d89cd38aa7290");
    assert_eq!(
        digest(r#"{"version": "2.0.0", "type": "module"}"#),
        "f06d89cd38aa7290"
    );
    assert_ne!(digest(r#"{"type": "commonjs"}"#), "f06d89cd38aa7290");
}
