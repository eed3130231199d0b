-- Journal format 1. Times are microseconds since 1970, UTC. Ids are never reused: outputs keep their place by them.

-- The ledger: the latest outcome of each file. With no stamp, the file is tried again at the next start.
CREATE TABLE files (
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    stamp TEXT,
    status TEXT NOT NULL,
    cause TEXT,
    seen INTEGER NOT NULL,
    PRIMARY KEY (source, name)
) WITHOUT ROWID;
CREATE INDEX problem_files ON files (seen) WHERE cause IS NOT NULL;

-- Raw axes and values, as little-endian float64.
CREATE TABLE arrays (
    sha256 BLOB PRIMARY KEY,
    content BLOB NOT NULL
);

CREATE TABLE measurements (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    identity BLOB NOT NULL UNIQUE,  -- hash of source, file, position and data
    source TEXT NOT NULL,
    file TEXT NOT NULL,
    stem TEXT NOT NULL,             -- what the file shares with its exports in other formats
    position TEXT NOT NULL,
    sample TEXT NOT NULL,
    acquired INTEGER NOT NULL,
    time_source TEXT NOT NULL,
    time_note TEXT,
    stored INTEGER NOT NULL,
    point_ns INTEGER NOT NULL,      -- `acquired` in nanoseconds, moved on just enough to be unique in its source
    raw BLOB NOT NULL,              -- a spectrum's values in `arrays`; or the BLAKE3 hash of an image's pixels
    axis BLOB,
    axis_unit TEXT,
    value_unit TEXT,
    ceiling REAL,
    metadata TEXT NOT NULL,         -- JSON
    UNIQUE (source, point_ns)
);

CREATE INDEX exports ON measurements (source, stem, position);

CREATE TABLE results (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    measurement INTEGER NOT NULL REFERENCES measurements,
    monitor TEXT NOT NULL,
    model TEXT NOT NULL,            -- SHA-256 of the file in models/
    sample TEXT NOT NULL,           -- the measurement's, or its specimen's
    analyte TEXT NOT NULL,          -- or a class, whose probability is the value
    unit TEXT NOT NULL,
    value REAL,
    low REAL,
    high REAL,
    quality TEXT NOT NULL,
    reasons TEXT NOT NULL,          -- JSON
    sound INTEGER NOT NULL,
    t2 REAL,
    q REAL,
    calibrated TEXT NOT NULL,       -- JSON
    instruments TEXT NOT NULL,      -- JSON
    role TEXT NOT NULL,             -- only samples are charted
    label TEXT,                     -- the class that was called
    late INTEGER NOT NULL
);
CREATE INDEX trends ON results (monitor, analyte, late, role, id);

-- Spectra that a monitor answers for together. `leader` is the measurement that has their results; none while they wait.
CREATE TABLE gathered (
    monitor TEXT NOT NULL,
    measurement INTEGER NOT NULL REFERENCES measurements,
    leader INTEGER REFERENCES measurements,
    PRIMARY KEY (monitor, measurement)
) WITHOUT ROWID;
CREATE INDEX waiting ON gathered (monitor) WHERE leader IS NULL;

-- The particles behind an image's results, which are its counts.
CREATE TABLE fields (
    measurement INTEGER NOT NULL REFERENCES measurements,
    monitor TEXT NOT NULL,
    specimen TEXT NOT NULL,
    area_mm2 REAL NOT NULL,
    summary TEXT NOT NULL,          -- JSON
    particles BLOB NOT NULL,        -- little-endian float32: x, y, area, mass, mass density, then each probability
    thumbnail BLOB NOT NULL,        -- JPEG
    PRIMARY KEY (measurement, monitor)
);

-- Running totals of `fields`.
CREATE TABLE specimens (
    monitor TEXT NOT NULL,
    model TEXT NOT NULL,
    specimen TEXT NOT NULL,
    tally TEXT NOT NULL,            -- JSON
    PRIMARY KEY (monitor, model, specimen)
);

CREATE TABLE alarm_events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,          -- a monitor, a source or an output
    analyte TEXT NOT NULL,          -- empty where the alarm is about none
    state TEXT NOT NULL,            -- raised or cleared
    time INTEGER NOT NULL,
    message TEXT NOT NULL,
    value REAL
);
CREATE INDEX alarms ON alarm_events (kind, subject, analyte, id);

CREATE TABLE charts (
    monitor TEXT NOT NULL,
    analyte TEXT NOT NULL,
    state TEXT NOT NULL,            -- JSON
    PRIMARY KEY (monitor, analyte)
) WITHOUT ROWID;

-- The last id of each stream (results, alarms) that a destination has.
CREATE TABLE cursors (
    destination TEXT NOT NULL,
    stream TEXT NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (destination, stream)
) WITHOUT ROWID;

-- Records that a destination refused for good.
CREATE TABLE set_aside (
    destination TEXT NOT NULL,
    stream TEXT NOT NULL,
    record INTEGER NOT NULL,
    cause TEXT NOT NULL,
    PRIMARY KEY (destination, stream, record)
) WITHOUT ROWID;
