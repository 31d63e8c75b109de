"""What the real Claude Code makes of a playbook in CLAUDE.md."""

import json

from tests.support.claude_code import NEEDS_CLAUDE_CODE, run_claude
from tests.support.themes import remember_theme

pytestmark = NEEDS_CLAUDE_CODE

MENTIONS = [
    "Read @notes.md or **@notes.md** or `a`@notes.md first.",
    "Run `cat @notes.md now` first.",
    'See <a b="`"> @notes.md ` or http://x.y/`a @notes.md ` or [a](`) @notes.md ` first.',
]


def test_no_lesson_imports_a_file(memory, tmp_path):
    remember_theme(memory)
    [pattern] = memory.patterns(threshold=0.5).patterns
    books = ["The user's own import: @mine.md"]
    for text in MENTIONS:
        memory.accept(pattern.id, text=text)
        books.append(memory.playbook().text)
    files = {"CLAUDE.md": "\n\n".join(books), "mine.md": "Kestrel.", "notes.md": "Heron."}
    script = {"prompt": "Hello.", "files": files, "steps": [{"text": "Hello."}]}
    sent = json.dumps(run_claude(tmp_path, script=script).requests)
    assert ("Kestrel" in sent, "Heron" in sent) == (True, False)
