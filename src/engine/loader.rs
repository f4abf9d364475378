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

/// What installs a system's libraries.
#[derive(Debug, Clone, Copy)]
enum PackageManager {
    Apt,
    Dnf,
    Other,
}

impl PackageManager {
    fn of_this_machine() -> Self {
        let mut known = [("apt-get", Self::Apt), ("dnf", Self::Dnf)].into_iter();
        let found = known.find(|(program, _)| which::which(program).is_ok());
        found.map_or(Self::Other, |(_, manager)| manager)
    }
}

/// The command that installs `library`, which the loader has named by its file or by its path.
fn install_command(library: &str, manager: PackageManager) -> Option<String> {
    // Homebrew keeps each formula's libraries in `PREFIX/opt/FORMULA/lib`.
    if let Some(formula) = find(r"/opt/([^/]+)/lib/[^/]+\.dylib$", library) {
        return Some(format!("`brew install {formula}`"));
    }
    match manager {
        PackageManager::Apt => debian_package(library).map(|package| {
            format!("`apt install {package}` (an old library may be only in an older release)")
        }),
        PackageManager::Dnf => Some(format!("`dnf install '{library}()(64bit)'`")),
        PackageManager::Other => None,
    }
}

fn find(pattern: &str, text: &str) -> Option<String> {
    let pattern = Regex::new(pattern).expect("the patterns are valid");
    Some(pattern.captures(text)?[1].to_owned())
}

/// The library that the system's loader could not find, if `output` is its complaint.
pub fn missing_library(output: &str) -> Option<String> {
    find(r"([^\s/:]+): cannot open shared object file", output)
        .or_else(|| find(r"Library not loaded: '?([^\s']+)", output))
}

fn explain_for(output: &str, manager: PackageManager) -> Option<String> {
    if let Some(library) = missing_library(output) {
        let cure = install_command(&library, manager).map_or_else(
            || "Install the package that has it".to_owned(),
            |command| format!("Install it with {command}"),
        );
        return Some(format!(
            "It needs the library {library}, which this machine lacks. {cure}"
        ));
    }
    let version = find(
        r"version `((?:GLIBC|GLIBCXX|CXXABI)_[\d.]+)' not found",
        output,
    )?;
    Some(format!(
        "It was built for a newer system, with {version}. Run wasmdig on one or in a container, or \
         allow another source with --sources"
    ))
}

/// The cause and the cure, if `output` is a complaint from the system's loader.
pub fn explain(output: &str) -> Option<String> {
    explain_for(output, PackageManager::of_this_machine())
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
            let explanation = |manager| explain_for(&output, manager).unwrap();
            let on_debian = explanation(PackageManager::Apt);
            assert!(on_debian.contains(&format!("library {library},")));
            assert!(on_debian.contains(&format!("`apt install {package}`")));
            let on_fedora = explanation(PackageManager::Dnf);
            assert!(on_fedora.contains(&format!("`dnf install '{library}()(64bit)'`")));
            assert!(explanation(PackageManager::Other).ends_with("the package that has it"));
        }
    }

    #[test]
    fn other_complaints_of_the_loader_are_explained_and_nothing_else() {
        let old_system = "x: /lib/libc.so.6: version `GLIBC_2.38' not found (required by x)";
        assert!(explain(old_system).unwrap().contains("with GLIBC_2.38."));
        for (library, cure) in [
            (
                "/opt/homebrew/opt/zstd/lib/libzstd.1.dylib",
                "`brew install zstd`",
            ),
            (
                "/usr/local/opt/openssl@3/lib/libcrypto.3.dylib",
                "`brew install openssl@3`",
            ),
            ("@rpath/libodd.dylib", "the package that has it"),
        ] {
            let macos = format!("dyld[7]: Library not loaded: {library}\n  Referenced from: x");
            assert!(
                explain_for(&macos, PackageManager::Other)
                    .unwrap()
                    .ends_with(cure)
            );
        }
        assert_eq!(explain("exit status 1: cannot open input.txt"), None);
    }
}
