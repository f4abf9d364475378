//! Measuring and storing: processes, figures, the database, and the commands built on them.

mod bisect;
mod cache;
mod compare;
mod database;
mod figures;
mod history;
mod interruptions;
mod kills;
mod modules;
mod odd_output;
mod processes;
mod rig;
mod shards;
mod sql;
mod typed;
mod unread;
