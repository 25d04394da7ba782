"""Classifies every path that a repository has had, using all that its newest commit says."""

from collections.abc import Collection, Mapping

from engram.history.kinds import GENERATED, LEFT_OUT, OTHER, kind_of, origin_of
from engram.sources.git import markers
from engram.sources.git.checkout import Checkout
from engram.store.database import Store

_EXECUTABLE = 0o100755
_TEXT_CONFIGURATION = (".yaml", ".yml", ".toml", ".xml", ".html", ".txt", ".bazel", ".bzl", ".mk", ".ini", ".cfg")


def classify_paths(
    store: Store, repository_id: int, checkout: Checkout, tree: Mapping[str, tuple[str, int]], paths: Collection[str]
) -> dict[str, str]:
    """Each path's kind: code, doc, test, other, vendored or generated."""
    attribute_files = [blob for path, (blob, _) in tree.items() if path.rpartition("/")[2] == ".gitattributes"]
    declared = markers.declared_origins(checkout, attribute_files, paths)
    kinds = {
        path: (declared[path] if path in declared else origin_of(path))
        or kind_of(path, executable=path in tree and tree[path][1] == _EXECUTABLE)
        for path in paths
    }
    # Content is read only where it could hold a comment: not images, archives or data.
    readable = {
        path: blob
        for path, (blob, _) in tree.items()
        if path not in declared and kinds[path] not in LEFT_OUT and _may_have_a_header(path)
    }
    generated = _generated_blobs(store, repository_id, checkout, set(readable.values()))
    return kinds | {path: GENERATED for path, blob in readable.items() if blob in generated}


def _may_have_a_header(path: str) -> bool:
    return kind_of(path.rpartition("/")[2]) != OTHER or path.endswith(_TEXT_CONFIGURATION)


def _generated_blobs(store: Store, repository_id: int, checkout: Checkout, blobs: set[str]) -> set[str]:
    known = dict(store.rows("SELECT sha, generated FROM blobs WHERE repository_id = ?", (repository_id,)))
    generated = {blob for blob in blobs if known.get(blob)} | markers.generated_blobs(
        checkout, sorted(blobs - known.keys())
    )
    rows = [(repository_id, blob, blob in generated) for blob in blobs]
    store.replace_rows("blobs", "repository_id", repository_id, rows, key=["repository_id", "sha"])
    return generated
