"""What a file's name says about it. Paths are relative, with forward slashes."""

import re

# Tools make these as they run, so a difference in them is no edit.
ARTEFACT = (
    r"(?:^|/)(?:\.git|\.hg|\.svn|__pycache__|node_modules|\.?venv|site-packages|\.tox|\.nox|\.cache"
    r"|\.[\w-]+_cache|\.hypothesis|\.benchmarks|\.eggs|[^/]+\.egg-info|htmlcov|\.nyc_output|\.next"
    r"|\.nuxt|\.turbo|\.vite|\.gradle|\.idea|\.terraform|CMakeFiles|\.reflexion)(?:/|$)"
    r"|(?:^|/)(?:\.coverage(?:\.[^/]*)?|coverage\.(?:xml|json)|lcov\.info|junit[^/]*\.xml|\.DS_Store"
    r"|\.eslintcache|\.testmondata|\.rspec_status|\.phpunit\.result\.cache)$"
    r"|\.(?:py[co]|log(?:\.\d+)?|(?:db|sqlite3?)(?:-wal|-shm|-journal)?|o|obj|class|gc(?:da|no|ov)"
    r"|prof(?:raw)?|out|pid|tmp|sw[op]|tsbuildinfo)$"
)
# These usually hold output too, but are source in a project that tracks them.
OUTPUT_FOLDER = r"(?:^|/)(?:build|_build|dist|target|out|obj|coverage|logs?|tmp|test-results)/"
CODE = (
    r"\.(?:pyi?|[cm]?[jt]sx?|vue|svelte|astro|go|rs|rb|php|java|kts?|scala|groovy|cs|fs|[ch](?:c|pp|xx)?"
    r"|mm?|exs?|erl|swift|dart|zig|lua|p[lm]|hs|ml|clj|r|jl|sol|proto|graphql|tf|html|s?css|bats)$"
)
TEST = (
    r"(?:^|/)(?:tests?|specs?|__tests__|t)/|(?:^|/)(?:test_[^/]*|conftest\.py|tests\.\w+)$"
    r"|(?:[._-](?:test|spec)|[a-z]Tests?)\.\w+$"
)


def is_artefact(path: str, *, tracked: bool) -> bool:
    return bool(re.search(ARTEFACT, path) or (not tracked and re.search(OUTPUT_FOLDER, path)))


def is_code(path: str) -> bool:
    return bool(re.search(CODE, path))


def is_test(path: str) -> bool:
    return bool(re.search(TEST, path))


def is_prose(path: str) -> bool:
    return bool(
        re.search(r"\.(?:md|mdx|rst|adoc)$|(?:^|/)(?:README|LICEN[CS]E|CHANGELOG)[^/]*$", path)
    )


def is_lock(path: str) -> bool:
    return path.endswith((".lock", "-lock.json", "-lock.yaml", "go.sum"))


def is_named(path: str, text: str) -> bool:
    return path.rpartition("/")[2] in text
