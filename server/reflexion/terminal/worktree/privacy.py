"""The one place that decides whether a file's content may be kept.

A file is private if its name or its folder says that it holds a secret, or if git ignores it.
Where its checkout is gone and git cannot be asked, it is private unless it is known to be source.
Of a private file only the name is kept, whether an edit, a snapshot or a command tells of it.
"""

import os
import re
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

from reflexion.terminal.worktree import git, names
from reflexion.text.redact.values import pieces

GIT_TIMEOUT_S = 1
"""A hook asks before its failure is in the spool, so it cannot wait long."""

_SECRET_FILE = (
    r"(?i)\.env.*|.*\.env(?:\.(?![cm]?[jt]sx?$)\w{1,20}+)?|\.dev\.vars.*|id_(?:rsa|dsa|ecdsa|ed25519)\w*+"
    r"|[._](?:netrc|npmrc|pypirc|pgpass|htpasswd|s3cfg|boto|my\.cnf|dockercfg)|\.?auth\.json"
    r"|.*kubeconfig|secrets\.(?:py|h|sh)"
    r"|.*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars(?:\.json)?|tfstate(?:\.backup)?)"
)
_SECRET_FOLDER = (
    r"(?i)(?:^|/)(?:\.?(?:secrets?|credentials?|creds|passwords)|\.(?:ssh|aws|gnupg|kube))/"
    r"|\.docker/config\.json$"
)
_SECRET_WORDS = (
    r"\b(?:secrets?|credentials?|creds|token|pass(?:w(?:or)?ds?|phrase)?|pwd|service ?account"
    r"|(?:api|private|access) ?keys?)\b|\bkey(?: txt| json)?$|^(?:tokens|keys)\b"
)


def is_secret(path: str) -> bool:
    """Whether a path, with forward slashes, names a secret. `token.py` is only code about one."""
    name = path.rpartition("/")[2]
    if re.fullmatch(_SECRET_FILE, name):
        return True
    if names.is_code(name):
        return False
    is_named = re.search(_SECRET_WORDS, " ".join(pieces(name))) and not names.is_prose(name)
    return bool(is_named or re.search(_SECRET_FOLDER, path))


def is_secret_at(folder: Path, path: str) -> bool:
    """As `is_secret`, but that the folders above the file's checkout say nothing."""
    file = Path(os.path.normpath(folder / path))
    try:
        return is_secret(file.relative_to(git.root_of(file.parent) or file.anchor).as_posix())
    except (OSError, ValueError):
        return True


class Privacy:
    """Says which files are private, and remembers git's answers."""

    def __init__(self, is_source: Callable[[Path], bool] = lambda _: False) -> None:
        """`is_source` is asked about the files of a checkout that is gone."""
        self._is_source = is_source
        self._ignored: dict[Path, bool] = {}
        self._unanswered: set[Path] = set()

    def is_private(self, folder: Path, path: str) -> bool:
        """`path` is absolute or starts at `folder`, where the work was done."""
        file = Path(os.path.normpath(folder / path))
        if is_secret_at(folder, path):
            return True
        try:
            root = git.root_of(file.parent)
            if not folder.is_dir():
                return not self._is_source(file)
            if file not in self._ignored:
                is_ignored = self._git_ignores(root, file) if root else _is_listed(file)
                self._ignored[file] = is_ignored
        except (OSError, ValueError):
            return True
        return self._ignored[file]

    def _git_ignores(self, root: Path, file: Path) -> bool:
        """Whether git ignores the file. It counts as ignored if git cannot say in time."""
        try:
            return root in self._unanswered or git.ignores(root, file, GIT_TIMEOUT_S)
        except git.Unknown:
            self._unanswered.add(root)
            return True


def ignore_patterns(folder: Path) -> list[str]:
    """A .gitignore outside a repository, read so as to leave out too much before too little."""
    file = folder / ".gitignore"
    lines = file.read_text(errors="replace").splitlines() if file.is_file() else []
    patterns = (line.strip().replace("**/", "*").strip("/") for line in lines)
    return [f"*/{pattern}" for pattern in patterns if pattern and pattern[0] not in "#!"]


def _is_listed(file: Path) -> bool:
    """Whether a .gitignore above the file lists it, or one of its folders."""
    return any(
        fnmatch(f"/{file.relative_to(folder).as_posix()}/", f"{pattern}/*")
        for folder in file.parents
        for pattern in ignore_patterns(folder)
    )
