"""Where a repository is hosted, and the web links that follow from that."""

import re
from dataclasses import dataclass
from urllib.parse import quote

_URL = re.compile(r"(?P<scheme>https?|ssh|git|git\+ssh)://(?:[^/]*@)?(?P<host>[^/:@]+)(?P<port>:\d+)?/(?P<path>.+)")
_SCP_STYLE = re.compile(r"(?:[\w.-]+@)?(?P<host>[\w.-]{2,}):(?!//)/?(?P<path>.+)")


@dataclass(frozen=True)
class Remote:
    """A hosted repository, without the credentials its URL may have held."""

    host: str
    path: str
    url: str

    @classmethod
    def parse(cls, address: str) -> "Remote | None":
        """None for what names no host, such as a folder."""
        found = _URL.fullmatch(address) or _SCP_STYLE.fullmatch(address)
        if not found:
            return None
        parts = found.groupdict()
        host = parts["host"].lower()
        # `github.com-work` is the usual ssh alias for a second account.
        host = re.sub(r"^(?:ssh\.|www\.)?(git(?:hub|lab)\.com)(?:[-_].*)?$", r"\1", host)
        path = re.sub(r"[?#].*", "", parts["path"]).strip("/").removesuffix(".git")
        if parts.get("scheme") in ("http", "https"):
            return cls(host, path, f"{parts['scheme']}://{host}{parts['port'] or ''}/{path}")
        return cls(host, path, f"https://{host}/{path}")

    @property
    def owner(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def commit_url(self, sha: str) -> str:
        return self._link(sha, github="commit", gitlab="-/commit", bitbucket="commits", gitiles="+")

    def pull_url(self, number: int) -> str:
        return self._link(str(number), github="pull", gitlab="-/merge_requests", bitbucket="pull-requests")

    def file_url(self, path: str, revision: str = "HEAD") -> str:
        target = f"{revision}/{quote(path)}"
        return self._link(target, github="blob", gitlab="-/blob", bitbucket="src", gitiles="+")

    def _link(self, target: str, github: str, gitlab: str, bitbucket: str, gitiles: str = "") -> str:
        segment = github
        if "gitlab" in self.host:
            segment = gitlab
        elif self.host == "bitbucket.org":
            segment = bitbucket
        elif self.host.endswith(".googlesource.com") and gitiles:
            segment = gitiles
        return f"{self.url}/{segment}/{target}"
