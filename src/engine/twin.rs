//! Showing a native twin its guest's folders, although it has no preopens.

use std::path::{Component, Path};

use anyhow::Result;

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

/// The rest of an argument that is a guest's path, such as `/data/in` or `--input=/data/in`, with
/// what stands before the path.
pub fn split_at_path<'a>(argument: &'a str, path: &str) -> Option<(&'a str, &'a str)> {
    let starts = [0].into_iter().chain(argument.find('=').map(|at| at + 1));
    starts
        .map(|at| argument.split_at(at))
        .find_map(|(before, rest)| {
            let after = rest.strip_prefix(path.trim_end_matches('/'))?;
            (after.starts_with('/') || (after.is_empty() && path != "/")).then_some((before, after))
        })
}

/// The guest's root becomes the job's working folder, and a relative path a link in its scratch
/// folder. Any other path is replaced in the arguments that name it.
pub fn arrange(job: &mut Job, guest: &Guest, scratch: &Path) -> Result<()> {
    let own_dirs = || guest.dirs.iter().filter(|(host, _)| host != scratch);
    if let Some((host, _)) = own_dirs().find(|(_, path)| is_working_folder(path)) {
        job.cwd.clone_from(host);
    }
    for (host, path) in own_dirs() {
        if job.cwd == scratch && is_in_working_folder(path) {
            let link = scratch.join(path.trim_end_matches('/'));
            fs_err::create_dir_all(link.with_file_name(""))?;
            fs_err::os::unix::fs::symlink(host, link)?;
        } else if path != "." {
            for argument in &mut job.argv[1..] {
                if let Some((before, after)) = split_at_path(argument, path) {
                    *argument = format!("{before}{}{after}", files::text_of(host)?);
                }
            }
        }
    }
    Ok(())
}

/// A twin's output, with the guest's paths back in the places of those that it was given.
pub fn with_guest_paths(output: Vec<u8>, guest: &Guest) -> Vec<u8> {
    let Ok(text) = str::from_utf8(&output) else {
        return output;
    };
    let mut text = text.to_owned();
    for (host, path) in &guest.dirs {
        text = text.replace(&*host.to_string_lossy(), path.trim_end_matches('/'));
    }
    text.into_bytes()
}
