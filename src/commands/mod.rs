//! The order of steps in each command. What a step means belongs to the folder of its subject.

mod backlog;
pub mod bisect;
pub mod cache;
pub mod compare;
pub mod doctor;
pub mod dry_run;
pub mod exec;
pub mod executor;
pub mod explain;
pub mod gate;
pub mod measures;
pub mod merge;
pub mod pin;
pub mod profile;
pub mod publish;
pub mod recall;
pub mod run;
pub mod selection;
pub mod update;
pub mod variants;
