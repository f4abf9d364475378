//! `wasmdig runtimes`.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{app::App, runtime_args::VersionArgs, usage::usage};
use crate::{
    manifest::ManifestFiles,
    model::{
        feature::{Features, ModuleKind},
        names::unknown,
        selection::RuntimeSpec,
    },
    report::table::Table,
    runtime::{
        manifest::{Runtime, Source},
        recipe::{Case, Recipe, Topic},
        sources,
        supplier::Supplier,
    },
};

/// List the runtimes, or show the assets and command lines that one version would use
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig runtimes
  wasmdig runtimes wasmtime@22.0.0
  wasmdig runtimes node --manifest")]
pub struct Args {
    #[arg(value_name = "NAME[@VERSION][:MODE]")]
    runtime: Option<RuntimeSpec>,
    /// Print the runtime's manifest as wasmdig ships it
    #[arg(long, requires = "runtime")]
    manifest: bool,
}

fn overview<'a>(runtimes: impl Iterator<Item = &'a Runtime>) -> Table {
    let rows = runtimes.map(|runtime| {
        let spec = &runtime.spec;
        let describe = |source: &Source| format!("{} ({})", source.name, source.class);
        let sources: Vec<String> = spec.sources.iter().map(describe).collect();
        json!({
            "runtime": runtime.name(),
            "default": spec.default.unwrap_or(true),
            "modes": spec.modes.join(", "),
            "sources": sources.join(", "),
            "description": spec.description,
        })
    });
    Table::of("runtime, default, modes, sources, description", rows)
}

/// The name of a step, and what it comes to.
type RecipeLine = (&'static str, String);

/// What a source would download.
fn install_steps(source: &Source, recipe: &Recipe, case: Case) -> Vec<RecipeLine> {
    let vars = sources::download_vars(recipe, case.version, case.machine);
    let fill = |template: &String| {
        let filled = vars.expand(template);
        filled.unwrap_or_else(|_| format!("none for {}", case.machine.platform))
    };
    if let Some(reason) = &recipe.unavailable {
        return vec![("unavailable", reason.clone())];
    }
    if let Some((client, package)) = source.client.zip(source.package.as_ref()) {
        return vec![("package", format!("{} through {client}", fill(package)))];
    }
    let assets = recipe.assets.iter().flatten();
    assets.map(|asset| ("asset", fill(asset))).collect()
}

/// What a mode would run. Paths stay as placeholders.
fn run_steps(runtime: &Runtime, case: Case) -> Vec<RecipeLine> {
    let recipe = runtime.recipe(case, &Features::new());
    if let Some(reason) = &recipe.unsupported {
        return vec![("unsupported", reason.clone())];
    }
    let line = |recipe: &Recipe, words: &Vec<String>| {
        let with_flags = words.iter().flat_map(|word| match word.as_str() {
            "{flags}" => recipe.flags.clone(),
            _ => vec![word.clone()],
        });
        with_flags.collect::<Vec<_>>().join(" ")
    };
    let mut steps = Vec::new();
    for (name, value) in &recipe.env {
        steps.push(("env", format!("{name}={value}")));
    }
    let prepare = recipe.prepare.iter().flatten();
    steps.extend(prepare.map(|words| ("prepare", line(&recipe, words))));
    steps.extend(recipe.run.iter().map(|words| ("run", line(&recipe, words))));
    for (topic, text) in recipe.caveats.iter().filter(|(_, text)| !text.is_empty()) {
        let step = match topic {
            Topic::Files => "caveats.files",
            Topic::Process => "caveats.process",
            Topic::Any => "caveats.any",
        };
        steps.push((step, text.clone()));
    }
    steps.push(("digest", runtime.recipe_digest(case)));
    for (step, kind) in [
        ("run.command", ModuleKind::Command),
        ("run.http", ModuleKind::Http),
        ("run.script", ModuleKind::Script),
    ] {
        let recipe = runtime.recipe_for(case, kind, &Features::new());
        if runtime.offers(case, kind) {
            let refusal = recipe
                .unsupported
                .as_ref()
                .map(|why| format!("unsupported: {why}"));
            let run = recipe.run.as_ref().map(|words| line(&recipe, words));
            steps.extend(refusal.or(run).map(|text| (step, text)));
        }
    }
    steps
}

/// A row for each thing that a source would download or run.
fn recipes(supplier: &Supplier, spec: &RuntimeSpec) -> Result<Table> {
    let request = VersionArgs::default().request(supplier, spec, supplier.policy.today)?;
    let runtime = &request.runtime;
    let (version, _) = request.first_choice();
    let mut table = Table::new("runtime, version, source, mode, step, value");
    let mut add = |case: Case, steps: Vec<RecipeLine>| {
        let Case { source, mode, .. } = case;
        for (step, value) in steps {
            table.push([runtime.name(), version.as_str(), source, mode, step, &value]);
        }
    };
    for source in &runtime.spec.sources {
        let case = Case {
            version: &version,
            machine: &supplier.machine,
            source: &source.name,
            mode: "",
        };
        let install = runtime.recipe(case, &Features::new());
        add(case, install_steps(source, &install, case));
        for mode in &runtime.spec.modes {
            let is_asked = spec.mode.as_ref().is_none_or(|asked| asked == mode);
            if is_asked && install.unavailable.is_none() {
                let case = Case { mode, ..case };
                add(case, run_steps(runtime, case));
            }
        }
    }
    Ok(table)
}

/// No other manifest is loaded for this, so it also serves to mend one that is broken.
fn print_shipped(app: &App, name: &str) -> Result<()> {
    let manifests = ManifestFiles::new(&app.home()?, Default::default());
    let text = manifests
        .shipped(&format!("runtimes/{name}.toml"))
        .ok_or_else(|| {
            unknown(
                "shipped runtime",
                name,
                ManifestFiles::shipped_names("runtimes"),
            )
        })?;
    app.write_stdout(|out| Ok(out.write_all(text.body.as_bytes())?))
}

impl Args {
    pub fn run(self, app: &App) -> Result<()> {
        if let Some(spec) = self.runtime.as_ref().filter(|_| self.manifest) {
            ensure!(
                app.globals.format.is_none(),
                usage("a manifest is printed as it is; leave out --format")
            );
            return print_shipped(app, &spec.name);
        }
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
