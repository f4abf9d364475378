//! What may be said against a figure or a change. A caveat is a value until it is printed, and its
//! `Display` is the wording of the columns `flags` and `note`.

use std::fmt;

use crate::model::{date::Date, feature::FeatureSet, names::some_of};

/// Something doubtful about one benchmark's samples. Flags are listed in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Flag {
    #[strum(to_string = "flaky")]
    Flaky,
    #[strum(to_string = "flaky, with a wrong answer in some processes")]
    SometimesWrong,
    #[strum(to_string = "held back by the load generator as several copies")]
    CopiesBound,
    #[strum(to_string = "limited by the load generator")]
    GeneratorBound,
    #[strum(to_string = "near the floor of memory readings")]
    NearFloor,
    #[strum(to_string = "never steady")]
    NeverSteady,
    #[strum(to_string = "set against a reference that the load generator limited")]
    ReferenceBound,
    #[strum(to_string = "under half of native's time")]
    BeatsNative,
    #[strum(to_string = "without some requests, which failed")]
    FailedRequests,
    #[strum(to_string = "uneven")]
    Uneven,
    #[strum(to_string = "the last of several printed times")]
    LastPrinted,
    #[strum(to_string = "far slower in a wild round")]
    WildRound,
}

/// What a figure is shown beside.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Beside {
    #[strum(to_string = "the version beside it")]
    Neighbour,
    #[strum(to_string = "another feature set")]
    OtherBuild,
    #[strum(to_string = "another in this ranking")]
    Rival,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Caveat {
    /// A flag, with the benchmarks that have it. The list is empty on a single benchmark's figure.
    Flagged(Flag, Vec<String>),
    /// A caveat of the named side of a change.
    OfSide(String, Box<Caveat>),
    /// What a runtime's manifest says against its figures.
    Recipe(String),
    /// The suite's reason for keeping a benchmark out of every mean.
    Aside(String),
    /// The benchmarks that a mean lacks until they are measured again.
    Pending(Vec<String>),
    /// The shards that a mean lacks.
    Partial(Vec<String>),
    /// The ratio of a run's control to itself, which is a clear change.
    FailedControl(f64),
    /// The same, where it is too great for a change to have a verdict.
    ControlTooFarOff(f64),
    /// The factor by which a figure was scaled to its runtime's quietest run.
    Scaled(f64),
    EarlierRun(Beside),
    /// The last date that a ranked version stood for, which is before the ranking's.
    EarlierDate(Date),
    OtherBenchmarks,
    /// A rank by `time` among whole programs of which only some were compiled ahead.
    CompilingNotCounted,
    /// A rank among such programs that goes by `total`, beside a figure of `time`.
    RankedByTotal,
    MixedSources(Vec<String>),
    MixedMethods(Vec<String>),
    /// The sources of two builds of one runtime, which differ in more than their version.
    Sources([String; 2]),
    /// The same for the two sides of a comparison.
    SourcesOfSides([String; 2]),
    MeasuredApart,
    /// Nothing puts two absolute figures on one scale, so the machine's load alone may part them.
    NotLinked,
    /// A change between single placements, of a size that placement alone can cause.
    OnePlacement,
    /// Versions, each with the one that it stands in for.
    StandIns {
        pairs: Vec<[String; 2]>,
        /// Whether one release stands for both ends of a change, which would read as `same`.
        hide_change: bool,
    },
    NoNewRelease,
    /// A best build whose version lacks a feature set that is the best of another version.
    NotTriedOn(FeatureSet),
}

impl Caveat {
    /// The caveats as one column, which is null if there are none.
    pub fn column(caveats: &[Self]) -> Option<String> {
        let texts: Vec<String> = caveats.iter().map(Self::to_string).collect();
        (!texts.is_empty()).then(|| texts.join("; "))
    }

    /// The same caveat, no longer tied to one side of a change.
    pub fn without_side(&self) -> &Self {
        match self {
            Self::OfSide(_, caveat) => caveat,
            other => other,
        }
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flagged(flag, names) if names.is_empty() => write!(f, "{flag}"),
            Self::Flagged(flag, names) => write!(f, "{flag}: {}", some_of(names, 3)),
            Self::OfSide(side, caveat) => write!(f, "{side} is {caveat}"),
            Self::Recipe(text) => f.write_str(text),
            Self::CompilingNotCounted => {
                f.write_str("ranked without compiling ahead; the measure `total` is the fair one")
            }
            Self::RankedByTotal => {
                f.write_str("ranked by the measure `total`, as only some compile ahead")
            }
            Self::Partial(shards) => {
                write!(f, "partial, until shard {} is merged in", shards.join(", "))
            }
            Self::Aside(reason) => write!(f, "kept out of the mean: {reason}"),
            Self::Pending(names) => {
                write!(f, "incomplete until measured again: {}", some_of(names, 3))
            }
            Self::FailedControl(ratio) => write!(
                f,
                "the run's control differed from itself by {:+.1}%, so intervals may be too narrow",
                (ratio - 1.0) * 100.0
            ),
            Self::ControlTooFarOff(ratio) => write!(
                f,
                "no verdict, as the run's control differed from itself by {:+.1}%",
                (ratio - 1.0) * 100.0
            ),
            Self::Scaled(factor) => write!(
                f,
                "scaled down to its quietest run, as its own ran {factor:.2} times slower"
            ),
            Self::EarlierRun(beside) => write!(f, "from an earlier run than {beside}"),
            Self::EarlierDate(date) => write!(
                f,
                "the version of {date}, as its runtime has no figure for this date"
            ),
            Self::OtherBenchmarks => {
                f.write_str("its mean covers other benchmarks than another's in this ranking")
            }
            Self::MixedSources(all) => write!(f, "its line mixes sources: {}", all.join(", ")),
            Self::MixedMethods(all) => write!(f, "its line mixes methods: {}", all.join(", ")),
            Self::Sources([one, other]) => write!(f, "from {one} and {other}"),
            Self::SourcesOfSides([one, other]) => {
                write!(f, "the builds are from {one} and {other}")
            }
            Self::MeasuredApart => {
                f.write_str("measured in different runs, whose difference the interval leaves out")
            }
            Self::OnePlacement => f.write_str(
                "no verdict, as where the code lies can cause a change of this size; `compare` can tell",
            ),
            Self::NotLinked => {
                f.write_str("no verdict, as no version was measured in both their runs")
            }
            Self::StandIns { pairs, hide_change } => {
                let lead = if *hide_change { "no verdict, as " } else { "" };
                let each = pairs
                    .iter()
                    .map(|[version, wanted]| format!("{version} stands in for {wanted}"));
                write!(f, "{lead}{}", each.collect::<Vec<_>>().join(" and "))
            }
            Self::NoNewRelease => f.write_str("no new release"),
            Self::NotTriedOn(set) => write!(f, "not tried on {set}, which may be better"),
        }
    }
}
