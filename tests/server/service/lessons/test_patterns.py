import pytest

from reflexion import InvalidInput, NotFound
from reflexion.service.admin.decisions import AcceptRequest, accept
from reflexion_store.records import Decision, new_id
from tests.support.cli import cli, cli_json
from tests.support.samples import ERROR, analysis
from tests.support.themes import MIGRATIONS, migration_error, remember_theme, remember_unrelated

RULE = "Wrap each schema change in one transaction."


@pytest.fixture
def pattern(memory):
    remember_unrelated(memory)
    remember_theme(memory)
    [found] = memory.patterns(threshold=0.5).patterns
    return found


def test_generated_reflections_make_a_cross_role_pattern_at_no_cost(memory, pattern, claude):
    assert (pattern.size, pattern.cross_role, pattern.status) == (5, True, "candidate")
    assert pattern.role_distribution == {"engineering": 3, "qa": 2}
    assert "transaction" in pattern.keywords
    assert memory.patterns(threshold=0.5).patterns == [pattern]
    assert claude.requests == []


def test_when_nothing_reaches_the_threshold_it_says_how_to_see_the_rest(memory, pattern):
    found = memory.patterns(threshold=0.99)
    assert (found.analyzed, found.patterns, found.below_threshold) == (8, [], 1)
    assert "A threshold of 0." in found.notes[0]


def test_a_merged_reflection_counts_once_for_each_task_and_role(memory):
    for task_id, role in ("a", "qa"), ("a", "qa"), ("b", "qa"), ("b", "ops"):
        memory.generate("Total", ERROR, analysis=analysis(), task_id=task_id, role=role)
    [found] = memory.patterns(threshold=0).patterns
    assert (found.size, len(found.reflection_ids)) == (3, 1)


def test_a_retired_reflection_is_not_mined(memory, pattern):
    memory.retire(pattern.reflection_ids[-1])
    assert memory.patterns(threshold=0).analyzed == 7


def test_hybrid_without_a_model_falls_back_and_says_so(memory, pattern):
    found = memory.patterns(threshold=0.5, method="hybrid")
    assert found.patterns == [pattern]
    assert "`keyword` was used" in found.notes[0]


def test_a_rejected_pattern_keeps_its_id_and_stays_rejected_as_it_grows(memory, pattern):
    memory.reject(pattern.id[:6])
    assert remember_theme(memory, 5, 12).notes == []
    assert memory.patterns(threshold=0).patterns == []
    [grown] = memory.patterns(status="rejected").patterns
    assert (grown.id, grown.size) == (pattern.id, 12)
    assert memory.stats().patterns["rejected"] == 1


def test_a_high_pattern_is_offered_unasked_until_it_is_decided(memory, pattern):
    assert memory.stats().notes == []
    assert f"reflexion accept {pattern.id}" in remember_theme(memory, 5, 12).notes[0]
    assert f"reflexion accept {pattern.id}" in memory.stats().notes[0]
    memory.accept(pattern.id)
    stats = memory.stats()
    assert (stats.notes, stats.patterns["high"], stats.patterns["accepted"]) == ([], 0, 1)


def test_recall_prefers_an_accepted_lesson(memory, pattern):
    assert memory.accept(pattern.id, text=RULE).lesson.id == "L001"
    recalled = memory.query(migration_error(2))
    assert recalled.applicable_lessons[:2] == [RULE, MIGRATIONS[2]]
    assert recalled.matches[0].id == "L001"
    assert memory.query(RULE).applicable_lessons[0] == RULE
    assert len(memory.show("L001").members) == 5


def test_accepting_again_keeps_the_act_before_which_the_lesson_comes_up(memory, pattern):
    memory.edit(memory.accept(pattern.id).lesson.id, before=["alembic upgrade"])
    assert memory.accept(pattern.id, text=RULE).lesson.before == ["alembic upgrade"]


def test_a_lesson_in_a_members_own_words_is_recalled_once(memory, pattern):
    memory.accept(pattern.id, text=MIGRATIONS[2])
    assert memory.query(migration_error(2)).applicable_lessons.count(MIGRATIONS[2]) == 1


def test_only_a_global_lesson_reaches_other_projects_and_its_members_do_not(memory, pattern):
    memory.accept(pattern.id, text=RULE)
    assert memory.query(migration_error(2), project="other").matches == []
    assert memory.accept(pattern.id, is_global=True).lesson.id == "L001"
    elsewhere = memory.query(migration_error(2), project="other")
    assert (elsewhere.applicable_lessons, elsewhere.suggested_approaches) == ([RULE], [])


def test_rejecting_an_accepted_pattern_withdraws_its_lesson_and_spends_its_id(memory, pattern):
    memory.accept(pattern.id, text=RULE, is_global=True)
    memory.reject(pattern.id)
    assert RULE not in memory.query(migration_error(2)).applicable_lessons
    assert memory.query(migration_error(2), project="other", min_relevance=0).matches == []

    remember_theme(memory, project="other")
    [other] = memory.patterns(threshold=0.5, project="other").patterns
    assert memory.accept(other.id).lesson.id == "L002"


@pytest.mark.parametrize("first", ["all", "project"])
def test_a_decision_holds_in_both_scopes_whichever_it_was_made_in(memory, project, first):
    def seen(**wanted):
        scopes = (first, *{"all", "project"} - {first})
        return [memory.patterns(threshold=0, scope=e, **wanted).patterns for e in scopes]

    remember_theme(memory)
    [found], _ = seen()
    memory.accept(found.id, text=RULE)
    assert [(each.id, each.lesson_id) for [each] in seen()] == [(found.id, "L001")] * 2
    cli("reject", found.id, "--project", project)
    assert seen() == [[], []]
    assert memory.show("L001").lesson.retired


