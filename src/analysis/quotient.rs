//! One point's cost over another's, by the most direct route that their runs allow.

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use super::{
    basis::Basis,
    cell::{Names, Rounds, Time, has_time, paired},
    measurement::Measurement,
    point::{Point, weighted},
    stats::Estimate,
};

/// The most that the address of its code has been seen to move one benchmark, rounded up.
const PLACEMENT_RATIO: f64 = 1.2;

/// How a quotient was arrived at, the most direct first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// On each benchmark both points ran in one run, and were compared round by round.
    Together,
    /// It is the product of the quotients from version to version, each taken within one run.
    Chained,
    /// On some benchmark it is the quotient of two figures from different runs.
    Apart,
}

#[derive(Debug, Clone, Copy)]
pub struct Quotient {
    pub cost: Estimate,
    pub route: Route,
    /// What the control of one of its runs gave, if that was a clear change.
    pub failed_control: Option<f64>,
}

/// The points of one line that have a figure, through which any two of them can be chained.
#[derive(Debug)]
pub struct Chain {
    /// The benchmarks that the line's figures cover.
    pub basis: Basis,
    /// Oldest first.
    points: Vec<Rc<Point>>,
    /// For some benchmarks, each point over the one before it. Many chains share these links.
    links: RefCell<BTreeMap<Vec<String>, Vec<Option<Quotient>>>>,
}

impl Chain {
    pub fn of(line: &[Rc<Point>]) -> Self {
        let basis = Basis::of(line.iter().map(Rc::as_ref));
        let mut points = line.to_vec();
        points.retain(|point| !basis.names(point).is_empty());
        Self {
            basis,
            points,
            links: RefCell::default(),
        }
    }

    fn quotient(&self, over: &Point, under: &Point, names: &Names) -> Option<Quotient> {
        let index = |point| {
            self.points
                .iter()
                .position(|one| std::ptr::eq(&**one, point))
        };
        let (from, to) = (index(under)?, index(over)?);
        let link = |pair: &[Rc<Point>]| {
            let [under, over] = [0, 1].map(|end| Side::new(&pair[end], self, names));
            over.direct(&under)
                .filter(|link| link.route == Route::Together)
        };
        let mut known = self.links.borrow_mut();
        let key = names.iter().map(|name| (*name).to_owned()).collect();
        let all_links = || self.points.windows(2).map(link).collect();
        let links = &known.entry(key).or_insert_with(all_links)[from.min(to)..from.max(to)];
        let sign = if from < to { 1.0 } else { -1.0 };
        let terms = links.iter().map(|link| Some((sign, (*link)?.cost)));
        Some(Quotient {
            cost: Estimate::sum(&terms.collect::<Option<Vec<_>>>()?),
            route: Route::Chained,
            failed_control: links.iter().find_map(|link| (*link)?.failed_control),
        })
    }
}

/// A point on some benchmarks. It keeps its means, so that setting it against many others, as a
/// ranking does, goes through its benchmarks only once.
pub struct Side<'a> {
    point: &'a Point,
    chain: &'a Chain,
    names: &'a Names<'a>,
    cost: OnceCell<Option<Estimate>>,
    allowance: OnceCell<f64>,
    /// Its mean in each round, if one measurement is in force for all the benchmarks.
    rounds: OnceCell<Option<(&'a Measurement, Rounds)>>,
}

impl<'a> Side<'a> {
    pub fn new(point: &'a Point, chain: &'a Chain, names: &'a Names<'a>) -> Self {
        Self {
            point,
            chain,
            names,
            cost: OnceCell::new(),
            allowance: OnceCell::new(),
            rounds: OnceCell::new(),
        }
    }

    pub fn cost(&self) -> Option<Estimate> {
        *(self.cost).get_or_init(|| self.point.cost(self.names, Time::Steady))
    }

    fn rounds(&self) -> Option<&(&'a Measurement, Rounds)> {
        let find = || {
            let from = self.point.in_force(self.names.first()?)?;
            let cells = self.names.iter().map(|name| {
                let is_from_it = std::ptr::eq(self.point.in_force(name)?, from);
                is_from_it.then(|| &*from.cells[*name])
            });
            let cells: Vec<_> = cells.collect::<Option<_>>()?;
            Some((from, Rounds::mean(cells.into_iter())?))
        };
        self.rounds.get_or_init(find).as_ref()
    }

