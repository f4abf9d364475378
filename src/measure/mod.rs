//! Measuring: from a workload and its runtimes to stored samples.
//!
//! The [`planner`] gets every *cell* ready, which is one benchmark on one engine. A [`session`] measures
//! the plan in rounds. Each round makes one [`visit`] to every benchmark, in which its cells take
//! [`turns`] or run one after another. Each round has another [`placement`] of the code, and visits in
//! turns are made in several [`lanes`] at once.

mod answer;
pub mod context;
pub mod draft;
pub mod experiment;
mod lanes;
mod observation;
mod outcome;
mod outline;
mod patience;
mod phases;
mod placement;
pub mod plan;
pub mod planner;
mod polish;
pub mod pool;
mod printed;
pub mod profile;
mod protocol;
mod reference;
mod schedule;
mod server;
pub mod session;
mod shared;
#[cfg(test)]
mod simulations;
mod steady;
mod task;
mod tiering;
pub mod timings;
mod together;
mod turns;
mod visit;
mod working_copy;
