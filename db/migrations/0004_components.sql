-- Format 4: a caveat may concern one program alone, such as a benchmark's component and not its
-- module. The module 0 stands for all.

CREATE TABLE new_caveats (
    run INTEGER NOT NULL REFERENCES raw_runs, engine INTEGER NOT NULL REFERENCES raw_engines,
    benchmark TEXT NOT NULL, text TEXT NOT NULL, module INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run, engine, benchmark, text, module)
) WITHOUT ROWID;
INSERT INTO new_caveats SELECT *, 0 FROM raw_caveats;
DROP TABLE raw_caveats;
ALTER TABLE new_caveats RENAME TO raw_caveats;
