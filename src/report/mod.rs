//! From figures to text. Nothing here computes a figure.

pub mod comparison;
pub mod document;
pub mod explain;
pub mod finding;
pub mod measures;
pub mod page;
pub mod profile;
pub mod sections;
pub mod table;
pub mod text;
pub mod words;
