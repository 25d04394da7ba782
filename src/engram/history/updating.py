"""Stores a repository's new commits, and derives as little of its history again as they allow."""

import hashlib

from engram.core.progress import Progress
from engram.history.checkpoint import Checkpoint, load_checkpoint
from engram.history.commits import append_commits, update_commits
from engram.history.derive import Deriver, earning_nothing
from engram.history.signatures import Signatures, clean_name
from engram.sources.git.checkout import Checkout
from engram.sources.git.mailmap import parse_mailmap
from engram.store.database import Store
from engram.store.projects import Project, Repository


def update_history(
    store: Store, project: Project, repository: Repository, checkout: Checkout, version: int, progress: Progress
) -> tuple[int, int]:
    """In the caller's transaction. Returns how many commits were added and dropped."""
    ignored = earning_nothing(checkout)
    deriver = Deriver(store, project, repository.id, checkout, ignored)
    inputs = (version, sorted(ignored), sorted(checkout.shallow_boundary()), repository.url)
    basis = hashlib.sha256(repr(inputs).encode()).hexdigest()
    signatures = Signatures(store, project.id)
    start = load_checkpoint(store, repository.id, basis)
    on_top = append_commits(store, repository.id, checkout, start.head, signatures, progress) if start else None
    added = dropped = 0
    if start is None or on_top is None or not deriver.derive(on_top, start):
        commits, added, dropped = update_commits(store, repository.id, checkout, signatures, progress)
        progress(f"Following the files of {repository.name}", 0, 0)
        deriver.derive(commits, Checkpoint(basis))
    _apply_mailmap(store, repository, checkout, signatures)
    signatures.save()
    return added + len(on_top or ()), dropped


def _apply_mailmap(store: Store, repository: Repository, checkout: Checkout, signatures: Signatures) -> None:
    entries = {
        (signatures.hash_address(address), clean_name(name).lower()): proper
        for (address, name), proper in parse_mailmap(checkout.read_text(".mailmap")).items()
    }
    rows = []
    sql = "SELECT id, name, address_hash FROM signatures WHERE project_id = ? AND name || address_hash != ''"
    for signature_id, name, address_hash in store.rows(sql, (repository.project_id,)) if entries else ():
        if proper := entries.get((address_hash, name.lower())) or entries.get((address_hash, "")):
            proper_name, proper_address = proper[0] or name, proper[1]
            proper_id = (
                signatures.of_author(proper_name, proper_address)
                if proper_address
                else signatures.variant(signature_id, proper_name)
            )
            rows.append((repository.id, signature_id, proper_id))
    store.replace_rows("mailmap", "repository_id", repository.id, rows, key=["repository_id", "signature_id"])
