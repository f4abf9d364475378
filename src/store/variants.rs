//! The variants that stored results were measured with.

use anyhow::Result;

use super::Db;

impl Db {
    /// Each definition that a mode has had in the series that have trends. An engine's `recipe`
    /// holds that after its digest and a space.
    pub fn definitions_of(&self, runtime: &str, mode: &str) -> Result<Vec<String>> {
        self.get(
            "SELECT DISTINCT substr(e.recipe, instr(e.recipe, ' ') + 1) FROM raw_engines e
             JOIN raw_points p ON p.engine = e.id JOIN raw_runs r ON r.id = p.run
             JOIN raw_series s ON s.series = r.series
             WHERE e.runtime = ? AND e.mode = ? AND instr(e.recipe, ' ') AND s.kind = 'run'",
            [runtime, mode],
        )
    }
}
