"""What sort of file a path names."""

import re
from collections.abc import Collection, Mapping

from engram.sources.git import markers
from engram.sources.git.checkout import Checkout

CODE, DOC, TEST, OTHER = "code", "doc", "test", "other"
VENDORED, GENERATED = "vendored", "generated"
LEFT_OUT = (VENDORED, GENERATED)

_VENDORED = re.compile(
    r"(?:^|/)(?:_?vendor(?:ed)?|third[-_]?party|3rd[-_]?party|node_modules|bower_components|godeps|site-packages|\.yarn)/"
)
_GENERATED = re.compile(
    r"(?:^|/)(?:__generated__/|zz_generated|(?:package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum|go\.work\.sum)$)"
    r"|(?:\.lock|\.lockb|\.lock\.hcl|\.min\.(?:js|css)|\.(?:js|css)\.map|\.pb(?:\.gw)?\.(?:go|cc|h)|_pb2(?:_grpc)?\.pyi?"
    r"|[._]generated\.\w+|\.gen\.\w+|\.g\.dart|\.designer\.cs)$"
)
_TEST_FOLDER = re.compile(
    r"(?:^|/)(?:tests?|testing|test[-_]?data|__tests__|__snapshots__|e2e|fixtures|[\w.]+[-_.]tests)/"
)
_TEST_NAME = re.compile(r"^(?:tests?[_.]|conftest\.)|[-_.](?:tests?|spec)\.\w+$|[a-z]Tests?\.\w+$")
# The usual names of folders whose code shows or exercises the product. `com/example` is a Java package.
_SAMPLES = re.compile(
    r"(?i)^t/|(?:^|/)(?<!com/)(?<!org/)_?(?:(?:example|sample|demo|playground|bench(?:e|mark|suite)?)s?|fuzz(?:ing)?)/"
)
_DOC_FOLDER = re.compile(r"^(?:docs?|documentation|man)/")
_DOC_NAME = re.compile(r"(?:readme|changelog|changes|news|history|contributing|install|hacking)(?:\.txt)?")
_DOC_ENDINGS = frozenset({"md", "markdown", "mdx", "rst", "adoc", "asciidoc", "org", "tex", "pod", "rdoc"})
_CODE_ENDINGS = frozenset(
    """asm astro bash bat c cc cjs clj cljc cljs cmake coffee cpp cr cs css cu cuh cue cxx d dart el elm erl ex exs
    f f90 fish fs gd gleam glsl go graphql groovy h hcl hh hpp hrl hs hxx ipynb java jl js jsonnet jsx kt kts less
    lisp lua m m4 mjs ml mli mm mts nim nix pas php pl pm pp proto ps1 purs pxd py pyi pyx r rb rego rkt rs s sage
    sass scala scm scss sh sol sql sv svelte swift tcl tf ts tsx v vb vhd vim vue wgsl zig zsh""".split()  # noqa: SIM905
)

_EXECUTABLE = 0o100755
_TEXT_CONFIGURATION = (".yaml", ".yml", ".toml", ".xml", ".html", ".txt", ".bazel", ".bzl", ".mk", ".ini", ".cfg")


def origin_of(path: str) -> str:
    """ "vendored" or "generated" where the path alone shows it, else nothing."""
    lowered = path.lower()
    return VENDORED if _VENDORED.search(lowered) else GENERATED if _GENERATED.search(lowered) else ""


def vendored_root(path: str) -> str:
    """The folder that holds a vendored file's whole tree, or the path itself where none is evident."""
    found = _VENDORED.search(path.lower())
    return path[: found.end() - 1] if found else path


def kind_of(path: str, *, executable: bool = False) -> str:
    """code, doc, test or other."""
    lowered = path.lower()
    name = path.rpartition("/")[2]
    stem, dot, ending = name.lower().rpartition(".")
    is_code = ending in _CODE_ENDINGS and bool(stem) if dot else executable
    in_tests = bool(_TEST_FOLDER.search(lowered))
    if _DOC_FOLDER.match(lowered) or (not in_tests and "/docs/" in lowered and not is_code):
        return DOC
    if in_tests and not name.lower().startswith("readme"):
        return TEST
    if (dot and ending in _DOC_ENDINGS) or _DOC_NAME.fullmatch(name.lower()):
        return DOC
    if is_code:
        return TEST if _TEST_NAME.search(name) else CODE
    return OTHER


def is_sample(path: str) -> bool:
    return bool(_SAMPLES.search(f"{path}/"))


def classify_paths(checkout: Checkout, tree: Mapping[str, tuple[str, int]], paths: Collection[str]) -> dict[str, str]:
    """Each path's kind: code, doc, test, other, vendored or generated."""
    declared = markers.declared_origins(checkout, [*markers.attribute_files(tree).values()], paths) if paths else {}
    kinds = {
        path: (declared[path] if path in declared else origin_of(path))
        or kind_of(path, executable=path in tree and tree[path][1] == _EXECUTABLE)
        for path in paths
    }
    # Content is read only where it could hold a comment: not images, archives or data.
    readable = {
        path: tree[path][0]
        for path, kind in kinds.items()
        if path in tree and path not in declared and kind not in LEFT_OUT and _may_have_a_header(path)
    }
    generated = markers.generated_blobs(checkout, sorted(set(readable.values())))
    return kinds | {path: GENERATED for path, blob in readable.items() if blob in generated}


def _may_have_a_header(path: str) -> bool:
    return kind_of(path.rpartition("/")[2]) != OTHER or path.endswith(_TEXT_CONFIGURATION)
