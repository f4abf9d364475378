//! `wasmdig runtimes`.

use anyhow::Result;
use serde_json::json;

use super::{app::App, runtime_args::VersionArgs};
use crate::{
    model::{feature::Features, selection::RuntimeSpec},
    report::table::Table,
    runtime::{manifest::Runtime, recipe::Case, sources, supplier::Supplier},
};

/// List the runtimes, or show the assets and command lines that one version would use
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmdig runtimes\n  wasmdig runtimes wasmtime@22.0.0")]
pub struct Args {
    #[arg(value_name = "NAME[@VERSION][:MODE]")]
    runtime: Option<RuntimeSpec>,
}

fn overview<'a>(runtimes: impl Iterator<Item = &'a Runtime>) -> Table {
    let rows = runtimes.map(|runtime| {
        let spec = &runtime.spec;
        let sources: Vec<String> = spec.sources.iter().map(|source| format!("{} ({})", source.name, source.class)).collect();
        json!({
            "runtime": runtime.name(), "default": spec.default.unwrap_or(true), "modes": spec.modes.join(", "),
            "sources": sources.join(", "), "description": spec.description,
        })
    });
    Table::of("runtime, default, modes, sources, description", rows)
}

/// A row for each thing that a source would download or run. Paths stay as placeholders.
fn recipes(supplier: &Supplier, spec: &RuntimeSpec) -> Result<Table> {
    let request = VersionArgs::default().request(supplier, spec, supplier.policy.today)?;
    let (runtime, (version, _)) = (&request.runtime, request.first_choice());
    let mut table = Table::new("runtime, version, source, mode, step, value");
    for source in &runtime.spec.sources {
        let mut add = |mode: &str, step: &str, value: String| {
            table.push([
                runtime.name(),
                version.as_str(),
                &source.name,
                mode,
                step,
                &value,
            ])
        };
        let install = runtime.install_recipe(&version, &supplier.machine, &source.name);
        let vars = sources::download_vars(&install, &version, &supplier.machine);
        let filled = |template: &String| {
            vars.expand(template)
                .unwrap_or_else(|_| format!("none for {}", supplier.machine.platform))
        };
        match (
            &install.unavailable,
            source.client.zip(source.package.as_ref()),
        ) {
            (Some(reason), _) => add("", "unavailable", reason.clone()),
            (None, Some((client, package))) => add(
                "",
                "package",
                format!("{} through {client}", filled(package)),
            ),
            (None, None) => install
                .assets
                .iter()
                .flatten()
                .for_each(|asset| add("", "asset", filled(asset))),
        }
        for mode in runtime.spec.modes.iter().filter(|mode| {
            install.unavailable.is_none() && spec.mode.as_ref().is_none_or(|asked| asked == *mode)
        }) {
            let recipe = runtime.recipe(
                Case {
                    version: &version,
                    machine: &supplier.machine,
                    source: &source.name,
                    mode,
                },
                &Features::new(),
            );
            let line = |words: &[String]| {
                words
                    .iter()
                    .flat_map(|word| {
                        if word == "{flags}" {
                            recipe.flags.clone()
                        } else {
                            vec![word.clone()]
                        }
                    })
                    .collect::<Vec<_>>()
                    .join(" ")
            };
            if let Some(reason) = &recipe.unsupported {
                add(mode, "unsupported", reason.clone());
                continue;
            }
            recipe
                .env
                .iter()
                .for_each(|(name, value)| add(mode, "env", format!("{name}={value}")));
            recipe
                .prepare
                .iter()
                .flatten()
                .for_each(|step| add(mode, "prepare", line(step)));
            recipe
                .run
                .iter()
                .for_each(|run| add(mode, "run", line(run)));
        }
    }
    Ok(table)
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        let supplier = app.supplier()?;
        app.print(match &self.runtime {
            None => overview(supplier.catalog.runtimes.iter().map(|runtime| &**runtime)),
            Some(RuntimeSpec {
                name,
                version: None,
                mode: None,
            }) => overview([&**supplier.catalog.runtime(name)?].into_iter()),
            Some(spec) => recipes(&supplier, spec)?,
        })
    }
}
