-- Format 4: how a run varied the placement of its code, shared the cores and chose its rounds.

ALTER TABLE raw_runs ADD COLUMN placements INTEGER;
ALTER TABLE raw_runs ADD COLUMN jobs INTEGER NOT NULL DEFAULT 1;
ALTER TABLE raw_runs ADD COLUMN planned_rounds INTEGER;
