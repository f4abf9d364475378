//! A run's samples, gathered by configuration.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    cell::{CellResult, Cells, Names, Time, Values, drop_wild_rounds, paired, passed_by_all},
    figure::Ratio,
    stats::Estimate,
};
use crate::model::{
    feature::FeatureSet,
    record::{
        Caveat, Compilation, ConfigurationId, EngineIdentity, Failure, ModuleUse, Participant, Run,
        RunData, Sample, Series, Slot,
    },
};

/// How a measurement's absolute figures were scaled.
#[derive(Debug, Clone, Copy)]
pub struct Scale {
    /// The id of the run that they were scaled to. Nothing links figures that differ in this.
    pub to_run: i64,
    /// What they were divided by.
    pub factor: f64,
}

/// A configuration against itself in one run, whose change shows the noise.
#[derive(Debug, Clone)]
pub struct Control {
    pub configuration: String,
    /// Its cost in the second slot over that in the first.
    pub ratio: Ratio,
}

/// Whether a change can be told from what made its run's control differ from itself, if that did.
pub(super) fn outweighs(cost: Estimate, failed_control: Option<f64>) -> bool {
    failed_control.is_none_or(|control| cost.log.abs() > 2.0 * control.ln().abs())
}

/// Cells that serve as the reference of absolute figures, with one value on every benchmark.
pub(super) fn constant_cells(series: &Series, log: f64, slack: f64, run: &Run) -> Cells {
    let cell = Arc::new(CellResult::constant(log, slack, run));
    let names = series.benchmarks.iter();
    names.map(|name| (name.clone(), cell.clone())).collect()
}

/// A configuration in one run.
#[derive(Debug, Clone)]
pub struct Measurement {
    pub(super) series: Arc<Series>,
    pub run: Arc<Run>,
    pub engine: EngineIdentity,
    pub feature_set: FeatureSet,
    /// What kept the whole engine from running.
    pub failure: Option<Failure>,
    pub id: ConfigurationId,
    pub is_neighbour: bool,
    pub(super) cells: Cells,
    pub(super) control: Cells,
    pub(super) copies: Cells,
    pub(super) reference: Arc<Cells>,
    /// In a series with no reference, how its figures relate to those of other runs.
    pub(super) scale: Option<Scale>,
    /// What the run's control gave, if that was a clear change.
    pub(super) failed_control: Option<f64>,
    pub(super) modules: BTreeMap<String, i64>,
    pub(super) compilations: BTreeMap<String, Compilation>,
    pub(super) caveats: Vec<Caveat>,
}

impl Measurement {
    pub(super) fn reference_is_native(&self) -> bool {
        self.series.has_reference() && self.series.reference_point.is_none()
    }

    /// What the engine's recipe says against a figure over these benchmarks.
    pub(super) fn recipe_caveats(&self, names: &Names) -> BTreeSet<&str> {
        let applies = |caveat: &&Caveat| {
            caveat
                .benchmark
                .as_deref()
                .is_none_or(|name| names.contains(name))
        };
        self.caveats
            .iter()
            .filter(applies)
            .map(|caveat| caveat.text.as_str())
            .collect()
    }
}

/// A run, with its samples reduced to cells.
#[derive(Clone)]
pub struct RunResults {
    pub run: Arc<Run>,
    pub measurements: Vec<Arc<Measurement>>,
}

/// An engine, a slot, and a benchmark with its module, or none for the engine as a whole.
type CellKey<'a> = (i64, Slot, Option<(&'a str, i64)>);

/// The samples of the first `rounds` rounds, by cell.
fn by_cell(samples: &[Sample], rounds: u32) -> HashMap<CellKey<'_>, Vec<&Sample>> {
    let mut grouped: HashMap<_, Vec<_>> = HashMap::new();
    for sample in samples.iter().filter(|sample| sample.round <= rounds) {
        let benchmark = sample.benchmark.as_deref().zip(sample.module);
        grouped
            .entry((sample.engine, sample.slot, benchmark))
            .or_default()
            .push(sample);
    }
    grouped
}

/// Up to this many rounds often agree by chance, which would make an interval far too narrow.
const FEW_ROUNDS: u32 = 3;

/// Gives every cell the noise that the control showed on its benchmark.
fn share_noise(cells: &mut HashMap<CellKey, CellResult>) {
    let mut noise = HashMap::new();
    for (&(engine, slot, benchmark), control) in cells.iter() {
        if let (Slot::Control, Some((name, _))) = (slot, benchmark) {
            let main = cells.get(&(engine, Slot::Main, benchmark));
            noise.extend(main.and_then(|main| Some((name, control.log_ratios(main)?))));
        }
    }
    for ((_, _, benchmark), cell) in cells {
        if let Some(noise) = benchmark.and_then(|(name, _)| noise.get(name)) {
            cell.set_noise(noise);
        }
    }
}

