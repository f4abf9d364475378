//! `publish`: the snapshots of a site, and putting a site's files into their folder.

mod folder;
mod snapshots;

pub use self::{
    folder::{DATABASE, Folder},
    snapshots::snapshots,
};
use crate::model::digest::Sha256;

const MAX_STEM: usize = 40;

/// A file of the site.
pub struct SiteFile {
    pub name: String,
    /// What it is, for a link to it.
    pub about: String,
    pub bytes: Vec<u8>,
}

/// A name that is safe in any folder or address. It stays the same from one publication to the
/// next, as links to the file must, and `key` sets it apart from others with the same words.
pub fn file_name(words: &str, key: &impl serde::Serialize, extension: &str) -> String {
    let parts = words.split(|c: char| !c.is_ascii_alphanumeric());
    let parts: Vec<&str> = parts.filter(|part| !part.is_empty()).collect();
    let mut stem = parts.join("-").to_lowercase();
    stem.truncate(MAX_STEM);
    let digest = Sha256::of_value(key);
    let name = format!("{stem}-{}.{extension}", &digest.as_str()[..6]);
    name.trim_start_matches('-').to_owned()
}
