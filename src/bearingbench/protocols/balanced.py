"""Balanced sampling: after any number of splits, a stratum's test counts differ by at most 1.

Each split tests the least tested groups of every stratum. That can force a later split to repeat an
earlier one, so ties are broken by a depth-first search for a long sequence of distinct splits.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, combinations, islice, product
from math import ceil, comb, prod

from bearingbench.protocols.groups import Stratum
from bearingbench.protocols.spec import FOLD_COUNT

# The search does not depend on the requested count, so a larger count keeps the first splits.
_SEARCH_DEPTH = 90
_SPLITS_PER_SEARCH = 30
_MAX_CANDIDATES = 20_000
_MAX_OPTIONS_PER_STRATUM = 100

TestGroups = frozenset[str]


def shuffle_names(salt: str, names: Sequence[str]) -> list[str]:
    return sorted(names, key=lambda name: hash_name(salt, name))


def hash_name(salt: str, name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{salt}/{name}".encode()).digest()[:8])


def iter_balanced_draws(
    strata: dict[Stratum, list[str]],
    is_valid: Callable[[TestGroups], bool],
    folds: Sequence[TestGroups],
) -> Iterator[TestGroups]:
    """Ends where the sequence can be repeated. A large design's draws exclude the valid `folds`."""
    search = _Search(strata, is_valid)
    seen = set(folds) if search.draw_count > _SEARCH_DEPTH else set()
    while True:
        draws = search.find_distinct_draws(seen)
        is_exhausted = len(draws) < _SEARCH_DEPTH
        if not draws and not seen:
            # Every balanced draw lacks a class, so take the valid one that adds least imbalance.
            draws = [min(folds, key=lambda fold: sum(search.counts[name] for name in fold))]
        for draw in draws if is_exhausted else draws[:_SPLITS_PER_SEARCH]:
            search.add_draw(draw)
            seen.add(draw)
            yield draw
        if is_exhausted:
            if all(len({search.counts[name] for name in names}) == 1 for names in strata.values()):
                return
            seen.clear()


class _Search:
    def __init__(
        self, strata: dict[Stratum, list[str]], is_valid: Callable[[TestGroups], bool]
    ) -> None:
        # A single faulty group may be in either subset. A single healthy one is always tested.
        self.optional = [names[0] for faults, names in strata.items() if faults and len(names) == 1]
        self.strata = [names for names in strata.values() if names[0] not in self.optional]
        self.draw_count = 2 ** len(self.optional) * prod(
            comb(len(names), ceil(len(names) / FOLD_COUNT)) for names in self.strata
        )
        self.is_valid = is_valid
        self.counts: Counter[str] = Counter()
        self.index = 0

    def add_draw(self, draw: TestGroups, increment: int = 1) -> None:
        self.counts.update(dict.fromkeys(draw, increment))
        self.index += increment

    def find_distinct_draws(self, seen: set[TestGroups]) -> list[TestGroups]:
        """The longest continuation found within the limits. It leaves the counts unchanged."""
        max_depth = min(_SEARCH_DEPTH, self.draw_count - len(seen))
        path: list[TestGroups] = []
        best: list[TestGroups] = []
        stack = [self.iter_candidates()]
        for _ in range(_MAX_CANDIDATES):
            draw = next(stack[-1], None)
            if len(path) == max_depth or (draw is None and not path):
                break
            if draw is None:
                stack.pop()
                self.add_draw(path.pop(), -1)
            elif draw not in seen and draw not in path and self.is_valid(draw):
                path.append(draw)
                self.add_draw(draw)
                stack.append(self.iter_candidates())
                best = max(best, path.copy(), key=len)
        for draw in path:
            self.add_draw(draw, -1)
        return best

    def iter_candidates(self) -> Iterator[TestGroups]:
        options = []
        for names in self.strata:
            order = shuffle_names(f"balanced {self.index}", names)
            if len(names) == FOLD_COUNT and self.index % FOLD_COUNT:
                # Rotations partition the draws of such strata, so the search meets no dead end.
                start = names.index(max(names, key=self.counts.__getitem__))
                order = names[start:] + names[:start]
            ranked = sorted(order, key=self.counts.__getitem__)
            test_count = ceil(len(names) / FOLD_COUNT)
            cutoff = self.counts[ranked[test_count - 1]]
            required = tuple(name for name in ranked if self.counts[name] < cutoff)
            tied = [name for name in ranked if self.counts[name] == cutoff]
            choices = combinations(tied, test_count - len(required))
            options.append([required + c for c in islice(choices, _MAX_OPTIONS_PER_STRATUM)])
        # `product` varies the last items first, so the most tested group gives way first.
        for name in sorted(self.optional, key=self.counts.__getitem__):
            is_due = self.counts[name] * FOLD_COUNT <= self.index
            options.append([(name,), ()] if is_due else [(), (name,)])
        return (frozenset(chain(*choice)) for choice in product(*options))
