//! Checking that an installed runtime starts on this machine, and is the version that it should be.

use std::sync::LazyLock;

use anyhow::Result;
use regex_lite::Regex;

use super::{Engine, loader, probe::TIMEOUT};
use crate::{
    model::{
        feature::Features,
        pin::LOCAL,
        record::{Failure, Status},
    },
    sys::workspace::Workspace,
};

/// How the usual parsers of command lines complain of a flag that they do not know.
static BAD_FLAG: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "(?i)(unknown|unrecogni[sz]ed|unexpected|illegal|invalid|bad) (command-line )?\
        (option|flag|argument)|which wasn't expected|flag provided but not defined|did not recognize flag";
    Regex::new(pattern).expect("the pattern is valid")
});

impl Engine {
    /// Why it cannot run even the smallest module on this machine. Only a success is remembered, as
    /// a failure may be cured by the next time.
    pub fn start_failure(&self, workspace: &Workspace) -> Result<Option<Failure>> {
        let ask = || match self.version_mismatch(workspace)? {
            Some(message) => Ok(Some(Failure::new(Status::CannotStart, message))),
            None => self.try_module(workspace, None),
        };
        let failure = self.remembered(workspace, "start", |_| false, ask)?;
        Ok(
            failure
                .map(|failure| Failure::new(Status::CannotStart, self.explain(&failure.message))),
        )
    }

    /// A failure's message, after its cause and cure where those are known.
    fn explain(&self, message: &str) -> String {
        if let Some(explanation) = loader::explain(message) {
            return format!("{explanation} ({message})");
        }
        // A variant's flags are the user's own.
        let is_variant = self.runtime.variants.contains_key(&self.identity.mode);
        if !is_variant && BAD_FLAG.is_match(message) {
            return self.blame_manifest("a flag", message);
        }
        self.recipe(&Features::new()).with_hint(message)
    }

    /// Runs the recipe's version command, and says what is wrong with its answer.
    fn version_mismatch(&self, workspace: &Workspace) -> Result<Option<String>> {
        let recipe = self.recipe(&Features::new());
        let Some(command) = recipe
            .version
            .as_ref()
            .filter(|_| self.identity.source != LOCAL)
        else {
            return Ok(None);
        };
        // The recipe's flags and environment may name a module or its output.
        let out = workspace.cache.stage()?;
        let smallest = self.smallest_program(&workspace.cache)?;
        let vars = self.module_vars(&recipe, &smallest, out.path())?;
        let finished = self.run_step(workspace, &recipe, &vars, command, TIMEOUT)?;
        if !finished.succeeded() {
            return Ok(Some(finished.summary()));
        }
        let said = format!("{} {}", finished.stdout.text, finished.stderr.text);
        let version = &self.identity.version;
        let mut numbers = said.split(|c: char| !c.is_ascii_digit() && c != '.');
        if numbers.any(|number| number == version) {
            return Ok(None);
        }
        let first_line = said.trim().lines().next().unwrap_or_default();
        Ok(Some(format!(
            "it is not version {version}: it says `{first_line}`"
        )))
    }
}
