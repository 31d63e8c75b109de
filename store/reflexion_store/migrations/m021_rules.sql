-- The person's rules: what they said, and the acts before which a lesson comes up.

ALTER TABLE lessons ADD before TEXT NOT NULL DEFAULT '[]';
ALTER TABLE lessons ADD said TEXT NOT NULL DEFAULT '';
ALTER TABLE lessons ADD said_at TEXT;
ALTER TABLE lessons ADD said_again INTEGER NOT NULL DEFAULT 0;
ALTER TABLE lessons ADD author TEXT NOT NULL DEFAULT '';
