//! Plain values and arithmetic. Nothing here reads, writes or prints.

pub mod date;
pub mod digest;
pub mod feature;
pub mod figures;
pub mod names;
pub mod parallel;
pub mod pin;
pub mod platform;
pub mod progress;
pub mod record;
pub mod search;
pub mod selection;
pub mod stats;
pub mod steady;
pub mod steps;
pub mod version;
