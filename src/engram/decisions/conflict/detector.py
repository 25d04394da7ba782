"""Compares two short statements: first whether they concern the same thing, then whether they can both be true."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from engram.decisions.conflict.claims import Claim, read_claim, telling
from engram.decisions.conflict.clashes import Clash, clashes, of_different_kinds, values_agree
from engram.decisions.conflict.sameness import adds_up, contrasts, same_property, same_thing

if TYPE_CHECKING:
    from collections.abc import Callable

    from engram.models.entailment import Inference

# Given a premise and a hypothesis, or None where no model is at hand.
type Infer = Callable[[str, str], Inference | None]

_CONTRADICTION = 0.5
_ENTAILMENT = 0.9


class Verdict(NamedTuple):
    relation: Literal["conflict", "duplicate", "compatible"]
    reason: str = ""
    # Whether the newer plainly updates the older, which may then be retired without asking.
    clear: bool = False
    # Whether they concern the same thing and no rule decided, so that a language model is worth asking.
    doubtful: bool = False
    # Whether the newer of such a pair tells of a change.
    announced: bool = False


def compare(older: str, newer: str, infer: Infer | None = None) -> Verdict:
    """How the newer statement stands to the older. Rules decide what they can; `infer` is asked about the rest."""
    if older.casefold().split() == newer.casefold().split():
        return Verdict("duplicate", "the same words")
    first, second = read_claim(older), read_claim(newer)
    found = list(clashes(first, second))
    disputed = [word for clash in found for word in clash.values]
    for clash in found:
        if _same_matter(first, second, clash) and not contrasts(first, second, disputed):
            return Verdict("conflict", clash.reason, clear=_is_update(first, second, clash))
    if not found and _say_the_same(first, second):
        return Verdict("duplicate", "the same terms and values")
    if found or not same_thing(first, second):
        return Verdict("compatible")
    verdict = _by_inference(first, second, infer) or Verdict("compatible", doubtful=True)
    return verdict._replace(announced=second.announces_change)


def subjects_of(statement: str) -> frozenset[str]:
    """Terms of which two statements share at least one if they can conflict or repeat each other."""
    claim = read_claim(statement)
    return telling(claim.words) | {f"a {word.entry.group}" for word in claim.words if word.entry}


def have_same_values(older: str, newer: str) -> bool:
    """Whether neither has an amount, a choice or a name that the other lacks. Without that, nothing is merged."""
    return _same_values(read_claim(older), read_claim(newer))


def _same_matter(older: Claim, newer: Claim, clash: Clash) -> bool:
    if same_thing(older, newer, clash.values):
        return True
    # "We dropped Redux" needs to name nothing else.
    return clash.denies and not telling(newer.subject) and same_thing(older, newer) | _names_a_product(clash)


def _names_a_product(clash: Clash) -> bool:
    return all(word.entry and word.entry.kind == "products" for word in clash.values)


def _is_update(older: Claim, newer: Claim, clash: Clash) -> bool:
    """The newer announces a change to the whole of the thing, or is the same sentence with another value."""
    disputed = {word.term for word in clash.values}
    if older.topic - disputed == newer.topic - disputed:
        return bool(older.topic - disputed) or newer.announces_change
    return newer.announces_change and older.topic - disputed <= newer.terms and newer.cases <= older.terms


def _say_the_same(older: Claim, newer: Claim) -> bool:
    first, second = (
        [(word.term, word.rejected) for word in claim.words if word.term in _marks(claim)] for claim in (older, newer)
    )
    # In another order the same words may swap roles, unless one of the two is passive.
    in_order = first == second or (older.is_passive != newer.is_passive and set(first) == set(second))
    return bool(first) and in_order and older.particles == newer.particles


def _marks(claim: Claim) -> frozenset[str]:
    return claim.terms - claim.fillers


def _by_inference(older: Claim, newer: Claim, infer: Infer | None) -> Verdict | None:
    if not infer or not (forward := infer(older.text, newer.text)) or not (backward := infer(newer.text, older.text)):
        return None
    if min(forward.entailment, backward.entailment) >= _ENTAILMENT and not contrasts(older, newer):
        return Verdict("duplicate", "each follows from the other") if _same_values(older, newer) else None
    if values_agree(older, newer) or of_different_kinds(older, newer) or adds_up(older, newer):
        return None
    if contrasts(older, newer) > 1 or not same_property(older, newer):
        return None
    if min(forward.contradiction, backward.contradiction) >= _CONTRADICTION:
        return Verdict("conflict", "the entailment model finds that they contradict each other", doubtful=True)
    return None


def _same_values(older: Claim, newer: Claim) -> bool:
    first, second = ({word.term for word in claim.held if word.is_value or word.shape} for claim in (older, newer))
    return first <= newer.terms and second <= older.terms
