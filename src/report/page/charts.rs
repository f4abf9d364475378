//! The geometry of the charts. Positions across are percentages, so that a chart takes the width of
//! any screen while its text and marks keep their size.

use askama::Template;

use super::{
    EngineStyle, EngineStyles,
    scale::{LogScale, Tick, TimeScale},
};
use crate::report::{
    sections::model::{AxisUnit, Curve, CurvePoint, Curves, DotRow, Dots, Mark},
    words,
};

/// A chart over time shows the reference only if it is within this factor of a point, so that
/// the curves keep most of the height.
const REACH_FOR_ONE: f64 = 1.5;
const LABEL_HEIGHT: f64 = 16.0;
/// A generous guess at the width of a letter, in pixels.
const LETTER_WIDTH: f64 = 7.2;
/// A curve with more points than this gets smaller marks.
const MAX_LARGE_MARKS: usize = 24;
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
    pub key: String,
    pub curves: Vec<PlottedCurve<'a>>,
    across: Vec<Tick>,
    up: Vec<Tick>,
}

pub struct PlottedCurve<'a> {
    pub curve: &'a Curve,
    pub style: EngineStyle,
    pub label: String,
    label_y: f64,
    line: String,
    band: String,
    is_dense: bool,
    points: Vec<PlottedPoint<'a>>,
}

struct PlottedPoint<'a> {
    point: &'a CurvePoint,
    x: f64,
    y: f64,
    /// The ends of its interval.
    top: f64,
    bottom: f64,
    is_joined: bool,
    step_label: String,
}

impl PlottedPoint<'_> {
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

fn points(chart: &Curves) -> impl Iterator<Item = &CurvePoint> {
    chart.curves.iter().flat_map(|curve| &curve.points)
}

/// Says what the bands, rings and hollow marks of a chart mean, where there are any.
fn key(chart: &Curves) -> String {
    let mut key = "Lower is better; the scale is logarithmic.".to_owned();
    if points(chart).any(|point| point.mark.interval.is_some()) {
        key += " Bands are 95% intervals.";
    }
    if points(chart).any(|point| point.step.is_some()) {
        key += " Rings mark steps.";
    }
    if points(chart).any(|point| point.stand_in) {
        key += " Hollow marks are stand-ins.";
    }
    key
}

/// The scales and size of a chart over time, which say where each of its points goes.
struct Frame<'a> {
    height: f64,
    across: TimeScale<'a>,
    up: LogScale,
    labels_steps: bool,
}

impl<'a> Frame<'a> {
    fn new(chart: &'a Curves) -> Self {
        let usual_height: f64 = if chart.unit == AxisUnit::Ratio {
            340.0
        } else {
            220.0
        };
        let marks = points(chart).map(|point| point.mark);
        let dates = points(chart).map(|point| (point.date, point.version.as_str()));
        let steps = points(chart).filter(|point| point.step.is_some());
        Self {
            height: usual_height.max(LABEL_HEIGHT * chart.curves.len() as f64),
            across: TimeScale::over(dates),
            up: LogScale::over(marks, chart.unit, REACH_FOR_ONE),
            labels_steps: steps.count() <= MAX_STEP_LABELS,
        }
    }

    fn y(&self, value: f64) -> f64 {
        tenths(self.height * (1.0 - self.up.at(value)))
    }

    fn plot_point(&self, point: &'a CurvePoint) -> PlottedPoint<'a> {
        let (low, high) = point.mark.bounds();
        let step = point.step.filter(|_| self.labels_steps);
        PlottedPoint {
            point,
            x: percent(self.across.at(point.date, &point.version)),
            y: self.y(point.mark.value),
            top: self.y(high),
            bottom: self.y(low),
            // A line to a version with no date would claim an order in time that nothing shows.
            is_joined: point.date.is_some() || !self.across.has_dates(),
            step_label: step.map(words::percent).unwrap_or_default(),
        }
    }

    fn plot_curve(&self, curve: &'a Curve, style: EngineStyle) -> Option<PlottedCurve<'a>> {
        let mut plotted = Vec::from_iter(curve.points.iter().map(|point| self.plot_point(point)));
        plotted.sort_by(|a, b| a.x.total_cmp(&b.x));
        let joined = || plotted.iter().filter(|point| point.is_joined);
        let line = path(joined().map(|point| (point.x, point.y)));
        let upper_edge = joined().map(|point| (point.x, point.top));
        let lower_edge = joined().rev().map(|point| (point.x, point.bottom));
        let band = path(upper_edge.chain(lower_edge));
        if let [only] = &mut plotted[..] {
            only.is_joined = false;
        }
        let last = plotted.last()?;
        Some(PlottedCurve {
            curve,
            style,
            label: format!("{} {}", curve.label, self.up.label(last.point.mark.value)),
            label_y: last.y,
            line,
            band,
            is_dense: plotted.len() > MAX_LARGE_MARKS,
            points: plotted,
        })
    }
}

impl<'a> Plot<'a> {
    pub fn new(chart: &'a Curves, styles: &EngineStyles) -> Self {
        let frame = Frame::new(chart);
        let mut curves: Vec<PlottedCurve> = chart
            .curves
            .iter()
            .filter_map(|curve| frame.plot_curve(curve, styles.of(&curve.engine)))
            .collect();
        let mut label_heights = Vec::from_iter(curves.iter_mut().map(|curve| &mut curve.label_y));
        spread(&mut label_heights, frame.height);
        Self {
            height: frame.height,
            caption: &chart.caption,
            key: key(chart),
            curves,
            across: frame.across.ticks(),
            up: frame.up.ticks(),
        }
    }

    /// The room in pixels for the labels at the right.
    pub fn label_room(&self) -> f64 {
        let lengths = self.curves.iter().map(|curve| curve.label.chars().count());
        (lengths.max().unwrap_or(0) as f64 * LETTER_WIDTH + 30.0).round()
    }

    fn y(&self, tick: &Tick) -> f64 {
        tenths(self.height * (1.0 - tick.at))
    }
}

#[derive(Template)]
#[template(path = "dots.html")]
pub struct DotPlot<'a> {
    chart: &'a Dots,
    styles: &'a EngineStyles,
    scale: LogScale,
    ticks: Vec<Tick>,
}

impl<'a> DotPlot<'a> {
    pub fn new(chart: &'a Dots, styles: &'a EngineStyles) -> Self {
        let scale = LogScale::over(
            chart
                .rows
                .iter()
                .flat_map(|row| row.second.into_iter().chain([row.mark])),
            AxisUnit::Ratio,
            f64::INFINITY,
        );
        Self {
            chart,
            styles,
            ticks: scale.ticks(),
            scale,
        }
    }

    fn groups(&self) -> impl Iterator<Item = &[DotRow]> {
        self.chart.rows.chunk_by(|a, b| a.group == b.group)
    }

    /// A mark's position and the ends of its interval.
    fn place(&self, mark: &Mark) -> (f64, f64, f64) {
        let (low, high) = mark.bounds();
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
