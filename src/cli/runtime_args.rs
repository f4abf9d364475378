//! The flags that choose runtimes, their versions and dates, spelt the same for every verb.

use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use super::{app::App, ignored::is_typed, usage::usage};
use crate::{
    model::{
        date::{self, Date, Every, Period},
        feature::FeatureSet,
        selection::RuntimeSpec,
    },
    runtime::{
        resolve::{LocalBuild, RuntimeQuery, RuntimeRequest, When},
        supplier::Supplier,
    },
};

/// `NAME[@VERSION][:MODE][:FEATURE_SET]`.
#[derive(Clone)]
pub struct SideArg {
    pub spec: RuntimeSpec,
    pub feature_set: Option<FeatureSet>,
}

impl FromStr for SideArg {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let split = text.rsplit_once(':');
        let (spec, feature_set) =
            match split.map(|(spec, set)| (spec, FeatureSet::parse_buildable(set))) {
                Some((spec, Ok(set))) => (spec, Some(set)),
                // A single last part that is no feature set is a mode, unless it has a `+`.
                Some((spec, Err(error))) if spec.contains(':') || text.contains('+') => {
                    return Err(error);
                }
                _ => (text, None),
            };
        Ok(Self {
            spec: spec.parse()?,
            feature_set,
        })
    }
}

fn local_build(text: &str) -> Result<LocalBuild> {
    let form = || {
        format!(
            "`{text}` is not NAME@LABEL=PATH, such as wasmtime@my-branch=target/release/wasmtime"
        )
    };
    let (spec, path) = text
        .split_once('=')
        .filter(|(_, path)| !path.is_empty())
        .with_context(form)?;
    let RuntimeSpec {
        name,
        version,
        mode,
    } = spec.parse()?;
    let label = version.filter(|_| mode.is_none()).with_context(form)?;
    // A shell leaves `~` alone in the middle of a word.
    let path = path
        .strip_prefix("~/")
        .zip(std::env::home_dir())
        .map_or(path.into(), |(rest, home)| home.join(rest));
    Ok(LocalBuild {
        runtime: name,
        label,
        path,
    })
}

#[derive(clap::Args, Default, Clone)]
#[command(next_help_heading = "Runtimes")]
pub struct VersionArgs {
    /// Where a version cannot be had or does not start, take the nearest one that works, and mark it
    #[arg(long)]
    pub nearest: bool,
    /// Enter your own build of a runtime under a label; PATH is its program or its folder
    #[arg(long, value_name = "NAME@LABEL=PATH", value_parser = local_build)]
    pub local: Vec<LocalBuild>,
}

impl VersionArgs {
    /// For a verb that runs only the runtimes that are `named`: refuses a build that is none of them.
    pub fn check_local_builds<'a>(
        &self,
        named: impl IntoIterator<Item = &'a RuntimeSpec> + Clone,
    ) -> Result<()> {
        for LocalBuild { runtime, label, .. } in &self.local {
            let is_it =
                |spec: &RuntimeSpec| spec.name == *runtime && spec.version.as_ref() == Some(label);
            ensure!(
                named.clone().into_iter().any(is_it),
                usage(format!(
                    "the build given with --local would not run; name it as {runtime}@{label}"
                ))
            );
        }
        Ok(())
    }

    /// The one request for a runtime, as of `date` if it has no version.
    pub fn request(
        &self,
        supplier: &Supplier,
        spec: &RuntimeSpec,
        date: Date,
    ) -> Result<RuntimeRequest> {
        let query = RuntimeQuery {
            runtimes: vec![spec.clone()],
            local: self.local.clone(),
            when: When::Dates(vec![date]),
            nearest: self.nearest,
        };
        let request = query.resolve(supplier)?.remove(0);
        ensure!(
            request.exists(),
            "{} had no release by {date}; `wasmdig releases {0}` lists them",
            spec.name
        );
        Ok(request)
    }
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Runtimes")]
pub struct RuntimeArgs {
    /// Which runtimes; `wasmdig runtimes` lists them [default: all those of the study, and Deno]
    #[arg(
        short,
        long,
        value_name = "NAME[@VERSION][:MODE],…",
        value_delimiter = ','
    )]
    pub runtime: Vec<RuntimeSpec>,
    #[command(flatten)]
    pub versions: VersionArgs,
}

impl RuntimeArgs {
    /// The same choice, where the default is only the runtimes that have JavaScript.
    pub fn for_scripts(&self, supplier: &Supplier) -> Self {
        let mut choice = self.clone();
        if self.runtime.is_empty() && self.versions.local.is_empty() {
            let runtimes = supplier.catalog.runtimes.iter();
            let usual =
                runtimes.filter(|one| one.runs_scripts() && one.spec.default != Some(false));
            choice.runtime.extend(usual.map(|one| RuntimeSpec {
                name: one.name().to_owned(),
                version: None,
                mode: None,
            }));
        }
        choice
    }

    pub fn resolve(&self, supplier: &Supplier, when: When) -> Result<Vec<RuntimeRequest>> {
        let VersionArgs { nearest, local } = &self.versions;
        RuntimeQuery {
            runtimes: self.runtime.clone(),
            local: local.clone(),
            when,
            nearest: *nearest,
        }
        .resolve(supplier)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Runtimes")]
pub struct AsOfArgs {
    /// The latest stable release by the end of each of these days in UTC: 2025-06-23, 23 June 2025,
    /// 2025-06, 2025 [default: today]
    #[arg(long, value_name = "DATE,…")]
    as_of: Vec<String>,
}

impl AsOfArgs {
    pub fn as_typed(&self, app: &App) -> Result<Vec<Date>> {
        let today = app.today()?;
        Ok(self
            .as_of
            .iter()
            .map(|text| date::parse_list(text, today))
            .collect::<Result<Vec<_>>>()
            .map_err(usage)?
            .concat())
    }

    pub fn dates(&self, app: &App) -> Result<Vec<Date>> {
        let mut dates = self.as_typed(app)?;
        dates.sort();
        dates.dedup();
        Ok(if dates.is_empty() {
            vec![app.today()?]
        } else {
            dates
        })
    }
}

/// Which dates of a span to take.
#[derive(clap::Args)]
pub struct SpanArgs {
    /// The day of the year to take
    #[arg(long, value_name = "MM-DD", default_value = "06-23", value_parser = date::parse_day_of_year, requires = "span")]
    on: (i8, i8),
    /// How often to take a release
    #[arg(long, ignore_case = true, default_value = "year", requires = "span")]
    every: Every,
}

impl SpanArgs {
    pub fn across(&self, app: &App, typed: &str) -> Result<When> {
        let today = app.today()?;
        let span = Period::parse_span(typed, today).map_err(usage)?;
        let dates = match self.every {
            Every::Year => span.every(12, self.on, today),
            Every::Quarter => span.every(3, self.on, today),
            Every::Month => span.every(1, self.on, today),
            Every::Release if is_typed(&app.typed, "on") => bail!(usage(
                "--every release takes no day of the year; leave out --on"
            )),
            Every::Release => return Ok(When::EveryRelease(span)),
        };
        let (month, day) = self.on;
        ensure!(
            !dates.is_empty(),
            usage(format!(
                "no date in `{typed}` falls on {month:02}-{day:02}; widen the span, or choose \
                 another day with --on"
            ))
        );
        Ok(When::Dates(dates))
    }
}
