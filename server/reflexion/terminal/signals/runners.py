"""How test runners state their counts."""

from reflexion.terminal.signals.formats import Tests

KNOWN = (Tests("pytest", r"(?:=+ )?(?P<tally>(?:\d+ [a-z ]+,? )+|no tests ran )in [\d.]+s"),)
GENERAL = ()
