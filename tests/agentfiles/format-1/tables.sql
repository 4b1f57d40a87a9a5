PRAGMA journal_mode = wal;
PRAGMA application_id = 1181708903;
PRAGMA user_version = 1;
CREATE TABLE conversations (
    id TEXT PRIMARY KEY, agent TEXT NOT NULL, machine TEXT NOT NULL, title TEXT NOT NULL,
    created REAL NOT NULL, updated REAL NOT NULL, length INTEGER NOT NULL, writer TEXT NOT NULL
);
CREATE TABLE entries (
    conversation TEXT NOT NULL, position INTEGER NOT NULL, entry TEXT NOT NULL,
    PRIMARY KEY (conversation, position)
);
