//! From figures to text. Nothing here computes a figure.

pub mod answer;
pub mod builds;
pub mod comparison;
pub mod finding;
pub mod measures;
pub mod page;
pub mod profile;
pub mod run;
pub mod sections;
pub mod table;
pub mod words;
