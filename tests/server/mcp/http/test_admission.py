import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from reflexion.mcp.http import auth
from reflexion.mcp.http.auth import RateLimit, public_names
from reflexion.service.base.arguments import MAX_TEXT_BYTES
from reflexion_store import InvalidInput
from tests.support.cli import cli
from tests.support.http import Caller, application, new_token
from tests.support.samples import ERROR, TASK, analysis
from tests.support.server import PATIENCE_S, ToolError

PATHS = ("/mcp", "/healthz", "/metrics", "/other")


def test_without_a_valid_token_there_is_no_access(client, store):
    token = new_token("ci")
    digest = store.tokens.all()[0].digest
    wrong = ["", "Bearer", f"Basic {token}", token, f"Bearer {token}x", f"Bearer {digest}"]
    for headers in [{}, *({"Authorization": each} for each in wrong)]:
        for method, path in (("POST", "/mcp"), ("GET", "/mcp"), ("GET", "/metrics")):
            answer = client.request(method, path, headers=headers, params={"token": token})
            assert answer.status_code == 401
            assert answer.headers["WWW-Authenticate"].startswith("Bearer")
    assert Caller(client, token).post(Authorization=f"bearer  {token}").status_code == 200


def test_revoking_holds_from_the_next_request(shop):
    assert shop.post().status_code == 200
    cli("token", "revoke", "shop-ci")
    assert shop.post().status_code == 401


def test_health_needs_no_token_and_reveals_nothing(client):
    assert client.get("/healthz").json() == {"status": "ok"}


def test_a_database_that_fails_is_a_503_that_does_not_say_where_it_is(client, shop, store):
    store.db.execute("ALTER TABLE tokens RENAME TO elsewhere")
    for answer in (shop.post(), shop.get("/metrics"), client.get("/healthz")):
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "2")
        assert store.db.location not in answer.text
    store.db.execute("ALTER TABLE elsewhere RENAME TO tokens")
    assert shop.post().status_code == 200


def test_requests_do_not_pile_up_behind_a_database_that_hangs(shop, monkeypatch):
    hanging = threading.Event()
    monkeypatch.setattr(auth, "QUEUE_S", 0.2)
    monkeypatch.setattr(auth, "authenticate", lambda *_: hanging.wait(PATIENCE_S) and None)
    with ThreadPoolExecutor(auth.LOOKUPS_AT_ONCE + 1) as pool:
        sent = [pool.submit(shop.post) for _ in range(auth.LOOKUPS_AT_ONCE + 1)]
        first = next(as_completed(sent)).result()
        hanging.set()
    assert first.status_code == 503


def test_a_database_that_fails_within_a_call_is_not_named_either(shop, store):
    store.db.execute("ALTER TABLE reflections RENAME TO elsewhere")
    with pytest.raises(ToolError, match=r"^The server cannot use its database"):
        shop.call("reflexion_stats")
    with pytest.raises(ToolError, match=r"^The server cannot use its database"):
        shop.read("reflexion://playbook")


def test_a_foreign_host_or_origin_is_refused_on_every_path_even_with_a_token():
    hosts = ["evil.example", "localhost.evil.example", "evil@localhost", "localhost:x", "10.0.0.9"]
    origins = ["https://evil.example", "null", "", "http://10.0.0.7:3000", "http://localhost:3000"]
    with application(address="10.0.0.7", hosts=["memory.example"]) as client:
        headers = Caller(client, new_token("ci")).headers
        for path in PATHS:
            for host in hosts:
                assert client.get(path, headers=headers | {"Host": host}).status_code == 421
            for origin in origins:
                answer = client.options(path, headers=headers | {"Origin": origin})
                assert answer.status_code == 403
                assert "access-control-allow-origin" not in answer.headers


def test_the_dialled_address_loopback_and_the_public_names_are_let_in():
    with application(address="10.0.0.7", hosts=["memory.example"]) as client:
        caller = Caller(client, new_token("ci"))
        for host in ("10.0.0.7:8765", "localhost:9000", "[::1]:8765", "Memory.Example"):
            assert caller.post(Host=host, Origin=f"http://{host}").status_code == 200
        assert caller.post(Origin="https://memory.example").status_code == 200


def test_public_names_are_read_as_operators_write_them():
    given = ["A.example:443,https://b.example/mcp", "fd00::1"]
    assert public_names(given, listening_on="0.0.0.0") == {"a.example", "b.example", "fd00::1"}
    assert public_names([], listening_on="box.lan") == {"box.lan"}
    with pytest.raises(InvalidInput, match="List each one"):
        public_names(["*"], listening_on="::")


def test_a_request_over_the_size_limit_is_refused_whether_or_not_it_says_its_length():
    with application(request_mb=1) as client:
        headers = Caller(client, new_token("ci")).headers | {"Content-Type": "application/json"}
        for body in (b" " * (2**20 + 1), iter([b" " * 2**20, b" "])):
            assert client.post("/mcp", content=body, headers=headers).status_code == 413


def test_a_text_over_its_own_limit_is_told_so_by_the_tool(shop):
    longest = "x" * MAX_TEXT_BYTES
    texts = dict.fromkeys(("task", "stackTrace", "code", "whatWorked"), longest)
    with pytest.raises(ToolError, match=r"^`error` is over the limit of 2 MB"):
        shop.call("reflexion_generate", **texts, error=f"{longest}x")


def test_a_token_over_its_rate_waits_and_others_do_not():
    with application(requests_per_minute=2) as client:
        busy, other = (Caller(client, new_token(name)) for name in ("busy", "other"))
        answers = [busy.post() for _ in range(3)]
        assert [answer.status_code for answer in answers] == [200, 200, 429]
        assert 1 <= int(answers[-1].headers["Retry-After"]) <= 30
        assert other.post().status_code == 200


def test_a_bucket_refills_evenly_and_never_holds_more_than_a_minute():
    now = 0
    rate = RateLimit(6, clock=lambda: now)
    assert [rate.take("a") for _ in range(8)] == [0] * 6 + [10, 10]
    now = 14
    assert [rate.take("a") for _ in range(2)] == [0, 6]
    now = 3600
    assert [rate.take("a") for _ in range(7)] == [0] * 6 + [10]


def test_metrics_count_what_the_token_may_see(shop, admin):
    shop.call("reflexion_generate", task=TASK, error=ERROR, analysis=analysis())
    admin.call("reflexion_generate", task=TASK, error=ERROR, analysis=analysis())
    with pytest.raises(ToolError):
        shop.call("reflexion_query")
    ours, all = (caller.get("/metrics").text for caller in (shop, admin))
    assert 'reflexion_reflections{project="shop"} 1.0' in ours
    assert 'reflexion_reflections{project="*"} 2.0' in all
    for text in (ours, all):
        assert 'path="/mcp",project="shop",status="200",tool="reflexion_generate"} 1.0' in text
        assert 'path="/mcp",project="shop",status="error",tool="reflexion_query"} 1.0' in text
    assert 'project="*"' not in ours
