-- What version 2 adds to version 1.

-- How many of its tasks have had an attempt, and how many have lost output.
ALTER TABLE apps ADD COLUMN started INTEGER NOT NULL DEFAULT 0;
ALTER TABLE apps ADD COLUMN cut_logs INTEGER NOT NULL DEFAULT 0;
-- Why some of its output is not in its log.
ALTER TABLE tasks ADD COLUMN log_loss TEXT;

UPDATE tasks SET log_loss = 'it could not be written' WHERE note LIKE '%; its log is incomplete: %';
UPDATE apps SET (started, cut_logs) = (
    SELECT count(*), count(log_loss) FROM tasks
    WHERE tasks.id >= apps.first_task AND tasks.id < apps.first_task + apps.tasks AND attempts > 0
);

PRAGMA user_version = 2;
