-- Times are in milliseconds since 1970.

CREATE TABLE server (
    saves INTEGER NOT NULL,
    -- JSON: the next ids, and what operators have ordered
    record TEXT NOT NULL
) STRICT;

CREATE TABLE apps (
    id INTEGER PRIMARY KEY,
    -- Its tasks are numbered from here on, without gaps.
    first_task INTEGER NOT NULL UNIQUE,
    tasks INTEGER NOT NULL,
    -- JSON: its name, queue, sizes and limits
    terms TEXT NOT NULL,
    submitted INTEGER NOT NULL,
    ended INTEGER,
    is_killed INTEGER NOT NULL,
    succeeded INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    killed INTEGER NOT NULL,
    preemptions INTEGER NOT NULL
) STRICT;

CREATE TABLE recipes (
    app INTEGER PRIMARY KEY,
    -- JSON: the command, its folder and its environment
    recipe TEXT NOT NULL
) STRICT;

CREATE TABLE lines (
    task INTEGER PRIMARY KEY,
    line BLOB NOT NULL
) STRICT;

-- A task has no row until something happens to it, so an array of any size is one write.
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    app INTEGER NOT NULL,
    state TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    started INTEGER,
    ended INTEGER,
    exit_code INTEGER,
    note TEXT,
    logged_bytes INTEGER NOT NULL,
    -- JSON, while it may have processes
    process_group TEXT
) STRICT;

CREATE INDEX tasks_by_end ON tasks (ended) WHERE ended IS NOT NULL;
CREATE INDEX tasks_with_processes ON tasks (id) WHERE process_group IS NOT NULL;
CREATE INDEX failed_tasks ON tasks (id) WHERE state = 'failed';
