//! Measuring and storing: processes, figures, the database, and the commands built on them.

mod bad_luck;
mod bisect;
mod blame;
mod cache;
mod caveats;
mod compare;
mod database;
mod fault_injection;
mod figures;
mod history;
mod interruptions;
mod kills;
mod measures;
mod modules;
mod neighbours;
mod odd_output;
mod processes;
mod rig;
mod shards;
mod sql;
mod together;
mod turns;
mod typed;
mod unread;
