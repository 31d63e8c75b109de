-- What each cause cost an agent, what the agent was told, and whether that helped.

CREATE TABLE struggles (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    agent TEXT,
    occasion TEXT,
    cause TEXT,
    failure_id TEXT,
    advice TEXT,
    repeated INTEGER,
    commands INTEGER,
    idle INTEGER,
    is_open INTEGER,
    passed INTEGER,
    shown INTEGER,
    helped INTEGER,
    baseline INTEGER
);
CREATE INDEX idx_struggles_project_created_at ON struggles (project, created_at);
CREATE INDEX idx_struggles_cause_project ON struggles (cause, project);
CREATE INDEX idx_struggles_failure_id ON struggles (failure_id);
CREATE INDEX idx_struggles_open ON struggles (occasion) WHERE is_open = 1;

CREATE TABLE additions (
    id TEXT PRIMARY KEY,
    project TEXT,
    created_at TEXT,
    is_briefing INTEGER,
    characters INTEGER
);
CREATE INDEX idx_additions_project_created_at ON additions (project, created_at);

CREATE INDEX idx_fixes_cause_project ON fixes (cause, project);
CREATE INDEX idx_failures_ended ON failures (id) WHERE flaky = 1 OR fix_id <> '';
