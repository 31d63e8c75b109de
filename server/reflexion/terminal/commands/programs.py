"""What is known about single programs. Each pattern is matched at the start of a call's line."""

import re
from functools import cache

from reflexion.terminal.commands.calls import Call

# These show stored text, which may well be some earlier run's results.
SHOWS = (
    "cat|bat|tac|nl|head|tail|less|more|[efz]?grep|rg|ag|ack|sed|[gm]?awk|cut|sort|uniq|tr|column"
    "|fold|fmt|rev|paste|jq|yq|zcat|bzcat|xzcat|strings|xxd|od|hexdump|diff|cmp|comm|tee|man"
    r"|json\.tool|pygmentize"
    "|journalctl|dmesg|get-content|gc|select-string|sls|findstr|select-object|out-string",
)
LOOKS = (
    *SHOWS,
    r"echo|printf|ls|ll|dir|tree|find|fd|wc|stat|file|du|df|pwd|which|whereis|type|whoami|id|uname"
    r"|hostname|date|printenv|ps|pgrep|lsof|ss|netstat|free|uptime|nproc|history|realpath|readlink"
    r"|basename|dirname|seq|yes|(?:md5|sha\d+)sum|shasum|test|\[\[?|true|false|:|sleep|wait|clear"
    r"|cd|pushd|popd|set|read|for|exit|get-[a-z]+|gci|test-path|write-(?:host|output)|set-location",
    r"git(?: -[Cc] \S+| --\S+)* (?:status|log|diff|show|blame|grep|ls-files|ls-tree|ls-remote"
    r"|rev-parse|rev-list|describe|shortlog|reflog|cat-file|check-ignore|merge-base"
    r"|(?:stash|worktree) (?:list|show)|config (?:--get\S*|--list|-l)"
    r"|(?:branch|tag|remote)(?: -[avrl]+| --(?:list|all|show-current))*$)",
    r"(?:uv )?pip (?:list|show|freeze)|(?:npm|pnpm|yarn) (?:ls|list|view|info|why|outdated)"
    r"|cargo (?:tree|metadata)|go (?:list|version|doc)|(?:conda|brew|apt) (?:list|info|search)",
    r"(?:docker|podman|docker-compose)(?: compose)? (?:ps|images|logs|inspect)|systemctl status"
    r"|kubectl(?: -n \S+)? (?:get|describe|logs)|gh \w+ (?:view|list|status|diff|checks)",
    # These end with their shell.
    r"export|unset|(?:source|\.) (?=\S*activate)\S++|conda activate",
    r"\S+(?: [a-z-]+)? (?:--version|--help)$",
)
# Options that make a program that looks, or a check, write after all.
WRITES = (
    r"sed (?:.* )?(?:-(?>[A-Za-z]*?i)|--in-place)\S*|(?:yq|g?awk) (?:.* )?(?:-i|--inplace)"
    r"|g?awk (?:(?>.*?print).*> ?\"|.*system\().*|sort (?:.* )?-o\S*"
    r"|tee (?:-\S+ )*(?!/dev/)[^-].*"
    r"|find .* (?:-delete|-fprint\w*|-(?:exec|execdir|ok) "
    r"(?!(?:[efz]?grep|rg|cat|ls|wc|head|tail) )\S+)"
    r"|fd (?:.* )?(?:-[xX]|--exec\S*) (?!(?:[efz]?grep|rg) )\S+",
)
CHECKS = (
    r"pytest|py\.test|unittest|doctest|nose2|tox|nox|coverage|jest|vitest|_?mocha|ava|tap|tape|uvu"
    r"|jasmine|karma|c8|nyc|rspec|phpunit|pest|prove|bats|ctest|gotestsum|cucumber|behave|busted"
    r"|ruff check|flake8|pylint|pyflakes|pycodestyle|mypy|(?:based)?pyright|bandit|eslint|oxlint"
    r"|stylelint|biome (?:check|lint|ci)|rubocop|shellcheck|hadolint|yamllint|markdownlint\S*"
    r"|golangci-lint|staticcheck|phpstan|clang-tidy|cppcheck|ty check|pyrefly check"
    r"|(?:vue-)?tsc (?:.* )?--noEmit|node (?:.* )?--test|python \S*manage\.py test"
    r"|(?:black|isort|prettier|rustfmt|ruff format|(?:cargo|deno) fmt) (?:.* )?--(?:check\S*|diff)"
    r"|cargo(?: \+\S+)? (?:test|nextest|check|clippy|bench)|go (?:test|vet)"
    r"|(?:npm|pnpm|yarn|bun|deno|make|just|task|rake|rails|mix|dotnet|swift|dart|flutter|meson|zig"
    r"|playwright|composer|mvnw?|gradlew?|sbt)(?: run| -\S+)*"
    r" (?:t|tests?|spec|check|lint|type-?check|verify)(?::(?!fix|update)\S+)?(?=$| -)"
    r"|(?:playwright|dotnet|mix|deno|bun|rails) test|\./test|python \S*/(?:doc)?test",
)
BUILDS = (
    r"(?:gcc|g\+\+|cc|c\+\+|clang|clang\+\+)(?:-\d+)?|javac|kotlinc|rustc|esbuild|rollup|webpack"
    r"|tsc(?!.* --(?:noEmit|init|showConfig))|cmake --build|meson compile"
    r"|py_compile|compileall|(?:mvnw?|gradlew?)(?: -\S+| clean)* (?:compile|assemble)"
    r"|(?:go|cargo|dotnet|swift|zig|vite|next|docker|npm|pnpm|yarn|bun)(?: run)? build"
    r"|(?:make|ninja)(?: -C \S+| -j \d+\b| -\S+| \w+=\S*)*+(?: all| build)?$",
)
# With these options a compiler or a build tool builds nothing.
DESCRIBES = (r"\S+ (?:-[vVh]|-version)$|.* (?:-E|-MM?|-dump\w+|--?print\S*|--explain)",)
FIXES = (
    r".* (?:--fix(?:-only)?|--write|--apply\S*|--auto-?correct\S*|--add-noqa|--install-types"
    r"|--update-?[Ss]napshots?|--snapshot-update|-?-update|--bless)"
    r"|(?:jest|vitest|npm|pnpm|yarn|playwright) (?:.* )?-u|rubocop (?:.* )?-[aA]",
)
# These run no check themselves, whatever they print.
CHORES = (
    r"git|gh|curl|wget|mkdir|rmdir|rm|cp|mv|ln|touch|chmod|chown|tar|unzip|gunzip|gzip"
    r"|source|\.|kill|sed|g?awk|sort|tee|find|sqlite3|psql|mysql|base64",
)
LISTS = (
    r".* (?:--collect-?only|--co|--listTests|--list-tests|-?-list|--dry-run|--show-only)"
    r"|(?:vitest|cargo nextest) list|ctest (?:.* )?-N|(?:make|ninja) (?:.* )?-n",
)
INSTALLS = (
    r"(?:uv )?pip install|(?:uv|poetry|pdm|pipenv|conda|mamba|pixi) (?:sync|install|add|lock|venv)"
    r"|venv|virtualenv|ensurepip|python \S*setup\.py (?:develop|install|build\S*)"
    r"|(?:npm|pnpm|yarn|bun)(?: -\S++)*+ (?:i|install|ci|add|rebuild|update)|yarn$|cmake"
    r"|go (?:get|install|mod|generate)|cargo (?:add|install|update|fetch)|rustup|bundle install"
    r"|(?:apt|apt-get|apk|dnf|yum|brew|gem|composer|mise|asdf|playwright|pre-commit|mvnw?)"
    r"(?: -\S+| clean)* (?:install|add|trust)|git submodule update|(?:prisma|buf|sqlc) generate",
)
FORMATS = (
    r"(?:black|isort|rustfmt|gofmt|gofumpt|goimports|ruff format|(?:cargo|go|deno|dprint) fmt"
    r"|clang-format)(?!.* (?:--check\S*|--diff|-[ld]|--dry-run)(?: |$))|.* spotless(?::a|A)pply"
    r"|(?:npm|pnpm|yarn|bun|make|just|task|mise)(?: run)? (?:fmt|format|fix|\w+[:-]fix)"
    r"|prettier (?:.* )?-w",
)
# These ready the machine or the checkout for a job.
READIES = (
    r"mkdir|touch|chmod|ln|cp|rm|kill|pkill|killall|fuser|createdb|systemctl|service|pg_ctl"
    r"|brew services|(?:docker|podman|docker-compose)(?: compose)? (?:up|start|restart|run|pull)"
    r"|git (?:pull|fetch|rebase|config)|.* (?:migrate|makemigrations|db:\w+|upgrade head|codegen)"
    r"|(?:make|go|cargo) clean",
)
# These hold for the rest of their shell.
PRELUDES = (
    r"export|unset|source|\.|(?:conda|mamba|micromamba) activate|(?:nvm|fnm|sdk) use|ulimit",
)
# For these, exit code 1 is the answer "no".
ANSWERS = (
    r"[efz]?grep|rg|ag|ack|findstr|diff|cmp|test|\[\[?|which|type|pgrep|pidof|lsof"
    r"|git(?: -[Cc] \S+| --\S+)* (?:diff\S*|grep|check-ignore|merge-base)|jq (?:.* )?-e"
    r"|(?:find|fd) (?:.* )?(?:-[xX]|--?exec\S*) (?:[efz]?grep|rg)",
)
FAILS = (r"false|exit [1-9]\d*",)
# At the end of a pipe, these give the verdict where other filters only show the output.
ASSERTS = (r"diff|cmp|(?:e?grep|rg) (?:.* )?-(?>[a-z]*?q)[a-z]*|jq (?:.* )?-e",)


