-- Format 2.

-- The version of the analysis that made each series' summaries.
CREATE TABLE sum_analysis (series TEXT PRIMARY KEY, version INTEGER NOT NULL);
