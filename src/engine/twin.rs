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

/// A text with each mention of the user's real folder changed into its copy.
fn with_copy(text: &str, real: &str, copy: &str) -> String {
    // `a//b` and `a/./b` are the same path as `a/b`.
    let spellings = regex_lite::escape(real).replace('/', r"/(?:\.?/)*");
    let pattern = format!("{spellings}($|[/:,])");
    let pattern = Regex::new(&pattern).expect("the path is escaped");
    let with_end = |found: &Captures| format!("{copy}{}", &found[1]);
    pattern.replace_all(text, with_end).into_owned()
}

/// An argument or a variable's value as the twin must get it. `unlinked` are the guest's folders
/// that it cannot find from its working folder.
fn for_twin(text: &str, guest: &Guest, unlinked: &[&(PathBuf, String)]) -> Result<String> {
    for (real, copy) in &guest.copied_from {
        let changed = with_copy(text, &files::text_of(real)?, &files::text_of(copy)?);
        if changed != text {
            return Ok(changed);
        }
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
