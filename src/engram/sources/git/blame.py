"""Which commits last changed some lines of a file."""

import re
import tempfile
from collections import Counter

from engram.sources.git.checkout import Checkout
from engram.sources.git.markers import ignored_revisions
from engram.sources.git.program import git

_GROUP = re.compile(rb"(?m)^([0-9a-f]{40,64}) \d+ \d+ (\d+)$")


def blame(checkout: Checkout, revision: str | None, path: str, first: int, last: int) -> list[str]:
    """Those with most of the lines first, looking past reformatting. A commit of zeros stands for unsaved work.

    Without a revision, the lines are those of the working tree.
    """
    with tempfile.NamedTemporaryFile("w") as ignored:
        # Git refuses the whole list if one id in it is abbreviated.
        ignored.writelines(f"{sha}\n" for sha in ignored_revisions(checkout) if len(sha) == len(checkout.head))
        ignored.flush()
        output = git(
            checkout.folder, "blame", "--incremental", "--no-textconv", "-w", "-M", "--no-ignore-revs-file",
            "--ignore-revs-file", ignored.name, "-L", f"{first},{last}", *([revision] if revision else []), "--", path,
        )  # fmt: skip
    lines: Counter[str] = Counter()
    for sha, number in _GROUP.findall(output):
        lines[sha.decode()] += int(number)
    return [sha for sha, _ in lines.most_common()]
