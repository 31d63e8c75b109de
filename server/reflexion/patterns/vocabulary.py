"""Words that say little or nothing about a lesson's subject."""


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

    aber als auch auf aus bei beim das dass dem den der des die durch ein eine einem einen einer für
    immer ist mit nach nicht oder sich sind sollte über und vom von vor wenn werden wird zum zur

    antes cada como con cuando debe del después entre esta este las los más para pero por que
    siempre sin sobre una uno com das depois dos mais não quando sem sempre uma

    après aux avant avec ces chaque dans doit est faut les mais par pas plus pour qui sans sont sur
    toujours une

    без всегда для если или как когда надо нужно перед после при что чтобы это
""")
"""English, then the commonest of German, Spanish and Portuguese, French, and Russian."""

GENERIC_WORDS = _words("""
    able actual actually add additionally allow apply approach avoid bad become begin benefit best
    better big bring careful carefully case catch caught cause change check clear clearly code come
    complete confirm consider correct correctly create critical current different directly due
    earlier early easier easy effective enable ensure especially essential explicit explicitly fail
    failure false fast faster find first fix follow found full function future get give given good
    great happen help high higher immediately implementation important improve include incorrect
    incorrectly increase issue keep key know large last late later lead learn led lesson long look
    low lower made main major make matter mean mistake multiple necessary need new next possible
    prefer prevent problem proper properly provide put raise reduce remember require result return
    right run save see set show simple single small specific start step sure take thing time true
    try use useful value want way well work wrong
""")
"""Advice on any subject is made of these, so sharing them is weak evidence of one theme."""

TEST_NOISE = _words("""
    assertionerror assertionfailederror bar baz comparisonfailure expected foo
""")
"""Any failed test may say these, whatever its cause."""

IMPERATIVES = _words("""
    accept activate add agree align allow always apply ask assert assume avoid batch begin build
    call catch check choose clean clear close commit communicate compare configure confirm consider
    convert coordinate create declare define delete derive disable do document don't draft enable
    encourage ensure escape establish fix flag follow give guard handle import include inspect
    install invest involve isolate keep let limit list look make match measure mock monitor move
    never notify pair pass pin plan prefer prescribe prioritize put raise read rebuild record
    refresh regenerate reinstall remove rename replace reproduce rerun reset resolve restart retry
    reuse review rotate run sanitize save schedule search send separate set share ship specify split
    start stop store switch sync take talk tell test track treat trust try update upgrade use
    validate verify wait wrap write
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
