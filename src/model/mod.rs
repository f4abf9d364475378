//! Plain values that every other part shares: ids, samples, versions, dates and features.
//! Nothing here reads, writes or prints.

pub mod date;
pub mod digest;
pub mod feature;
pub mod measure;
pub mod names;
pub mod pin;
pub mod platform;
pub mod record;
pub mod selection;
pub mod version;
