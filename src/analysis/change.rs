//! The one way to compare two versions.

use super::{
    basis::Basis,
    calendar::{self, AsOf},
    caveat::Caveat,
    cell::Names,
    figure::{Coverage, Ratio},
    flags,
    quotient::{Quotient, Route, Side},
    stats::{ALPHA, Estimate, Verdict},
    version::VersionResult,
};
use crate::model::measure::Measure;

/// What became of a measure from one version to another.
#[derive(Debug, Clone)]
pub struct Change {
    pub measure: Measure,
    /// The second version's cost over the first one's.
    pub cost: Estimate,
    pub route: Route,
    pub coverage: Coverage,
    pub caveats: Vec<Caveat>,
    /// The error rate of its interval.
    alpha: f64,
    pub(super) has_verdict: bool,
}

impl VersionResult {
    pub(super) fn side<'a>(&'a self, names: &'a Names<'a>) -> Side<'a> {
        Side::new(&self.point, &self.chain, names)
    }
}

fn caveats(
    ends: [&VersionResult; 2],
    names: &Names,
    quotient: Quotient,
    has_verdict: bool,
) -> Vec<Caveat> {
    let [from, to] = ends.map(|end| &end.point);
    let mut caveats = Vec::new();
    caveats.extend((!has_verdict).then_some(Caveat::NotLinked));
    caveats.extend(flags::other_sources(from.engine(), to.engine()).map(Caveat::Sources));
    caveats.extend((quotient.route == Route::Apart).then_some(Caveat::MeasuredApart));
    for point in [from, to] {
        let flagged = point.flagged(|name| names.contains(name)).into_iter();
        caveats.extend(flagged.map(|one| Caveat::OfSide(point.key.version.clone(), one.into())));
    }
    caveats.extend(quotient.failed_control.map(Caveat::FailedControl));
    let of_recipes = &from.recipe_caveats(names) | &to.recipe_caveats(names);
    caveats.extend(
        of_recipes
            .iter()
            .map(|text| Caveat::Recipe((*text).to_owned())),
    );
    caveats
}

impl Change {
    /// A change between two configurations that one run measured side by side.
    pub(super) fn within_run(measure: Measure, cost: Estimate, alpha: f64) -> Self {
        Self {
            measure,
            cost,
            route: Route::Together,
            coverage: Coverage::default(),
            caveats: Vec::new(),
            alpha,
            has_verdict: true,
        }
    }

    /// The change on the benchmarks of two sides, as yet without coverage or caveats.
    pub(super) fn of_sides<'a>(
        measure: Measure,
        from: &Side<'a>,
        to: &Side<'a>,
        alpha: f64,
    ) -> Option<(Self, Quotient)> {
        let quotient = to.over(from)?;
        let change = Self {
            measure,
            cost: quotient.cost,
            route: quotient.route,
            coverage: Coverage::default(),
            caveats: Vec::new(),
            alpha,
            has_verdict: to.can_judge(from, quotient),
        };
        Some((change, quotient))
    }

    /// The change on those benchmarks of `basis` that both versions completed, if there are any.
    pub(super) fn on(basis: &Basis, from: &VersionResult, to: &VersionResult) -> Option<Self> {
        let names = basis.shared(&from.point, &to.point);
        let measure = to.point.series().measure;
        let sides = [from, to].map(|version| version.side(&names));
        let (change, quotient) = Self::of_sides(measure, &sides[0], &sides[1], ALPHA)?;
        Some(Self {
            coverage: Coverage::of(names.len(), to.figure.coverage.benchmarks_total),
            caveats: caveats([from, to], &names, quotient, change.has_verdict),
            ..change
        })
    }

    /// The change between any two versions of a series. Two on one line are compared on the
    /// benchmarks of their figures, and two others on all that both completed.
    pub fn between(from: &VersionResult, to: &VersionResult) -> Option<Self> {
        if from.key.line == to.key.line {
            return Self::on(&to.chain.basis, from, to);
        }
        Self::on(&Basis::of([&*from.point, &*to.point]), from, to)
    }

    /// The change on each of the series' benchmarks. The intervals are widened for how many there
    /// are (Bonferroni).
    pub fn on_each_benchmark(from: &VersionResult, to: &VersionResult) -> Vec<Option<Self>> {
        let series = to.point.series();
        let on = |name: &String| {
            let names = [name.as_str()].into();
            let [from, to] = [from, to].map(|version| version.side(&names));
            Some(Self::of_sides(series.measure, &from, &to, ALPHA)?.0)
        };
        let mut all: Vec<Option<Self>> = series.benchmarks.iter().map(on).collect();
        let count = all.iter().flatten().count();
        for change in all.iter_mut().flatten() {
            change.alpha = ALPHA / count as f64;
            change.cost = change.cost.with_whole_degrees();
        }
        all
    }

    /// Makes it the change between two dates, each with the version that stood for it.
    pub(super) fn between_dates(mut self, ends: [(&VersionResult, &AsOf); 2]) -> Self {
        let stand_ins = calendar::stand_ins(ends.map(|(one, when)| (&*one.key.version, when)));
        if let Some(Caveat::StandIns { hide_change, .. }) = stand_ins {
            self.has_verdict &= !hide_change;
        }
        self.caveats.splice(..0, stand_ins);
        self
    }

    /// The change in the measure's own values.
    pub fn ratio(&self) -> Ratio {
        let mut ratio = Ratio::at(Some(self.cost), self.alpha).in_terms_of(self.measure);
        ratio.verdict = ratio.verdict.filter(|_| self.has_verdict);
        ratio
    }

    /// The same change from the second version to the first.
    pub fn reversed(&self) -> Self {
        Self {
            cost: self.cost.inverse(),
            ..self.clone()
        }
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.ratio().verdict
    }

    /// Whether it is beyond doubt, and large enough to count.
    pub fn is_clear(&self) -> bool {
        self.verdict().is_some_and(Verdict::is_change)
    }
}
