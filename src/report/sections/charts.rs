//! Which values go on the charts over time, and what their tooltips say.

use std::collections::BTreeSet;

use super::{
    model::{AxisUnit, Body, Curve, CurvePoint, Curves, Mark, Panel},
    outline::{Outline, TrendLine},
};
use crate::{
    analysis::figures::{AsOf, BestBuild, ByVersion, Step},
    report::words,
};

/// A tooltip on a version, with `figure` as its second line.
pub fn describe(point: &ByVersion, when: Option<&AsOf>, figure: &str) -> String {
    let place = &point.place;
    let has_figure = point.figure.slowdown.is_some();
    let mut lines = vec![format!("{} {}", words::line(&place.line), place.version)];
    if has_figure {
        lines.push(format!(
            "{figure} on {} benchmarks",
            words::coverage(point.coverage)
        ));
    }
    if let Some(message) = &point.message {
        let status = words::no_figure(point.status);
        lines.push(format!("{status}: {}", words::brief(message)));
    }
    if let Some(when) = when {
        lines.extend(when.as_of.map(|date| format!("As of {date}")));
        let wanted = when.wanted_version.as_ref().filter(|_| when.stand_in);
        lines.extend(wanted.map(|wanted| format!("Stands in for {wanted}")));
    }
    lines.extend(point.released.map(|date| format!("Released {date}")));
    if has_figure {
        let set = place.line.feature_set;
        let rounds = words::count(point.rounds as usize, "round");
        lines.push(format!("From {}, {set} build, {rounds}", place.source));
    }
    if let Some(shards) = &point.missing_shards {
        lines.push(format!("Missing shards: {shards}"));
    }
    lines.extend(point.flags.clone());
    lines.join("\n")
}

/// A panel for a chart, unless all its points fall on one date.
pub fn over_time(title: &str, chart: Curves) -> Option<Panel> {
    let places: BTreeSet<_> = chart
        .curves
        .iter()
        .flat_map(|curve| &curve.points)
        .map(|point| point.date.ok_or(&point.version))
        .collect();
    let has_line = chart.curves.iter().any(|curve| curve.points.len() > 1);
    (places.len() > 1 && has_line).then(|| Panel::new(title, Body::Curves(chart)))
}

/// A version's point, which stands at its as-of date if it has one, and else at its release date.
fn curve_point(point: &ByVersion, when: Option<&AsOf>, mark: Mark, figure: &str) -> CurvePoint {
    CurvePoint {
        date: when.map_or(point.released, |when| when.as_of),
        version: point.place.version.clone(),
        mark,
        stand_in: when.is_some_and(|when| when.stand_in),
        step: None,
        tip: describe(point, when, figure),
    }
}

/// Marks each step on the first point of the version that it led to.
fn mark_steps(points: &mut [CurvePoint], steps: &[&Step]) {
    for step in steps {
        let end = points
            .iter_mut()
            .find(|point| point.version == step.to_version);
        if let Some(point) = end.filter(|point| point.step.is_none()) {
            let change = words::change(step.change);
            point.step = step.change.ratio;
            point.tip += &format!("\nA step from {}: {change}", step.from_version);
        }
    }
}

/// `value` gives a version's mark and the words for it. Points stand at their as-of dates if all
/// have one, and else at their release dates.
pub fn curves(
    trends: &[&TrendLine],
    unit: AxisUnit,
    what: &str,
    value: impl Fn(&ByVersion) -> Option<(Mark, String)>,
) -> Curves {
    let by_as_of = trends
        .iter()
        .all(|trend| trend.undated().all(|point| value(point).is_none()));
    let point_of = |point: &ByVersion, when: Option<&AsOf>| {
        let (mark, figure) = value(point)?;
        Some(curve_point(point, when, mark, &figure))
    };
    let mut curves = Vec::new();
    for trend in trends {
        let mut points: Vec<CurvePoint> = if by_as_of {
            let rows = trend.dates.iter();
            rows.filter_map(|row| point_of(&row.point, Some(&row.when)))
                .collect()
        } else {
            let rows = trend.points.iter();
            rows.filter_map(|row| point_of(row, None)).collect()
        };
        if unit == AxisUnit::Ratio {
            mark_steps(&mut points, &trend.steps);
        }
        if !points.is_empty() {
            curves.push(Curve {
                engine: trend.engine.clone(),
                label: trend.label.clone(),
                points,
            });
        }
    }
    let is_dated = curves
        .iter()
        .flat_map(|curve| &curve.points)
        .any(|point| point.date.is_some());
    let across = match (by_as_of, is_dated) {
        (true, _) => "for the latest release on each date",
        (false, true) => "by release date",
        (false, false) => "by version",
    };
    Curves {
        unit,
        caption: format!("{what}, {across}."),
        curves,
    }
}

pub fn slowdown(outline: &Outline, trends: &[&TrendLine]) -> Curves {
    let coverages = || {
        trends
            .iter()
            .flat_map(|trend| trend.measured())
            .map(|point| point.coverage)
    };
    let fewest = coverages()
        .map(|coverage| coverage.benchmarks)
        .min()
        .unwrap_or_default();
    let most = coverages()
        .max_by_key(|coverage| coverage.benchmarks)
        .unwrap_or_default();
    let from = if fewest < most.benchmarks {
        format!("{fewest} to ")
    } else {
        String::new()
    };
    let what = format!(
        "Time over that of {} on {from}{} benchmarks",
        outline.reference,
        words::coverage(most)
    );
    curves(trends, AxisUnit::Ratio, &what, |point| {
        Some((Mark::of(point.figure)?, words::slowdown(point.figure)))
    })
}

fn best_build_point(outline: &Outline, best: &BestBuild) -> Option<CurvePoint> {
    let place = &best.place;
    let date = best.when.as_of?;
    let tip = format!(
        "{} {}\n{} on {} benchmarks\nAs of {date}\nBuilt for {}",
        words::line(&place.line),
        outline.version(place),
        words::slowdown(best.figure),
        words::coverage(best.coverage),
        place.line.feature_set
    );
    Some(CurvePoint {
        date: Some(date),
        version: place.version.clone(),
        mark: Mark::of(best.figure)?,
        stand_in: best.when.stand_in,
        step: None,
        tip,
    })
}

/// Each item of `by_engine` holds one engine's best builds, in order of date.
pub fn best_builds(outline: &Outline, by_engine: &[&[&BestBuild]]) -> Curves {
    let curve = |builds: &&[&BestBuild]| {
        let engine = words::line(&builds[0].place.line);
        let points = Vec::from_iter(
            builds
                .iter()
                .filter_map(|best| best_build_point(outline, best)),
        );
        (!points.is_empty()).then(|| Curve {
            label: engine.clone(),
            engine,
            points,
        })
    };
    let curves = by_engine.iter().filter_map(curve).collect();
    Curves {
        unit: AxisUnit::Ratio,
        caption: format!(
            "Time of the best build over that of {}, on each date.",
            outline.reference
        ),
        curves,
    }
}
