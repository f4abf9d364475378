//! Writing commands so that they can be pasted into a POSIX shell.

use std::{collections::BTreeSet, path::Path};

use super::process::Job;

/// A word, in quotes only if it needs them.
pub fn word(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "@:+,./_-=%".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.to_owned();
    }
    shlex::try_quote(text).unwrap_or_default().into_owned()
}

pub fn line(words: &[String]) -> String {
    words
        .iter()
        .map(|text| word(text))
        .collect::<Vec<_>>()
        .join(" ")
}

/// A line that runs `job` again as it is run now, and leaves the shell that it is pasted into as
/// it was. The folders under `staging` will be gone by then, so it first makes those that it names.
pub fn replay(job: &Job, staging: &Path) -> String {
    let path = |path: &Path| word(&path.to_string_lossy());
    let named = job.argv.iter().chain(job.env.values()).map(Path::new);
    let folders: BTreeSet<&Path> = named
        .chain([job.cwd.as_path()])
        .filter_map(|path| path.ancestors().find(|folder| folder.is_dir()))
        .filter(|folder| folder.starts_with(staging))
        .collect();
    let mut steps = Vec::new();
    if !folders.is_empty() {
        let folders = folders.into_iter().map(path).collect::<Vec<_>>();
        steps.push(format!("mkdir -p {}", folders.join(" ")));
    }
    steps.push(format!("cd {}", path(&job.cwd)));
    let mut words = vec!["env".to_owned()];
    words.extend((!job.inherit_env).then(|| "-i".to_owned()));
    words.extend(
        job.env
            .iter()
            .map(|(name, value)| format!("{name}={value}")),
    );
    words.extend_from_slice(&job.argv);
    let input = job.stdin.as_deref().unwrap_or(Path::new("/dev/null"));
    steps.push(format!("{} <{}", line(&words), path(input)));
    format!("({})", steps.join(" && "))
}
