import gc
import os
import select
import socket
import socketserver
import threading

import pytest

from reflexion_prompts.models import ModelError, Reply
from reflexion_prompts.models.api import MAX_ATTEMPTS
from reflexion_prompts.models.claude_api import ClaudeApi


def ask(model="claude-sonnet-5-6", timeout_s=30):
    return ClaudeApi("made-up", model, 8000, "low").ask(["Why?"], timeout_s=timeout_s)


def test_the_reply_is_the_text_without_the_thinking(claude):
    claude.will_say("Because.")
    reply = ask()
    assert (reply.text, reply.input_tokens, reply.output_tokens) == ("Because.", 100, 20)
    assert claude.requests[0]["thinking"] == {"type": "adaptive"}
    assert claude.requests[0]["output_config"] == {"effort": "low"}


@pytest.mark.parametrize("model", ["claude-haiku-4-5", "claude-sonnet-4-5-20250929"])
def test_an_older_model_is_not_sent_options_that_it_refuses(claude, model):
    claude.will_say("Because.")
    ask(model)
    assert not {"thinking", "output_config"} & claude.requests[0].keys()


@pytest.mark.parametrize("status", [408, 409, 429, 500, 529])
def test_a_passing_fault_is_retried(claude, status):
    claude.will_fail(status)
    claude.will_say("Because.")
    assert ask().text == "Because."


def test_there_is_only_one_layer_of_retries(claude):
    claude.will_fail(529, "overloaded_error")
    with pytest.raises(ModelError, match="529"):
        ask()
    assert len(claude.requests) == MAX_ATTEMPTS


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        *[(status, None) for status in (400, 401, 402, 404, 413)],
        (500, {"x-should-retry": "false"}),
        (429, {"retry-after": "3600"}),
        (429, {"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}),
    ],
)
def test_a_fault_that_will_not_pass_in_time_is_not_retried(claude, status, headers):
    claude.will_fail(status, headers=headers)
    with pytest.raises(ModelError, match=str(status)):
        ask()
    assert len(claude.requests) == 1


def test_waiting_ends_at_the_deadline(claude):
    claude.will_say("Too late.")
    claude.may_answer.clear()
    with pytest.raises(ModelError, match="in time"):
        ask(timeout_s=0.3)


def test_an_unreachable_api_says_what_to_check(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(ModelError, match=r"ANTHROPIC_BASE_URL|in time"):
            ask(timeout_s=0.5)


@pytest.mark.parametrize(
    "body",
    [
        b"<html>Sign in to the proxy</html>",
        b'{"content": [{"type": "text", "text": "Cut o',
        b'{"content": "Because.", "stop_reason": "end_turn", "usage": {}}',
        b'{"type": "error", "error": {"type": "overloaded_error"}}',
    ],
)
def test_status_200_with_anything_but_a_message_says_what_to_check(claude, body):
    claude.will_send(body)
    with pytest.raises(ModelError, match="not from the Messages API"):
        ask()


def test_a_gateway_that_counts_no_tokens_is_still_heard(claude):
    claude.will_send(
        b'{"content": [{"type": "text", "text": "Yes."}], "stop_reason": "end_turn", "usage": {}}'
    )
    assert ask() == Reply("Yes.", 0, 0)


def test_a_large_max_tokens_needs_no_streaming(claude):
    claude.will_say("Because.")
    backend = ClaudeApi("made-up", "claude-sonnet-5-6", 64_000, "max")
    assert backend.ask(["Why?"], timeout_s=30).text == "Because."


def test_an_address_that_is_no_url_says_what_to_check(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:port")
    with pytest.raises(ModelError, match=r"Invalid port.*ANTHROPIC_BASE_URL"):
        ask()


def test_a_name_server_that_stalls_does_not_outlast_the_deadline(claude, monkeypatch):
    began, given_up, ended = threading.Event(), threading.Event(), threading.Event()

    def stall(*_, **__):
        began.set()
        given_up.wait(20)
        ended.set()
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", stall)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://localhost:{claude.server_port}")
    for timeout_s in (0.3, 3):  # A busy machine may not reach the look-up in the first.
        with pytest.raises(ModelError, match="in time"):
            ask(timeout_s=timeout_s)
        if began.is_set():
            break
    assert (began.is_set(), ended.is_set()) == (True, False)
    given_up.set()


@pytest.fixture
def proxies(monkeypatch):
    """Sets proxy variables, in place of this machine's."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return lambda **variables: [monkeypatch.setenv(*each) for each in variables.items()]


@pytest.fixture
def socks():
    """A SOCKS 5 proxy for loopback. `ports` are those that it was asked for."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            near = self.request
            near.recv(64)
            near.sendall(proxy.greeting)
            if not (request := near.recv(64)):
                return
            proxy.ports.append(port := int.from_bytes(request[-2:]))
            with socket.create_connection(("127.0.0.1", port)) as far:
                near.sendall(b"\5\0\0\1" + bytes(6))
                while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                    (far if ready is near else near).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads, proxy.ports, proxy.greeting = True, [], b"\5\0"
        proxy.address = f"127.0.0.1:{proxy.server_address[1]}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        proxy.shutdown()


@pytest.mark.parametrize(
    ("variable", "scheme"),
    [("ALL_PROXY", "socks5"), ("http_proxy", "socks5h"), ("all_proxy", "socks")],
)
def test_the_api_is_reached_through_a_socks_proxy(claude, socks, proxies, variable, scheme):
    proxies(**{variable: f"{scheme}://{socks.address}/"})
    claude.will_say("Because.")
    assert ask().text == "Because."
    assert [f"http://127.0.0.1:{port}" for port in socks.ports] == [claude.url]


@pytest.mark.parametrize("scheme", ["socks5", "socks", "socks4"])
def test_a_socks_proxy_for_other_addresses_is_not_in_the_way(claude, socks, proxies, scheme):
    proxy = f"{scheme}://{socks.address}"
    for variables in ({"HTTPS_PROXY": proxy}, {"ALL_PROXY": proxy, "NO_PROXY": "a.b, 127.0.0.1"}):
        proxies(**variables)
        claude.will_say("Because.")
        assert (ask().text, socks.ports) == ("Because.", [])


@pytest.mark.parametrize(("scheme", "said"), [("socks4", "socks5://"), ("socks5", "proxy")])
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_proxy_that_cannot_be_used_is_not_gone_around(claude, socks, proxies, scheme, said):
    socks.greeting = b"HTTP/1.1 400 Bad Request\r\n\r\n"
    proxies(ALL_PROXY=f"{scheme}://{socks.address}")
    with pytest.raises(ModelError, match=said):
        ask()
    assert not claude.requests
    gc.collect()  # The HTTP library leaves the socket of a failed handshake open.
