from tests.support.cli import cli, cli_json
from tests.support.themes import remember_theme

RULE = "Run the linter first."


def test_list_shows_pinned_lessons_and_then_accepted_ones(memory):
    memory.pin(RULE)
    memory.pin("Another project's rule.", project="other")
    assert cli("list").stdout.split()[3:] == ["L001", "pinned", *RULE.split()]

    remember_theme(memory)
    memory.accept(memory.patterns(threshold=0).patterns[0].id)
    assert [each["id"] for each in cli_json("list")["lessons"]] == ["L001", "L003"]
    assert "1 of 3 lessons" in cli("list", "--limit", 1, "--scope", "all").stdout
    assert cli_json("list", "--role", "qa")["lessons"] == []


def test_a_pin_that_makes_a_project_says_so_and_can_be_undone(memory):
    assert memory.pin(RULE).notes == []
    memory.pin(RULE, project="github.com/acme/storefront")
    assert memory.pin("Be brief.", project="github.com/acme/storefront").notes == []

    said = cli("pin", RULE, "--project", "storefornt").stdout
    assert "no project storefornt" in said
    assert "Did you mean github.com/acme/storefront? `reflexion unpin L004`" in said
    cli("unpin", "L004")
    assert "storefornt" not in cli("project", "list").stdout
