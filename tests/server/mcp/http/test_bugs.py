"""A bug's text may quote anything, so neither the caller nor the log gets it."""

import json

import pytest

from reflexion.mcp.http.metrics import JsonLines
from tests.support.server import ToolError


def test_a_bug_is_logged_with_its_type_and_trace_and_without_its_text(shop, monkeypatch, caplog):
    def fail(*_):
        raise KeyError("zircon")

    monkeypatch.setattr("reflexion.mcp.server.reply", fail)
    monkeypatch.setattr("reflexion.service.advice.playbook.playbook", fail)
    for call in (lambda: shop.call("reflexion_stats"), lambda: shop.read("reflexion://playbook")):
        with pytest.raises(ToolError, match="hit a bug") as refused:
            call()
        assert "zircon" not in str(refused.value)

    lines = [JsonLines().format(record) for record in caplog.records if record.exc_info]
    assert [json.loads(line)["exception"] for line in lines] == ["KeyError"] * 2
    assert all("in fail" in line and "zircon" not in line for line in lines)
