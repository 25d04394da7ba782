"""KEPs, ADRs and teams: reading them, explain and stale-decisions."""

import pytest

from engram import Engram
from engram.sources.handles import handles_in
from engram.sources.proposals.adr import read_adr
from engram.sources.proposals.kep import is_kep, read_kep
from engram.sources.proposals.records import status_of
from tests.support.command import column
from tests.support.rebuilding import differences_from_a_fresh_build
from tests.support.repository import Repository

SIGS = """
gb_rep: {github: rep, name: Rita Quill, email: rita@corp.io}
sigs:
- dir: sig-node
  name: Node
  leadership:
    chairs:
    - {github: Mona, name: Mona Vale, company: Hexworks, email: mona@corp.io}
    tech_leads:
    - {github: tal, name: Tal Reyes}
    emeritus_leads:
    - {github: gus, name: Gus Older}
- dir: sig-architecture
  name: Architecture
"""
SUMMARY = "# Title\n\n## Summary\n\nPods claim hardware through an API, because device plugins cannot share it.\n"


def kep(title, status="implementable", approvers="tal", more=""):
    return (
        f"title: {title}\nstatus: {status}\nowning-sig: sig-node\nauthors: ['@ada']\napprovers: [{approvers}]\n{more}"
    )


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proposals")
    proposals = Repository(folder / "enhancements", "https://github.com/acme/enhancements.git")
    community = Repository(folder / "community", "https://github.com/acme/community.git")
    gate = "feature-gates:\n- name: DeviceClaims\n"
    more = gate + "stage: beta\nparticipating-sigs: [sig-arch]\nreplaces: [/keps/sig-node/30-plugins/README.md]\n"
    proposals.commit(
        {
            "keps/sig-node/30-plugins/kep.yaml": kep("Device plugins", more=gate),
            "keps/sig-node/50-swap/kep.yaml": kep("Swap", approvers="gus"),
            "keps/sig-node/51-groups/kep.yaml": kep("Groups", approvers="gus, sig-node-leads"),
            "keps/sig-node/52-nobody/kep.yaml": kep("Nobody", approvers="TBD"),
            "keps/sig-node/53-done/kep.yaml": kep("Done", "implemented", "gus"),
            "keps/sig-node/54-alias/kep.yaml": kep("Kept by an alias", approvers="gus, kim"),
            "OWNERS": "approvers: [editors]\nemeritus_approvers: [gus]\n",
            "OWNERS_ALIASES": "aliases:\n  editors: [kim]\n",
        }
    )
    proposals.commit(
        {
            "keps/sig-node/30-plugins/kep.yaml": kep("Device plugins", "replaced", more=gate),
            "keps/sig-node/43-claims/kep.yaml": kep("Device claims", more=more),
            "keps/sig-node/43-claims/README.md": SUMMARY,
        }
    )
    proposals.commit("src/claims.go", "Add the claim controller of KEP-43")
    community.commit({"sigs.yaml": SIGS})
    with Engram(folder / "engram.db", "platform") as engram:
        engram.build([proposals], offline=True)
        engram.build([community], offline=True)
        yield engram


def test_a_gate_leads_to_proposals_team_approvers_and_chairs(built):
    answer = built.explain("deviceclaims")
    assert [(row["proposal"], row["status"], row["replaced_by"]) for row in answer.rows] == [
        ("KEP-30", "replaced", ["KEP-43"]),
        ("KEP-43", "implementable", []),
    ]
    expected = {
        "team": "sig-node",
        "approvers": ["tal"],
        "chairs": ["mona"],
        "leads": ["tal"],
        "authors": ["ada"],
        "stage": "beta",
        "participating": ["sig-architecture"],
        "changes": 1,
        "url": "https://github.com/acme/enhancements/blob/HEAD/keps/sig-node/43-claims/README.md",
    }
    assert {key: answer.rows[1][key] for key in expected} == expected
    assert {edge["type"] for edge in answer.path["edges"]} >= {"INTRODUCES", "OWNED_BY", "APPROVED", "CHAIRS"}


@pytest.mark.parametrize(
    "text", ["KEP-43", "kep 43", "43", "0043", "Device Claims", "claims", "keps/sig-node/43-claims/"]
)
def test_any_name_of_a_proposal_is_accepted(built, text):
    assert column(built.explain(text), "proposal") == ["KEP-43"]


@pytest.mark.parametrize(
    ("text", "near"), [("DeviceClaim5", "DeviceClaims"), ("KEP-4", None), ("4", None), ("?!", None)]
)
def test_an_unknown_name_has_no_evidence(built, text, near):
    answer = built.explain(text)
    assert (answer.status, next(iter(answer.totals["near_matches"]), None)) == ("no_evidence", near)


def test_explain_follows_the_date(built):
    assert column(built.explain("DeviceClaims", as_of="2024-01-02"), "status") == ["implementable"]


def test_stale_decisions_are_open_and_have_nobody_in_office(built):
    answer = built.stale_decisions()
    assert column(answer, "proposal") == ["KEP-50"]
    assert answer.totals == {"open": 5, "stale": 1, "without_approvers": 1}


def test_a_proposal_is_a_decision(built):
    assert "device plugins cannot share it" in built.why("claim hardware").rows[0]["quote"]


def test_only_handles_of_a_team_list_are_stored(built):
    dump = "\n".join(built.store.connection.iterdump()).lower()
    assert "mona" in dump
    assert [word for word in ("vale", "hexworks", "corp.io", "quill", "reyes") if word in dump] == []


