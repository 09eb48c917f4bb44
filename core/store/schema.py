"""The store's tables.

`MIGRATIONS[n]` takes a store from version n to n + 1. A released step never changes; add another.
"""

_APPEND_ONLY = "BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END"

MIGRATIONS = (
    (
        # `data` is the Job as JSON; the other columns repeat what queries need. Ids are never reused, as spools and
        # operators refer to them.
        """CREATE TABLE jobs (
            id INTEGER PRIMARY KEY AUTOINCREMENT, tag TEXT NOT NULL, revision INTEGER NOT NULL, outcome TEXT,
            ended_at REAL, due_mono REAL, command_key TEXT, data TEXT NOT NULL)""",
        "CREATE INDEX jobs_by_tag ON jobs (tag)",
        "CREATE INDEX jobs_by_end ON jobs (ended_at, revision)",
        "CREATE INDEX jobs_by_deadline ON jobs (due_mono) WHERE due_mono IS NOT NULL",
        "CREATE INDEX jobs_failed ON jobs (ended_at) WHERE outcome = 'failed'",
        "CREATE INDEX jobs_by_command ON jobs (command_key) WHERE outcome = 'completed'",
        """CREATE TABLE evidence (
            id INTEGER PRIMARY KEY AUTOINCREMENT, job_id INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
            revision INTEGER NOT NULL, at REAL NOT NULL, source TEXT NOT NULL, verdict TEXT NOT NULL,
            text TEXT NOT NULL, reason TEXT, count INTEGER NOT NULL)""",
        "CREATE INDEX evidence_by_job ON evidence (job_id)",
        "CREATE INDEX evidence_by_time ON evidence (at)",
        """CREATE TABLE incidents (
            id INTEGER PRIMARY KEY AUTOINCREMENT, job_id INTEGER REFERENCES jobs ON DELETE CASCADE,
            tag TEXT NOT NULL, label TEXT NOT NULL, kind TEXT NOT NULL, severity TEXT NOT NULL, summary TEXT NOT NULL,
            opened_at REAL NOT NULL, program TEXT, cause TEXT, resolved_at REAL, resolution TEXT,
            snoozed_until REAL)""",
        "CREATE INDEX incidents_by_job ON incidents (job_id)",
        "CREATE INDEX incidents_by_resolution ON incidents (resolved_at)",
        """CREATE TABLE looks (
            job_id INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, look TEXT, baselines TEXT)""",
        "CREATE TABLE state (scope TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (scope, key)) WITHOUT ROWID",
        """CREATE TABLE audit (
            seq INTEGER PRIMARY KEY AUTOINCREMENT, at TEXT NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL,
            tag TEXT, refused INTEGER NOT NULL, detail TEXT NOT NULL, facts TEXT NOT NULL, hash TEXT NOT NULL)""",
        "CREATE INDEX audit_by_tag ON audit (tag)",
        f"CREATE TRIGGER audit_keeps_entries BEFORE DELETE ON audit {_APPEND_ONLY}",
        f"CREATE TRIGGER audit_keeps_text BEFORE UPDATE ON audit {_APPEND_ONLY}",
    ),
)
VERSION = len(MIGRATIONS)
