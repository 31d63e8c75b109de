"""How tools state coverage and timings."""

KNOWN_COVERAGE = GENERAL_COVERAGE = KNOWN_METRICS = GENERAL_METRICS = ()
