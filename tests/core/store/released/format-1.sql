BEGIN TRANSACTION;
CREATE TABLE audit (
            seq INTEGER PRIMARY KEY AUTOINCREMENT, at TEXT NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL,
            tag TEXT, refused INTEGER NOT NULL, detail TEXT NOT NULL, facts TEXT NOT NULL, hash TEXT NOT NULL);
INSERT INTO "audit" VALUES(1,'2027-01-15T08:00:00.000Z','operator via cli','arm','export',0,'armed nightly export as ordinary, 300 s','{"before": null, "after": {"state": "armed", "class": "ordinary", "timeout_seconds": 300, "outcome": null}, "justification": null, "evidence": null}','cccf6d8a5c61ba950adafb0f88481aab95cdfa393bac11273bfde59f5af000fe');
INSERT INTO "audit" VALUES(2,'2027-01-15T08:00:00.000Z','operator via cli','heartbeat','export',0,'clock reset: table 3 copied','{"before": {"state": "armed", "class": "ordinary", "timeout_seconds": 300, "outcome": null}, "after": {"state": "armed", "class": "ordinary", "timeout_seconds": 300, "outcome": null}, "justification": "table 3 copied", "evidence": null}','333cb604f7c30a6ed1786c54622394bc0c3df99daa469b8a073a2999f1e5ef04');
INSERT INTO "audit" VALUES(3,'2027-01-15T08:00:00.000Z','operator via cli','reclassify','export',0,'ordinary (300 s) to marathon (1800 s): large tables [weak from operator: 9 GB left] (attested)','{"before": {"state": "armed", "class": "ordinary", "timeout_seconds": 300, "outcome": null}, "after": {"state": "armed", "class": "marathon", "timeout_seconds": 1800, "outcome": null}, "justification": "large tables", "evidence": {"id": null, "source": "operator", "verdict": "weak", "text": "9 GB left"}, "attested": true}','c34ef59a1723d440f4184d1da7bbafd3bd716c90484c484a0948963da54a6cbe');
INSERT INTO "audit" VALUES(4,'2027-01-15T08:06:40.000Z','operator via cli','expire','export',0,'no progress for 6 minutes and 40 seconds. psql (pid 8) waits for a lock. It could not be observed in full: logs: Permission denied.','{"before": {"state": "armed", "class": "marathon", "timeout_seconds": 1800, "outcome": null}, "after": {"state": "stalled", "class": "marathon", "timeout_seconds": 1800, "outcome": null}, "justification": null, "evidence": null}','e00aac9ad7df64161a32e998d363fa7c122e6e7db62cc2cf007f0768c657a89c');
INSERT INTO "audit" VALUES(5,'2027-01-15T08:06:40.000Z','operator via cli','disarm','export',1,'failed needs positive failure evidence, and silence is none; give your own account of the failure with --observed TEXT, or use --reason cancelled (rule 6)','{"before": {"state": "stalled", "class": "marathon", "timeout_seconds": 1800, "outcome": null}, "after": {"state": "stalled", "class": "marathon", "timeout_seconds": 1800, "outcome": null}, "justification": "failed"}','9361dab5323d248b261f7e38fcc78928d1c1716337bf49a252bf97394ae75183');
INSERT INTO "audit" VALUES(6,'2027-01-15T08:06:40.000Z','operator via cli','arm','build',0,'armed build as heavy, 600 s','{"before": null, "after": {"state": "armed", "class": "heavy", "timeout_seconds": 600, "outcome": null}, "justification": null, "evidence": null}','a5871b514dbf3fd80eab34c8a056855eacd098d9cafd037a63c8fa2ebd431f42');
INSERT INTO "audit" VALUES(7,'2027-01-15T08:06:40.000Z','operator via cli','exit','build',0,'failed: exit status 2','{"before": {"state": "armed", "class": "heavy", "timeout_seconds": 600, "outcome": null}, "after": {"state": "disarmed", "class": "heavy", "timeout_seconds": 600, "outcome": "failed"}, "justification": null, "evidence": null}','e5cd0d5f43d73a1c8c9f4374670630f96e5e5a941e8f85d9fbfbdf36e44fd7c8');
CREATE TABLE evidence (
            id INTEGER PRIMARY KEY AUTOINCREMENT, job_id INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
            revision INTEGER NOT NULL, at REAL NOT NULL, source TEXT NOT NULL, verdict TEXT NOT NULL,
            text TEXT NOT NULL, reason TEXT, count INTEGER NOT NULL);
