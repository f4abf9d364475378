//! Which values go on the charts over time, and what their tooltips say.

use std::collections::BTreeSet;

use super::{
    model::{Body, Curve, Curves, Mark, Panel, Point, Unit},
    outline::{Outline, TrendLine},
};
use crate::{
    analysis::figures::{AsOf, BestBuild, ByVersion},
    report::words,
};

/// A tooltip on a version, with `figure` as its second line.
pub fn describe(point: &ByVersion, when: Option<&AsOf>, figure: &str) -> String {
    let place = &point.place;
    let lines = [
        Some(format!("{} {}", words::line(&place.line), place.version)),
        point
            .figure
            .slowdown
            .map(|_| format!("{figure} on {} benchmarks", words::coverage(point.coverage))),
        point.message.as_deref().map(|message| {
            format!(
                "{}: {}",
                words::no_figure(point.status),
                words::brief(message)
            )
        }),
        when.and_then(|when| when.as_of)
            .map(|date| format!("As of {date}")),
        when.filter(|when| when.stand_in)
            .and_then(|when| when.wanted_version.as_ref())
            .map(|wanted| format!("Stands in for {wanted}")),
        point.released.map(|date| format!("Released {date}")),
        point.figure.slowdown.map(|_| {
            format!(
                "From {}, {} build, {}",
                place.source,
                place.line.feature_set,
                words::count(point.rounds as usize, "round")
            )
        }),
        point
            .missing_shards
            .as_ref()
            .map(|shards| format!("Missing shards: {shards}")),
        point.flags.clone(),
    ];
    Vec::from_iter(lines.into_iter().flatten()).join("\n")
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

/// `value` gives a version's mark and the words for it. Points stand at their as-of dates if all
/// have one, and else at their release dates.
pub fn curves(
    tracks: &[&TrendLine],
    unit: Unit,
    what: &str,
    value: impl Fn(&ByVersion) -> Option<(Mark, String)>,
) -> Curves {
    let by_as_of = tracks
        .iter()
        .all(|track| track.undated().all(|point| value(point).is_none()));
    let curve = |track: &&TrendLine| {
        let mut stepped = BTreeSet::new();
        let mut point = |point: &ByVersion, when: Option<&AsOf>| {
            let ((mark, figure), version) = (value(point)?, point.place.version.clone());
            let step = track.steps.iter().find(|step| {
                unit == Unit::Ratio
                    && step.to_version == version
                    && stepped.insert(&step.to_version)
            });
            let mut tip = describe(point, when, &figure);
            tip.extend(step.map(|step| {
                format!(
                    "\nA step from {}: {}",
                    step.from_version,
                    words::change(step.change)
                )
            }));
            let date = if by_as_of {
                when?.as_of
            } else {
                point.released
            };
            Some(Point {
                date,
                version,
                mark,
                stand_in: when.is_some_and(|when| when.stand_in),
                step: step.and_then(|step| step.change.ratio),
                tip,
            })
        };
        let points: Vec<Point> = if by_as_of {
            track
                .dates
                .iter()
                .filter_map(|row| point(&row.point, Some(&row.when)))
                .collect()
        } else {
            track
                .points
                .iter()
                .filter_map(|row| point(row, None))
                .collect()
        };
        (!points.is_empty()).then(|| Curve {
            engine: track.engine.clone(),
            label: track.label.clone(),
            points,
        })
    };
    let curves: Vec<Curve> = tracks.iter().filter_map(curve).collect();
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

pub fn slowdown(outline: &Outline, tracks: &[&TrendLine]) -> Curves {
    let coverages = || {
        tracks
            .iter()
            .flat_map(|track| track.measured())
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
    curves(tracks, Unit::Ratio, &what, |point| {
        Some((Mark::of(point.figure)?, words::slowdown(point.figure)))
    })
}

/// `builds` are by engine, and then by date.
pub fn best_builds(outline: &Outline, builds: &[&BestBuild]) -> Curves {
    let point = |best: &&BestBuild| {
        let (place, date) = (&best.place, best.when.as_of?);
        let figure = format!(
            "{} on {} benchmarks",
            words::slowdown(best.figure),
            words::coverage(best.coverage)
        );
        let tip = format!(
            "{} {}\n{figure}\nAs of {date}\nBuilt for {}",
            words::line(&place.line),
            outline.version(place),
            place.line.feature_set
        );
        Some(Point {
            date: Some(date),
            version: place.version.clone(),
            mark: Mark::of(best.figure)?,
            stand_in: best.when.stand_in,
            step: None,
            tip,
        })
    };
    let curve = |builds: &[&BestBuild]| {
        let (engine, points) = (
            words::line(&builds[0].place.line),
            Vec::from_iter(builds.iter().filter_map(point)),
        );
        (!points.is_empty()).then(|| Curve {
            label: engine.clone(),
            engine,
            points,
        })
    };
    let curves = builds
        .chunk_by(|a, b| words::line(&a.place.line) == words::line(&b.place.line))
        .filter_map(curve)
        .collect();
    Curves {
        unit: Unit::Ratio,
        caption: format!(
            "Time of the best build over that of {}, on each date.",
            outline.reference
        ),
        curves,
    }
}
