//! The gate of `compare`: whether a comparison lets the command succeed.

use anyhow::{Result, bail, ensure};

use super::{Gate, app::App, usage};
use crate::{
    analysis::{comparison::Comparison, figures::Change},
    measure::context::Settings,
    model::{measure::Quantity, names::some_of, selection::parse_percent},
    report::{measures, words},
    sys::progress::Progress,
};

#[derive(clap::Args)]
pub struct GateArgs {
    /// Exit with status 3 if B is worse beyond doubt and by this much in any measure, or fails a benchmark that A runs
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_if_slower: Option<f64>,
    /// Also exit with status 3 if a change past that limit cannot be ruled out
    #[arg(long, requires = "fail_if_slower")]
    strict: bool,
}

impl GateArgs {
    pub fn check(&self, settings: &Settings) -> Result<()> {
        ensure!(
            self.fail_if_slower.is_none() || settings.rounds > 1,
            usage("--fail-if-slower needs an interval, so at least 2 --rounds")
        );
        Ok(())
    }

    /// Judges each comparison, which comes with the name of its second side. A gate that has failed
    /// outweighs a comparison that could not be made.
    pub fn judge(&self, app: &App, all: &[(String, &Comparison)]) -> Result<()> {
        let errors = all
            .iter()
            .filter_map(|(name, one)| self.judge_one(app, name, one).err());
        let (failed, others): (Vec<_>, Vec<_>) = errors.partition(|error| error.is::<Gate>());
        let failed = Vec::from_iter(failed.iter().map(ToString::to_string));
        ensure!(failed.is_empty(), Gate(failed.join("\n")));
        others.into_iter().next().map_or(Ok(()), Err)
    }

    fn judge_one(&self, app: &App, name: &str, comparison: &Comparison) -> Result<()> {
        let interrupted = comparison.interrupted();
        ensure!(
            interrupted.is_empty(),
            "{} was interrupted each time it ran, so the comparison is incomplete; run the same \
             command again",
            some_of(&interrupted, 5)
        );
        let measure = comparison.measure;
        let what = measures::name(measure);
        let broken = comparison.broken();
        ensure!(
            self.fail_if_slower.is_none() || broken.is_empty(),
            Gate(format!(
                "{name} fails {}, which A runs",
                some_of(&broken, 5)
            ))
        );
        let Some(overall) = comparison.overall else {
            bail!(
                "nothing could be compared in {what}, as too few benchmarks ran on both sides; the \
                 view `failures` says why"
            )
        };
        let Some(limit) = self.fail_if_slower else {
            return Ok(());
        };
        // The limit is on the cost, which for a rate is the time of one request.
        let (worse, what) = match measure.quantity() {
            Quantity::Nanoseconds => ("slower", what),
            Quantity::Bytes => ("larger", what),
            Quantity::RequestsPerSecond => ("slower", "time per request"),
        };
        let [change, most] = [overall.ratio(), 1.0 + limit].map(words::percent);
        ensure!(
            !comparison.is_slower_by(limit),
            Gate(format!(
                "{name} is {worse}: {change} in {what}, against a limit of {most}"
            ))
        );
        let narrow = |doubt: &str| format!("{doubt} in {what}; --precision narrows the interval");
        let doubt = match Change::of(Some(overall)).high {
            _ if comparison.is_first_held_back => {
                "the load generator limited A, which can hide a change; give the handler more work"
                    .to_owned()
            }
            Some(high) if high <= 1.0 + limit => return Ok(()),
            Some(high) => narrow(&format!(
                "a change of {} is not ruled out",
                words::percent(high)
            )),
            None => narrow("its interval has no upper end"),
        };
        ensure!(
            !self.strict,
            Gate(format!("{name} may be past the limit of {most}: {doubt}"))
        );
        app.terminal
            .warn(&format!("the gate passed for {name}, but {doubt}"));
        Ok(())
    }
}
