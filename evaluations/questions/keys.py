"""Compute the answer keys of open.json and frozen.json from the raw YAML, without using Engram.

A question's `kind` is a dotted chain: what its `subject` is, then each step to take from there. For example,
`gate.team.chairs` goes from a feature gate to its KEP, to that KEP's owning team, to that team's chairs.
"""

import argparse
import json
import re
import sys
from pathlib import Path, PurePosixPath

import yaml

TEMPLATES = {"NNNN-kep-template", "0000-cloud-provider-template"}
UNRECORDED = {"phone", "budget", "votes"}
KEP_WORDS = {"team": "owning-sig", "status": "status", "stage": "stage"}


def load(path):
    # BaseLoader, because two KEPs hold impossible dates that safe_load rejects.
    return yaml.load(path.read_text(encoding="utf-8"), Loader=yaml.BaseLoader) or {}


def items(mapping, key):
    value = mapping.get(key)
    return value if isinstance(value, list) else []


def handle(text):
    return text.strip().removeprefix("@").lower()


def people(values):
    """Refuse placeholders and groups posing as people: a key holding one would be debatable."""
    found = {handle(value) for value in values}
    for name in found:
        if name == "tbd" or name.startswith("sig-") or not re.fullmatch(r"[a-z0-9-]+", name):
            raise ValueError(f"not a handle: {name}")
    return found


def only(values):
    if len(values) > 1:
        raise ValueError(f"ambiguous: {sorted(values)}")
    return values


class Facts:
    """KEPs are held by their folder, since numbers are not unique."""

    def __init__(self, enhancements, community):
        self.repos = {"enhancements": enhancements, "community": community}
        self.keps = {
            path.parent.relative_to(enhancements).as_posix(): load(path)
            for path in (enhancements / "keps").rglob("kep.yaml")
            if path.parent.name not in TEMPLATES
        }
        groups = load(community / "sigs.yaml")
        self.teams = {g["dir"]: g for key in ("sigs", "workinggroups", "committees") for g in groups[key]}

    def where(self, test):
        return {folder for folder, kep in self.keps.items() if test(kep)}

    @staticmethod
    def gates(kep):
        return {gate["name"] for gate in items(kep, "feature-gates") if gate.get("name")}

    def leaders(self, team, role):
        return people(person["github"] for person in items(self.teams[team]["leadership"], role))

    def path_approvers(self, subject):
        """Prow's rule: everyone from the file's folder up to the root, or up to a no_parent_owners."""
        repo, _, name = subject.partition(":")
        root, path = self.repos[repo], PurePosixPath(name)
        if not (root / path).is_file():
            raise ValueError(f"no such file: {subject}")
        groups = load(root / "OWNERS_ALIASES")["aliases"]
        aliases = {handle(alias): items(groups, alias) for alias in groups}
        found = set()
        for folder in path.parents:
            if not (root / folder / "OWNERS").is_file():
                continue
            owners = load(root / folder / "OWNERS")
            names = items(owners, "approvers")
            if not any(items(owners, key) for key in ("approvers", "reviewers", "required_reviewers", "labels")):
                for pattern, rule in owners.get("filters", {}).items():
                    if re.search(pattern, str(path.relative_to(folder))):
                        names += items(rule, "approvers")
            for entry in names:
                found |= people(aliases.get(handle(entry), [entry]))
            if found and owners.get("options", {}).get("no_parent_owners") == "true":
                break
        return found

    def start(self, what, subject):
        if what == "kep":
            return only(self.where(lambda kep: kep["kep-number"] == subject))
        if what == "title":
            return only(self.where(lambda kep: kep["title"].strip().lower() == subject.lower()))
        if what == "gate":
            return only(self.where(lambda kep: subject in self.gates(kep)))
        if what == "team":
            return {subject} & self.teams.keys()
        if what in ("person", "path"):
            return {subject}
        raise ValueError(f"unknown subject type: {what}")

    def step(self, step, value):
        if step in UNRECORDED:
            return set()
        if step in ("chairs", "tech_leads"):
            return self.leaders(value, step)
        if step == "chaired":
            return {team for team in self.teams if value in self.leaders(team, "chairs")}
        if step == "path_approvers":
            return self.path_approvers(value)
        if step == "successor":
            return only(self.where(lambda kep: any(value in entry for entry in items(kep, "replaces"))))
        kep = self.keps[value]
        if step == "number":
            return {kep["kep-number"]}
        if step in KEP_WORDS:
            return {kep[KEP_WORDS[step]].lower()}
        if step in ("authors", "approvers"):
            return people(items(kep, step))
        if step == "gates":
            return self.gates(kep)
        if step == "participants":
            teams = set(items(kep, "participating-sigs"))
            if teams - self.teams.keys():
                raise ValueError(f"{value} names an unknown team")
            return teams
        raise ValueError(f"unknown step: {step}")

    def answer(self, kind, subject):
        what, *steps = kind.split(".")
        values = self.start(what, subject)
        for step in steps:
            values = {result for value in values for result in self.step(step, value)}
        return sorted(values)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("enhancements", type=Path, help="a checkout of kubernetes/enhancements")
    parser.add_argument("community", type=Path, help="a checkout of kubernetes/community")
    parser.add_argument("--write", action="store_true", help="rewrite the keys instead of checking them")
    args = parser.parse_args()
    facts = Facts(args.enhancements, args.community)
    stale = 0
    for name in ("open.json", "frozen.json"):
        path = Path(__file__).with_name(name)
        questions = json.loads(path.read_text(encoding="utf-8"))
        for question in questions:
            answer = facts.answer(question["kind"], question["subject"])
            if answer != question["answer"]:
                stale += 1
                print(f"{name}: {question['id']} differs")
                question["answer"] = answer
        if args.write:
            path.write_text(json.dumps(questions, indent=1) + "\n", encoding="utf-8")
    print(f"{stale} keys {'rewritten' if args.write else 'differ'}")
    return 1 if stale and not args.write else 0


if __name__ == "__main__":
    sys.exit(main())
