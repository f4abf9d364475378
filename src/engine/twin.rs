//! Showing a native twin its guest's folders, although it has no preopens.

use std::{
    cmp::Reverse,
    path::{Component, Path, PathBuf},
};

use anyhow::Result;
use regex_lite::{Captures, Regex};

use super::launch::Guest;
use crate::sys::{files, process::Job};

/// Whether a guest's path can be a link in the twin's working folder, or is that folder itself.
pub fn is_in_working_folder(path: &str) -> bool {
    let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    path == "/" || Path::new(path).components().all(is_plain)
}

fn is_working_folder(path: &str) -> bool {
    path == "/"
        || Path::new(path)
            .components()
            .all(|part| part == Component::CurDir)
}

/// What stands before and after a guest's path in a text that names it, such as `/data/in`,
/// `--input=/data/in` or `-o/data/out`.
pub fn split_at_path<'a>(text: &'a str, path: &str) -> Option<(&'a str, &'a str)> {
    let after_option = [text.find('=').map(|at| at + 1), text.find('/')];
    let starts = [0].into_iter().chain(after_option.into_iter().flatten());
    starts
        .map(|at| text.split_at(at))
        .find_map(|(before, rest)| {
            let after = rest.strip_prefix(path.trim_end_matches('/'))?;
            let is_path = match path {
                "/" => after.starts_with('/') && (before.is_empty() || before.starts_with('-')),
                _ => after.starts_with('/') || after.is_empty(),
            };
            is_path.then_some((before, after))
        })
}

/// Whether a path that comes after this text is only the end of another path, or of an address.
fn is_within_a_path(before: &str) -> bool {
    let word = before.rsplit([':', ',', ';', '=', ' ']).next();
    let word = word.unwrap_or_default();
    let ends_in_name = word.ends_with(|last: char| last.is_alphanumeric() || last == '.');
    word.contains('/') || ends_in_name && !word.starts_with('-')
}

/// A text with each mention of the user's real folders changed into their copies. It takes one pass,
/// since a copy may itself lie in one of those folders.
fn with_copies(text: &str, copied_from: &[(PathBuf, PathBuf)]) -> Result<String> {
    if copied_from.is_empty() {
        return Ok(text.to_owned());
    }
    let mut folders = Vec::new();
    for (real, copy) in copied_from {
        folders.push((files::text_of(real)?, files::text_of(copy)?));
    }
    // A folder that lies within another comes first.
    folders.sort_by_key(|(real, _)| Reverse(real.len()));
    // `a//b` and `a/./b` are the same path as `a/b`.
    let spellings = |(real, _): &(String, String)| {
        let escaped = regex_lite::escape(real);
        format!("({})", escaped.replace('/', r"/(?:\.?/)*"))
    };
    let any = Vec::from_iter(folders.iter().map(spellings)).join("|");
    let pattern = Regex::new(&format!("(?:{any})($|[/:,;])"))?;
    let changed = |found: &Captures| {
        let mut groups = found.iter().skip(1).zip(&folders);
        let named = groups.find_map(|(group, (_, copy))| Some((group?, copy)));
        match named.filter(|(real, _)| !is_within_a_path(&text[..real.start()])) {
            Some((_, copy)) => format!("{copy}{}", &found[folders.len() + 1]),
            None => found[0].to_owned(),
        }
    };
    Ok(pattern.replace_all(text, changed).into_owned())
}

/// An argument or a variable's value as the twin must get it. `unlinked` are the guest's folders
/// that it cannot find from its working folder.
fn for_twin(text: &str, guest: &Guest, unlinked: &[&(PathBuf, String)]) -> Result<String> {
    let changed = with_copies(text, &guest.copied_from)?;
    if changed != text {
        return Ok(changed);
    }
    for (host, path) in unlinked {
        if let Some((before, after)) = split_at_path(text, path) {
            return Ok(format!("{before}{}{after}", files::text_of(host)?));
        }
    }
    Ok(text.to_owned())
}

/// The guest's root becomes the job's working folder, and a relative path a link in its scratch
/// folder. Any other path is replaced in the arguments and variables that name it, and so is the
/// real path of each folder.
pub fn arrange(job: &mut Job, guest: &Guest, scratch: &Path) -> Result<()> {
    let own_dirs = || guest.dirs.iter().filter(|(host, _)| host != scratch);
    if let Some((host, _)) = own_dirs().find(|(_, path)| is_working_folder(path)) {
        job.cwd.clone_from(host);
    }
    let mut unlinked = Vec::new();
    for dir @ (host, path) in own_dirs() {
        if job.cwd == scratch && is_in_working_folder(path) {
            let link = scratch.join(path.trim_end_matches('/'));
            fs_err::create_dir_all(link.with_file_name(""))?;
            fs_err::os::unix::fs::symlink(host, link)?;
        } else if path != "." {
            unlinked.push(dir);
        }
    }
    // A folder that lies within another in the guest comes first.
    unlinked.sort_by_key(|(_, path)| Reverse(path.len()));
    for argument in &guest.args {
        job.argv.push(for_twin(argument, guest, &unlinked)?);
    }
    for (name, value) in &guest.env {
        job.env
            .insert(name.clone(), for_twin(value, guest, &unlinked)?);
    }
    Ok(())
}

/// A twin's output, with the guest's paths back in the places of those that it was given. A
/// script's own folder differs from one process to the next, and becomes `/script`.
pub fn with_guest_paths(output: Vec<u8>, guest: &Guest) -> Vec<u8> {
    let Ok(text) = str::from_utf8(&output) else {
        return output;
    };
    let mut text = text.to_owned();
    for (host, path) in &guest.dirs {
        text = text.replace(&*host.to_string_lossy(), path.trim_end_matches('/'));
    }
    if let Some(copy) = &guest.script_copy {
        text = text.replace(&*copy.to_string_lossy(), "/script");
    }
    text.into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_real_folder_in_a_text_becomes_its_copy_and_no_other_path_changes() {
        let copies = [("/in", "/in/1"), ("/out", "/in/2"), ("/in/own", "/in/3")];
        let copies = copies.map(|(real, copy)| (real.into(), copy.into()));
        for (text, changed) in [
            ("--paths=/in:/out/x", "--paths=/in/1:/in/2/x"),
            ("/in/a,/in/own/b,/out", "/in/1/a,/in/3/b,/in/2"),
            ("-o//out/x @/in", "-o/in/2/x @/in/1"),
        ] {
            assert_eq!(with_copies(text, &copies).unwrap(), changed);
        }
        for other in ["/input", "/guest/out/x", "a/in", "./in", "http://host/in"] {
            assert_eq!(with_copies(other, &copies).unwrap(), other);
        }
    }
}