/// A run's data, arranged for looking up.
struct Index<'a> {
    data: &'a RunData,
    run: Arc<Run>,
    cells: HashMap<CellKey<'a>, Arc<CellResult>>,
    compilations: HashMap<(i64, i64), &'a Compilation>,
}

impl<'a> Index<'a> {
    fn new(data: &'a RunData, series: &Series) -> Self {
        let retried = by_cell(&data.retried, data.run.rounds);
        let result = |(key, samples): (CellKey<'a>, Vec<&Sample>)| {
            // A control is the same program, so its failures tell of the main cell too.
            let (engine, slot, benchmark) = key;
            let of_control = (slot == Slot::Main).then_some((engine, Slot::Control, benchmark));
            let keys = [key].into_iter().chain(of_control);
            let retried = keys.filter_map(|key| retried.get(&key)).flatten();
            let retried: Vec<&Sample> = retried.copied().collect();
            let cell = CellResult::of(&samples, &retried, &data.run, series.measure)?;
            Some((key, cell))
        };
        let cells = by_cell(&data.samples, data.run.rounds).into_iter();
        let mut cells: HashMap<_, _> = cells.filter_map(result).collect();
        let mut by_benchmark: HashMap<_, Vec<_>> = HashMap::new();
        for ((_, slot, benchmark), cell) in &mut cells {
            let key = (*slot == Slot::Copies, benchmark.map(|(name, _)| name));
            by_benchmark.entry(key).or_default().push(cell);
        }
        by_benchmark.into_values().for_each(drop_wild_rounds);
        if data.run.rounds <= FEW_ROUNDS {
            share_noise(&mut cells);
        }
        Self {
            data,
            run: Arc::new(data.run.clone()),
            cells: cells
                .into_iter()
                .map(|(key, cell)| (key, Arc::new(cell)))
                .collect(),
            compilations: data
                .compilations
                .iter()
                .map(|one| ((one.engine, one.module), one))
                .collect(),
        }
    }

    fn modules(&self, feature_set: FeatureSet) -> impl Iterator<Item = &'a ModuleUse> {
        self.data
            .modules
            .iter()
            .filter(move |used| used.feature_set == feature_set)
    }

    fn cells(&self, (engine, feature_set): ConfigurationId, slot: Slot) -> Cells {
        let cell = |used: &ModuleUse| {
            let key = (engine, slot, Some((used.benchmark.as_str(), used.module)));
            Some((used.benchmark.clone(), self.cells.get(&key)?.clone()))
        };
        self.modules(feature_set).filter_map(cell).collect()
    }

    fn measurement(
        &self,
        participant: &Participant,
        series: &Arc<Series>,
        reference: &Arc<Cells>,
    ) -> Measurement {
        let id @ (engine, feature_set) = participant.id();
        let compilation = |used: &ModuleUse| {
            let compilation = *self.compilations.get(&(engine, used.module))?;
            Some((used.benchmark.clone(), compilation.clone()))
        };
        let mut cells = self.cells(id, Slot::Main);
        for (name, cell) in &mut cells {
            let wrong = reference
                .get(name)
                .and_then(|reference| cell.with_wrong_result(reference));
            *cell = wrong.map_or(cell.clone(), Arc::new);
        }
        let whole_engine = self.cells.get(&(engine, Slot::Main, None));
        Measurement {
            run: self.run.clone(),
            engine: participant.engine.clone(),
            feature_set,
            failure: whole_engine.and_then(|cell| cell.failure().cloned()),
            id,
            is_neighbour: participant.is_neighbour,
            cells,
            control: self.cells(id, Slot::Control),
            copies: self.cells(id, Slot::Copies),
            reference: reference.clone(),
            series: series.clone(),
            scale: None,
            failed_control: None,
            modules: self
                .modules(feature_set)
                .map(|used| (used.benchmark.clone(), used.module))
                .collect(),
            compilations: self.modules(feature_set).filter_map(compilation).collect(),
            caveats: self
                .data
                .caveats
                .iter()
                .filter(|one| one.engine == engine)
                .filter(|one| {
                    one.module.is_none_or(|module| {
                        self.modules(feature_set).any(|used| used.module == module)
                    })
                })
                .cloned()
                .collect(),
        }
    }
}

