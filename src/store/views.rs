//! A tree of results as the rows of the views. Field names are column names, and so part of the
//! public interface. A view takes from a row those fields that it has columns for.

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::{
    analysis::{
        Amount, BenchmarkResult, BestBuild, Caveat, ChangeKind, Coverage, Figure, Line, LineChange,
        LineId, Ratio, Results, RunSummary, VersionResult, comparison::Comparison,
    },
    model::{
        measure::Measure,
        names::Named,
        record::{Kind, Run, Series},
    },
};

/// Every view that is filled from results. Its table has its name after `sum_`.
pub(super) const VIEWS: [&str; 18] = [
    "measures",
    "measure_trend",
    "measures_by_benchmark",
    "changes",
    "comparisons",
    "by_version",
    "trend",
    "year_over_year",
    "best_builds",
    "by_feature_set",
    "ranking",
    "steps",
    "by_benchmark",
    "failures",
    "metrics",
    "advice",
    "scaling",
    "controls",
];

pub type Fields = Map<String, Value>;

/// Takes a row, after the fields that it shares with others, for the named view.
pub(super) type Sink<'a> = dyn FnMut(&'static str, &[&Fields]) -> Result<()> + 'a;

/// The fields of some objects as one row. A later field displaces an earlier one of its name.
pub fn row<const N: usize>(parts: [Value; N]) -> Fields {
    let mut fields = Fields::new();
    for part in parts {
        if let Value::Object(more) = part {
            fields.extend(more);
        }
    }
    fields
}

fn list(items: &[impl ToString]) -> Option<String> {
    let texts: Vec<String> = items.iter().map(ToString::to_string).collect();
    (!texts.is_empty()).then(|| texts.join(", "))
}

fn amount_fields(measure: Measure, amount: Option<Amount>) -> Value {
    let value = amount.map(|amount| amount.value);
    json!({
        "measure": measure,
        "value": value,
        "unit": if measure.is_time() { "slowdown" } else { measure.unit() },
        "slowdown": value.filter(|_| measure.is_time()),
        "low": amount.and_then(Amount::low),
        "high": amount.and_then(Amount::high),
    })
}

fn figure_fields(measure: Measure, figure: &Figure) -> Value {
    let flags = json!({ "flags": Caveat::column(&figure.caveats) });
    let amount = amount_fields(measure, figure.amount);
    row([amount, json!(figure.coverage), flags]).into()
}

/// A change that shares its row with a figure, whose `low` and `high` those columns are.
fn ratio_fields(from_version: Option<&String>, ratio: Ratio) -> Value {
    json!({
        "from_version": from_version,
        "ratio": ratio.ratio,
        "ratio_low": ratio.low,
        "ratio_high": ratio.high,
        "verdict": ratio.verdict,
    })
}

/// The fields that every row of a series on a host has.
pub fn series_fields(results: &Results) -> Fields {
    let Series {
        suite,
        reference,
        measure,
        ..
    } = &results.series;
    row([json!({
        "host": results.host,
        "series": results.series.id(),
        "suite": suite,
        "reference": reference,
        "measure": measure,
    })])
}

fn line_fields(line: &LineId) -> Value {
    json!({ "runtime": line.runtime, "mode": line.mode, "feature_set": line.feature_set })
}

fn key_fields(VersionResult { key, .. }: &VersionResult) -> Fields {
    let own = json!({ "version": key.version, "source": key.source });
    row([line_fields(&key.line), own])
}

/// A version's fields in `measures`, and for `time` those in `by_version` too.
pub fn version_fields(measure: Measure, version: &VersionResult) -> Fields {
    let VersionResult { extras, origin, .. } = version;
    let of_any_measure = json!({
        "released": version.released,
        "position": version.position,
        "idle": extras.idle_bytes,
        "status": version.status,
        "message": version.message,
        "left_out": list(&version.figure.left_out),
        "same_as": version.same_as,
        "missing_shards": list(&origin.missing_shards),
        "run_id": origin.run_id,
        "scaled_by": origin.scaled_by,
    });
    let of_time = json!({
        "cold_slowdown": extras.cold.map(|cold| cold.value),
        "cold_low": extras.cold.and_then(Amount::low),
        "cold_high": extras.cold.and_then(Amount::high),
        "compile_ns": extras.compile_ns,
        "size_bytes": extras.size_bytes,
        "max_rss_kib": extras.max_rss_kib,
        "rounds": origin.rounds,
        "hosts": origin.hosts,
        "method": origin.method,
    });
    let (from_version, ratio) = version.over_previous.clone().unzip();
    row([
        key_fields(version).into(),
        figure_fields(measure, &version.figure),
        ratio_fields(from_version.as_ref(), ratio.unwrap_or_default()),
        of_any_measure,
        json!(measure.is_time().then_some(of_time)),
    ])
}

fn benchmark_fields(measure: Measure, name: &str, result: &BenchmarkResult) -> Fields {
    let own = json!({
        "benchmark": name,
        "status": result.status,
        "ns_per_op": result.ns_per_op,
        "cold_ns": result.cold_ns,
        "max_rss_kib": result.max_rss_kib,
        "flags": Caveat::column(&result.caveats),
    });
    row([amount_fields(measure, result.amount), own])
}

