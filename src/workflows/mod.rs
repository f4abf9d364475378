//! The order in which stages are called. What each step means is the stages' business.

pub mod bisect;
pub mod compare;
pub mod forecast;
pub mod lab;
pub mod pin;
pub mod provision;
pub mod records;
pub mod replay;
pub mod run;
mod session;
pub mod upkeep;