    /// Its measurements beside the other side's, for each run that has both, oldest first.
    fn shared_runs(&self, other: &Self) -> Vec<[&'a Measurement; 2]> {
        let mut shared = Vec::new();
        for own in &self.point.measurements {
            let mut theirs = other.point.measurements.iter();
            let theirs = theirs.find(|theirs| theirs.run.id == own.run.id);
            shared.extend(theirs.map(|theirs| [&**own, &**theirs]));
        }
        shared
    }

    /// Each benchmark is taken from a run that had both points, if there is one: the run whose
    /// figures they show, or else the latest.
    fn direct(&self, other: &Self) -> Option<Quotient> {
        let shared = self.shared_runs(other);
        if shared.is_empty() {
            return Some(Quotient {
                cost: self.cost()?.over(other.cost()?),
                route: Route::Apart,
                failed_control: None,
            });
        }
        // Two feature sets of one engine may share cells, whose rounding then cancels below.
        if let (Some((own, own_rounds)), Some((theirs, their_rounds))) =
            (self.rounds(), other.rounds())
            && own.run.id == theirs.run.id
            && own.id.0 != theirs.id.0
        {
            return Some(Quotient {
                cost: own_rounds.over(their_rounds)?,
                route: Route::Together,
                failed_control: own.failed_control,
            });
        }
        let mut by_run: BTreeMap<Option<usize>, Names> = BTreeMap::new();
        for name in self.names {
            let has_times = |run: &usize| shared[*run].iter().all(|one| has_time(&one.cells, name));
            let is_shown = |run: &usize| {
                let in_force = [self, other].map(|side| Some(side.point.in_force(name)?.run.id));
                in_force == [Some(shared[*run][0].run.id); 2]
            };
            let run = (0..shared.len()).filter(has_times).max_by_key(is_shown);
            by_run.entry(run).or_default().insert(name);
        }
        let part = |(run, names): (&Option<usize>, &Names)| {
            let cost = |side: &Self| side.point.cost(names, Time::Steady);
            let estimate = match run.map(|run| shared[run]) {
                Some([own, theirs]) => paired(&own.cells, &theirs.cells, names, Time::Steady)?,
                None => cost(self)?.over(cost(other)?),
            };
            Some((names.len(), estimate))
        };
        let is_apart = by_run.contains_key(&None);
        let mut runs = by_run.keys().flatten();
        Some(Quotient {
            cost: weighted(by_run.iter().map(part).collect::<Option<_>>()?)?,
            route: if is_apart {
                Route::Apart
            } else {
                Route::Together
            },
            failed_control: runs.find_map(|run| shared[*run][0].failed_control),
        })
    }

    /// Its cost over that of another point on the same benchmarks.
    pub fn over(&self, other: &Self) -> Option<Quotient> {
        let direct = self.direct(other)?;
        if direct.route == Route::Together || !std::ptr::eq(self.chain, other.chain) {
            return Some(direct);
        }
        let chained = self.chain.quotient(self.point, other.point, self.names);
        Some(chained.unwrap_or(direct))
    }

    /// How far placement alone may have moved the logarithm of its mean, if any benchmark was
    /// measured in one placement that nobody chose. Benchmarks that share a module move together.
    pub fn placement_allowance(&self) -> f64 {
        *self.allowance.get_or_init(|| {
            let mut unvaried: BTreeMap<Option<i64>, usize> = BTreeMap::new();
            for name in self.names {
                let from = self.point.in_force(name);
                if let Some(from) = from.filter(|from| from.run.placements.is_none()) {
                    *unvaried
                        .entry(from.modules.get(*name).copied())
                        .or_default() += 1;
                }
            }
            let measure = self.point.series().measure;
            let most = unvaried.into_values().max();
            let most = most.filter(|_| measure.is_speed() || measure.is_latency());
            PLACEMENT_RATIO.ln() * most.unwrap_or(0) as f64 / self.names.len() as f64
        })
    }

    /// Whether a run or a scale links the two sides. The machine's load alone may part absolute
    /// figures that nothing links.
    pub fn is_linked_to(&self, other: &Self, quotient: Quotient) -> bool {
        quotient.route != Route::Apart || self.point.is_on_scale_of(other.point)
    }
}
