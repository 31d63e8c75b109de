"""What a store should hold, as a few lists. It shares no code with the product."""

from dataclasses import dataclass, field

MIN_CONFIDENCE = 0.5


@dataclass(eq=False, kw_only=True)
class Failure:
    id: str
    project: str
    role: str
    error: str
    is_old: bool = False
    is_repeat: bool = False


@dataclass(frozen=True)
class Occurrence:
    failure: Failure | None
    is_old: bool = False


@dataclass(eq=False, kw_only=True)
class Reflection:
    id: str
    project: str
    role: str
    lesson: str
    confidence: float
    root_cause: str
    occurrences: list[Occurrence] = field(default_factory=list)
    state: str = "unverified"
    was_verified: bool = False
    times_helped: int = 0

    def restore(self):
        if self.state == "retired":
            self.state = "verified" if self.was_verified else "unverified"

    @property
    def failures(self):
        return [each.failure for each in self.occurrences if each.failure]

    @property
    def is_recalled(self):
        return self.state != "retired" and self.confidence >= MIN_CONFIDENCE


@dataclass
class Model:
    failures: list[Failure] = field(default_factory=list)
    reflections: list[Reflection] = field(default_factory=list)

    @property
    def pending(self):
        return [each for each in self.failures if not self.reflections_on(each)]

    def reflections_on(self, failure):
        return [each for each in self.reflections if failure in each.failures]

    def saying(self, project, lesson):
        said = (each for each in self.reflections if each.project == project)
        return next((each for each in said if each.lesson.lower() == lesson.lower()), None)

    def fail(self, failure):
        failure.is_repeat = any(
            (other.project, other.error) == (failure.project, failure.error)
            for reflection in self.reflections
            for other in reflection.failures
        )
        self.failures.append(failure)
        return failure

    def learn(self, draft, occurrence):
        """The reflection that holds the draft's lesson now."""
        reflection = self.saying(draft.project, draft.lesson) or draft
        if reflection is draft:
            self.reflections.append(draft)
        self._join(reflection, draft.confidence, [occurrence])
        return reflection

    def reword(self, reflection, lesson):
        twin = self.saying(reflection.project, lesson) or reflection
        if twin is not reflection:
            self.reflections.remove(reflection)
            self._join(twin, reflection.confidence, reflection.occurrences)
            if (reflection.state, twin.state) == ("verified", "unverified"):
                twin.state = "verified"
            twin.was_verified |= reflection.was_verified
            twin.times_helped += reflection.times_helped
        twin.lesson = lesson
        return twin

    def forget_reflection(self, reflection):
        self.reflections.remove(reflection)
        self._drop(each for each in reflection.failures if not self.reflections_on(each))

    def forget_failure(self, failure):
        self._drop([failure])
        self._lose(self.reflections, lambda each: each.failure is failure)

    def prune(self, projects, *, only_old):
        def is_due(record):
            return record.is_old or not only_old

        self._drop(each for each in self.pending if each.project in projects and is_due(each))
        waiting = self.pending
        unproven = [each for each in self.reflections if each.state != "verified"]
        self._lose([each for each in unproven if each.project in projects], is_due)
        self._drop(each for each in self.pending if each not in waiting)

    def _join(self, reflection, confidence, occurrences):
        reflection.confidence = max(reflection.confidence, confidence)
        known = reflection.failures
        reflection.occurrences += [each for each in occurrences if each.failure not in known]

    def _lose(self, reflections, is_lost):
        for reflection in reflections:
            reflection.occurrences = [each for each in reflection.occurrences if not is_lost(each)]
        self.reflections = [each for each in self.reflections if each.occurrences]

    def _drop(self, failures):
        gone = list(failures)
        self.failures = [each for each in self.failures if each not in gone]
