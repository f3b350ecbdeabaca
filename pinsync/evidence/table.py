"""What many cases have in common, such as the files that they read, with each entry once."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping


class Table:
    """Entries that belong to the same cases form a group, and a case names its groups."""

    def __init__(self, cases: Iterable[Mapping[str, str]]) -> None:
        distinct = list({frozenset(case.items()) for case in cases})
        owners_of: dict[tuple[str, str], list[int]] = defaultdict(list)
        for owner, entries in enumerate(distinct):
            for entry in entries:
                owners_of[entry].append(owner)
        by_owners: dict[tuple[int, ...], dict[str, str]] = defaultdict(dict)
        for key, value in sorted(owners_of):
            by_owners[tuple(owners_of[key, value])][key] = value

        self.groups: dict[str, dict[str, str]] = {}
        self._names: dict[frozenset[tuple[str, str]], list[str]] = defaultdict(list)
        for owners, group in by_owners.items():
            self.groups[name := group_name(group)] = group
            for owner in owners:
                self._names[distinct[owner]].append(name)

    def names(self, case: Mapping[str, str]) -> list[str]:
        return sorted(self._names[frozenset(case.items())])


def group_name(group: Mapping[str, str]) -> str:
    """By content, so that no merge of a file's text can give a case the inputs of another."""
    import hashlib  # `check` mostly does without it.

    return hashlib.sha256(json.dumps(group, sort_keys=True).encode()).hexdigest()[:10]
