//! `--variant`: entering its definitions among the manifests, and warning of their misuse.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clap::ArgMatches;

use super::usage::usage;
use crate::{runtime::variant::Definition, sys::progress::Progress};

/// Adds the definitions to `files`, which holds a snapshot's if one is being replayed.
pub fn enter(
    definitions: &[Definition],
    files: &mut BTreeMap<String, String>,
    is_replay: bool,
) -> Result<()> {
    for definition in definitions {
        let Definition { runtime, mode, .. } = definition;
        let text = definition.variant.to_string();
        let known = files.insert(definition.path(), text.clone());
        ensure!(
            !is_replay || known.as_ref() == Some(&text),
            usage("a snapshot fixes its variants, so --locked does not go with --variant")
        );
        ensure!(
            known.is_none_or(|known| known == text),
            usage(format!(
                "the variant {runtime}:{mode} is defined twice; give each its own name"
            ))
        );
    }
    Ok(())
}

/// Warns of each definition whose mode no other argument names, since a user may think that
/// defining it was enough. Each verb has its own arguments for runtimes, so all are searched.
pub fn warn_of_unused(definitions: &[Definition], typed: &ArgMatches, progress: &dyn Progress) {
    let arguments: Vec<String> = typed
        .ids()
        .flat_map(|id| typed.get_raw(id.as_str()))
        .flatten()
        .map(|word| word.to_string_lossy().to_lowercase())
        .collect();
    for Definition { runtime, mode, .. } in definitions {
        let mut parts = arguments.iter().flat_map(|word| word.split(':').skip(1));
        if !parts.any(|part| part.trim() == mode) {
            progress.warn(&format!(
                "the variant {runtime}:{mode} is defined but not selected, so its flags are not \
                 used; select it as {runtime}:{mode} or {runtime}@VERSION:{mode}"
            ));
        }
    }
}
