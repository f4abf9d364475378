//! The gate of `compare`: whether a comparison lets the command succeed.

use anyhow::{Result, bail, ensure};

use crate::{
    analysis::{Ratio, comparison::Comparison},
    model::{measure::Quantity, names::some_of},
    report::{measures, words},
    sys::progress::Progress,
};

/// A check that the user asked for has failed: exit status 3.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct GateFailure(pub String);

pub struct Gate {
    /// How much worse the second side may be, as a share. With none, any figure passes.
    pub limit: Option<f64>,
    /// Whether a change past the limit must also be ruled out.
    pub strict: bool,
}

impl Gate {
    /// Judges each comparison, which comes with the name of its second side. A gate that has failed
    /// outweighs a comparison that could not be made.
    pub fn judge(&self, progress: &dyn Progress, all: &[(String, &Comparison)]) -> Result<()> {
        // A runtime that has no such measure, or can run neither side, says nothing of the others.
        let has_any = all.iter().any(|(_, one)| !one.is_unsupported());
        let (skipped, judged): (Vec<_>, Vec<_>) = all
            .iter()
            .partition(|(_, one)| has_any && one.is_unsupported());
        for (name, comparison) in skipped {
            let what = measures::name(comparison.measure);
            progress.warn(&format!(
                "{name} is not judged in {what}, as both sides are unsupported"
            ));
        }
        let (mut doubts, mut failed, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for (name, comparison) in judged {
            match self.judge_one(name, comparison) {
                Ok(doubt) => doubts.extend(doubt),
                Err(error) if error.is::<GateFailure>() => failed.push(error.to_string()),
                Err(error) => others.push(error),
            }
        }
        ensure!(failed.is_empty(), GateFailure(failed.join("\n")));
        others.into_iter().next().map_or(Ok(()), Err)?;
        for doubt in doubts {
            progress.warn(&doubt);
        }
        Ok(())
    }

    /// Gives a warning if the comparison passes with a doubt.
    fn judge_one(&self, name: &str, comparison: &Comparison) -> Result<Option<String>> {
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
            self.limit.is_none() || broken.is_empty(),
            GateFailure(format!(
                "{name} fails {}, which A runs",
                some_of(&broken, 5)
            ))
        );
        let Some(overall) = comparison.cost() else {
            bail!(
                "nothing could be compared in {what} for {name}, as too few benchmarks ran on both sides; the \
                 view `failures` says why"
            )
        };
        let Some(limit) = self.limit else {
            return Ok(None);
        };
        // The limit is on the cost, which for a rate is the time of one request.
        let (worse, what) = match measure.quantity() {
            Quantity::Nanoseconds => ("slower", what),
            Quantity::Bytes => ("larger", what),
            Quantity::RequestsPerSecond => ("slower", "time per request"),
        };
        let [change, most] = words::against_limit(overall.ratio(), 1.0 + limit);
        ensure!(
            !comparison.is_slower_by(limit),
            GateFailure(format!(
                "{name} is {worse}: {change} in {what}, against a limit of {most}"
            ))
        );
        let narrow = |doubt: &str| format!("{doubt} in {what}; --precision narrows the interval");
        let doubt = match Ratio::of(Some(overall)).high {
            _ if comparison.is_first_held_back => {
                "the load generator limited A, which can hide a change; give the handler more work"
                    .to_owned()
            }
            _ if comparison.is_disturbed() => {
                "the run's control was too far off for a verdict; try again on a quieter machine"
                    .to_owned()
            }
            Some(high) if high <= 1.0 + limit => return Ok(None),
            Some(high) => {
                let [high, _] = words::against_limit(high, 1.0 + limit);
                narrow(&format!("a change of {high} is not ruled out"))
            }
            None => narrow("its interval has no upper end"),
        };
        ensure!(
            !self.strict,
            GateFailure(format!("{name} may be past the limit of {most}: {doubt}"))
        );
        Ok(Some(format!("the gate passed for {name}, but {doubt}")))
    }
}
