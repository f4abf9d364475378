//! `--variant`: entering its definitions among the manifests, and warning of their misuse.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::usage;
use crate::{
    measure::context::MeasureContext, runtime::variant::Definition, sys::progress::Progress,
};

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
pub fn warn_of_unused(definitions: &[Definition], progress: &dyn Progress) {
    let arguments: Vec<String> = std::env::args_os()
        .map(|word| word.to_string_lossy().to_lowercase())
        .collect();
    for Definition { runtime, mode, .. } in definitions {
        let mut parts = arguments
            .iter()
            .flat_map(|word| word.split([':', ',']).skip(1));
        if !parts.any(|part| part.trim() == mode) {
            progress.warn(&format!(
                "the variant {runtime}:{mode} is defined but not selected, so its flags are not \
                 used; select it as {runtime}:{mode} or {runtime}@VERSION:{mode}"
            ));
        }
    }
}

/// Warns of each variant whose name has stood for other flags. The results stay apart, but a trend
/// goes by the name.
pub fn warn_of_reused_names(context: &MeasureContext) -> Result<()> {
    for runtime in &context.supplier.catalog.runtimes {
        let name = runtime.name();
        for (mode, variant) in &runtime.variants {
            let stored = context.db.definitions_of(name, mode)?;
            if let Some(other) = stored.iter().find(|other| **other != variant.to_string()) {
                context.supplier.workspace.progress.warn(&format!(
                    "results of {name}:{mode} are stored with other flags, `{other}`, and a report \
                     would show both as one mode; give these flags another name"
                ));
            }
        }
    }
    Ok(())
}
