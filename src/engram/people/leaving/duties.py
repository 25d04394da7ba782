"""The work that no file shows: releasing, keeping CI going, updating dependencies, reviewing and triage."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from engram.core.answer import Row
from engram.core.clock import DAY, YEAR
from engram.core.text import count
from engram.history.naming import path_id, shown_path
from engram.history.windows import THESE_CHANGES
from engram.people.leaving.stored_answers import DUTY
from engram.store.graph.context import QueryContext


class DutyKind(NamedTuple):
    name: str
    # Its fraction of the project's total knowledge. Areas and repositories divide it among them.
    weight: float
    # What is counted, how many of the latest, and how many it takes to be a duty at all.
    acts: str
    latest: int
    fewest: int
    question: str
    # The stem in the name of a doc that describes it.
    doc: str = ""


RELEASING = DutyKind(
    "releasing", 0.05, "releases", 6, 2,
    "What are the steps that no script or doc has, which accounts and keys do they need, and what has gone wrong?",
    "releas",
)  # fmt: skip
CI = DutyKind(
    "CI", 0.03, "changes to CI", 30, 5,
    "Which jobs fail without cause, which secrets and outside services do they need, and who else has access?",
)  # fmt: skip
DEPENDENCIES = DutyKind(
    "dependencies", 0.015, "dependency updates", 30, 5,
    "Which are held back on purpose and why, and what do you check before taking a new version?",
)  # fmt: skip
REVIEWING = DutyKind(
    "reviewing", 0.04, "reviews", 40, 10,
    "What do you look for there that no test or linter catches, and which proposals do you keep turning down?",
)  # fmt: skip
TRIAGE = DutyKind(
    "triage", 0.02, "first replies to issues", 40, 10,
    "Which reports keep coming back and what is the answer to them, and how do you tell what is urgent?",
    "triag",
)  # fmt: skip

_RECENT = f"$as_of - {2 * YEAR} < change.at AND change.at <= $as_of"
_ALL_RECENT = f"""
MATCH (change:Change) WHERE {_RECENT} WITH change ORDER BY change.at DESC, change.id DESC
RETURN change.repository AS repository, collect(change.id) AS ids,
       collect(CASE WHEN change.title CONTAINS '.' THEN change.id END) AS dotted"""
_PATHS = "MATCH (file:File) RETURN collect(file.id) AS ids, collect(file.path) AS paths"
_TOUCHING = f"""
UNWIND $files AS id MATCH (file:File {{id: id}}) WITH file MATCH (file)<-[:TOUCHES]-(change) WHERE {_RECENT}
RETURN collect(DISTINCT change.id) AS ids"""
_CHANGES = f"""{THESE_CHANGES}
MATCH (change)<-[act:AUTHORED|REVIEWED|APPROVED|MERGED]-(person) WHERE act.at <= $as_of
WITH change, collect(CASE type(act) WHEN 'AUTHORED' THEN person.handle END) AS authors,
     collect(CASE WHEN type(act) = 'AUTHORED' AND act.share IS NULL THEN person.handle END) AS main,
     collect(CASE WHEN type(act) <> 'AUTHORED' THEN person.handle END) AS reviewers
WHERE size(authors) + size(reviewers) > 0
RETURN change.id AS id, change.repository AS repository, change.title AS title, change.at AS at, change.url AS url,
       authors, main, reviewers
