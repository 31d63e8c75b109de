"""How tools state their results."""

KNOWN = GENERAL = STOPPED = ()
