"""Whatever is done in whatever order, the store holds what a simple model of it does."""

import json
from collections import Counter
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from reflexion import NotFound, Reflexion
from tests.support.model import MIN_CONFIDENCE, Failure, Model, Occurrence, Reflection

PROJECTS = ("shop", "blog")
ERRORS = ("KeyError: 'cost'", "ConnectionRefusedError: port 5432 is closed")
LESSONS = ("Read the real keys.", "READ THE REAL KEYS.", "Start the database.", "Pin versions.")

projects = st.sampled_from(PROJECTS)
roles = st.sampled_from(("dev", "qa"))
errors = st.sampled_from(ERRORS)
lessons = st.sampled_from(LESSONS)
confidences = st.sampled_from((0.9, 0.5, 0.2))
causes = st.sampled_from(("api_misuse", "race_condition"))
analyses = st.fixed_dictionaries(
    {"lesson": lessons, "confidence": confidences, "root_cause": causes}
)
picks = st.integers(0, 11)

needs_reflection = precondition(lambda self: self.model.reflections)
needs_failure = precondition(lambda self: self.model.failures)


def picked(records, pick):
    return records[pick % len(records)]


class History(RuleBasedStateMachine):
    def __init__(self, new_location):
        super().__init__()
        self.new_location = new_location
        self.location = new_location()
        self.memory = Reflexion(db=self.location)
        self.model = Model()
        self.ids_seen = set()
        # Equal reports would be one failure, so each has a task of its own.
        self.tasks = (f"Task {number}" for number in count())

    def teardown(self):
        self.memory.close()

    @initialize()
    def begin(self):
        """From an empty store, a short history seldom gets as far as a merge or a proof."""
        old, *_, plain, proven = (
            {"lesson": lesson, "confidence": 0.9, "root_cause": "api_misuse"} for lesson in LESSONS
        )
        self.import_an_old_row("shop", ERRORS[0], old)
        self.generate("shop", "dev", ERRORS[1], plain)
        self.fail_and_then_succeed("shop", proven)

    @rule(project=projects, role=roles, error=errors, analysis=st.none() | analyses)
    def generate(self, project, role, error, analysis):
        who = {"project": project, "role": role}
        result = self.memory.generate(next(self.tasks), error, analysis=analysis, **who)
        failure = self.model.fail(Failure(id=result.failure_id, error=error, **who))
        if analysis:
            self.expect(result, analysis, Occurrence(failure), **who)
        else:
            assert result.status == "needs_analysis"

    @needs_failure
    @rule(pick=picks, analysis=analyses)
    def analyse(self, pick, analysis):
        failure = picked(self.model.failures, pick)
        result = self.memory.generate(failure_id=failure.id, analysis=analysis)
        who = {"project": failure.project, "role": failure.role}
        self.expect(result, analysis, Occurrence(failure), **who)

    @rule(project=projects, role=roles, analysis=analyses)
    def note(self, project, role, analysis):
        who = {"project": project, "role": role}
        told = {"what_worked": "It went well.", "analysis": analysis}
        result = self.memory.generate(next(self.tasks), **told, **who)
        self.expect(result, analysis, Occurrence(None), **who)

    @rule(project=projects, error=errors, analysis=analyses)
    def import_an_old_row(self, project, error, analysis):
        who, task = {"project": project, "role": "dev"}, next(self.tasks)
        row = {"task": task, "error": error, "timestamp": "2020-01-01", **analysis, **who}
        Path("row.json").write_text(json.dumps(row))
        assert self.memory.import_file("row.json").failures == 1
        listed = self.memory.list(project=project).reflections
        [stored] = [each for each in listed if each.lesson.lower() == analysis["lesson"].lower()]
        self.memory.export_file("rows.jsonl", trajectories=True)
        rows = map(json.loads, Path("rows.jsonl").read_text().splitlines())
        [failure_id] = [each["failureId"] for each in rows if each["task"] == task]
        failure = self.model.fail(Failure(id=failure_id, error=error, is_old=True, **who))
        draft = Reflection(id=stored.id, **analysis, **who)
        self.model.learn(draft, Occurrence(failure, is_old=True))

    @rule(project=projects, analysis=analyses)
    def fail_and_then_succeed(self, project, analysis):
        who, task = {"project": project, "role": "dev"}, next(self.tasks)
        error = f"NameError: name '{task.replace(' ', '_')}' is not defined"
        task_id = self.memory.start(task, "It works", **who).task_id
        lost = self.memory.evaluate(task_id, "One", success=False, reason=error, analysis=analysis)
        failure = self.model.fail(Failure(id=lost.failure_id, error=error, **who))
        draft = Reflection(id=self.memory.show(failure.id).reflection.id, **analysis, **who)
        reflection = self.model.learn(draft, Occurrence(failure))
        verified = self.memory.evaluate(task_id, "Two", success=True).verified
        assert verified == [reflection.id] * (reflection.state != "retired")
        if verified:
            reflection.state, reflection.was_verified = "verified", True

    @needs_reflection
    @rule(pick=picks, verdict=st.sampled_from(("helpful", "wrong")))
    def feedback(self, pick, verdict):
        reflection = picked(self.model.reflections, pick)
        if verdict == "wrong":
            reflection.state = "retired"
        reflection.times_helped += verdict == "helpful"
        assert self.memory.feedback(reflection.id, verdict).state == reflection.state

    @needs_reflection
    @rule(pick=picks, retire=st.booleans())
    def retire_or_restore(self, pick, retire):
        reflection = picked(self.model.reflections, pick)
        if retire:
            reflection.state = "retired"
        else:
            reflection.restore()
        move = self.memory.retire if retire else self.memory.restore
        assert move(reflection.id).state == reflection.state

    @needs_reflection
    @rule(pick=picks, lesson=lessons)
    def reword(self, pick, lesson):
        reflection = picked(self.model.reflections, pick)
        edited = self.memory.edit(reflection.id, lesson=lesson)
        assert edited.id == self.model.reword(reflection, lesson).id

    @needs_reflection
    @rule(pick=picks, confidence=confidences, root_cause=causes)
    def reassess(self, pick, confidence, root_cause):
        reflection = picked(self.model.reflections, pick)
        reflection.confidence, reflection.root_cause = confidence, root_cause
        self.memory.edit(reflection.id, confidence=confidence, root_cause=root_cause)

    @needs_reflection
    @rule(pick=picks)
    def forget_a_reflection(self, pick):
        reflection = picked(self.model.reflections, pick)
        self.memory.forget(reflection.id)
        self.model.forget_reflection(reflection)

    @needs_failure
    @rule(pick=picks)
    def forget_a_failure(self, pick):
        failure = picked(self.model.failures, pick)
        self.memory.forget(failure.id)
        self.model.forget_failure(failure)

    @needs_failure
    @rule(project=st.none() | projects, only_old=st.booleans(), dry_run=st.booleans())
    def prune(self, project, only_old, dry_run):
        self.memory.prune(project=project, older_than="1y" if only_old else 0, dry_run=dry_run)
        if not dry_run:
            self.model.prune([project] if project else PROJECTS, only_old=only_old)

    @needs_failure
    @rule(move=st.booleans())
    def reopen_and_import_a_backup(self, move):
        self.memory.export_file("backup.jsonl")
        self.memory.close()
        self.location = self.new_location() if move else self.location
        self.memory = Reflexion(db=self.location)
        self.memory.import_file("backup.jsonl")
        self.memory.export_file("again.jsonl")
        assert Path("again.jsonl").read_bytes() == Path("backup.jsonl").read_bytes()

    def expect(self, result, analysis, occurrence, **who):
        draft = Reflection(id=result.reflection.id, **analysis, **who)
        reflection = self.model.learn(draft, occurrence)
        status = "stored" if reflection is draft else "merged"
        assert result.reflection.id == reflection.id
        is_low = reflection.confidence < MIN_CONFIDENCE
        assert result.status == ("low_confidence" if is_low else status)

    @invariant()
    def each_project_is_as_its_model(self):
        for project in PROJECTS:
            reflections = [each for each in self.model.reflections if each.project == project]
            failures = [each for each in self.model.failures if each.project == project]
            pending = [each for each in self.model.pending if each.project == project]
            self.check_list(project, reflections, pending)
            self.check_stats(project, reflections, failures, pending)
            self.check_query(project, [each for each in reflections if each.is_recalled])

    @invariant()
    def show_tells_each_story_and_knows_nothing_that_is_gone(self):
        for reflection in self.model.reflections:
            story = self.memory.show(reflection.id)
            failures = {each.id for each in reflection.failures}
            triggers = {link.from_id for link in story.links if link.type == "TRIGGERS"}
            if len(reflection.occurrences) <= 5:  # A longer story is cut.
                assert {each.id for each in story.failures} == triggers == failures
            assert story.times_helped >= reflection.times_helped
        present = {each.id for each in (*self.model.reflections, *self.model.failures)}
        for gone in self.ids_seen - present:
            with pytest.raises(NotFound):
                self.memory.show(gone)
        self.ids_seen = present

    def check_list(self, project, reflections, pending):
        fields = ("lesson", "confidence", "root_cause", "state", "role")
        assert {
            each.id: [each.occurrences, *(getattr(each, name) for name in fields)]
            for each in self.memory.list(project=project).reflections
        } == {
            each.id: [len(each.occurrences), *(getattr(each, name) for name in fields)]
            for each in reflections
        }
        waiting = self.memory.list(project=project, pending=True, limit=1000).failures
        assert {each.id: each.error for each in waiting} == {e.id: e.error for e in pending}

    def check_stats(self, project, reflections, failures, pending):
        stats = self.memory.stats(project=project)
        assert stats.total_reflections == len(reflections)
        assert (stats.total_failures, stats.pending_failures) == (len(failures), len(pending))
        assert Counter(stats.by_state) == Counter(each.state for each in reflections)
        assert stats.by_role == Counter(each.role for each in reflections)
        assert set(stats.top_lessons) == {each.lesson for each in reflections if each.is_recalled}
        confidence = sum(each.confidence for each in reflections) / max(len(reflections), 1)
        assert stats.avg_confidence == pytest.approx(confidence, abs=0.001)
        repeats = sum(each.is_repeat for each in failures) / max(len(failures), 1)
        assert stats.repeat_rate == pytest.approx(repeats, abs=0.001)

    def check_query(self, project, recalled):
        nearest = self.memory.query("anything", project=project, top_k=50, min_relevance=0)
        found = zip(nearest.matches, nearest.applicable_lessons, strict=True)
        assert {match.id: text for match, text in found} == {e.id: e.lesson for e in recalled}
        for error in ERRORS:
            matches = self.memory.query(error, project=project, top_k=50).matches
            due = {each.id for each in recalled if error in {f.error for f in each.failures}}
            assert due <= {each.id for each in matches} <= {each.id for each in recalled}


@pytest.mark.parametrize("histories", [4, pytest.param(25, marks=pytest.mark.slow)])
def test_any_history_leaves_what_the_model_expects(new_location, histories):
    chosen = settings(
        max_examples=histories,
        stateful_step_count=25,
        phases=[Phase.generate],  # Shrinking a history takes many minutes.
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: History(new_location), settings=chosen)
