"""Reads `.mailmap`, a project's own list of which names and addresses belong together."""

import re

_LINE = re.compile(r"([^<]*)<([^>]*)>(?:([^<]*)<([^>]*)>)?")

# (address in commits, lower-case name in commits or "" for any) -> (proper name or "", proper address or "")
type Mailmap = dict[tuple[str, str], tuple[str, str]]


def parse_mailmap(text: str) -> Mailmap:
    mailmap: Mailmap = {}
    for line in text.splitlines():
        found = None if line.lstrip().startswith("#") else _LINE.match(line)
        if not found:
            continue
        name, address, old_name, old_address = (part.strip() for part in found.groups(""))
        if found[4] is None:
            address, old_address = "", address
        key = (old_address.lower(), old_name.lower())
        # As in git, one line may give the name and another the address.
        earlier_name, earlier_address = mailmap.get(key, ("", ""))
        mailmap[key] = (name or earlier_name, address or earlier_address)
    return mailmap
