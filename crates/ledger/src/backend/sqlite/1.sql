CREATE TABLE records (
    id               INTEGER PRIMARY KEY,
    key              BLOB NOT NULL UNIQUE,
    revision         INTEGER NOT NULL,
    recorded_at      INTEGER NOT NULL,
    state            TEXT NOT NULL,
    operation_tag    INTEGER,
    transaction_tag  INTEGER,
    hold             BLOB,
    intent           BLOB,
    watcher          INTEGER,
    due              INTEGER,
    purge_at         INTEGER,
    spender          BLOB,
    spent            INTEGER,
    unsigned_receipt TEXT,
    private          TEXT,
    evidence         TEXT NOT NULL
) STRICT;

CREATE UNIQUE INDEX records_hold ON records (hold) WHERE hold IS NOT NULL;
CREATE INDEX records_operation ON records (operation_tag) WHERE operation_tag IS NOT NULL;
CREATE INDEX records_transaction ON records (transaction_tag) WHERE transaction_tag IS NOT NULL;
CREATE INDEX records_intent ON records (intent) WHERE intent IS NOT NULL;
CREATE INDEX records_due ON records (due) WHERE due IS NOT NULL;
CREATE INDEX records_purge ON records (purge_at) WHERE purge_at IS NOT NULL;
CREATE INDEX records_spender ON records (spender, recorded_at, spent) WHERE spender IS NOT NULL;
CREATE INDEX records_unknown ON records (id, recorded_at) WHERE state = 'unknown';
CREATE INDEX records_unsigned ON records (id) WHERE unsigned_receipt IS NOT NULL;

CREATE TABLE answers (
    record  INTEGER PRIMARY KEY,
    status  INTEGER NOT NULL,
    headers BLOB NOT NULL,
    body    BLOB NOT NULL
) STRICT;

CREATE TABLE allowances (
    client  BLOB NOT NULL,
    ends_at INTEGER NOT NULL,
    used    INTEGER NOT NULL,
    PRIMARY KEY (ends_at, client)
) STRICT, WITHOUT ROWID;
