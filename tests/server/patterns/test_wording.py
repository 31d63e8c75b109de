from reflexion.patterns import mine
from tests.support.observations import observe

STATEMENTS = (
    "Stale lockfiles broke the nightly build",
    "The nightly build was red because of stale lockfiles",
    "Stale lockfiles were behind another nightly build outage",
)


def only(observations):
    (cluster,) = mine(observations)
    return cluster


def test_the_theme_is_made_of_the_phrases_that_recur():
    assert only(observe(*STATEMENTS)).theme == "Stale lockfiles and nightly build"


def test_keywords_are_words_as_written_and_not_stems():
    cluster = only(
        observe(
            "Verify dependencies on upgrade",
            "Verification of dependencies saves an upgrade",
            "An upgrade needs deps verification",
        )
    )
    assert set(cluster.keywords) == {"verification", "dependencies", "upgrade"}


def test_names_keep_their_capitals_and_compounds_stay_whole():
    lessons = ("Get QA sign-off", "Await the sign-off", "No sign-off, no launch")
    assert only(observe(*lessons)).theme == "Sign-off"
    lessons = ("Catch KeyError here", "A KeyError hid it", "Log each KeyError")
    assert only(observe(*lessons)).theme == "KeyError"


def test_the_description_says_how_often_by_whom_and_when():
    cluster = only(observe(*STATEMENTS, roles=("qa", "ops"), first_cycle=7))
    assert cluster.description.startswith("Noted 3 times by qa and ops in cycles 7 to 9, on: ")


def test_an_instruction_is_suggested_before_a_statement():
    instruction = "Refresh stale lockfiles each week"
    assert only(observe(*STATEMENTS, instruction)).suggested_lesson == instruction


def test_advice_is_suggested_where_the_lessons_only_diagnose():
    advice = "Regenerate lockfiles after each merge."
    assert only(observe(*STATEMENTS, advice=advice)).suggested_lesson == advice


def test_advice_on_another_subject_is_not_suggested():
    cluster = only(observe(*STATEMENTS, advice="Write shorter meeting notes for managers."))
    assert cluster.suggested_lesson in STATEMENTS


def test_a_long_lesson_gives_only_its_instruction():
    instruction = "To fix this, regenerate stale lockfiles before the nightly build."
    story = (
        "The nightly build had been green for weeks, and nobody had looked at it closely. "
        "Then a release of the compiler came out, and stale lockfiles named the old one. "
        "The build broke at midnight, and the morning went on finding the cause. "
    )
    assert only(observe(*[story + instruction] * 3)).suggested_lesson == instruction


def test_cross_references_are_left_out_of_the_suggestion():
    cluster = only(observe(*["L12 — refresh stale lockfiles (L7)."] * 3))
    assert cluster.suggested_lesson == "Refresh stale lockfiles."