def test_a_rebuild_reports_new_statuses(engram, repository):
    repository.commit({"keps/1-a/kep.yaml": kep("Alpha"), "keps/2-b/kep.yaml": kep("Beta")})
    engram.build([repository], offline=True)
    repository.commit({"keps/1-a/kep.yaml": kep("Alpha", "implemented")})
    notes = engram.build([repository], offline=True).notes
    assert [note for note in notes if "KEP" in note] == ["KEP-1 (Alpha) went from implementable to implemented."]
    assert differences_from_a_fresh_build(engram, repository) == []


def test_adrs_supersede_each_other(engram, repository):
    nygard = "# 1. Use MySQL\n\n## Status\n\nSuperseded by [2](0002-pg.md)\n\n"
    nygard += "## Decision\n\nWe will keep the orders in MySQL for now.\n"
    madr = "---\nstatus: accepted\ndeciders: @ben\n---\n# Use Postgres\n\n"
    madr += "## Decision Outcome\n\nChosen option: Postgres, because it has JSON.\n"
    repository.commit(
        {"docs/adr/0001-mysql.md": nygard, "docs/adr/0002-pg.md": madr, "docs/adr/0000-template.md": madr}
    )
    engram.build([repository], offline=True)
    rows = [(row["proposal"], row["status"], row["replaces"], row["approvers"]) for row in engram.explain("ADR").rows]
    assert rows == [("ADR-1", "superseded", [], []), ("ADR-2", "accepted", ["ADR-1"], ["ben"])]
    assert engram.stale_decisions().status == "no_evidence"


@pytest.mark.parametrize(
    ("written", "status"),
    [
        ("## Status\n\n~~Accepted~~ Deprecated", "deprecated"),
        ("## Status\n\n~~Proposed~~\n\nRejected", "rejected"),
        ("## Status\n\nProposed 2020-01-01\n\nAccepted 2020-02-01\n\nSupersedes 1 since 2020-03-01", "accepted"),
        ("## Status\n\n- 2021-05-01 Deprecated\n- 2020-02-01 Accepted", "deprecated"),
        ("## Status\n\nAccepted\n\nRejected at first, on 2020-01-01", "accepted"),
        ("## Status\n\nNot accepted", "rejected"),
        ("## Status\n\nAccepted\n\nSuperseded by\n[4. Y](0004-y.md)", "superseded"),
        ("| Status | Date |\n|---|---|\n| Accepted | 2020 |", "accepted"),
        ("| Status | Accepted |\n|---|---|\n| Date | 2020 |", "accepted"),
        ("## 1. Status\n\nRejected", "rejected"),
        ("## Status: Accepted", "accepted"),
    ],
)
def test_an_adrs_status_as_people_write_it(written, status):
    assert read_adr("adr/0003-x.md", f"# X\n\n{written}\n").status == status


def test_a_terse_decision_is_quoted_rather_than_its_context(engram, repository):
    text = "# 1. Builds\n\n## Status\n\nAccepted\n\n## Context\n\nOur builds are slow and everyone is unhappy.\n\n"
    repository.commit({"docs/architecture/0001-builds.md": f"{text}## Decision\n\nUse Bazel.\n"})
    engram.build([repository], offline=True)
    assert [row["quote"] for row in engram.why("bazel").rows] == ["Use Bazel."]


def test_an_adr_that_is_replaced_in_part_still_holds():
    read = read_adr("adr/0003-x.md", "# X\n\n* Status: Partly superseded by [4](0004-y.md)\n")
    assert (read.status, read.replaced_by) == ("partly superseded", [])


@pytest.mark.parametrize(
    ("path", "counts"),
    [
        ("keps/provider-aws/1-a/kep.yaml", True),
        ("keps/sig-a/kubeadm/2-b/kep.yaml", True),
        ("keps/NNNN-kep-template/kep.yaml", False),
        ("pkg/repo/testdata/keps/1-a/kep.yaml", False),
    ],
)
def test_which_files_are_keps(path, counts):
    assert is_kep(path) is counts


def test_a_kep_as_people_write_it():
    text = """title: T
kep-number: "1884"
creation-date: 2023-14-05
status: implemented (alpha)
stage: alpha|beta|stable
latest-milestone: 1.30
participating-sigs:
feature-gates:
- {name: Real, components: }
- {name: n/a}
- {name: , components: }
"""
    read = read_kep("keps/sig-a/2043-t/kep.yaml", text)
    assert (read.number, read.status, read.stage, read.milestone) == (2043, "implemented", "", "v1.30")
    assert (read.gates, read.participating) == (["Real"], [])


def test_a_slip_in_a_kep_costs_one_field():
    read = read_kep("keps/1-a/kep.yaml", kep("T", more='see-also:\n- "/keps/2\nstage: "beta"\n'))
    assert (read.approvers, read.stage, [problem.line for problem in read.problems]) == (["tal"], "beta", [6])


@pytest.mark.parametrize(
    ("written", "status"),
    [("imlpemented", "implemented"), ("provisional|implementable", "unknown"), ("Unaccepted", "unaccepted")],
)
def test_statuses(written, status):
    assert status_of(written) == status


@pytest.mark.parametrize(
    ("written", "handles"),
    [
        ("“@Ixdy”", ["ixdy"]),
        ("bare ", ["bare"]),
        ("ｗｉｄｅ.", ["wide"]),
        ("@one - for storage", ["one"]),
        ("any of @a, @b", ["a", "b"]),
        *((text, []) for text in ("TBD", "N/A", "Lee Chen", "lee@corp.io")),
    ],
)
def test_handles(written, handles):
    assert handles_in(written) == handles
