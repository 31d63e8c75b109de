"""A caller whose answer was lost sends the same call again."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.samples import ERROR, TASK, analysis, reply

REPORT = {"task": TASK, "error": ERROR, "taskId": "build-7", "previousAttempts": ["Retried."]}


def counts(store):
    return store.failures.count(), [each.occurrences for each in store.reflections.all()]


def test_an_equal_report_for_one_task_counts_once_even_when_the_calls_overlap(shop, store):
    def send(_):
        return shop.call("reflexion_generate", **REPORT, analysis=analysis())

    with ThreadPoolExecutor(4) as pool:
        answers = [*pool.map(send, range(4)), send(4)]
    assert len({(each["failureId"], each["reflection"]["id"]) for each in answers}) == 1
    assert counts(store) == (1, [1])


def test_the_model_is_not_asked_again(claude, shop, store):
    claude.will_say(reply())
    first, second = (shop.call("reflexion_generate", **REPORT) for _ in range(2))
    assert (second["failureId"], second["cached"]) == (first["failureId"], True)
    assert (len(claude.requests), counts(store)) == (1, (1, [1]))


def test_a_tasks_success_counts_once(shop, store):
    for task_id in ("build-7", "build-7", "build-8"):
        shop.call("reflexion_generate", task=TASK, whatWorked="Pin it.", taskId=task_id)
    assert counts(store) == (0, [2])


@pytest.mark.parametrize(
    "change",
    [{"taskId": None}, {"taskId": "b"}, {"error": ERROR.replace("12", "14")}, {"cycle": 9}],
)
def test_a_report_that_differs_or_names_no_task_is_another_failure(shop, store, change):
    for report in (REPORT, REPORT | change):
        shop.call("reflexion_generate", **report, analysis=analysis())
    assert counts(store) == (2, [2])
