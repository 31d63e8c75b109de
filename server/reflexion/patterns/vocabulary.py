"""English words that say little or nothing about a lesson's subject."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


STOP_WORDS = _words("""
    about above across after again against all almost along alongside already also although always
    among and another any anything are aren around because been before being below between beyond
    both but can cannot could couldn did didn does doesn doing don done down during each either
    else enough etc even ever every everything few for from further had hadn has hasn have haven
    having her here him his how however instead into isn its itself just least less let like many
    may might more most much must neither never non nor not nothing now off often once one only
    onto other others otherwise our ours out over own per post pre quite rather really same shall
    she should shouldn since some something still such than that the their theirs them themselves
    then there therefore these they this those though three through thus too toward towards two
    under unless until upon very via was wasn were weren what whatever when whenever where whether
    which while who whom whose why will with within without won would wouldn yet you your yours
""")

GENERIC_WORDS = _words("""
    able actual actually add additionally allow apply approach avoid bad become begin benefit best
    better big bring careful carefully case catch caught cause change check clear clearly come
    complete confirm consider correct correctly create critical current different directly due
    early earlier easy easier effective enable ensure especially essential expect explicit explicitly
    fail failure false fast faster find first fix follow found full future get give given good great
    happen help high higher immediately important improve include incorrect incorrectly
    increase issue keep key know large last late later lead learn led lesson long look low lower
    made main major make matter mean mistake multiple necessary need new next possible prefer
    prevent problem proper properly provide put raise reduce remember require result right run save
    see set show simple single small specific start step sure take thing time true try use useful value
    want way well work wrong
""")
"""Advice on any subject is made of these, so sharing them is weak evidence of one theme."""

VERDICTS = _words("""
    assertionerror assertionfailederror comparisonfailure expectationfailedexception
""")
"""A test framework says this of every failed check, whatever the cause."""

IMPERATIVES = _words("""
    add agree always ask avoid check close compare confirm consider coordinate create define derive
    do document don't ensure follow give handle include install keep let make match move never pair
    pass pin plan prefer put read rebuild record refresh remove replace resolve retry review run
    schedule set share split start stop talk test track treat try update upgrade use validate
    verify wait write
""")
"""Words with which an instruction commonly opens."""

ABBREVIATIONS = {
    short + plural: word
    for short, word in {
        "app": "application",
        "auth": "authentication",
        "config": "configuration",
        "dep": "dependency",
        "dir": "directory",
        "doc": "document",
        "env": "environment",
        "impl": "implementation",
        "infra": "infrastructure",
        "param": "parameter",
        "repo": "repository",
    }.items()
    for plural in ("", "s")
}
