//! Two configurations side by side in one run, which may set several against its first.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    caveat::Caveat,
    cell::{Cells, Names, Time, paired, passed_by_all},
    change::Change,
    figure::{Coverage, Ratio},
    flags,
    measurement::{Measurement, RunResults, outweighs},
    quotient::{Quotient, Route},
    search::MAX_LOOKS,
    stats::{ALPHA, Estimate},
};
use crate::model::{
    feature::FeatureSet,
    measure::Measure,
    record::{ConfigurationId, EngineIdentity, Failure, Kind, Series, Sides, Status},
};

/// The letter of the side in this place.
pub fn letter(place: usize) -> String {
    char::from(b'A' + place as u8).to_string()
}

/// One benchmark of a comparison.
#[derive(Debug, Clone)]
pub struct Detail {
    pub benchmark: String,
    pub ns: [Option<f64>; 2],
    pub failures: [Option<Failure>; 2],
    /// Its interval is widened for the number of benchmarks compared (Bonferroni).
    pub change: Ratio,
    /// Why the suite keeps it out of the mean, if it does.
    pub aside: Option<String>,
    /// A failure that came in some of a side's processes only.
    pub flakes: [Option<Failure>; 2],
    pub caveats: Vec<Caveat>,
}

impl Detail {
    pub fn status(&self, side: usize) -> Status {
        let failure = self.failures[side].as_ref();
        failure.map_or(Status::Ok, |failure| failure.status)
    }

    fn has_failed(&self, side: usize) -> bool {
        self.failures[side].is_some() || self.flakes[side].is_some()
    }

    /// Whether a signal or a pause cost a side its time, which says nothing about that side.
    pub fn was_interrupted(&self) -> bool {
        self.failures
            .iter()
            .flatten()
            .any(|failure| failure.status == Status::Interrupted)
    }
}

/// The cost of the second configuration over that of the first.
#[derive(Debug, Clone)]
pub struct Comparison {
    pub measure: Measure,
    pub sides: [(EngineIdentity, FeatureSet); 2],
    /// The names of the files, if the sides are two builds of one module.
    builds: Option<[String; 2]>,
    /// The second side's place among the sides of its run, where the first has 0.
    pub place: usize,
    /// How many sides its run sets against the first. Every interval is widened for that.
    pub later_sides: usize,
    /// None if too few benchmarks ran on both sides.
    pub overall: Option<Change>,
    pub cold: Option<Estimate>,
    /// The first side against itself. None if that is the comparison itself.
    pub control: Option<Ratio>,
    pub coverage: Coverage,
    pub details: Vec<Detail>,
    /// What bears on `overall`.
    pub caveats: Vec<Caveat>,
    /// Whether the load generator limited the first side, whose lead may then be greater.
    pub is_first_held_back: bool,
}

impl Comparison {
    /// The overall change, in the measure's own terms.
    pub fn change(&self) -> Ratio {
        self.overall.as_ref().map(Change::ratio).unwrap_or_default()
    }

    /// What the second side is called, where the first is A.
    pub fn letter(&self) -> String {
        letter(self.place)
    }

    pub fn is_of_builds(&self) -> bool {
        self.builds.is_some()
    }

    /// Each side's engine, after its file if it is one of two builds.
    pub fn labels(&self) -> [String; 2] {
        [0, 1].map(|side| {
            let engine = self.sides[side].0.label();
            match &self.builds {
                Some(builds) => format!("{} on {engine}", builds[side]),
                None => engine,
            }
        })
    }

    pub fn cost(&self) -> Option<Estimate> {
        self.overall.as_ref().map(|change| change.cost)
    }

    fn names_where(&self, holds: impl Fn(&Detail) -> bool) -> Vec<&str> {
        let details = self.details.iter().filter(|detail| holds(detail));
        details.map(|detail| detail.benchmark.as_str()).collect()
    }

    /// The benchmarks that the first ran every time and the second did not, and those on which only
    /// the first has a figure.
    pub fn broken(&self) -> Vec<&str> {
        self.names_where(|detail| {
            let is_worse = (!detail.has_failed(0) && detail.has_failed(1))
                || matches!(detail.failures, [None, Some(_)]);
            is_worse && !detail.was_interrupted()
        })
    }

    /// Whether every benchmark is unsupported on both sides.
    pub fn is_unsupported(&self) -> bool {
        let mut statuses = self
            .details
            .iter()
            .flat_map(|detail| [0, 1].map(|side| detail.status(side)));
        statuses.all(|status| status == Status::Unsupported)
    }

