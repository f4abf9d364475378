//! Explaining the system's refusal to load a program.

use regex_lite::Regex;

/// Debian's packages whose names do not follow from their library's.
const PACKAGES: [(&str, &str); 6] = [
    ("libcrypto.so.1.1", "libssl1.1"),
    ("libcrypto.so.3", "libssl3"),
    ("libssl.so.1.1", "libssl1.1"),
    ("libxml2.so.2", "libxml2"),
    ("libz.so.1", "zlib1g"),
    ("libgcc_s.so.1", "libgcc-s1"),
];

/// The package that holds `library` on Debian and Ubuntu, by their rule for naming one.
fn debian_package(library: &str) -> Option<String> {
    if let Some((_, package)) = PACKAGES.iter().find(|(name, _)| *name == library) {
        return Some((*package).to_owned());
    }
    let (name, version) = library.split_once(".so.")?;
    let ends_in_digit = name.ends_with(|c: char| c.is_ascii_digit());
    let separator = if ends_in_digit { "-" } else { "" };
    Some(format!("{name}{separator}{version}").to_lowercase())
}

/// The cause and the cure, if `output` is a complaint from the system's loader.
pub fn explain(output: &str) -> Option<String> {
    let find = |pattern: &str| {
        let pattern = Regex::new(pattern).expect("the patterns are valid");
        Some(pattern.captures(output)?[1].to_owned())
    };
    if let Some(library) = find(r"([^\s/:]+): cannot open shared object file") {
        let example = debian_package(&library).map_or(String::new(), |package| {
            format!(", which on Debian and Ubuntu is `{package}` (perhaps from an older release)")
        });
        return Some(format!(
            "It needs the library {library}, which this machine lacks. Install the package that \
             has it{example}"
        ));
    }
    if let Some(version) = find(r"version `((?:GLIBC|GLIBCXX|CXXABI)_[\d.]+)' not found") {
        return Some(format!(
            "It was built for a newer system, with {version}. Run wasmdig on one or in a \
             container, or allow another source with --sources"
        ));
    }
    let library = find(r"Library not loaded: '?([^\s']+)")?;
    Some(format!(
        "It needs the library {library}, which this machine lacks. Install the package that has it"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_library_is_named_with_its_package() {
        for (library, package) in [
            ("libtinfo.so.5", "libtinfo5"),
            ("libatomic.so.1", "libatomic1"),
            ("libcrypto.so.1.1", "libssl1.1"),
            ("libbz2.so.1.0", "libbz2-1.0"),
        ] {
            let output = format!(
                "/bin/x: error while loading shared libraries: {library}: cannot open shared \
                 object file: No such file or directory"
            );
            let explanation = explain(&output).unwrap();
            assert!(explanation.contains(&format!("library {library},")));
            assert!(explanation.contains(&format!("`{package}`")));
        }
    }

    #[test]
    fn other_complaints_of_the_loader_are_explained_and_nothing_else() {
        let old_system = "x: /lib/libc.so.6: version `GLIBC_2.38' not found (required by x)";
        assert!(explain(old_system).unwrap().contains("with GLIBC_2.38."));
        let macos = "dyld[7]: Library not loaded: /opt/lib/libzstd.1.dylib\n  Referenced from: x";
        assert!(explain(macos).unwrap().contains("libzstd.1.dylib, which"));
        assert_eq!(explain("exit status 1: cannot open input.txt"), None);
    }
}
