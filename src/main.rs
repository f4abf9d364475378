//! wasmdig measures the WebAssembly runtimes of any date side by side. Imports point one way:
//! `cli` → `workflows` → `stages` → `services` → `values`. See `docs/architecture.md`.

mod cli;
mod services;
mod stages;
mod values;
mod workflows;

use std::process::ExitCode;

use services::process::warden;

fn main() -> ExitCode {
    if std::env::args_os().next().is_some_and(|name| name == warden::NAME) {
        return warden::serve().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    cli::main()
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A standard normal variate, by Box and Muller's transform.
#[cfg(test)]
fn normal(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}
