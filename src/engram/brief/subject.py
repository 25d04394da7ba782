"""Finds the files and folders that a brief is about. Those of a change need not have landed yet."""

import posixpath
from typing import NamedTuple

from engram.governance.targets import Target, find_targets
from engram.graph.inquiry import Inquiry
from engram.history.kinds import CODE, kind_of, origin_of
from engram.history.scope import Scope, Unresolved, find_scope, show

# Approvers are worked out for every path; the rest, for this many.
MOST_SCOPES = 40
_NO_FILE = -1


class Subject(NamedTuple):
    targets: list[Target]
    # Those with a history.
    scopes: list[Scope]
    # Files with none, which the decisions on their folders still bind.
    new: list[Scope]
    unknown: dict[str, Unresolved]


def find_subject(inquiry: Inquiry, paths: list[str], *, exact: bool) -> Subject:
    """Unless `exact`, a path may be a fragment or a former name, and one in no known folder is taken for a slip."""
    subject = Subject([], [], [], {})
    targets = find_targets(inquiry, paths)
    if len(targets) > MOST_SCOPES:
        inquiry.note(f"Approvers cover all {len(targets):,} paths, and the rest covers {MOST_SCOPES} of them.")
        targets.sort(key=lambda each: (not each.exists, bool(origin_of(each.path)), kind_of(each.path) != CODE))
    for target in targets[:MOST_SCOPES]:
        found = find_scope(inquiry, target.name) if target.exists or not exact else None
        if isinstance(found, Scope):
            subject.scopes.append(found)
            target = Target(found.repository, found.path, found.name, found.label != "File", exists=True)
        elif found and not target.exists and not _may_be_new(inquiry, target):
            subject.unknown[target.name] = found
            continue
        else:
            subject.new.append(Scope("File", _NO_FILE, target.repository, target.path, target.name))
            if found and not exact:
                hint = f" Did you mean {found.near_matches[0]}?" if found.near_matches else ""
                inquiry.note(found.reason if target.exists else f"{target.name} has no history yet.{hint}")
        subject.targets.append(target)
    subject.targets.extend(targets[MOST_SCOPES:])
    return subject


def folders_of(inquiry: Inquiry, files: list[Scope]) -> list[Scope]:
    names = dict.fromkeys(show(inquiry, file.repository, posixpath.dirname(file.path)) for file in files)
    existing = [target.name for target in find_targets(inquiry, list(names)) if target.exists] if names else []
    return [found for name in existing if isinstance(found := find_scope(inquiry, name), Scope)]


def _may_be_new(inquiry: Inquiry, target: Target) -> bool:
    folder = posixpath.dirname(target.path)
    return bool(folder) and find_targets(inquiry, [show(inquiry, target.repository, folder)])[0].exists
