//! Variants, set against the results that are stored under their names.

use anyhow::Result;

use crate::measure::context::MeasureContext;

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
