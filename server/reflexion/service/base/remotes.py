"""One name for a remote repository, however its URL is spelt."""

import re

_REMOTE = re.compile(
    r"(?:(?:[a-z][a-z0-9+.-]*://)(?:.*@)?(?P<host>[^/:@]+)(?::(?P<port>\d*))?/"  # https://me@host:22/x
    r"|(?:[^/@]*@)?(?P<scp_host>[^/:\\]{2,}):(?!//))(?P<path>.+)",  # git@host:path
    re.IGNORECASE | re.DOTALL,
)
_OTHER_HOSTS = {
    "github.com": ("ssh.github.com", "www.github.com"),
    "gitlab.com": ("altssh.gitlab.com", "www.gitlab.com"),
    "bitbucket.org": ("altssh.bitbucket.org", "www.bitbucket.org"),
}
_AZURE = (
    "dev.azure.com/{org}/{project}/_git/{repo}",
    "ssh.dev.azure.com/v3/{org}/{project}/{repo}",
    "vs-ssh.visualstudio.com/v3/{org}/{project}/{repo}",
    "{org}.visualstudio.com/defaultcollection/_git/{repo}",
    "{org}.visualstudio.com/defaultcollection/{project}/_git/{repo}",
    "{org}.visualstudio.com/{project}/_git/{repo}",
    "{org}.visualstudio.com/_git/{repo}",
    "dev.azure.com/{org}/_git/{repo}",
)
"""A form with no project is for a repository that is named as its project is."""
_BITBUCKET_SERVER_SSH_PORT = "7999"


def spellings(url: str) -> list[str]:
    """Its name, such as `github.com/acme/api`, then those that release 0.1.0 gave its other URLs.

    Empty for what is no URL. None holds credentials.
    """
    if not (remote := _REMOTE.fullmatch(url)):
        return []
    host = (remote["host"] or remote["scp_host"]).lower()
    path = remote["path"].partition("?")[0].strip("/").removesuffix(".git").lower()
    names = [f"{host}/{path}"]
    if remote["port"] == _BITBUCKET_SERVER_SSH_PORT:
        names.insert(0, f"{host}/scm/{path}")
    elif host.endswith((".azure.com", ".visualstudio.com")):
        names[:0] = _of_azure(names[0].replace(" ", "%20"))
    for usual, others in _OTHER_HOSTS.items():
        if host in (usual, *others):
            names = [f"{each}/{path}" for each in (usual, *others)]
    return list(dict.fromkeys(names))


def is_shorthand(name: str) -> bool:
    """Whether its host, such as `gh` or `work`, means something only on this machine."""
    return "." not in name.partition("/")[0]


def _of_azure(name: str) -> list[str]:
    for form in _AZURE:
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", form.replace(".", r"\."))
        if found := re.fullmatch(pattern, name):
            parts = {"project": found["repo"]} | found.groupdict()
            is_short = parts["project"] == parts["repo"]
            return [each.format(**parts) for each in _AZURE if is_short or "{project}" in each]
    return []
