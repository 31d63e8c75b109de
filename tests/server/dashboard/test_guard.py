"""A local port is open to every page in the browser and every account on the machine."""

import re

import psutil

from reflexion.dashboard.app import VIEWS, create_app
from tests.support.samples import ERROR, LESSON, TASK, analysis

CALLS = [
    (min(route.methods), route.path)
    for route in create_app(None, is_sample=False).routes
    if route.path.startswith("/api/")
]


def test_no_page_and_no_call_answers_without_the_token(site):
    pages = [("GET", re.sub("{.*}", "r_1", view)) for view in VIEWS]
    for method, path in [*CALLS, *pages, ("GET", "/static/%2e%2e/api/overview")]:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": f"token={site.token}"}):
            response = site.request(method, path, token=False, headers=headers)
            assert response.status_code == (404 if "static" in path else 401), path
    assert site.request("GET", "/?token=é", token=False).status_code == 401
    assert site.request("GET", f"/?token={site.token}", token=False).status_code == 200


def test_a_foreign_origin_or_host_is_refused_even_with_the_token(site, memory):
    reflection = memory.generate(TASK, ERROR, analysis=analysis()).reflection
    for headers in (
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{site.port + 1}"},
        {"Host": f"elsewhere.example:{site.port}"},
        {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"},
    ):
        read = site.request("GET", "/api/reflections", headers=headers)
        change = site.request("POST", "/api/retire", json={"id": reflection.id}, headers=headers)
        preflight = site.request("OPTIONS", "/api/retire", headers=headers)
        for response in (read, change, preflight):
            assert response.status_code == 403
            assert LESSON not in response.text
            assert not [name for name in response.headers if name.startswith("access-control")]
    assert memory.show(reflection.id).reflection.state == "unverified"
    own = {"Host": f"localhost:{site.port}", "Origin": f"http://localhost:{site.port}"}
    assert LESSON in site.request("GET", "/api/reflections", headers=own).text


def test_it_listens_on_loopback_only(site):
    addresses = [each.laddr for each in psutil.Process().net_connections()]
    assert {address.ip for address in addresses if address.port == site.port} == {"127.0.0.1"}


def test_the_page_may_load_and_run_only_its_own_files(site):
    headers = site.request("GET", "/").headers
    policy = headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe" not in policy
    assert (headers["referrer-policy"], headers["cache-control"]) == ("no-referrer", "no-store")
    assert "set-cookie" not in headers


def test_static_files_do_not_lead_out_of_their_folder(site):
    assert site.request("GET", "/static/main.js", token=False).status_code == 200
    assert site.request("GET", "/static/%2e%2e/app.py", token=False).status_code == 404


def test_nothing_is_changed_by_a_get_and_no_call_runs_a_command(site):
    changes = sorted(path.removeprefix("/api/") for method, path in CALLS if method == "POST")
    assert changes == sorted(
        [
            "accept",
            "reject",
            "reopen",
            "edit",
            "reflect",
            "forget",
            "retire",
            "restore",
            "pin",
            "unpin",
            "search",
        ]
    )
    assert {site.request("GET", f"/api/{name}").status_code for name in changes} == {405}


def test_no_answer_holds_a_key(claude, site, memory):
    secret = "ghp_" + "a1B2" * 9
    stored = memory.generate(TASK, f"{ERROR}\nGITHUB_TOKEN={secret}", analysis=analysis())
    site.change("edit", id=stored.reflection.id, nextTimeApproach=f"Use {secret}")
    tabs = ("overview", "task", "attempts", "reflections", "success")
    answers = str([*map(site.read, tabs), site.read("story", id=stored.reflection.id)])
    assert "GITHUB_TOKEN" in answers
    assert secret not in answers
    assert "made-up-key" not in answers


def test_a_bad_call_is_told_what_is_wrong(site):
    for method, path, body, status, advice in (
        ("POST", "/api/edit", b"{", 400, "JSON object"),
        ("POST", "/api/edit", b"[]", 400, "JSON object"),
        ("POST", "/api/edit", b"[" * 100_000, 400, "JSON object"),
        ("POST", "/api/edit", b" " * (8 * 2**20 + 1), 400, "8 MB"),
        ("POST", "/api/retire", b'{"id": "r_none"}', 404, "No reflection"),
        ("GET", "/api/success?since=soon", None, 400, "a span such as 7d"),
        ("GET", "/api/reflections?offset=-1", None, 400, "`offset`"),
    ):
        response = site.request(method, path, content=body)
        assert (response.status_code, advice in response.text) == (status, True), response.text
