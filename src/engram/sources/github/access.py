"""Where to ask about a repository, and with which token. A token goes only to the host that it is for."""

import os
import re
import subprocess
from dataclasses import dataclass, field
from urllib.parse import SplitResult, urlsplit

from engram.core.errors import BadInput
from engram.sources.git.remote import Remote

_PUBLIC_ENDPOINT = "https://api.github.com/graphql"
_TOKEN_VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN")
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_OTHER_FORGES = re.compile(r"gitlab|bitbucket|googlesource|codeberg|gitea|sr\.ht|azure\.com")
_SECONDS_FOR_GH = 10


class NoAccess(BadInput):
    """GitHub cannot be asked about this repository as things are set up. A build goes on without it."""


@dataclass(frozen=True)
class Access:
    endpoint: str
    owner: str
    name: str
    token: str = field(repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.endpoint).hostname or ""

    @property
    def is_local(self) -> bool:
        return self.host in _THIS_MACHINE


def may_be_github(remote: Remote | None) -> bool:
    return remote is not None and remote.path.count("/") == 1 and not _OTHER_FORGES.search(remote.host)


def find_access(remote: Remote | None) -> Access:
    """The endpoint comes from the user's environment alone: a repository's own settings cannot redirect a token."""
    if remote is None or not may_be_github(remote):
        raise NoAccess("the repository has no remote on GitHub: add one with `git remote add origin URL`")
    endpoint = _endpoint()
    host = (endpoint.hostname or "").removeprefix("api.")
    if host != remote.host and host not in _THIS_MACHINE:
        address = _PUBLIC_ENDPOINT if remote.host == "github.com" else f"https://{remote.host}/api/graphql"
        raise NoAccess(
            f"it is hosted on {remote.host}, not {host}: if that is GitHub, set GITHUB_GRAPHQL_URL={address}"
        )
    token = next(filter(None, (os.environ.get(name, "").strip() for name in _TOKEN_VARIABLES)), "") or _ask_gh(host)
    if not token:
        raise NoAccess("there is no GitHub token: set GITHUB_TOKEN, or run `gh auth login`")
    if not re.fullmatch(r"[!-~]+", token):
        raise BadInput("the GitHub token has spaces or other stray characters in it: set GITHUB_TOKEN again")
    return Access(endpoint.geturl(), remote.owner, remote.name, token)


def _endpoint() -> SplitResult:
    try:
        parts = urlsplit(os.environ.get("GITHUB_GRAPHQL_URL", "").strip() or _PUBLIC_ENDPOINT)
        private = parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in _THIS_MACHINE)
        if private and parts.hostname and parts.port != 0 and "@" not in parts.netloc:
            return parts
    except ValueError:
        pass
    raise BadInput("GITHUB_GRAPHQL_URL must be an https address with no password, such as https://HOST/api/graphql")


def _ask_gh(host: str) -> str:
    # gh would give a token from these variables for whatever host it is asked about.
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_ENTERPRISE_TOKEN")}
    try:
        done = subprocess.run(
            ["gh", "auth", "token", "--hostname", host],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            timeout=_SECONDS_FOR_GH,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace").strip()
