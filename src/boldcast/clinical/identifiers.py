"""Matching participant IDs that are written in different ways."""

import re
from collections import defaultdict
from collections.abc import Iterable


def id_key(identifier: str) -> str:
    """The same for sub-007, 007 and 7."""
    bare = re.sub(r"^sub[-_]?(?=\d)|^sub[-_]|\.0$", "", identifier.strip().casefold())
    return re.sub(r"(?<!\d)0+(?=\d)|[-_ ](?!\d)|(?<!\d)[-_ ]", "", bare)


def match_ids(wanted: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Each wanted ID's known one: the same text, or else the only one on each side with its key."""
    wanted, known = set(wanted), set(known)
    matched = {identifier: identifier for identifier in wanted & known}
    sides: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, identifiers in enumerate((wanted, known)):
        for identifier in identifiers:
            sides[id_key(identifier)][side].append(identifier)
    return matched | {a[0]: b[0] for a, b in sides.values() if len(a) == len(b) == 1}
