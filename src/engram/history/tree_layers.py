"""What a repository's files, folders and modules put in the graph."""

import zlib
from collections import defaultdict
from collections.abc import Iterator

from engram.history import topics
from engram.history.changes.kinds import LEFT_OUT, VENDORED, vendored_root
from engram.history.changes.modules import module_kind
from engram.history.changes.stored import id_range
from engram.history.naming import Names
from engram.store.database import Store
from engram.store.graph.layer import Edges, Nodes, SlicedLayer, Table
from engram.store.projects import Repository

_FILES_PER_SLICE = 512
_VALIDITY = ("valid_from", "valid_to")

_FILES = f"""
SELECT id, path, kind, hub, valid_from, valid_to FROM files WHERE id BETWEEN ? AND ? AND kind NOT IN {LEFT_OUT}"""
_PLACES = """
SELECT file_id, path, module, valid_from, valid_to, gone_at FROM places
WHERE repository_id = ? AND file_id BETWEEN ? AND ?"""
_DIGESTS = f"""
SELECT file_id - (file_id - :first) % {_FILES_PER_SLICE}, group_concat(json_array(
    file_id, kind, hub, places.path, module, places.valid_from, places.valid_to, gone_at))
FROM places CROSS JOIN files ON id = file_id WHERE places.repository_id = :id GROUP BY 1"""
_LEFT_OUT = f"SELECT path, kind FROM files WHERE id BETWEEN ? AND ? AND kind IN {LEFT_OUT}"
_MEMBERS = """
SELECT places.path, module, places.valid_from, gone_at, kind FROM places CROSS JOIN files ON id = file_id
WHERE places.repository_id = ?"""


def _file_slices(store: Store, repository: Repository) -> dict[int, str]:
    rows = store.rows(_DIGESTS, {"id": repository.id, "first": id_range(repository.id)[0]})
    return {first: f"{len(digest)} {zlib.crc32(digest.encode())}" for first, digest in rows}


def _files(store: Store, repository: Repository, first: int) -> Iterator[Table]:
    names, span = Names(store, repository.project_id, repository), (first, first + _FILES_PER_SLICE - 1)
    files = [
        (file_id, repository.name, path, names.path(repository.id, path), kind, bool(hub), *validity)
        for file_id, path, kind, hub, *validity in store.rows(_FILES, span)
    ]
    yield Nodes("File", ("repository", "path", "name", "kind", "hub", *_VALIDITY), files)
    places = store.rows(_PLACES, (repository.id, *span))
    modules = [(file_id, names.path_id(repository.id, module), *times) for file_id, _, module, *times in places]
    yield Edges("File", "IN", "Module", (*_VALIDITY, "gone_at"), modules)
    folders = [
        (file_id, names.path_id(repository.id, path.rpartition("/")[0]), path, *times)
        for file_id, path, _, *times in places
    ]
    yield Edges("File", "CHILD_OF", "Directory", ("path", *_VALIDITY, "gone_at"), folders)


def _one_slice(store: Store, repository: Repository) -> dict[int, str]:
    return {0: store.repository_revision(repository.project_id, repository.id, topics.TREE)}


def _folders(store: Store, repository: Repository, _: int) -> Iterator[Table]:
    names = Names(store, repository.project_id, repository)

    def node(path: str) -> tuple[str, ...]:
        return names.path_id(repository.id, path), repository.name, path, names.path(repository.id, path)

    found = store.rows(_LEFT_OUT, id_range(repository.id))
    left_out = {vendored_root(path) if kind == VENDORED else path: kind for path, kind in found}
    yield Nodes("LeftOut", ("repository", "path", "kind"), [(*node(path)[:3], kind) for path, kind in left_out.items()])
    members: dict[str, list[tuple[int, int, str]]] = defaultdict(list)
    spans: dict[str, tuple[int, int]] = {}
    for path, module, valid_from, gone_at, kind in store.rows(_MEMBERS, (repository.id,)):
        members[module].append((valid_from, gone_at, kind))
        while path:
            path = path.rpartition("/")[0]
            known = spans.get(path)
            if known and known[0] <= valid_from and gone_at <= known[1]:
                break
            spans[path] = (min(known[0], valid_from), max(known[1], gone_at)) if known else (valid_from, gone_at)
    modules = []
    for module, files in members.items():
        first, last = min(file[0] for file in files), max(file[1] for file in files)
        modules.append((*node(module), module_kind(kind for _, gone_at, kind in files if gone_at == last), first, last))
    yield Nodes("Module", ("repository", "path", "name", "kind", *_VALIDITY), modules)
    folders = [(*node(path), *span) for path, span in spans.items()]
    yield Nodes("Directory", ("repository", "path", "name", *_VALIDITY), folders)
    parents = [(node(path)[0], node(path.rpartition("/")[0])[0]) for path in spans if path]
    yield Edges("Directory", "CHILD_OF", "Directory", (), parents)


TREE_LAYERS = (
    SlicedLayer("files", (topics.TREE,), _file_slices, _files),
    SlicedLayer("folders", (topics.TREE,), _one_slice, _folders),
)
