//! The geometry of the charts. Positions across are percentages, so that a chart takes the width of
//! any screen while its text and marks keep their size.

use askama::Template;

use super::{
    Look, Looks,
    scale::{LogScale, Tick, TimeScale},
};
use crate::report::{
    sections::model::{Curve, Curves, DotRow, Dots, Mark, Point, Unit},
    words,
};

/// A chart over time shows the reference only if it is this near, lest the curves be squeezed.
const REACH_FOR_ONE: f64 = 1.5;
const LABEL_HEIGHT: f64 = 16.0;
/// A curve with more points than this gets smaller marks.
const DENSE: usize = 24;
/// With more steps than this, their sizes are left to the tooltips.
const MAX_STEP_LABELS: usize = 12;

fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

fn percent(share: f64) -> f64 {
    (share * 1e4).round() / 100.0
}

#[derive(Template)]
#[template(path = "curves.html")]
pub struct Plot<'a> {
    pub height: f64,
    pub caption: &'a str,
    /// What the bands, rings and hollow marks mean, where there are any.
    pub key: String,
    pub traces: Vec<Trace<'a>>,
    across: Vec<Tick>,
    up: Vec<Tick>,
}

pub struct Trace<'a> {
    pub curve: &'a Curve,
    pub look: Look,
    pub label: String,
    label_y: f64,
    line: String,
    band: String,
    is_dense: bool,
    spots: Vec<Spot<'a>>,
}

struct Spot<'a> {
    point: &'a Point,
    x: f64,
    y: f64,
    /// The top and bottom of its interval.
    span: (f64, f64),
    is_joined: bool,
    step_label: String,
}

impl Spot<'_> {
    /// A step's size is written on the side of the line that it moved to.
    fn step_label_offset(&self) -> f64 {
        if self.point.step.is_some_and(|ratio| ratio < 1.0) {
            24.0
        } else {
            -15.0
        }
    }
}

/// Moves heights apart as little as keeps labels from overlapping, and keeps them above `floor`.
fn spread(heights: &mut [&mut f64], floor: f64) {
    heights.sort_by(|a, b| a.total_cmp(b));
    let mut least = 0.0;
    for height in heights.iter_mut() {
        **height = height.max(least);
        least = **height + LABEL_HEIGHT;
    }
    let mut most = floor;
    for height in heights.iter_mut().rev() {
        **height = height.min(most);
        most = **height - LABEL_HEIGHT;
    }
}

fn path(corners: impl Iterator<Item = (f64, f64)>) -> String {
    Vec::from_iter(corners.map(|(x, y)| format!("{x},{y}"))).join(" ")
}

