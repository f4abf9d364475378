//! The one way to compare two versions.

use super::{
    basis::Basis,
    calendar::{self, AsOf},
    caveat::Caveat,
    cell::Names,
    figure::{Coverage, Ratio},
    flags,
    measurement::outweighs,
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

impl Change {
    /// A change from a quotient, with the caveat of a control that failed.
    pub(super) fn new(measure: Measure, quotient: Quotient, alpha: f64) -> Self {
        let has_verdict = outweighs(quotient.cost, quotient.failed_control);
        let of_control = if has_verdict {
            Caveat::FailedControl
        } else {
            Caveat::ControlTooFarOff
        };
        Self {
            measure,
            cost: quotient.cost,
            route: quotient.route,
            coverage: Coverage::default(),
            caveats: quotient
                .failed_control
                .map(of_control)
                .into_iter()
                .collect(),
            alpha,
            has_verdict,
        }
    }

    /// The change on the benchmarks of two sides, with only the caveats that come from their runs.
    pub(super) fn of_sides<'a>(
        measure: Measure,
        from: &Side<'a>,
        to: &Side<'a>,
        alpha: f64,
    ) -> Option<Self> {
        let quotient = to.over(from)?;
        let mut change = Self::new(measure, quotient, alpha);
        if quotient.route == Route::Apart {
            change.caveats.insert(0, Caveat::MeasuredApart);
        }
        if !to.is_linked_to(from, quotient) {
            change.caveats.insert(0, Caveat::NotLinked);
            change.has_verdict = false;
        }
        let allowance = from.placement_allowance().max(to.placement_allowance());
        if change.cost.log.abs() < allowance && change.is_clear() {
            change.caveats.insert(0, Caveat::OnePlacement);
            change.has_verdict = false;
        }
        Some(change)
    }

    /// The change on those benchmarks of `basis` that both versions completed, if there are any.
    pub(super) fn on(basis: &Basis, from: &VersionResult, to: &VersionResult) -> Option<Self> {
        let names = basis.shared(&from.point, &to.point);
        let measure = to.point.series().measure;
        let mut change = Self::of_sides(measure, &from.side(&names), &to.side(&names), ALPHA)?;
        change.coverage = Coverage::of(names.len(), to.figure.coverage.benchmarks_total);
        let [from, to] = [&from.point, &to.point];
        let caveats = &mut change.caveats;
        caveats.splice(
            ..0,
            flags::other_sources(from.engine(), to.engine()).map(Caveat::Sources),
        );
        for point in [from, to] {
            let flagged = point.flagged(|name| names.contains(name)).into_iter();
            caveats
                .extend(flagged.map(|one| Caveat::OfSide(point.key.version.clone(), one.into())));
        }
        let of_recipes = &from.recipe_caveats(&names) | &to.recipe_caveats(&names);
        caveats.extend(
            of_recipes
                .iter()
                .map(|text| Caveat::Recipe((*text).to_owned())),
        );
        Some(change)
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
            Self::of_sides(series.measure, &from, &to, ALPHA)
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
        self.ratio().is_clear()
    }
}
