//! Tests of the real binary, with loopback servers, stub runtimes and a fixed date. A test that
//! covers a kind of fault in `docs/faults.md` has its number in its name.

mod backfill;
mod formats;
mod manual;
mod measuring;
mod output;
mod report;
mod supply;
mod support;