fn change_fields(line_change: &LineChange) -> Fields {
    let LineChange {
        to, dates, change, ..
    } = line_change;
    let yearly = line_change.yearly();
    let own = json!({
        "kind": line_change.kind,
        "from_version": line_change.from.version,
        "to_version": to.version,
        "from_date": dates[0],
        "to_date": dates[1],
        "yearly_ratio": yearly.ratio,
        "yearly_low": yearly.low,
        "yearly_high": yearly.high,
        "note": Caveat::column(&change.caveats),
    });
    let line = line_fields(&to.line);
    row([line, json!(change.ratio()), json!(change.coverage), own])
}

fn best_build_fields(best: &BestBuild) -> Fields {
    let gain = best.gain.as_ref();
    let ratio = gain.map(|gain| gain.change.ratio()).unwrap_or_default();
    let own = json!({
        "from_feature_set": gain.map(|gain| gain.from.key.line.feature_set),
        "runtime_ratio": gain.and_then(|gain| gain.by_runtime),
        "feature_ratio": gain.and_then(|gain| gain.by_feature),
        "note": gain.and_then(|gain| Caveat::column(&gain.change.caveats)),
    });
    row([
        key_fields(best.version).into(),
        json!(best.when),
        figure_fields(Measure::Time, &best.figure),
        ratio_fields(gain.map(|gain| &gain.from.key.version), ratio),
        own,
    ])
}

/// The rows of `comparisons` for one run.
pub fn comparison_rows(series: &Series, summary: &RunSummary) -> Vec<Fields> {
    let rows = |comparison| rows_of_pair(series, &summary.run, comparison);
    summary.comparisons.iter().flat_map(rows).collect()
}

/// The overall row, and then one for each benchmark.
fn rows_of_pair(series: &Series, run: &Run, comparison: &Comparison) -> Vec<Fields> {
    let measure = series.measure;
    let [(_, a_set), (_, b_set)] = &comparison.sides;
    let [a, b] = &comparison.labels();
    let fields =
        |benchmark: Option<&String>, ratio, costs: [Option<f64>; 2], caveats: &[Caveat]| {
            let [a_value, b_value] = costs.map(|cost| Some(measure.value_of(cost?)));
            let coverage = benchmark.is_none().then_some(comparison.coverage);
            let head = json!({
                "host": run.host, "series": run.series, "suite": series.suite, "run_id": run.run_id,
                "started_at": run.started_at, "kind": series.kind, "purpose": run.purpose,
                "measure": measure, "a": a, "b": b,
                "a_feature_set": a_set, "b_feature_set": b_set, "benchmark": benchmark,
            });
            let tail = json!({
                "a_value": a_value, "b_value": b_value, "unit": measure.unit(),
                "benchmarks": coverage.map(|coverage| coverage.benchmarks),
                "benchmarks_total": coverage.map(|coverage| coverage.benchmarks_total),
                "note": Caveat::column(caveats),
            });
            row([head, json!(ratio), tail])
        };
    let overall = fields(None, comparison.change(), [None; 2], &comparison.caveats);
    let each = comparison.details.iter().map(|detail| {
        let ratio = detail.change.in_terms_of(measure);
        fields(Some(&detail.benchmark), ratio, detail.ns, &detail.caveats)
    });
    [overall].into_iter().chain(each).collect()
}

struct Writer<'a, 's> {
    results: &'a Results,
    series_fields: Fields,
    sink: &'a mut Sink<'s>,
}

impl Writer<'_, '_> {
    fn put(&mut self, view: &'static str, [shared, own]: [&Fields; 2]) -> Result<()> {
        (self.sink)(view, &[&self.series_fields, shared, own])
    }

