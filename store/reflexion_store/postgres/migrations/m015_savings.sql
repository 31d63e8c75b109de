-- What each cause cost an agent, what the agent was told, and whether that helped.

CREATE TABLE struggles (
    id string PRIMARY KEY,
    project string,
    created_at string,
    agent string,
    occasion string,
    cause string,
    failure_id string,
    advice string,
    repeated bigint,
    commands bigint,
    idle bigint,
    is_open bigint,
    passed bigint,
    shown bigint,
    helped bigint,
    baseline bigint
);
CREATE INDEX ON struggles (project, created_at);
CREATE INDEX ON struggles (cause, project);
CREATE INDEX ON struggles (failure_id);
CREATE INDEX ON struggles (occasion) WHERE is_open = 1;

CREATE TABLE additions (
    id string PRIMARY KEY,
    project string,
    created_at string,
    is_briefing bigint,
    characters bigint
);
CREATE INDEX ON additions (project, created_at);

CREATE INDEX ON fixes (cause, project);
CREATE INDEX ON failures (id) WHERE flaky = 1 OR fix_id <> '';
