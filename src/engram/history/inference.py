"""Infers from pull requests and co-authorship that an account and a name are one person."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from engram.core.text import slug
from engram.history.persons import Person, full_name, is_placeholder

_PULLS_THAT_PROVE_A_FORK = 3


class OpenedPull(NamedTuple):
    """The signatures of the account that opened a pull request, and of the one author of its commits."""

    account: int
    author: int
    # A squash merge is written by the host in the name of the account.
    squashed: bool = False


def authors_of_accounts(people: Sequence[Person], pulls: Iterable[OpenedPull]) -> Iterator[tuple[int, int]]:
    """Pairs of person ids: an account, and a name in git that is the same person.

    People also open pull requests with commits by others, so one pull request in common is not proof.
    """
    owner = {each.id: person.id for person in people for each in person.signatures}
    together: Counter[tuple[int, int]] = Counter()
    squashed: Counter[tuple[int, int]] = Counter()
    opened: Counter[int] = Counter()
    written: Counter[int] = Counter()
    for pull in pulls:
        pair = owner[pull.account], owner[pull.author]
        together[pair] += 1
        squashed[pair] += pull.squashed
        opened[pair[0]] += 1
        written[pair[1]] += 1
    by_id = {person.id: person for person in people}
    for (account_id, author_id), number in together.most_common():
        account, author = by_id[account_id], by_id[author_id]
        # Someone with an account of their own in the threads is not also this one.
        if number <= written[author_id] / 2 or any(each.hosted for each in author.signatures):
            continue
        if all(each.bot for each in account.signatures) != all(each.bot for each in author.signatures):
            continue
        alike = _resembles(account.login(), author) or _share_a_name(account, author)
        habitual = number > opened[account_id] / 2 or squashed[account_id, author_id] >= _PULLS_THAT_PROVE_A_FORK
        # Two full names with no word in common are two people, however much one carries the other's work.
        if alike or (habitual and not (_name_words(account) and _name_words(author))):
            yield account_id, author_id


def own_co_authors(people: Sequence[Person], co_authors: Iterable[tuple[int, int, int]]) -> Iterator[tuple[int, int]]:
    """Pairs of person ids. A squash merge names its author as a co-author too, if their commits had another address."""
    owner = {each.id: person.id for person in people for each in person.signatures}
    by_id = {person.id: person for person in people}
    together: Counter[tuple[int, int]] = Counter()
    written: Counter[int] = Counter()
    for first, second, number in co_authors:
        for one, other in {(owner[first], owner[second]), (owner[second], owner[first])}:
            together[one, other] += number
            written[one] += number
    for (one, other), number in sorted(together.items()):
        if one == other or number < written[one] or any(each.login for each in by_id[one].signatures):
            continue
        if any(each.bot for each in (*by_id[one].signatures, *by_id[other].signatures)):
            continue
        if _share_a_name(by_id[one], by_id[other]):
            yield one, other


def _name_words(person: Person) -> set[str]:
    return {word for each in person.signatures for word in full_name(each.name).split("-") if len(word) > 2}


def _share_a_name(first: Person, second: Person) -> bool:
    """Whether a whole name of one is among the words of a name of the other, as "Ada" is in "Ada Park"."""
    ours, theirs = (
        [slug(each.name).split("-") for each in person.signatures if not is_placeholder(each.name)]
        for person in (first, second)
    )
    return any(_is_short_for(one, other) or _is_short_for(other, one) for one in ours for other in theirs)


def _is_short_for(short: list[str], long: list[str]) -> bool:
    initials = [word[:1] for word in long] if any(len(word) > 1 for word in short) else []
    return set(short) <= {*long, *initials}


def logins_of_forks(people: Sequence[Person], fork_pulls: Iterable[tuple[str, int]]) -> dict[int, str]:
    """Person id -> login, where "Merge pull request from LOGIN/branch" leaves little doubt."""
    owner = {each.id: person for person in people for each in person.signatures}
    pulls: Counter[tuple[str, int]] = Counter((fork, owner[author].id) for fork, author in fork_pulls)
    from_fork: Counter[str] = Counter()
    by_person: Counter[int] = Counter()
    for (fork, person_id), number in pulls.items():
        from_fork[fork] += number
        by_person[person_id] += number
    logins: dict[int, str] = {}
    for (fork, person_id), number in pulls.most_common():
        person = owner[person_id]
        if person_id in logins or any(each.bot for each in person.signatures):
            continue
        if person.login() not in ("", fork) and not person.is_only_listed_as(fork):
            continue
        # A company's fork is shared or used now and then; one's own is used alone and nearly always.
        habitual = number >= max(_PULLS_THAT_PROVE_A_FORK, 0.8 * from_fork[fork], 0.5 * by_person[person_id])
        if habitual or (number > from_fork[fork] / 2 and _resembles(fork, person)):
            logins[person_id] = fork
    return logins


def _resembles(login: str, person: Person) -> bool:
    letters = re.sub(r"[\W_]", "", login)
    for signature in person.signatures:
        words = slug(signature.name).split("-")
        if letters == "".join(words) or any(len(word) >= 4 and word in letters for word in words):
            return True
        if any(len(word) == 3 and letters.startswith(word) for word in words):
            return True
    return False
