//! Variants, set against the results that are stored under their names.

use anyhow::Result;

use crate::{
    measure::context::MeasureContext, model::record::EngineIdentity, sys::redact::Redactor,
};

/// Warns of each variant whose name has stood for other flags. The results stay apart, but a trend
/// goes by the name.
pub fn warn_of_reused_names(context: &MeasureContext) -> Result<()> {
    for runtime in &context.supplier.catalog.runtimes {
        let name = runtime.name();
        for (mode, variant) in &runtime.variants {
            let stored = context.db.definitions_of(name, mode)?;
            let shown = |text: &str| {
                let text = text.split(EngineIdentity::ID_MARK).next().unwrap_or(text);
                Redactor::default().line(text)
            };
            let own = shown(&variant.to_string());
            if let Some(other) = stored
                .iter()
                .map(|text| shown(text))
                .find(|one| *one != own)
            {
                context.supplier.workspace.progress.warn(&format!(
                    "results of {name}:{mode} are stored with other flags, `{other}`, and a report \
                     would show both as one mode; give these flags another name"
                ));
            }
        }
    }
    Ok(())
}
