//! SHA-256 digests, the keys derived from them, and publishers' checksum lists.

use std::{fmt, io, str::FromStr};

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use sha2::Digest;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Sha256(String);

/// Takes bytes as a writer and gives their digest.
#[derive(Default)]
pub struct Hasher(sha2::Sha256);

impl Hasher {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> Sha256 {
        let bytes = self.0.finalize();
        Sha256(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
    }
}

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sha256 {
    pub fn of(bytes: &[u8]) -> Self {
        let mut hasher = Hasher::default();
        hasher.update(bytes);
        hasher.finish()
    }

    /// The digest of everything in `value`, so that a key cannot miss one of its inputs.
    pub fn of_value(value: &impl Serialize) -> Self {
        let mut hasher = Hasher::default();
        serde_json::to_writer(&mut hasher, value).expect("keys are made of plain data");
        hasher.finish()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// 64 bits, for names that people see.
    pub fn short(&self) -> &str {
        &self.0[..16]
    }

    /// 60 bits, as a row id that is the same in every database.
    pub fn id(&self) -> i64 {
        i64::from_str_radix(&self.0[..15], 16).expect("a digest is hexadecimal")
    }

    /// The digest that a checksum file gives for `name`, in GNU or BSD form, or bare.
    pub fn listed(list: &str, name: &str) -> Option<Self> {
        let list = list.trim_start_matches('\u{feff}').trim();
        let listed = list
            .lines()
            .filter_map(file_and_digest)
            .filter(|(file, _)| *file == name)
            .find_map(|(_, digest)| digest.parse().ok());
        listed.or_else(|| list.parse().ok())
    }
}

/// The two parts of a line in a checksum file.
fn file_and_digest(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let (file, digest) = match line.strip_prefix("SHA256 (") {
        Some(rest) => rest.rsplit_once(") = ")?,
        None => {
            let (digest, file) = line.split_once(char::is_whitespace)?;
            (file.trim_start(), digest)
        }
    };
    let file = file.trim_start_matches('*').trim_start_matches("./");
    Some((file, digest))
}

impl FromStr for Sha256 {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let valid = text.len() == 64 && text.bytes().all(|b| b.is_ascii_hexdigit());
        ensure!(
            valid,
            "`{text}` is not a SHA-256 digest, which is 64 hexadecimal digits"
        );
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl TryFrom<String> for Sha256 {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Sha256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn matches_the_standard_vector() {
        assert_eq!(Sha256::of(b"abc").short(), "ba7816bf8f01cfea");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_list_gives_the_digest_of_exactly_that_name(
            name in "[a-z][a-z0-9._-]{0,12}",
            form in 0..4usize,
            end in "(\r?\n)?",
        ) {
            let wanted = Sha256::of(b"wanted");
            let other = Sha256::of(b"other");
            let upper = wanted.as_str().to_uppercase();
            let line = &[
                format!("{wanted}  {name}"),
                format!("{upper} *{name}"),
                format!("{wanted}\t./{name}"),
                format!("SHA256 ({name}) = {wanted}"),
            ][form];
            let list = format!("\u{feff}{other}  win/{name}\r\n{other}  {name}.sig\n{line}{end}");
            prop_assert_eq!(Sha256::listed(&list, &name), Some(wanted));
            prop_assert_eq!(Sha256::listed(&list, "ABSENT"), None);
        }
    }
}
