-- The person's rules: what they said, and the acts before which a lesson comes up.

ALTER TABLE lessons
    ADD before string NOT NULL DEFAULT '[]',
    ADD said string NOT NULL DEFAULT '',
    ADD said_at string,
    ADD said_again bigint NOT NULL DEFAULT 0,
    ADD author string NOT NULL DEFAULT '';