    pub fn interrupted(&self) -> Vec<&str> {
        self.names_where(Detail::was_interrupted)
    }

    /// The benchmarks that ran on one side only, each with whether that is the first.
    pub fn changed_outcomes(&self) -> BTreeMap<String, bool> {
        let mut changed = BTreeMap::new();
        for detail in self
            .details
            .iter()
            .filter(|one| one.flakes == [None, None] && !one.was_interrupted())
        {
            let [first_ran, second_ran] = detail.failures.each_ref().map(Option::is_none);
            if first_ran != second_ran {
                changed.insert(detail.benchmark.clone(), first_ran);
            }
        }
        changed
    }

    /// Whether the second side is slower beyond doubt, and by at least `share`.
    pub fn is_slower_by(&self, share: f64) -> bool {
        let change = Ratio::of(self.cost());
        change.ratio >= Some(1.0 + share) && change.low > Some(1.0) && !self.is_disturbed()
    }

    /// Whether the run's control was so far off that the overall change has no verdict.
    pub fn is_disturbed(&self) -> bool {
        self.overall
            .as_ref()
            .is_some_and(|change| change.verdict().is_none())
    }

    /// The benchmarks whose times changed, most first.
    pub fn movers(&self) -> Vec<&Detail> {
        let size = |detail: &&Detail| detail.change.ratio.map_or(0.0, |ratio| ratio.ln().abs());
        let is_counted = |detail: &&Detail| detail.change.ratio.is_some() && detail.aside.is_none();
        let mut moved: Vec<&Detail> = self.details.iter().filter(is_counted).collect();
        moved.sort_by(|one, other| size(other).total_cmp(&size(one)));
        moved
    }
}

/// The second side's cells. Where the sides are one engine on the same bytes, the second is the
/// first one's control slot.
fn second_side(first: &Measurement, second: &Measurement) -> Cells {
    let mut cells = second.cells.clone();
    for (name, control) in &first.control {
        if first
            .cells
            .get(name)
            .zip(cells.get(name))
            .is_some_and(|(one, other)| Arc::ptr_eq(one, other))
        {
            cells.insert(name.clone(), control.clone());
        }
    }
    cells
}

/// A flag, tied to its side, which goes by `file` if that is given. The one benchmark of some builds
/// has the last one's name, so that is left out.
fn of_side(side: &Measurement, file: Option<&String>, caveat: Caveat) -> Caveat {
    let build = match (file, side.feature_set) {
        (Some(file), _) => file.as_str(),
        (None, FeatureSet::OldBuild) => "the old build",
        (None, FeatureSet::NewBuild) => "the new build",
        _ => return Caveat::OfSide(side.engine.label(), caveat.into()),
    };
    let unnamed = match caveat {
        Caveat::Flagged(flag, _) if side.series.benchmarks.len() == 1 => {
            Caveat::Flagged(flag, Vec::new())
        }
        other => other,
    };
    Caveat::OfSide(build.to_owned(), unnamed.into())
}

/// A benchmark of some builds, named after this `build` in place of the last. One that is a printed
/// timing keeps what follows its slash.
fn named_after(build: &str, benchmark: &str) -> String {
    let file = build.rsplit('/').next().unwrap_or(build);
    let timing = benchmark.find('/').map_or("", |slash| &benchmark[slash..]);
    format!("{file}{timing}")
}

impl RunResults {
    /// The configurations that this run compares. A `compare` of an earlier release did not store
    /// its two, but it has no others.
    fn sides(&self, series: &Series) -> Option<Sides> {
        let first = series.reference_id();
        let other = self
            .measurements
            .iter()
            .map(|one| one.id)
            .find(|id| *id != first);
        let inferred = || Sides::new(&[first, other.unwrap_or(first)], None);
        let stored = self.run.compared();
        stored.or_else(|| (series.kind == Kind::Compare).then(inferred))
    }

    /// What a run of `compare` or `bisect` found.
    pub fn own_comparisons(&self, series: &Series) -> Vec<Comparison> {
        let Some(sides) = self.sides(series) else {
            return Vec::new();
        };
        let compare = |later| self.compare(series, [sides.first(), later]);
        sides.later().into_iter().filter_map(compare).collect()
    }

