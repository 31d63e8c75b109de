"""Which project a folder belongs to, so that worktrees, teammates and CI all agree.

Git's files are read directly: a desktop client's PATH may have no `git`, and every door must reach
the same answer.
"""

import configparser
import re
from pathlib import Path

from reflexion.text.clean import storable
from reflexion.text.redact import redact

_REMOTE = re.compile(
    r"(?:(?:[a-z][a-z0-9+.-]*://)(?:.*@)?(?P<host>[^/:@]+)(?::\d*)?/"  # https://me@host:22/path
    r"|(?:[^/@]*@)?(?P<scp_host>[^/:\\]{2,}):(?!//))(?P<path>.+)",  # git@host:path
    re.IGNORECASE | re.DOTALL,
)


def identify(folder: Path) -> tuple[str, Path] | None:
    """The project's name and root folder, or None in a place that is no project."""
    folder, home = folder.resolve(), Path.home().resolve()
    if folder in (home, Path(folder.anchor)):
        return None
    for root in (folder, *folder.parents):
        if root == home:  # A repository of dotfiles does not own every folder below it.
            break
        if git := _common_git_folder(root):
            name = _origin(git) or str(git.parent if git.name == ".git" else git)
            return storable(name), root
    return storable(str(folder)), folder


def project_named(text: str, cwd: Path) -> tuple[str, Path | None] | None:
    """The project that a caller means by a name, a clone URL or a path."""
    text = text.strip()
    if text.startswith((".", "~")) or Path(text).is_absolute():
        try:
            folder = cwd / Path(text).expanduser()
            if folder.is_dir():
                return identify(folder)
        except (OSError, RuntimeError):
            pass  # No such folder can exist, so this is a name.
    return project_name(text), None


def project_name(text: str) -> str:
    """The project that a caller means by a name or a clone URL. No file is looked at."""
    text = text.strip()
    is_url = "://" in text or re.match(r"[\w.-]+@[\w.-]+:", text)
    return (is_url and _normalised(text)) or redact(text)


def _common_git_folder(root: Path) -> Path | None:
    """The `.git` folder that a checkout and all its linked worktrees share."""
    git = root / ".git"
    try:
        if git.is_file():
            git = root / _first_line(git).removeprefix("gitdir:").strip()
        if (git / "commondir").is_file():
            git = git / _first_line(git / "commondir")
        return git.resolve() if (git / "HEAD").is_file() else None
    except OSError:
        return None


def _origin(git: Path) -> str | None:
    config = configparser.RawConfigParser(
        strict=False, allow_no_value=True, inline_comment_prefixes=(";", "#")
    )
    try:
        lines = (git / "config").read_text(encoding="utf-8-sig", errors="replace").splitlines()
        config.read_file(line.strip() for line in lines)
    except (OSError, configparser.Error):
        return None
    url = (config.get('remote "origin"', "url", fallback=None) or "").strip('"')
    if not url:
        return None
    local = (git.parent / url.removeprefix("file://")).resolve()
    return _normalised(url) or str(local.parent if local.name == ".git" else local)


def _normalised(url: str) -> str | None:
    """`github.com/acme/api` for every spelling of that remote, without its credentials."""
    remote = _REMOTE.fullmatch(url)
    if not remote:
        return None
    path = remote["path"].partition("?")[0].strip("/").removesuffix(".git")
    return f"{remote['host'] or remote['scp_host']}/{path}".lower()


def _first_line(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="surrogateescape").partition("\n")[0].strip()
