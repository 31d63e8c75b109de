"""`reflexion serve --http` as a process."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import anyio
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.cli import cli, cli_forked
from tests.support.http import Caller, Replica, new_token
from tests.support.samples import ERROR, LESSON, TASK, analysis, reply
from tests.support.server import PATIENCE_S, ToolError
from tests.support.waiting import eventually


def connect(replica):
    return httpx2.Client(base_url=replica.url, trust_env=False, timeout=PATIENCE_S)


def is_refused(client):
    try:
        client.get("/healthz", headers={"Connection": "close"})
    except httpx2.TransportError:
        return True
    return False


def test_the_sdks_client_of_either_generation_can_alternate_between_replicas():
    token = new_token("ci", "--project", "shop")

    async def store_and_recall(urls, mode):
        ports = [httpx2.URL(url).port for url in urls]

        async def balance(request):
            ports.reverse()
            request.url = request.url.copy_with(port=ports[0])

        options = {"headers": {"Authorization": f"Bearer {token}"}, "timeout": PATIENCE_S}
        async with (
            httpx2.AsyncClient(
                **options, trust_env=False, event_hooks={"request": [balance]}
            ) as http,
            Client(streamable_http_client(f"{urls[0]}/mcp", http_client=http), mode=mode) as client,
        ):
            report = {"task": TASK, "error": ERROR, "analysis": analysis()}
            assert not (await client.call_tool("reflexion_generate", report)).is_error
            recalled = await client.call_tool("reflexion_query", {"query": ERROR})
            assert recalled.structured_content["applicableLessons"] == [LESSON]
            return client.protocol_version

    with Replica() as first, Replica() as second:
        urls = first.url, second.url
        versions = [anyio.run(store_and_recall, urls, mode) for mode in ("legacy", "auto")]
        assert versions == ["2025-11-25", "2026-07-28"]
        assert all(any("path" in line for line in each.log()) for each in (first, second))


def test_logs_are_json_and_hold_no_token_and_no_argument(store):
    token = new_token("ci")
    with Replica(REFLEXION_LOG="debug") as replica, connect(replica) as client:
        caller = Caller(client, token)
        caller.call("reflexion_generate", task="zircon", error="zircon", project="zircon")
        for method, params in [
            ("zircon", {}),
            ("notifications/zircon", {}),
            ("tools/call", {"name": "zircon"}),
            ("tools/call", {"name": "reflexion_query", "arguments": "zircon"}),
            ("tools/call", {"name": "reflexion_query", "arguments": {"zircon": 1}}),
            ("resources/read", {"uri": "zircon://x"}),
        ]:
            caller.post(method, params)
        client.post("/mcp", json={"zircon": "zircon"}, headers=caller.headers)
        client.get(f"/{token}/zircon", params={"token": token}, headers={"Host": "zircon"})
        caller.post(Authorization="Bearer zircon")
        store.db.execute("UPDATE failures SET created_at = 'zircon'")
        with pytest.raises(ToolError, match="cannot use its database"):
            caller.read("reflexion://reflections/f_")
        assert replica.stop() == 0
        log = replica.log()
    assert token[4:] not in json.dumps(log)
    assert "zircon" not in json.dumps(log)
    first = next(line for line in log if line["message"] == "request")
    assert (first["tokenName"], first["tool"], first["status"]) == ("ci", "reflexion_generate", 200)


def test_a_stop_finishes_the_calls_under_way_and_takes_no_more(claude):
    token = new_token("ci")
    claude.will_say(reply())
    claude.may_answer.clear()
    with Replica() as replica, connect(replica) as client, ThreadPoolExecutor() as pool:
        call = pool.submit(Caller(client, token).call, "reflexion_generate", task=TASK, error=ERROR)
        assert claude.asked.wait(PATIENCE_S)
        replica.process.terminate()
        eventually(lambda: is_refused(client))
        claude.may_answer.set()
        assert replica.process.wait(PATIENCE_S) == 0
        assert call.result()["status"] == "stored"
        assert replica.log()[-1]["message"] == "stopped"


def test_a_taken_port_is_a_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ended = cli_forked("serve", "--http", "--port", taken.getsockname()[1])
    assert ended.returncode == 1
    assert b"Choose another with --port" in ended.stderr


def test_an_option_for_http_needs_http():
    assert "Add --http" in cli("serve", "--port", "1", exit_code=2).stderr
