//! What a program needs of a runtime: its kind, its features, and the named sets of those.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use crate::model::names::Named;

/// A proposal that a module may need and a runtime may lack.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Feature {
    MutableGlobal,
    SignExtension,
    NontrappingFptoint,
    MultiValue,
    BulkMemoryOpt,
    BulkMemory,
    CallIndirectOverlong,
    ReferenceTypes,
    ExtendedConst,
    Simd128,
    RelaxedSimd,
    WideArithmetic,
    TailCall,
    MultiMemory,
    Memory64,
    Threads,
    Exceptions,
    Gc,
    CustomPageSizes,
}

pub type Features = BTreeSet<Feature>;

/// The kinds of program, each of which a runtime starts in its own way.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ModuleKind {
    /// A core module for WASI preview 1.
    #[default]
    Core,
    /// A component that exports `wasi:cli/run`.
    Command,
    /// A component that exports `wasi:http/incoming-handler`.
    Http,
    /// JavaScript, which loads any WebAssembly itself.
    Script,
}

pub type ModuleKinds = BTreeSet<ModuleKind>;

impl ModuleKind {
    pub fn is_component(self) -> bool {
        matches!(self, Self::Command | Self::Http)
    }

    /// What a message calls a program of this kind.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Core => "a core module",
            Self::Command => "a WASI 0.2 command component",
            Self::Http => "a wasi:http handler",
            Self::Script => "a script",
        }
    }
}

/// What a program is built for, simplest first. `custom` labels scripts, and prebuilt modules
/// that need more than any other set allows.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FeatureSet {
    Native,
    Mvp,
    Baseline,
    Lime1,
    #[serde(rename = "lime1+simd128")]
    #[strum(serialize = "lime1+simd128")]
    Simd,
    #[serde(rename = "lime1+simd128+wide_arithmetic")]
    #[strum(serialize = "lime1+simd128+wide_arithmetic")]
    Wide,
    /// The `baseline` build as a component, behind the preview 1 adapter. It also labels prebuilt
    /// components.
    Wasip2,
    Custom,
    /// The first of the builds of one module that `compare` is given.
    OldBuild,
    /// The second of them.
    NewBuild,
    ThirdBuild,
    FourthBuild,
    FifthBuild,
    SixthBuild,
    SeventhBuild,
    EighthBuild,
}

impl std::str::FromStr for FeatureSet {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        Self::named("feature set", text)
    }
}

impl FeatureSet {
    /// The sets that a compiler is asked for, and that `all` stands for.
    pub const BUILDABLE: [Self; 5] = [
        Self::Mvp,
        Self::Baseline,
        Self::Lime1,
        Self::Simd,
        Self::Wide,
    ];

    /// What the builds of one module have in place of feature sets, in the order given.
    pub const BUILDS: [Self; 8] = [
        Self::OldBuild,
        Self::NewBuild,
        Self::ThirdBuild,
        Self::FourthBuild,
        Self::FifthBuild,
        Self::SixthBuild,
        Self::SeventhBuild,
        Self::EighthBuild,
    ];

    pub fn parse_buildable(text: &str) -> anyhow::Result<Self> {
        let choices = || Self::BUILDABLE.into_iter().chain([Self::Wasip2]);
        let found = text
            .parse()
            .ok()
            .filter(|set| choices().any(|choice| choice == *set));
        found.ok_or_else(|| super::names::unknown("feature set", text, choices().map(Self::name)))
    }

    /// The set that the compiler builds for, on the way to this one.
    pub fn compiled_as(self) -> Self {
        if self == Self::Wasip2 {
            Self::Baseline
        } else {
            self
        }
    }

    pub fn allows(self, feature: Feature) -> bool {
        use Feature::*;
        match self {
            Self::Native | Self::Mvp => false,
            Self::Lime1 => matches!(
                feature,
                MutableGlobal
                    | SignExtension
                    | NontrappingFptoint
                    | MultiValue
                    | BulkMemoryOpt
                    | CallIndirectOverlong
                    | ExtendedConst
            ),
            Self::Simd => feature == Simd128 || Self::Lime1.allows(feature),
            Self::Wide => feature == WideArithmetic || Self::Simd.allows(feature),
            // Whatever the toolchain emits by default.
            _ => true,
        }
    }

    /// The simplest set that allows all of `needs`.
    pub fn covering(needs: &Features) -> Self {
        let fits = |set: &Self| needs.iter().all(|feature| set.allows(*feature));
        [Self::Mvp, Self::Lime1, Self::Simd, Self::Wide]
            .into_iter()
            .find(fits)
            .unwrap_or(Self::Custom)
    }
}

pub fn list(features: &Features) -> String {
    features
        .iter()
        .map(|feature| feature.name())
        .collect::<Vec<_>>()
        .join(", ")
}
