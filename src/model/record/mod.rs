//! What is stored: the identities that a result belongs to, runs, and samples.

mod identity;
mod run;
mod sample;
mod status;

pub use self::{identity::*, run::*, sample::*, status::*};