/// The configuration that ran in two slots, and its time in the second over that in the first.
fn control_of<'m>(
    measurements: impl DoubleEndedIterator<Item = &'m Measurement>,
    series: &Series,
) -> Option<(&'m Measurement, Ratio)> {
    let twice = measurements.rev().max_by_key(|one| one.control.len())?;
    let names = passed_by_all(&[&twice.control, &twice.cells], series.counted());
    let ratio = paired(&twice.control, &twice.cells, &names, Time::Steady)?;
    Some((twice, Ratio::of(Some(ratio))))
}

/// The rounds that every cell of a finished run has. That is more than the run's own count if it
/// was killed, and then finished by a command that asked for fewer.
fn whole_rounds(data: &RunData) -> u32 {
    let asked = data.run.rounds;
    if data.samples.iter().all(|sample| sample.round <= asked) {
        return asked;
    }
    let cells = by_cell(&data.samples, u32::MAX).into_values();
    // A cell that fails is run no further, and one with fewer rounds than the run has been left.
    let timed = cells.filter(|samples| samples.iter().all(|sample| sample.outcome.is_ok()));
    let counts = timed.map(|samples| samples.len() as u32);
    counts
        .filter(|count| *count >= asked)
        .min()
        .unwrap_or(asked)
}

impl RunResults {
    /// Looks at every round that a finished run completed.
    pub fn of_finished(series: &Series, mut data: RunData) -> Self {
        data.run.rounds = whole_rounds(&data);
        Self::new(series, data)
    }

    /// Runs that share no engine, as merged ones may, were never checked against each other. So a
    /// later one is held to the first answer of the earlier ones.
    pub(super) fn hold_to_one_answer(runs: &mut [Self]) {
        let (mut answers, mut engines) = (Cells::new(), BTreeSet::new());
        for Self { measurements, .. } in runs {
            if !measurements.iter().any(|one| engines.contains(&one.id.0)) {
                for measurement in &mut *measurements {
                    for (name, right) in &answers {
                        let own = measurement.cells.get(name);
                        if let Some(wrong) = own.and_then(|own| own.with_wrong_result(right)) {
                            let cells = &mut Arc::make_mut(measurement).cells;
                            cells.insert(name.clone(), Arc::new(wrong));
                        }
                    }
                }
            }
            for measurement in measurements {
                for (name, cell) in &measurement.cells {
                    if cell.values().and_then(Values::settled_output).is_some() {
                        engines.insert(measurement.id.0);
                        if !answers.contains_key(name) {
                            answers.insert(name.clone(), cell.clone());
                        }
                    }
                }
            }
        }
    }

    /// Looks at the first `data.run.rounds` rounds only.
    pub fn new(series: &Series, data: RunData) -> Self {
        let index = Index::new(&data, series);
        let reference = Arc::new(if series.has_reference() {
            index.cells(series.reference_id(), Slot::Main)
        } else {
            constant_cells(series, 0.0, 0.0, &data.run)
        });
        let shared_series = Arc::new(series.clone());
        let participants = data.participants.iter();
        let all: Vec<Measurement> = participants
            .map(|one| index.measurement(one, &shared_series, &reference))
            .collect();
        let control = control_of(all.iter(), series).map(|(_, ratio)| ratio);
        let failed_control = control
            .filter(Ratio::is_clear)
            .and_then(|ratio| ratio.in_terms_of(series.measure).ratio);
        let measurements = all
            .into_iter()
            .filter(|one| one.failure.is_some() || !one.cells.is_empty())
            .map(|one| {
                Arc::new(Measurement {
                    failed_control,
                    ..one
                })
            });
        Self {
            run: index.run,
            measurements: measurements.collect(),
        }
    }

    pub(super) fn measurement(&self, id: ConfigurationId) -> Option<&Measurement> {
        self.measurements
            .iter()
            .map(Arc::as_ref)
            .find(|one| one.id == id)
    }

    /// The configuration that ran in two slots, against itself.
    pub fn control(&self, series: &Series) -> Option<Control> {
        let (twice, ratio) = control_of(self.measurements.iter().map(Arc::as_ref), series)?;
        Some(Control {
            configuration: twice.engine.label(),
            ratio,
        })
    }

    /// Each configuration against the reference, on the benchmarks that both completed.
    pub fn slowdowns(&self, series: &Series) -> Vec<Estimate> {
        let slowdown = |one: &Arc<Measurement>| {
            let names = passed_by_all(&[&one.cells, &one.reference], series.counted());
            paired(&one.cells, &one.reference, &names, Time::Steady)
        };
        self.measurements.iter().filter_map(slowdown).collect()
    }
}