def test_a_lesson_kept_to_one_project_leaves_the_others_pattern_open(memory):
    remember_theme(memory, project="api")
    remember_theme(memory, 5, 10, project="web")
    [found] = memory.patterns(threshold=0, scope="all").patterns
    workspace = memory._workspace
    accept(workspace, AcceptRequest(id=found.id, is_global=False))
    patterns = [memory.patterns(threshold=0, project=name).patterns for name in ("api", "web")]
    assert [each.status for [each] in patterns] == ["accepted", "candidate"]


def test_an_accepted_pattern_outlasts_its_reflections(memory, pattern):
    memory.accept(pattern.id, text=RULE)
    for each in pattern.reflection_ids:
        memory.retire(each)
    [left] = memory.patterns(threshold=0, status="accepted").patterns
    assert (left.id, left.suggested_lesson) == (pattern.id, RULE)
    assert memory.accept(left.id, text="Reworded.").lesson.id == "L001"
    assert len(memory.show("L001").members) == 5


def test_an_unknown_pattern_is_named(memory):
    with pytest.raises(NotFound, match=r"p_123.*reflexion patterns"):
        memory.accept("p_123")


def decided_earlier(memory, accepted=(), rejected=(), **where):
    """As if people had decided on patterns of these confidences."""
    workspace = memory._workspace
    project = workspace.project(where.get("project")).name
    workspace.store.decisions.add(
        *(
            Decision(
                id=new_id("p"), project=project, status=status, reflection_ids=[], confidence=at
            )
            for status, confidences in (("accepted", accepted), ("rejected", rejected))
            for at in confidences
        )
    )


def auto(memory):
    return memory.patterns(threshold="auto").threshold


class TestAuto:
    def test_it_starts_at_each_doors_usual_level(self, memory, pattern):
        assert memory.patterns().threshold == auto(memory) == 0.7
        assert cli_json("patterns", "--threshold", "auto")["threshold"] == 0.7
        assert cli_json("suggest")["threshold"] == 0.5

    def test_a_few_decisions_move_it_little(self, memory):
        decided_earlier(memory, accepted=[0.3, 0.35])
        assert 0.6 <= auto(memory) < 0.7

    def test_accepting_alone_never_raises_it(self, memory):
        decided_earlier(memory, accepted=[0.9, 0.85, 0.8])
        assert cli_json("suggest")["threshold"] == 0.5

    def test_it_divides_the_accepted_from_the_rejected_despite_a_slip(self, memory):
        decided_earlier(memory, [0.9, 0.7, 0.6, 0.55, 0.5, 0.48], [0.8, 0.44, 0.4, 0.35, 0.3])
        assert 0.44 < auto(memory) <= 0.48
        suggested = cli_json("suggest")
        assert suggested["threshold"] == auto(memory)
        assert "learned from 11 decisions" in suggested["notes"][0]
        assert memory.patterns().threshold == 0.7

    @pytest.mark.parametrize(
        ("decided", "limit"), [({"accepted": [0.1] * 500}, 0.3), ({"rejected": [1] * 500}, 0.9)]
    )
    def test_it_stays_within_its_limits(self, memory, decided, limit):
        decided_earlier(memory, **decided)
        assert auto(memory) == limit

    def test_another_projects_decisions_do_not_move_it(self, memory):
        decided_earlier(memory, rejected=[0.85] * 10, project="other")
        assert auto(memory) == 0.7

    def test_a_pattern_counts_as_it_stood_when_it_was_decided(self, memory, pattern):
        remember_theme(memory, 5, 6)
        [judged] = memory.patterns(threshold=0).patterns
        memory.reject(judged.id)
        remember_theme(memory, 6, 12)
        [grown] = memory.patterns(status="rejected").patterns
        kept = memory._workspace.store.decisions.get(pattern.id)
        assert pattern.confidence < kept.confidence == judged.confidence < grown.confidence

    def test_a_decision_of_an_earlier_release_counts_too(self, memory, pattern):
        memory.accept(pattern.id)
        decisions = memory._workspace.store.decisions
        decisions.update(decisions.get(pattern.id), confidence=None)
        assert "from 1 decision." in memory.patterns(threshold="auto").notes[0]

    def test_offers_follow_it_and_say_so(self, memory, pattern):
        decided_earlier(memory, accepted=[0.4] * 11)
        [offer] = memory.stats().notes
        assert f"reflexion accept {pattern.id}" in offer
        assert f"is {auto(memory)}, learned from 11 decisions" in offer

    def test_one_from_below_is_offered_now_and_then(self, memory, pattern):
        decided_earlier(memory, rejected=[0.95] * 10)
        notes = [memory.generate(f"w{n}", what_worked=f"{n}x{n}").notes for n in range(10)]
        offered = [note for each in notes for note in each]
        assert len(offered) == 2
        assert all(f"{pattern.id} is below it" in note for note in offered)

    def test_a_review_with_nothing_left_shows_one_from_below(self, memory, pattern):
        decided_earlier(memory, rejected=[0.95] * 10)
        assert f"{pattern.id} is below it" in cli("suggest").stdout
        assert cli_json("suggest", "--threshold", 0.9)["patterns"] == []
        assert memory.patterns(threshold="auto").patterns == []

    @pytest.mark.parametrize("given", ["atuo", 70, "nan"])
    def test_anything_else_is_refused_in_one_sentence(self, memory, given):
        with pytest.raises(InvalidInput, match=r"^`threshold` must be .* or `auto`\.$"):
            memory.patterns(threshold=given)
