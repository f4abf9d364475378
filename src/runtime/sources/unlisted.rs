//! Packages that are newer than their manifest's `package_versions`.
//!
//! Such a package's own version may not be that of the runtime inside it, though the two share a
//! major version. The real one is read from the program's bytes, and remembered.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};

use super::packages;
use crate::{
    model::{
        digest::Sha256,
        pin::{Package, Unobtainable},
        version::Version,
    },
    runtime::{manifest::Source, supplier::Supplier},
    sys::cache::{Bucket, Cache},
};

/// Where the versions that were found in a package are kept. A published package never changes.
fn record_path(supplier: &Supplier, package: &Package) -> Result<PathBuf> {
    let name = format!("contents-{}.json", Sha256::of_value(package).short());
    supplier.workspace.cache.path(Bucket::Lists, &name)
}

fn describe(package: &Package, found: &BTreeSet<String>) -> String {
    let Package { name, version, .. } = package;
    if found.is_empty() {
        return format!(
            "{name} {version} does not say what it holds, so it must be listed in the manifest's \
             `package_versions`"
        );
    }
    let found: Vec<&str> = found.iter().map(String::as_str).collect();
    format!("{name} {version} holds {}", found.join(" or "))
}

/// The packages that may hold the runtime version that `namesake` is numbered after, likeliest
/// first. There is at least one.
pub fn candidates(
    supplier: &Supplier,
    source: &Source,
    namesake: &Package,
) -> Result<Vec<Package>> {
    let wanted = Version::new(&namesake.version);
    let is_listed = |version: &String| {
        let mut pairs = source.package_versions.iter().flatten();
        pairs.any(|(_, listed)| listed == version)
    };
    let mut versions: Vec<Version> = packages::versions(supplier, namesake)?
        .iter()
        .filter(|version| !is_listed(version))
        .map(|version| Version::new(version))
        .filter(|version| version.same_major(&wanted))
        .collect();
    versions.sort_by_key(|version| (*version != wanted, version.clone()));

    let mut candidates = Vec::new();
    let mut reason = "no package is known to hold this version".to_owned();
    for version in versions {
        let package = Package {
            version: version.to_string(),
            ..namesake.clone()
        };
        match Cache::read_json::<BTreeSet<String>>(&record_path(supplier, &package)?) {
            Some(found) if !found.contains(wanted.as_str()) => {
                reason += &format!(", and {}", describe(&package, &found));
            }
            _ => candidates.push(package),
        }
    }
    if candidates.is_empty() {
        bail!(Unobtainable(reason));
    }
    Ok(candidates)
}

/// Fails unless the program from this package is the version wanted.
pub fn check(
    supplier: &Supplier,
    package: &Package,
    program: &Path,
    wanted: &Version,
) -> Result<()> {
    let major = wanted.as_str().split('.').next().unwrap_or_default();
    let found = versions_in(&fs_err::read(program)?, major);
    let cache = &supplier.workspace.cache;
    cache.write_json(&record_path(supplier, package)?, &found)?;
    if !found.contains(wanted.as_str()) {
        bail!(Unobtainable(describe(package, &found)));
    }
    Ok(())
}

/// Every version of this major that is spelt out in `bytes`. A compiler stores strings with nothing
/// between them, so only a digit or a dot before it shows that a match is part of something else.
fn versions_in(bytes: &[u8], major: &str) -> BTreeSet<String> {
    let is_numeric = |byte: &u8| byte.is_ascii_digit() || *byte == b'.';
    let version_at = |start: usize| {
        if bytes[..start].last().is_some_and(is_numeric) {
            return None;
        }
        let length = bytes[start..].iter().take_while(|byte| is_numeric(byte));
        let text = str::from_utf8(&bytes[start..start + length.count()]).ok()?;
        let version = semver::Version::parse(text.trim_end_matches('.')).ok()?;
        Some(version.to_string())
    };
    let prefix = format!("{major}.");
    let starts = memchr::memmem::find_iter(bytes, &prefix);
    starts.filter_map(version_at).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_found_among_other_strings_and_never_inside_another_number() {
        let bytes = b"wast-252.0.0/\0wasmparser-0.52.1/\xff10.52.3.4 52.7 overflow52.0.1munmap";
        assert_eq!(versions_in(bytes, "52"), ["52.0.1".to_owned()].into());
    }
}