def looks(call: Call) -> bool:
    return not call.program or (_is(LOOKS, call) and not _is(WRITES, call))


def shows_text(call: Call) -> bool:
    return _is(SHOWS, call)


def checks(call: Call) -> bool:
    """Whether it is a known test runner or linter, and is not asked to repair anything."""
    return _is(CHECKS, call) and not _is(FIXES, call)


def builds(call: Call) -> bool:
    return _is(BUILDS, call) and can_report(call) and not _is(DESCRIBES, call)


def installs(call: Call) -> bool:
    return _is(INSTALLS, call)


def formats(call: Call) -> bool:
    """Whether it is a formatter, or a linter that is asked to repair."""
    return _is(FORMATS, call) or _is(FIXES, call)


def readies(call: Call) -> bool:
    return _is(READIES, call)


def is_prelude(call: Call) -> bool:
    return _is(PRELUDES, call)


def can_report(call: Call) -> bool:
    """Whether results in its output could be its own."""
    return not (looks(call) or _is(CHORES, call) or _is(LISTS, call))


def answers(call: Call) -> bool:
    return _is(ANSWERS, call)


def asserts(call: Call) -> bool:
    return _is(ASSERTS, call)


def declares_failure(call: Call) -> bool:
    return _is(FAILS, call)


def _is(patterns: tuple[str, ...], call: Call) -> bool:
    return compiled(patterns).match(call.line) is not None


@cache
def compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(f"(?:{'|'.join(patterns)})(?=$|[ =])", re.DOTALL)