    pub fn compare(&self, series: &Series, ids: [ConfigurationId; 2]) -> Option<Comparison> {
        let stored = self.run.compared();
        let later = stored.as_ref().map_or(vec![ids[1]], Sides::later);
        let build = |label| stored.as_ref()?.build(label);
        // "Old" and "new" tell only two builds apart.
        let one_of_many = |side: &Measurement| build(side.feature_set).filter(|_| later.len() > 1);
        let first = self.measurement(ids[0])?;
        let second = self.measurement(ids[1])?;
        let sides = [&first.cells, &second_side(first, second)];
        let compared = passed_by_all(&sides, series.benchmarks.iter().map(String::as_str)).len();
        // A bisection looks at a run again after adding rounds, so its looks share the error rate.
        let alpha = match series.kind {
            Kind::Bisect => ALPHA / f64::from(MAX_LOOKS),
            _ => ALPHA,
        };
        // With one engine on both sides, the control is the comparison itself.
        let failed_control = first.failed_control.filter(|_| ids[0] != ids[1]);
        let caveats_of = |names: &Names| {
            let mut caveats = Vec::new();
            for (side, cells) in [first, second].into_iter().zip(sides) {
                let cells = cells
                    .iter()
                    .filter(|(name, _)| names.contains(name.as_str()));
                let raised = cells.flat_map(|(name, cell)| {
                    let flags = flags::of_cell(side, name, cell).into_iter();
                    flags.map(move |flag| (name, flag))
                });
                let of_side = |caveat| of_side(side, one_of_many(side), caveat);
                caveats.extend(flags::gathered(raised).into_iter().map(of_side));
            }
            let of_recipes = &first.recipe_caveats(names) | &second.recipe_caveats(names);
            caveats.extend(
                of_recipes
                    .iter()
                    .map(|text| Caveat::Recipe((*text).to_owned())),
            );
            caveats
        };
        let detail = |name: &String| {
            let cells = sides.map(|side| side.get(name));
            let ratio = cells[1]
                .zip(cells[0])
                .and_then(|(over, under)| over.over(under));
            let second_failure = second.failure.as_ref().or_else(|| cells[1]?.failure());
            let mut change = Ratio::at(ratio, alpha / (compared.max(1) * later.len()) as f64);
            change.verdict = change
                .verdict
                .filter(|_| ratio.is_some_and(|cost| outweighs(cost, failed_control)));
            Detail {
                benchmark: one_of_many(second).map_or(name.clone(), |it| named_after(it, name)),
                ns: cells.map(|cell| cell?.ns(Time::Steady)),
                failures: [first.failure_on(name).cloned(), second_failure.cloned()],
                change,
                aside: series.aside.get(name).cloned(),
                flakes: cells.map(|cell| cell?.flake.clone()),
                caveats: caveats_of(&[name.as_str()].into()),
            }
        };
        let total = series.counted().len();
        let names = passed_by_all(&sides, series.counted());
        let mean = |time| {
            paired(sides[1], sides[0], &names, time)
                .filter(|_| Coverage::of(names.len(), total).is_enough())
                .map(|cost| cost.among(later.len()))
        };
        let mut caveats = caveats_of(&names);
        caveats.extend(
            flags::other_sources(&first.engine, &second.engine).map(Caveat::SourcesOfSides),
        );
        let overall = mean(Time::Steady).map(|cost| {
            let quotient = Quotient {
                cost,
                route: Route::Together,
                failed_control,
            };
            Change::new(series.measure, quotient, alpha)
        });
        caveats.extend(overall.iter().flat_map(|change| change.caveats.clone()));
        Some(Comparison {
            measure: series.measure,
            sides: [first, second].map(|side| (side.engine.clone(), side.feature_set)),
            builds: build(first.feature_set)
                .zip(build(second.feature_set))
                .map(|(a, b)| [a.clone(), b.clone()]),
            place: 1 + later.iter().position(|id| *id == ids[1]).unwrap_or(0),
            later_sides: later.len(),
            overall,
            control: self
                .control(series)
                .filter(|_| ids[0] != ids[1])
                .map(|control| control.ratio),
            cold: mean(Time::Cold),
            coverage: Coverage {
                benchmarks: names.len(),
                benchmarks_total: total,
            },
            details: series.benchmarks.iter().map(detail).collect(),
            is_first_held_back: first
                .cells
                .values()
                .any(|cell| flags::is_generator_bound(cell)),
            caveats,
        })
    }
}
