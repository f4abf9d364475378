//! All that the harness calls in a module: what prepares it, and then its work.

use anyhow::{Context, Result};

use super::{Adaptation, ImportedClock, call::Call, clocks, harness::Harness, parts::Parts};

pub struct Entry<'a> {
    clocks: &'a [ImportedClock],
    initialisers: Vec<u32>,
    setup: Option<Call>,
    pub call: Call,
}

impl<'a> Entry<'a> {
    pub fn of(parts: &Parts, adaptation: Adaptation<'a>) -> Result<Self> {
        clocks::check_are_imported(parts, adaptation.clocks)?;
        let call = match adaptation.invoke {
            Some(text) => Call::parse(parts, text)?,
            None => Call::implied(parts)?,
        };
        let setup = adaptation.setup.map(|text| Call::parse(parts, text));
        let setup = setup.transpose().context("its set-up cannot be called")?;
        // A set-up that is `_start` or `_initialize` must not be run twice.
        let initialisers = setup.as_ref().unwrap_or(&call).preparations(parts)?;
        Ok(Self {
            clocks: adaptation.clocks,
            initialisers,
            setup,
            call,
        })
    }

    pub fn called(&self) -> Vec<u32> {
        let calls = self.setup.iter().chain([&self.call]);
        let functions = calls.map(|call| call.function);
        self.initialisers.iter().copied().chain(functions).collect()
    }

    /// Gives the instructions that must run once before the work.
    pub fn add_preparations(&self, harness: &mut Harness) -> Result<String> {
        let mut code = clocks::add_origin(harness, self.clocks).to_owned();
        for function in &self.initialisers {
            code += &format!("(call {})", harness.import(*function)?);
        }
        if let Some(setup) = &self.setup {
            for (ty, value) in &setup.arguments {
                code += &format!("({ty}.const {value})");
            }
            code += &format!("(call {})", harness.import(setup.function)?);
            let results = harness.module.signature(setup.function)?.results();
            code += &"(drop)".repeat(results.len());
        }
        Ok(code)
    }
}