INSERT INTO "evidence" VALUES(1,1,2,1800000000.0,'reports','progress','rows 5/9',NULL,1);
INSERT INTO "evidence" VALUES(2,1,3,1800000000.0,'heartbeat','progress','table 3 copied',NULL,1);
INSERT INTO "evidence" VALUES(3,1,4,1800000000.0,'operator','weak','9 GB left',NULL,1);
INSERT INTO "evidence" VALUES(4,2,2,1800000400.0,'process','failure','exit status 2',NULL,1);
CREATE TABLE incidents (
            id INTEGER PRIMARY KEY AUTOINCREMENT, job_id INTEGER REFERENCES jobs ON DELETE CASCADE,
            tag TEXT NOT NULL, label TEXT NOT NULL, kind TEXT NOT NULL, severity TEXT NOT NULL, summary TEXT NOT NULL,
            opened_at REAL NOT NULL, program TEXT, cause TEXT, resolved_at REAL, resolution TEXT,
            snoozed_until REAL);
INSERT INTO "incidents" VALUES(1,1,'export','nightly export','no_progress','review','no progress for 6 minutes and 40 seconds. psql (pid 8) waits for a lock. It could not be observed in full: logs: Permission denied.',1800000400.0,NULL,'lock',NULL,NULL,NULL);
CREATE TABLE jobs (
            id INTEGER PRIMARY KEY AUTOINCREMENT, tag TEXT NOT NULL, revision INTEGER NOT NULL, outcome TEXT,
            ended_at REAL, due_mono REAL, command_key TEXT, data TEXT NOT NULL);
INSERT INTO "jobs" VALUES(1,'export',5,NULL,NULL,NULL,NULL,'{"tag":"export","label":"nightly export","boot":"boot-1","namespace":"1","watch":[],"logs":["/srv/export.log"],"expect":[],"fail_on":["FATAL"],"generation":1,"kind":null,"thread":null,"turn":null,"job_class":"marathon","timeout_seconds":1800,"window_seconds":300,"why":"large tables","unexplained":false,"armed_at":1800000000.0,"progress_at":1800000000.0,"clock_boot":"boot-1","reset_mono":1000.0,"strong_mono":1000.0,"revision":5,"reported_mono":1000.0,"phase":"rows","count":5,"total":9,"activity":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,2],"activity_slot":33,"gauge":{"rank":3,"total":9,"unit":"","points":[[1000.0,5]]},"open_incidents":["no_progress"],"state":"stalled","longest_silence":0.0,"last_verdict":"progress","last_note":"table 3 copied","answered_revision":2,"classified_revision":4,"reviewed":true}');
INSERT INTO "jobs" VALUES(2,'build',2,'failed',1800000400.0,NULL,NULL,'{"tag":"build","label":"build","boot":"boot-1","namespace":"1","watch":[],"logs":[],"expect":[],"fail_on":[],"generation":1,"kind":null,"thread":null,"turn":null,"job_class":"heavy","timeout_seconds":600,"window_seconds":600,"why":null,"unexplained":false,"armed_at":1800000400.0,"progress_at":1800000400.0,"clock_boot":"boot-1","reset_mono":1400.0,"strong_mono":1400.0,"revision":2,"state":"disarmed","outcome":"failed","ending":"exit status 2","ended_at":1800000400.0,"open_incidents":[],"longest_silence":0.0}');
CREATE TABLE looks (
            job_id INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, look TEXT, baselines TEXT);
INSERT INTO "looks" VALUES(1,'{"diagnosis":{"cause":"lock","summary":"psql (pid 8) waits for a lock.","pid":8,"holder_pid":9},"blind":[["logs","Permission denied"]],"processes":[{"pid":8,"depth":0,"name":"psql","state":"sleeping"}],"process_count":1}','{"log /srv/export.log":[12,340]}');
CREATE TABLE state (scope TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (scope, key)) WITHOUT ROWID;
CREATE INDEX jobs_by_tag ON jobs (tag);
CREATE INDEX jobs_by_end ON jobs (ended_at, revision);
CREATE INDEX jobs_by_deadline ON jobs (due_mono) WHERE due_mono IS NOT NULL;
CREATE INDEX jobs_failed ON jobs (ended_at) WHERE outcome = 'failed';
CREATE INDEX jobs_by_command ON jobs (command_key) WHERE outcome = 'completed';
CREATE INDEX evidence_by_job ON evidence (job_id);
CREATE INDEX evidence_by_time ON evidence (at);
CREATE INDEX incidents_by_job ON incidents (job_id);
CREATE INDEX incidents_by_resolution ON incidents (resolved_at);
CREATE INDEX audit_by_tag ON audit (tag);
CREATE TRIGGER audit_keeps_entries BEFORE DELETE ON audit BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_keeps_text BEFORE UPDATE ON audit BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',2);
INSERT INTO "sqlite_sequence" VALUES('audit',7);
INSERT INTO "sqlite_sequence" VALUES('evidence',4);
INSERT INTO "sqlite_sequence" VALUES('incidents',1);
COMMIT;
PRAGMA user_version = 1;
PRAGMA journal_mode = WAL;
