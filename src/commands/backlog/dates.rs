//! Recording which version stood for each date that was asked for.

use crate::{
    model::{
        date::Date,
        feature::FeatureSet,
        record::{Dated, EngineIdentity},
    },
    runtime::resolve::RuntimeRequest,
};

/// A row for each of a request's dates on each feature set.
pub fn of_request(
    host: &str,
    request: &RuntimeRequest,
    engine: &EngineIdentity,
    feature_sets: &[FeatureSet],
) -> Vec<Dated> {
    let dated = |feature_set: FeatureSet, (as_of, wanted): &(Date, String)| Dated {
        host: host.to_owned(),
        engine: engine.id(),
        runtime: engine.runtime.clone(),
        mode: engine.mode.clone(),
        feature_set,
        as_of: *as_of,
        wanted_version: wanted.clone(),
    };
    feature_sets
        .iter()
        .flat_map(|set| request.dates.iter().map(|date| dated(*set, date)))
        .collect()
}

/// Whether `stored` has this row already. That a version still cannot be had is no reason to drop the
/// stand-in that is stored for it.
pub fn is_known(new: &Dated, engine: &EngineIdentity, stored: &[Dated]) -> bool {
    let is_lacking = engine.source == EngineIdentity::NO_SOURCE;
    let differs_only_in_engine = |old: &Dated| {
        Dated {
            engine: new.engine,
            ..old.clone()
        } == *new
    };
    stored
        .iter()
        .any(|old| old == new || (is_lacking && differs_only_in_engine(old)))
}
