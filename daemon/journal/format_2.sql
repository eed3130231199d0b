-- Journal format 2: what it adds to format 1. `migrations.py` says what such a script may do.

-- The source that a monitor's alarm is about; empty where it is about none, or about all of them.
ALTER TABLE alarm_events ADD COLUMN source TEXT NOT NULL DEFAULT '';
-- Empty in the rows of format 1, which have the usual priority of their kind.
ALTER TABLE alarm_events ADD COLUMN priority TEXT NOT NULL DEFAULT '';
DROP INDEX alarms;
CREATE INDEX alarms ON alarm_events (kind, subject, analyte, source, id);

-- The readings that control limits are learned from. This is working state, outside the audit chain.
CREATE TABLE baselines (
    monitor TEXT,
    analyte TEXT,
    source TEXT,
    time INTEGER,
    value REAL,
    width REAL,
    batch TEXT
);
CREATE INDEX baseline_series ON baselines (monitor, analyte, source);

-- What monitoring remembers of each monitor, and of each source's rhythm and silence. This too is working state.
CREATE TABLE memories (
    kind TEXT NOT NULL,             -- monitor, rhythm or silence
    name TEXT NOT NULL,
    state TEXT NOT NULL,            -- JSON
    PRIMARY KEY (kind, name)
) WITHOUT ROWID;

-- The earlier formats in which this journal stored measurements. `identity.py` also looks for format 1's identities,
-- and enters in `removed` today's identity of each row that it finds by one.
CREATE TABLE upgrades (format INTEGER PRIMARY KEY);
INSERT INTO upgrades SELECT 1 FROM measurements LIMIT 1;

-- The rows that were read from each file in the ledger, so that their repeats can be counted on in its later parts.
CREATE TABLE rows_read (
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    position TEXT NOT NULL,
    likeness BLOB NOT NULL,         -- the start of a hash that a row shares with its repeats
    repeat INTEGER NOT NULL,
    PRIMARY KEY (source, name, position)
) WITHOUT ROWID;
CREATE INDEX repeats ON rows_read (source, name, likeness, repeat);

-- The coefficient of variation of an assay's wells, in percent.
ALTER TABLE results ADD COLUMN cv REAL;

-- The average of a series' latest readings, where its monitor asks for one.
ALTER TABLE results ADD COLUMN smoothed REAL;

-- Where a result stood in its batch's tunnel when it was judged, as JSON; NULL where there was no tunnel.
ALTER TABLE results ADD COLUMN tunnel TEXT;

-- The process variables as of a result's time, as JSON; NULL where none was known.
ALTER TABLE results ADD COLUMN variables TEXT;

-- What the control system gave for each process variable, for trends. This is outside the audit chain.
CREATE TABLE variables (
    monitor TEXT NOT NULL,
    name TEXT NOT NULL,
    time INTEGER NOT NULL,
    value REAL                      -- none while it was unknown
);
CREATE INDEX variable_trends ON variables (monitor, name, time);

-- A lab value is stored whether or not a result is near it. With none, its `result` is 0.
ALTER TABLE lab ADD COLUMN unit TEXT NOT NULL DEFAULT '';
ALTER TABLE lab ADD COLUMN tolerance INTEGER NOT NULL DEFAULT 0;     -- how far from `time` its result may be
ALTER TABLE lab ADD COLUMN model TEXT NOT NULL DEFAULT '';           -- that gave the result
ALTER TABLE lab ADD COLUMN doubt TEXT NOT NULL DEFAULT '';           -- why it says nothing about the model's bias
ALTER TABLE lab ADD COLUMN bound TEXT NOT NULL DEFAULT '';           -- such as <0.02, in place of a value
ALTER TABLE lab ADD COLUMN analysed INTEGER NOT NULL DEFAULT 0;      -- when, if its export stated no sampling time
ALTER TABLE lab ADD COLUMN is_predicted INTEGER NOT NULL DEFAULT 1;  -- if not, `predicted` and `half_width` are 0
CREATE INDEX lab_reach ON lab (monitor, time + tolerance);

-- The spectra that retention has passed over, since they are near a lab value or a grab sample.
CREATE TABLE kept (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    measurement INTEGER NOT NULL UNIQUE REFERENCES measurements,
    hash BLOB NOT NULL              -- of the measurement's row, which outlasts its own link of the chain
);
