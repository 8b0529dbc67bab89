-- Times are ISO text. Those of results and risks are on the feed's clock: UTC where `utc` is 1, and
-- as the sender wrote them elsewhere. All others are the server's, in UTC. A result's `time` or
-- `reported` is a date alone if it was sent as one.

CREATE TABLE messages (
    digest BLOB UNIQUE,  -- null for a refused message, which may be sent again
    received_at TEXT NOT NULL,
    sender TEXT,
    control_id TEXT,
    results INTEGER,
    refusal TEXT
);
CREATE INDEX refusals ON messages (received_at) WHERE refusal IS NOT NULL;

CREATE TABLE patients (
    patient_id TEXT PRIMARY KEY,
    authority TEXT NOT NULL DEFAULT '',
    name TEXT,
    birth_date TEXT,
    sex TEXT,
    deceased INTEGER,
    died TEXT
);

CREATE TABLE merges (
    retired TEXT PRIMARY KEY,
    surviving TEXT NOT NULL,
    authority TEXT NOT NULL  -- who issued the retired number
);

CREATE TABLE results (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    patient_id TEXT NOT NULL,
    "order" TEXT,  -- null for history from an extract
    item TEXT,
    status TEXT NOT NULL,
    time TEXT NOT NULL,
    reported TEXT,
    sent TEXT,
    test TEXT NOT NULL,
    code TEXT,
    value TEXT,
    unit TEXT,
    flag TEXT,
    location TEXT,
    department TEXT,
    utc INTEGER NOT NULL,
    known_at TEXT NOT NULL,
    name TEXT NOT NULL,  -- the canonical test
    number TEXT,  -- the value, spelled so that it has one reading
    verdict TEXT  -- null until judged; then none, low, high, flagged or a reason to review
);
CREATE INDEX results_by_order ON results (patient_id, "order");
CREATE INDEX results_by_time ON results (patient_id, known_at);
CREATE INDEX unjudged ON results (patient_id) WHERE verdict IS NULL;
CREATE INDEX concerning ON results (patient_id) WHERE verdict != 'none';

CREATE TABLE unknown_tests (name TEXT PRIMARY KEY, results INTEGER NOT NULL);

-- Patients to assess again. It is written with their results, so a crash skips no one.
CREATE TABLE pending (
    patient_id TEXT PRIMARY KEY,
    since TEXT NOT NULL,
    queued_at TEXT NOT NULL,
    changes INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE risks (
    patient_id TEXT NOT NULL,
    predicted_at TEXT NOT NULL,
    risk REAL,  -- null where scoring failed
    flagged INTEGER NOT NULL,
    model_version TEXT NOT NULL,
    PRIMARY KEY (patient_id, predicted_at)
);
CREATE INDEX unscored ON risks (patient_id) WHERE risk IS NULL;

-- The factors and warnings of each patient's latest risk.
CREATE TABLE explanations (patient_id TEXT PRIMARY KEY, detail TEXT NOT NULL);

CREATE TABLE callbacks (
    id INTEGER PRIMARY KEY,
    patient_id TEXT NOT NULL,
    called TEXT,  -- null for a review that needed no call
    called_at TEXT NOT NULL,
    note TEXT,
    recorded_by TEXT NOT NULL,
    recorded_at TEXT NOT NULL
);

CREATE TABLE findings (
    id INTEGER PRIMARY KEY,
    patient_id TEXT NOT NULL,
    kind TEXT NOT NULL,  -- critical, correction, risk or review
    key TEXT NOT NULL,  -- equal for the same finding
    detail TEXT NOT NULL,
    raised_at TEXT NOT NULL,
    withdrawn_at TEXT,
    callback INTEGER REFERENCES callbacks
);
CREATE INDEX findings_by_patient ON findings (patient_id);
CREATE INDEX findings_by_callback ON findings (callback, withdrawn_at);
