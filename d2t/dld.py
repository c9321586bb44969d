"""Damerau-Levenshtein distance: how many edits turn one sequence into another?

An edit inserts, deletes or replaces an item, or swaps two neighbours. This is the restricted
form (optimal string alignment), in which nothing is edited twice, because the published content
ordering scorer uses it: "ca" to "abc" is 3, not 2.
"""

from collections.abc import Hashable, Sequence


def distance(a: Sequence[Hashable], b: Sequence[Hashable]) -> int:
    # row[j] is the distance from a[:i] to b[:j]. A swap looks two rows back.
    before: list[int] = []
    last = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        row = [i]
        for j, y in enumerate(b, 1):
            best = min(last[j] + 1, row[j - 1] + 1, last[j - 1] + (x != y))
            if i > 1 and j > 1 and x == b[j - 2] and y == a[i - 2]:
                best = min(best, before[j - 2] + 1)
            row.append(best)
        before, last = last, row
    return last[-1]


def similarity(a: Sequence[Hashable], b: Sequence[Hashable]) -> float:
    """1 - distance / the longer length: 1 for equal sequences, 0 for wholly different ones."""
    return 1 - distance(a, b) / max(len(a), len(b), 1)
