//! WebAssembly features, and the named sets that suites are built for.

use std::collections::BTreeSet;

use super::names::named_enum;

named_enum! {
    /// A proposal that a module may need and a runtime may lack.
    Feature, "feature" {
        MutableGlobal = "mutable_global",
        SignExtension = "sign_extension",
        NontrappingFptoint = "nontrapping_fptoint",
        MultiValue = "multi_value",
        BulkMemoryOpt = "bulk_memory_opt",
        BulkMemory = "bulk_memory",
        CallIndirectOverlong = "call_indirect_overlong",
        ReferenceTypes = "reference_types",
        ExtendedConst = "extended_const",
        Simd128 = "simd128",
        RelaxedSimd = "relaxed_simd",
        WideArithmetic = "wide_arithmetic",
        TailCall = "tail_call",
        MultiMemory = "multi_memory",
        Memory64 = "memory64",
        Threads = "threads",
        Exceptions = "exceptions",
        Gc = "gc",
    }
}

pub type Features = BTreeSet<Feature>;

named_enum! {
    /// What a program is built for, simplest first. `custom` labels prebuilt modules that need
    /// more than any other set allows.
    FeatureSet, "feature set" {
        Native = "native",
        Mvp = "mvp",
        Baseline = "baseline",
        Lime1 = "lime1",
        Simd = "lime1+simd128",
        Wide = "lime1+simd128+wide_arithmetic",
        Custom = "custom",
    }
}

impl FeatureSet {
    /// The sets that can be asked for.
    pub const BUILDABLE: [Self; 5] = [
        Self::Mvp,
        Self::Baseline,
        Self::Lime1,
        Self::Simd,
        Self::Wide,
    ];

    pub fn parse_buildable(text: &str) -> anyhow::Result<Self> {
        let found = text
            .parse()
            .ok()
            .filter(|set| Self::BUILDABLE.contains(set));
        found.ok_or_else(|| {
            super::names::unknown("feature set", text, Self::BUILDABLE.map(Self::name))
        })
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
            Self::Baseline | Self::Custom => true,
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
