"""Decides which signatures are one person. A wrong merge is worse than a missed one, so doubt keeps them apart."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from engram.history.inference import OpenedPull, authors_of_accounts, logins_of_forks, own_co_authors
from engram.history.persons import Person, Signature, full_name, is_placeholder
from engram.history.signatures import PLACEHOLDER_MARK

# An address used by this many people whose full names have no word in common belongs to a team.
_NAMES_ON_A_SHARED_ADDRESS = 3


def group_people(
    signatures: Sequence[Signature],
    *,
    mailmap: Mapping[int, int],
    merges: Iterable[tuple[int, int]] = (),
    fork_pulls: Iterable[tuple[str, int]] = (),
    opened_pulls: Iterable[OpenedPull] = (),
    co_authors: Iterable[tuple[int, int, int]] = (),
) -> list[Person]:
    """People, oldest first.

    `mailmap` leads from a signature to its proper one, `merges` are pairs that a user joined, and
    `fork_pulls` has the fork's owner and the author of each pull request with a single author.
    `opened_pulls` lead from the accounts in threads to the names in git. `co_authors` has each two signatures that
    wrote changes together, or one twice for those it wrote alone, and the number of these changes.
    """
    groups = _Groups(signatures)
    by_id = {each.id: each for each in signatures}
    for signature_id, proper_id in mailmap.items():
        if by_id[signature_id].group == by_id[proper_id].group:
            groups.join(signature_id, proper_id)
    groups.join_on(((each, each.account_id) for each in signatures), across_accounts=True)
    groups.join_on((each, each.login) for each in signatures)
    # The mailmap may give one address to two people, so a mapped signature's own address says nothing.
    unmapped = [each for each in signatures if mailmap.get(each.id, each.id) == each.id]
    groups.join_on(_personal_addresses(unmapped), across_accounts=True)
    groups.join_on((each, (each.bot, name)) for each in signatures if (name := full_name(each.name)))
    groups.join_on(_nicknames(signatures))
    for first, second in merges:
        groups.join(first, second)
    for account, author in authors_of_accounts(groups.people(), opened_pulls):
        if by_id[account].group == by_id[author].group:
            groups.join(account, author, across_accounts=False)
    for first, second in own_co_authors(groups.people(), co_authors):
        if by_id[first].group == by_id[second].group:
            groups.join(first, second, across_accounts=False)
    fork_logins = logins_of_forks(groups.people(), fork_pulls)
    claimed = [(by_id[signature_id], login) for signature_id, login in fork_logins.items()]
    groups.join_on([*((each, each.login) for each in signatures), *claimed])
    people = groups.people()
    for person in people:
        person.fork_login = next((fork_logins[each.id] for each in person.signatures if each.id in fork_logins), "")
    return people


class _Groups:
    """Disjoint sets of signatures, each remembering the account ids in it."""

    def __init__(self, signatures: Sequence[Signature]) -> None:
        self._signatures = signatures
        self._parent = {each.id: each.id for each in signatures}
        self._accounts = {each.id: {each.account_id} - {0} for each in signatures}

    def root(self, member: int) -> int:
        while self._parent[member] != member:
            self._parent[member] = self._parent[self._parent[member]]
            member = self._parent[member]
        return member

    def join(self, first: int, second: int, *, across_accounts: bool = True) -> None:
        if first == second:
            return
        first, second = sorted((self.root(first), self.root(second)))
        ours, theirs = self._accounts[first], self._accounts[second]
        if across_accounts or not ours or not theirs or ours & theirs:
            self._parent[second] = first
            ours |= theirs

    def join_on(self, keyed: Iterable[tuple[Signature, object]], *, across_accounts: bool = False) -> None:
        """Join signatures with equal keys. Two different accounts stay two people unless told otherwise."""
        holders: dict[object, int] = {}
        for signature, key in keyed:
            if key:
                holder = holders.setdefault((signature.group, key), signature.id)
                self.join(holder, signature.id, across_accounts=across_accounts)

    def people(self) -> list[Person]:
        people: dict[int, Person] = defaultdict(Person)
        for signature in self._signatures:
            people[self.root(signature.id)].signatures.append(signature)
        return [people[root] for root in sorted(people)]


def _personal_addresses(signatures: Sequence[Signature]) -> list[tuple[Signature, object]]:
    usable = [each for each in signatures if each.address_hash and not each.address_hash.startswith(PLACEHOLDER_MARK)]
    unrelated_names: dict[str, list[set[str]]] = defaultdict(list)
    for each in usable:
        if name := full_name(each.name):
            words = set(name.split("-"))
            if all(words.isdisjoint(other) for other in unrelated_names[each.address_hash]):
                unrelated_names[each.address_hash].append(words)
    # A bot that commits with its keeper's address does not become that person.
    return [
        (each, (each.bot, each.address_hash))
        for each in usable
        if len(unrelated_names[each.address_hash]) < _NAMES_ON_A_SHARED_ADDRESS
    ]


def _nicknames(signatures: Sequence[Signature]) -> list[tuple[Signature, object]]:
    """Logins, full names that spell one, and one-word names that are too unusual to be anything but a login."""
    given_names = {word for each in signatures for word in full_name(each.name).split("-")}
    keyed: list[tuple[Signature, object]] = [(each, (each.bot, each.login)) for each in signatures if each.login]
    logins = {each.login for each in signatures if len(each.login) >= 5}
    for each in signatures:
        name = each.name.lower()
        if (run_together := full_name(each.name).replace("-", "")) in logins:
            keyed.append((each, (each.bot, run_together)))
        # People capitalise their given names, so a lower-case name that is a login here is that login.
        unusual = each.name in logins or re.fullmatch(r"[a-z]{8,}|(?=.{5})(?=.*[\d_-]|.*[a-z][A-Z])[\w-]+", each.name)
        if unusual and name not in given_names and not is_placeholder(name):
            keyed.append((each, (each.bot, name if name in logins else name.replace("_", "-"))))
    return keyed
