//! Variants, set against the results that are stored under their names.

use anyhow::Result;

use crate::{measure::context::MeasureContext, sys::redact::Redactor};

/// Warns of each variant whose name has stood for other flags. The results stay apart, but a trend
/// goes by the name.
pub fn warn_of_reused_names(context: &MeasureContext) -> Result<()> {
    let stored = context.db.variants()?;
    for runtime in &context.supplier.catalog.runtimes {
        let name = runtime.name();
        for (mode, variant) in &runtime.variants {
            let own = Redactor::default().line(&variant.to_string());
            let mut known = stored.get(&format!("{name}:{mode}")).into_iter().flatten();
            if let Some(other) = known.find(|one| **one != own) {
                context.supplier.workspace.progress.warn(&format!(
                    "results of {name}:{mode} are stored with other flags, `{other}`, and a report \
                     would show both as one mode; give these flags another name"
                ));
            }
        }
    }
    Ok(())
}
