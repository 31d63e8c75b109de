-- A lesson can be retired, as a reflection and a fix can.

ALTER TABLE lessons ADD retired INTEGER NOT NULL DEFAULT 0;
