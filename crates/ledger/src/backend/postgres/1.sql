CREATE TABLE schema_version (version BIGINT NOT NULL);
INSERT INTO schema_version VALUES (1);

-- A record is rewritten a few times in its first seconds, so it is not worth compressing.
CREATE TABLE records (
    id               BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key              BYTEA NOT NULL UNIQUE,
    revision         BIGINT NOT NULL,
    recorded_at      BIGINT NOT NULL,
    state            TEXT NOT NULL,
    operation_tag    BIGINT,
    transaction_tag  BIGINT,
    hold             BYTEA,
    intent           BYTEA,
    watcher          BIGINT,
    due              BIGINT,
    purge_at         BIGINT,
    spender          BYTEA,
    spent            BIGINT,
    unsigned_receipt TEXT,
    private          TEXT,
    evidence         TEXT NOT NULL
) WITH (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.05);

CREATE UNIQUE INDEX records_hold ON records (hold) WHERE hold IS NOT NULL;
CREATE INDEX records_operation ON records (operation_tag, id) WHERE operation_tag IS NOT NULL;
CREATE INDEX records_transaction ON records (transaction_tag, id) WHERE transaction_tag IS NOT NULL;
CREATE INDEX records_intent ON records (intent, id) WHERE intent IS NOT NULL;
CREATE INDEX records_due ON records (due) WHERE due IS NOT NULL;
CREATE INDEX records_purge ON records (purge_at) WHERE purge_at IS NOT NULL;
CREATE INDEX records_spender ON records (spender, recorded_at, spent) WHERE spender IS NOT NULL;
CREATE INDEX records_unknown ON records (id, recorded_at) WHERE state = 'unknown';
CREATE INDEX records_unsigned ON records (id) WHERE unsigned_receipt IS NOT NULL;

CREATE TABLE answers (
    record  BIGINT PRIMARY KEY,
    status  BIGINT NOT NULL,
    headers BYTEA NOT NULL,
    body    BYTEA NOT NULL
) WITH (toast_tuple_target = 8160);
ALTER TABLE answers ALTER COLUMN body SET STORAGE EXTERNAL;

CREATE TABLE allowances (
    client  BYTEA NOT NULL,
    ends_at BIGINT NOT NULL,
    used    BIGINT NOT NULL,
    PRIMARY KEY (ends_at, client)
);