    /// Puts a row into the view for every measure, and for `time` into its view of slowdowns too.
    fn put_twice(&mut self, [all, of_time]: [&'static str; 2], parts: [&Fields; 2]) -> Result<()> {
        if self.results.series.measure.is_time() {
            self.put(of_time, parts)?;
        }
        self.put(all, parts)
    }

    fn failures(&mut self, version: &VersionResult) -> Result<()> {
        for record in &version.failures {
            let own = json!({
                "benchmark": record.benchmark, "flaky": record.is_flaky, "run_id": record.run_id,
            });
            let fields = row([own, json!(record.failure)]);
            self.put("failures", [&key_fields(version), &fields])?;
        }
        Ok(())
    }

    fn benchmarks(&mut self, version: &VersionResult) -> Result<()> {
        let Series {
            measure, copies, ..
        } = self.results.series;
        let key = key_fields(version);
        for (name, result) in &version.benchmarks {
            let fields = benchmark_fields(measure, name, result);
            self.put_twice(["measures_by_benchmark", "by_benchmark"], [&key, &fields])?;
            for (metric, value) in result.metrics.iter().filter(|_| measure.is_speed()) {
                let fields = json!({ "benchmark": name, "metric": metric, "value": value });
                self.put("metrics", [&key, &row([fields])])?;
            }
            if let Some(scaling) = &result.scaling {
                let own = json!({
                    "benchmark": name, "copies": copies,
                    "ops_per_s": scaling.ops_per_s, "scaling": scaling.ratio.ratio,
                });
                self.put("scaling", [&key, &row([own, json!(scaling.ratio)])])?;
            }
        }
        for advice in version.advice.iter().filter(|_| measure.is_speed()) {
            let own = json!({
                "advice": advice.pair.name,
                "before_ns": advice.before_ns, "after_ns": advice.after_ns,
            });
            self.put("advice", [&key, &row([own, json!(advice.ratio)])])?;
        }
        Ok(())
    }

    fn line(&mut self, line: &Line) -> Result<()> {
        let measure = self.results.series.measure;
        for version in &line.versions {
            let fields = version_fields(measure, version);
            self.put_twice(["measures", "by_version"], [&fields, &Fields::new()])?;
        }
        for (version, when) in line.calendar().into_values() {
            let parts = [&version_fields(measure, version), &row([json!(when)])];
            self.put_twice(["measure_trend", "trend"], parts)?;
        }
        use ChangeKind::{Span, Step, Version, Year};
        for kind in [Span, Version, Year, Step] {
            for change in line.changes(kind) {
                self.put("changes", [&change_fields(change), &Fields::new()])?;
            }
        }
        Ok(())
    }

    /// A year whose two versions share no benchmark has a row too, with no ratio.
    fn years_and_steps(&mut self, line: &Line) -> Result<()> {
        for [(from, then), (to, now)] in line.years() {
            let mut years = line.changes(ChangeKind::Year);
            let coverage = Coverage::of(0, to.figure.coverage.benchmarks_total);
            let change = match years.find(|year| year.dates[1] == now.as_of) {
                Some(year) => change_fields(year),
                None => row([
                    json!(Ratio::default()),
                    json!(coverage),
                    json!({ "note": null }),
                ]),
            };
            let ends = json!({
                "year": now.year, "from_as_of": then.as_of, "as_of": now.as_of,
                "from_version": from.key.version, "to_version": to.key.version,
            });
            self.put(
                "year_over_year",
                [&change, &row([line_fields(&line.id), ends])],
            )?;
        }
        for step in line.changes(ChangeKind::Step) {
            let released = self.results.version(&step.to).and_then(|to| to.released);
            self.put(
                "steps",
                [
                    &change_fields(step),
                    &row([json!({ "released": released })]),
                ],
            )?;
        }
        Ok(())
    }

    fn builds(&mut self) -> Result<()> {
        for family in self.results.families() {
            for builds in &family.versions {
                for build in builds {
                    let (figure, status) = family.figure(build, builds);
                    let fields = [
                        figure_fields(Measure::Time, &figure),
                        json!({ "status": status }),
                    ];
                    self.put("by_feature_set", [&key_fields(build), &row(fields)])?;
                }
            }
            for best in family.best_builds() {
                self.put("best_builds", [&best_build_fields(&best), &Fields::new()])?;
            }
        }
        Ok(())
    }

    fn rankings(&mut self) -> Result<()> {
        for place in self.results.places() {
            let build = place.feature_set.map_or("best", Named::name);
            let fields = row([
                json!(place.when),
                figure_fields(Measure::Time, &place.figure),
                json!({ "build": build, "rank": place.rank }),
            ]);
            self.put("ranking", [&key_fields(place.version), &fields])?;
        }
        Ok(())
    }

    fn run(&mut self, summary: &RunSummary) -> Result<()> {
        if let Some(control) = &summary.control {
            let own =
                json!({ "run_id": summary.run.run_id, "configuration": control.configuration });
            self.put(
                "controls",
                [&row([own, json!(control.ratio)]), &Fields::new()],
            )?;
        }
        for fields in comparison_rows(&self.results.series, summary) {
            self.put("comparisons", [&fields, &Fields::new()])?;
        }
        Ok(())
    }
}

/// Gives `sink` every row of every view.
pub(super) fn write(results: &Results, sink: &mut Sink) -> Result<()> {
    let series = &results.series;
    let mut writer = Writer {
        results,
        series_fields: series_fields(results),
        sink,
    };
    results.runs.iter().try_for_each(|run| writer.run(run))?;
    let mut versions = results.lines.iter().flat_map(|line| &line.versions);
    versions.clone().try_for_each(|one| writer.failures(one))?;
    if series.kind != Kind::Run {
        return Ok(());
    }
    versions.try_for_each(|version| writer.benchmarks(version))?;
    let mut lines = results
        .lines
        .iter()
        .filter(|line| results.has_figures(line));
    lines.clone().try_for_each(|line| writer.line(line))?;
    if series.measure.is_time() {
        lines.try_for_each(|line| writer.years_and_steps(line))?;
        writer.builds()?;
        writer.rankings()?;
    }
    Ok(())
}
