"""The alias of a person. It comes from their id, which never changes and says nothing of their name."""

_FIRST = """amber arctic ashen autumn azure bold brave breezy bright bronze calm cedar cheery clever cobalt copper
coral cosmic crimson dapper dawn dusky eager ember fabled fleet frosty gentle gilded glad golden hardy hazel indigo
ivory jade jolly keen kindly lilac lively lucky lunar maple mellow merry misty mossy nimble noble olive opal plucky
polar proud quiet russet sable sandy silver solar sunny swift velvet""".split()  # noqa: SIM905
_SECOND = """alpaca avocet badger beaver bison bittern bobcat caribou cheetah condor crane cricket curlew dolphin
dove egret elk falcon ferret finch fox gazelle gecko gibbon hare hawk heron ibex ibis jaguar kestrel kiwi koala lark
lemur leopard linnet llama lynx magpie manatee marmot marten moose narwhal newt ocelot oriole orca osprey otter owl
panda pelican petrel plover puffin quail raven seal stork swan tapir""".split()  # noqa: SIM905
# Shares no factor with the number of pairs, so no two ids meet, and neighbours look unrelated.
_STRIDE = 2477


def alias_for(person_id: int) -> str:
    lap, place = divmod(person_id, len(_FIRST) * len(_SECOND))
    second, first = divmod(place * _STRIDE % (len(_FIRST) * len(_SECOND)), len(_FIRST))
    return f"{_FIRST[first]}-{_SECOND[second]}{lap + 1 if lap else ''}"
