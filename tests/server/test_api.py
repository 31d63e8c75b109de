import asyncio

import pytest

from reflexion import Reflexion
from tests.support.samples import ERROR, LESSON, TASK, analysis, reply
from tests.support.waiting import eventually, is_gone, pid_in


def test_an_exception_can_be_given_as_it_is(memory):
    def total(item):
        return item["cost"]

    with pytest.raises(KeyError) as caught:
        total({})
    memory.generate(TASK, caught.value, analysis=analysis())
    assert memory.query(caught.value).applicable_lessons == [LESSON]


def test_async_code_goes_on_while_the_model_thinks(claude):
    claude.will_say(reply())
    claude.may_answer.clear()

    async def heal():
        async with Reflexion() as memory:
            reflecting = asyncio.create_task(memory.agenerate(TASK, ERROR))
            assert await asyncio.to_thread(claude.asked.wait, 30)
            assert (await memory.astats()).pending_failures == 1
            claude.may_answer.set()
            await reflecting
            return await memory.aquery(ERROR)

    assert asyncio.run(heal()).applicable_lessons == [LESSON]


def test_a_blocking_call_works_inside_a_running_loop(memory, claude):
    claude.will_say(reply())

    async def notebook_cell():
        return memory.generate(TASK, ERROR)

    assert asyncio.run(notebook_cell()).status == "stored"


def test_cancelling_the_wait_ends_the_command(memory, project):
    async def cancel():
        running = asyncio.create_task(memory.aterminal_exec("sleep 60 & echo $! > pid; wait"))
        pid = await asyncio.to_thread(pid_in, project / "pid")
        running.cancel()
        return pid

    pid = asyncio.run(cancel())
    eventually(lambda: is_gone(pid))


def test_a_store_can_be_edited_backed_up_emptied_and_restored(memory, project):
    reflection_id = memory.generate(TASK, ERROR, analysis=analysis()).reflection.id
    memory.edit(reflection_id, lesson="Print the keys first.")
    memory.export_file(project / "backup.jsonl")
    assert memory.prune(older_than="0d", dry_run=True).removed["reflections"] == 1
    memory.forget(reflection_id)
    assert memory.query(ERROR).matches == []
    memory.import_file(project / "backup.jsonl")
    assert memory.query(ERROR).applicable_lessons == ["Print the keys first."]
