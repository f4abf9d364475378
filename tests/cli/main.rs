//! Tests of the real binary, with loopback servers, stub runtimes and a fixed date.

mod answers;
mod backfill;
mod evidence;
mod formats;
mod history;
mod manual;
mod measuring;
mod output;
mod overviews;
mod report;
mod supply;
mod support;