impl<'a> Plot<'a> {
    pub fn new(chart: &'a Curves, looks: &Looks) -> Self {
        let points = || chart.curves.iter().flat_map(|curve| &curve.points);
        let height = f64::max(
            if chart.unit == Unit::Ratio {
                340.0
            } else {
                220.0
            },
            LABEL_HEIGHT * chart.curves.len() as f64,
        );
        let up = LogScale::over(points().map(|point| point.mark), chart.unit, REACH_FOR_ONE);
        let across = TimeScale::over(points().map(|point| (point.date, point.version.as_str())));
        let steps = points().filter(|point| point.step.is_some()).count();
        let y = |value: f64| tenths(height * (1.0 - up.at(value)));
        let spot = |point: &'a Point| {
            let (low, high) = point
                .mark
                .interval
                .unwrap_or((point.mark.value, point.mark.value));
            Spot {
                point,
                x: percent(across.at(point.date, &point.version)),
                y: y(point.mark.value),
                span: (y(high), y(low)),
                // A line to a version with no date would claim an order in time that nothing shows.
                is_joined: point.date.is_some() || !across.has_dates(),
                step_label: point
                    .step
                    .filter(|_| steps <= MAX_STEP_LABELS)
                    .map(words::percent)
                    .unwrap_or_default(),
            }
        };
        let trace = |curve: &'a Curve| {
            let mut spots: Vec<Spot> = curve.points.iter().map(spot).collect();
            spots.sort_by(|a, b| a.x.total_cmp(&b.x));
            let joined = || spots.iter().filter(|spot| spot.is_joined);
            let line = path(joined().map(|spot| (spot.x, spot.y)));
            let band = path(
                joined()
                    .map(|spot| (spot.x, spot.span.0))
                    .chain(joined().rev().map(|spot| (spot.x, spot.span.1))),
            );
            if let [only] = &mut spots[..] {
                only.is_joined = false;
            }
            let last = spots.last()?;
            let label = format!("{} {}", curve.label, up.label(last.point.mark.value));
            Some(Trace {
                curve,
                look: looks.of(&curve.engine),
                label,
                label_y: last.y,
                line,
                band,
                is_dense: spots.len() > DENSE,
                spots,
            })
        };
        let mut traces: Vec<Trace> = chart.curves.iter().filter_map(trace).collect();
        spread(
            &mut Vec::from_iter(traces.iter_mut().map(|trace| &mut trace.label_y)),
            height,
        );
        let key = [
            (true, "Lower is better; the scale is logarithmic."),
            (
                points().any(|point| point.mark.interval.is_some()),
                "Bands are 95% intervals.",
            ),
            (steps > 0, "Rings mark steps."),
            (
                points().any(|point| point.stand_in),
                "Hollow marks are stand-ins.",
            ),
        ];
        let key = Vec::from_iter(
            key.into_iter()
                .filter(|(applies, _)| *applies)
                .map(|(_, text)| text),
        )
        .join(" ");
        Self {
            height,
            caption: &chart.caption,
            key,
            traces,
            across: across.ticks(),
            up: up.ticks(),
        }
    }

    /// The room in pixels for the labels at the right, by a generous guess at a letter's width.
    pub fn label_room(&self) -> f64 {
        (self
            .traces
            .iter()
            .map(|trace| trace.label.chars().count())
            .max()
            .unwrap_or(0) as f64
            * 7.2
            + 30.0)
            .round()
    }

    fn y(&self, tick: &Tick) -> f64 {
        tenths(self.height * (1.0 - tick.at))
    }
}

#[derive(Template)]
#[template(path = "dots.html")]
pub struct DotPlot<'a> {
    chart: &'a Dots,
    looks: &'a Looks,
    scale: LogScale,
    ticks: Vec<Tick>,
}

impl<'a> DotPlot<'a> {
    pub fn new(chart: &'a Dots, looks: &'a Looks) -> Self {
        let scale = LogScale::over(
            chart
                .rows
                .iter()
                .flat_map(|row| row.second.into_iter().chain([row.mark])),
            Unit::Ratio,
            f64::INFINITY,
        );
        Self {
            chart,
            looks,
            ticks: scale.ticks(),
            scale,
        }
    }

    fn groups(&self) -> impl Iterator<Item = &[DotRow]> {
        self.chart.rows.chunk_by(|a, b| a.group == b.group)
    }

    /// A mark's position and the ends of its interval.
    fn place(&self, mark: &Mark) -> (f64, f64, f64) {
        let (low, high) = mark.interval.unwrap_or((mark.value, mark.value));
        [mark.value, low, high]
            .map(|value| percent(self.scale.at(value)))
            .into()
    }

    /// Where a row's bar starts: at its other mark, or else at the ratio 1.
    fn start(&self, row: &DotRow) -> f64 {
        percent(self.scale.at(row.second.map_or(1.0, |mark| mark.value)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_keep_their_order_and_stay_inside() {
        let mut heights = [99.0, 10.0, 95.0, 12.0];
        spread(&mut Vec::from_iter(&mut heights), 100.0);
        assert_eq!(heights, [100.0, 10.0, 84.0, 26.0]);
    }
}
