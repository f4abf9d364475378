//! From figures to text. Nothing here computes a figure.

pub mod page;
pub mod report;
pub mod summary;
pub mod table;
pub mod verdicts;
pub mod words;
