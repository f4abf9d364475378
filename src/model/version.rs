//! A runtime's version: its own spelling, and its place in order.

use std::fmt;

/// Ordered by its first three numbers, so `nightly/2026-04-05` sorts as 2026.4.5. Text with no
/// such numbers, like the label of a local build, counts as newer than any release.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    order: semver::Version,
    text: String,
}

fn numbers(text: &str) -> impl Iterator<Item = u64> {
    text.split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
}

impl Version {
    pub fn new(text: &str) -> Self {
        let dotted = text.starts_with(|c: char| c.is_ascii_digit()) && text.contains('.');
        let mut parts = numbers(text);
        let order = match (parts.next(), parts.next(), parts.next()) {
            (Some(major), Some(minor), Some(patch)) => semver::Version::new(major, minor, patch),
            (Some(major), Some(minor), None) if dotted => semver::Version::new(major, minor, 0),
            _ => semver::Version::new(u64::MAX, 0, 0),
        };
        Self {
            order,
            text: text.to_owned(),
        }
    }

    /// A local build's label, which counts as the newest version unless it is like `13.0.0-fix`.
    pub fn label(text: &str) -> Self {
        let leading = text.split(['-', '+', '_']).next().unwrap_or_default();
        let order = semver::Version::parse(leading).unwrap_or(semver::Version::new(u64::MAX, 0, 0));
        Self {
            order,
            text: text.to_owned(),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether it is three numbers and nothing else.
    pub fn is_whole(&self) -> bool {
        semver::Version::parse(&self.text)
            .is_ok_and(|one| one.pre.is_empty() && one.build.is_empty())
    }

    pub fn is_in(&self, range: &semver::VersionReq) -> bool {
        range.matches(&self.order)
    }

    /// Whether `typed` is this version or a leading part of it, as `22` is of `22.3.0`.
    pub fn starts_with(&self, typed: &str) -> bool {
        self.text
            .strip_prefix(typed)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-']))
    }

    /// How many patches apart two versions are, if they differ in nothing else.
    pub fn patch_distance(&self, other: &Self) -> Option<u64> {
        let same_line =
            self.order.major == other.order.major && self.order.minor == other.order.minor;
        same_line.then(|| self.order.patch.abs_diff(other.order.patch))
    }

    /// Before 1.0 the minor number plays the part of the major.
    pub fn same_major(&self, other: &Self) -> bool {
        self.order.major == other.order.major
            && (self.order.major > 0 || self.order.minor == other.order.minor)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_is_numeric() {
        let sorted = [
            "0.9.0",
            "0.10",
            "9.0.0",
            "10.0.0",
            "nightly/2022-05-14",
            "nightly/2026-04-05",
            "main",
        ];
        assert!(sorted.map(Version::new).is_sorted());
        assert!(Version::label("pr-1-2-3") > Version::new("50.0.0"));
        assert!(Version::label("13.0.0-fix") < Version::new("14.0.0"));
    }

    #[test]
    fn a_prefix_ends_at_a_separator() {
        assert!(Version::new("22.3.0").starts_with("22"));
        assert!(!Version::new("22.3.0").starts_with("2"));
    }
}