ORDER BY at DESC, id DESC"""
# A query of its own, since an OPTIONAL MATCH is run anew for each change.
_FILES = f"""{THESE_CHANGES}
MATCH (change)-[:TOUCHES]->(file)
RETURN change.id AS id, collect(CASE file.kind WHEN 'code' THEN file.path END)[..10] AS code,
       collect(CASE WHEN file.kind <> 'code' THEN file.path END)[..10] AS other,
       collect(CASE WHEN file.valid_to <= $as_of THEN file.path END) AS gone"""
_NO_FILES: Row = {"code": [], "other": [], "gone": []}
_FIRST_REPLIES = f"""
MATCH (person:Person)-[reply:TRIAGED]->(issue:Issue) WHERE $as_of - {2 * YEAR} < reply.at AND reply.at <= $as_of
RETURN issue.repository AS repository, issue.labels AS labels, issue.url AS url, person.handle AS person
ORDER BY reply.at DESC, issue.id"""
_TAGS = f"""
MATCH (person:Person)-[:TAGGED]->(tag:Release) WHERE $as_of - {2 * YEAR} < tag.at AND tag.at <= $as_of
RETURN tag.repository AS repository, tag.at AS at, person.handle AS person ORDER BY at DESC"""
# A tag this many days or fewer from a change that is titled as a release belongs to that release.
_SAME_RELEASE = 3

_VERSION = r"v?\d+\.\d+[\w.-]*"
# "15.2.0", "globset-0.4.20", "Version 0.28.1", "Prepare for 25.11.0", "chore(release): 3.4.1".
_RELEASE = re.compile(
    rf"(?i)(?:\w+(?:\(\w+\))?: )?(?:(?:bump )?version (?:to )?|[\w-]+-)?{_VERSION}(?: \(#\d+\))?$"
    rf"|(?!.*\bfrom {_VERSION})(?=.*(?<![\w.]){_VERSION})(?:\w+: )?(?:\w+\()?(?:releas(?:e|ing)|prepare)\b"
)
# "Cherry-pick 9.1.1 release notes". This counts only for a change without code.
_ABOUT_A_RELEASE = re.compile(rf"(?i)(?<![\w.]){_VERSION} release\b|\brelease[ -](?:notes (?:for|of) )?{_VERSION}")
CI_PATH = re.compile(
    r"(?:\.github/(?:workflows|actions)|\.?ci|\.circleci|\.buildkite|\.gitlab/ci|\.woodpecker)(?=/)"
    r"|(?:\.?(?:gitlab-ci|travis|cirrus|drone|appveyor|azure-pipelines|cloudbuild)\.ya?ml|Jenkinsfile)$"
)
_MANIFEST = re.compile(
    r"(?:^|/)(?:package\.json|go\.mod|Cargo\.toml|pyproject\.toml|(?:\w+[-_])?requirements[\w/-]*\.(?:txt|in)|Pipfile"
    r"|Gemfile|pom\.xml|build\.gradle(?:\.kts)?|libs\.versions\.toml|composer\.json|mix\.exs|Package\.swift|\w+\.csproj)$"
)
_UPDATE = re.compile(r"(?i)\b(?:bump|up(?:dat|grad)\w+|deps|dependenc\w+|(?:un)?pin)\b")
_AREA_LABEL = re.compile(r"(?i)(?:(?:area|component) ?[/:] ?|A-)(.+)")
# An area with less than this share of the code's importance has no reviewing duty of its own.
_SMALLEST_AREA = 0.1
# Reviewing is judged by this many of a repository's changes. The rarer duties are looked for in all of them.
_LATEST_CHANGES = 1000
# Many repositories share this many between them, but each gets a least number.
_LATEST_IN_ALL, _LEAST_EACH = 20_000, 60


class _Act(NamedTuple):
    people: list[str]
    url: str | None
    paths: list[str]


class Duty(NamedTuple):
    kind: DutyKind
    id: str
    # Such as "releasing" or "reviewing src/cart".
    name: str
    # The file or folder where most of it is done, as a user writes it.
    path: str
    weight: float
    # How many of the latest acts each person took part in, most first.
    counts: dict[str, int]
    acts: int
    # Each person's latest.
    urls: dict[str, str | None]

    @property
    def holders(self) -> list[str]:
        """Those who did at least a third as much of it as the busiest."""
        return [person for person, done in self.counts.items() if 3 * done >= max(self.counts.values())]

    def record(self, person: str) -> str:
        return f"{self.counts.get(person, 0)} of the last {count(self.acts, self.kind.acts, self.kind.acts)}"


def find_duties(ctx: QueryContext, weights: Mapping[str, float]) -> list[Duty]:
    """The duties of the last two years. `weights` has each code module's share of the importance, by its id."""
    areas = _areas(weights)
    acts: dict[tuple[DutyKind, str, str], list[_Act]] = defaultdict(list)
    releases: dict[tuple[str, int], _Act] = {}
    recent = {row["repository"]: row for row in ctx.rows(_ALL_RECENT)}
    most = min(_LATEST_CHANGES, max(_LEAST_EACH, _LATEST_IN_ALL // (len(recent) or 1)))
    latest = {change for row in recent.values() for change in row["ids"][:most]}
    has_more = any(len(row["ids"]) > most for row in recent.values())
    chosen = sorted(latest | _may_be_upkeep(ctx, recent.values()) if has_more else latest)
    files = {row["id"]: row for row in ctx.rows(_FILES, changes=chosen)}
    for change in ctx.rows(_CHANGES, changes=chosen):
        for kind, area, act in _acts_in(change | files.get(change["id"], _NO_FILES), areas):
            if act.people and kind is RELEASING:
                # A release may take several changes, or release several packages.
                releases.setdefault((change["repository"], change["at"] // DAY), act)
            elif act.people and (kind is not REVIEWING or change["id"] in latest):
                acts[kind, change["repository"], area].append(act)
    titled = {(name, day + near) for name, day in releases for near in range(-_SAME_RELEASE, _SAME_RELEASE + 1)}
    for tag in ctx.rows(_TAGS):
        if (key := (tag["repository"], tag["at"] // DAY)) not in titled:
            releases.setdefault(key, _Act([tag["person"]], None, []))
    for key in sorted(releases, reverse=True):
        acts[RELEASING, key[0], ""].append(releases[key])
    for issue in ctx.rows(_FIRST_REPLIES):
        for area in {"", *(found[1] for label in issue["labels"] if (found := _AREA_LABEL.fullmatch(label)))}:
            acts[TRIAGE, issue["repository"], area].append(_Act([issue["person"]], issue["url"], []))
    regular = {key: done for key, done in sorted(acts.items()) if len(done) >= key[0].fewest}
    sizes: dict[tuple[DutyKind, str, str], float] = {}
    totals: dict[DutyKind, float] = defaultdict(float)
    for (kind, repository, area), done in regular.items():
        scale = max(1, len(recent[repository]["ids"]) / most) if kind is REVIEWING else 1
        sizes[kind, repository, area] = len(done) * scale
        totals[kind] += len(done) * scale
    several = len(ctx.repositories) > 1
    duties = {key: _duty(*key, done, sizes[key] / totals[key[0]], several) for key, done in regular.items()}
    # An area that the same people look after as the whole is no duty of its own.
    for (kind, repository, area), duty in list(duties.items()):
        whole = duties.get((kind, repository, ""))
        if area and whole and set(whole.holders) == set(duty.holders):
            duties[kind, repository, ""] = whole._replace(weight=whole.weight + duty.weight)
            del duties[kind, repository, area]
    return list(duties.values())


def _may_be_upkeep(ctx: QueryContext, recent: Collection[Row]) -> set[int]:
    """The changes that may have a version in their title, or that touch CI or a manifest."""
    paths = zip(*ctx.rows(_PATHS)[0].values(), strict=True)
    files = [file for file, path in paths if CI_PATH.match(path) or _MANIFEST.search(path)]
    return set(ctx.rows(_TOUCHING, files=files)[0]["ids"]).union(*(row["dotted"] for row in recent))


def _areas(weights: Mapping[str, float]) -> set[str]:
    """The ids of the folders, two levels down at most, that hold a good part of the code but not most of it."""
    totals: dict[str, float] = defaultdict(float)
    for module, weight in weights.items():
        for depth in (1, 2):
            totals["/".join(module.split("/")[:depth])] += weight * (module.count("/") >= depth)
    large = {folder for folder, weight in totals.items() if _SMALLEST_AREA <= weight <= 0.6}
    return {folder for folder in large if folder.rpartition("/")[0] not in large}


def _acts_in(change: Row, areas: set[str]) -> Iterator[tuple[DutyKind, str, _Act]]:
    authors, title, url, repository = change["authors"], change["title"], change["url"], change["repository"]
    reviewers = sorted(set(change["reviewers"]) - set(authors))
    # What a bot proposes is the work of whoever lets it in.
    doers, paths = sorted(change["main"] or authors) or reviewers, sorted(change["other"] + change["code"])
    ci = [found[0] for path in paths if (found := CI_PATH.match(path))]
    manifests = list(filter(_MANIFEST.search, paths))
    standing = [path for path in paths if path not in change["gone"]]
    if _RELEASE.match(title) or re.fullmatch(rf"(?i){re.escape(repository)} {_VERSION}", title):
        yield RELEASING, "", _Act(doers, url, standing)
    elif _UPDATE.search(title) and not change["code"] and (manifests or (ci and not authors)):
        yield DEPENDENCIES, "", _Act(doers, url, [path for path in manifests if path in standing])
    elif not change["code"] and _ABOUT_A_RELEASE.search(title):
        yield RELEASING, "", _Act(doers, url, standing)
    elif 2 * len(ci) > len(paths):
        yield CI, "", _Act(doers, url, ci)
    elif authors and change["code"]:
        folders = {"/".join(path.split("/")[:depth]) for path in change["code"] for depth in (1, 2)}
        for area in ("", *(folder for folder in folders if path_id(repository, folder) in areas)):
            yield REVIEWING, area, _Act(reviewers, url, [area])


def _duty(kind: DutyKind, repository: str, area: str, acts: list[_Act], part: float, several: bool) -> Duty:
    acts = acts[: kind.latest]
    counts = Counter(person for act in acts for person in act.people)
    placed = [act for act in acts if act.paths][: RELEASING.latest]
    places = Counter(path for act in placed for path in act.paths)
    name = " ".join(filter(None, (kind.name, "of" * bool(area and kind is TRIAGE), area, f"in {repository}" * several)))
    return Duty(
        kind,
        f"{DUTY}{kind.name} {path_id(repository, area)}",
        name,
        shown_path(repository, places.most_common(1)[0][0] if places else "", several=several),
        kind.weight * part,
        dict(counts.most_common()),
        len(acts),
        {person: act.url for act in reversed(acts) for person in act.people},
    )
